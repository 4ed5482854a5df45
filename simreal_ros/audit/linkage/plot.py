"""A picture of each mechanism at its worst pose, and of its transmission angles over the stroke."""

import itertools
from collections.abc import Sequence
from pathlib import Path

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simreal_ros.audit.linkage.mobility import plane_normal
from simreal_ros.audit.linkage.study import GOOD_ANGLE, LEAST_ANGLE, Study
from simreal_ros.audit.linkage.transmission import pairs_of

_BANDS = ((0.0, "#f8d7d4"), (LEAST_ANGLE, "#fdf0cd"), (GOOD_ANGLE, "#e2f1e1"))
_COLOURS = ("#0072b2", "#7b3294", "#00695c", "#8c510a")


def save_plot(studies: Sequence[Study], path: Path) -> None:
    """One row for each swept mechanism, with a panel for each of its actuators."""
    columns = 1 + max(len(study.mechanism.drives) for study in studies)
    with mpl.rc_context({"text.parse_math": False}):
        figure = Figure(figsize=(5.0 * columns, 4.0 * len(studies)), layout="constrained")
        for row, study in zip(
            figure.subplots(len(studies), columns, squeeze=False), studies, strict=True
        ):
            _draw_linkage(row[0], study)
            for actuator, axes in enumerate(row[1:]):
                if actuator < len(study.mechanism.drives):
                    _draw_strokes(axes, study, actuator)
                else:
                    axes.set_axis_off()
        figure.savefig(path, dpi=110)


def _draw_linkage(axes: Axes, study: Study) -> None:
    mechanism = study.mechanism
    worst = max(study.samples, key=lambda sample: np.abs(sample.angles - 90.0).max(initial=0.0))
    mechanism.kinematics.move(worst.pose)
    normal = plane_normal(mechanism)
    view = [axis for axis in range(3) if axis != (1 if normal is None else np.abs(normal).argmax())]
    pairs = pairs_of(mechanism, set())
    centers = {pair: pair.center(mechanism)[view] for pair in pairs}
    for first, second in itertools.combinations(pairs, 2):
        if shared := first.bodies & second.bodies:
            style = {"color": "0.2", "lw": 3} if all(shared) else {"color": "0.6", "ls": ":"}
            axes.plot(*np.transpose([centers[first], centers[second]]), **style)  # type: ignore[arg-type]
    for pair, center in centers.items():
        driven = any(pair.source is joint for joint in mechanism.drives)
        marker = "s" if pair.source.kind == "slide" else "o"
        axes.plot(*center, marker, ms=9, mec="0.2", mfc="#d55e00" if driven else "white")
        axes.annotate(pair.source.name, tuple(center), (7, 7), textcoords="offset points", size=9)
    axes.set(xlabel=f"{'xyz'[view[0]]}, m", ylabel=f"{'xyz'[view[1]]}, m")
    axes.set_aspect("equal", adjustable="datalim")
    axes.margins(0.25)
    axes.set_title(f"At its worst: {mechanism.describe(worst.pose)}", size=10, wrap=True)


def _draw_strokes(axes: Axes, study: Study, actuator: int) -> None:
    joint = study.mechanism.drives[actuator]
    index = study.mechanism.kinematics.index(joint.name)
    unit, scale = ("mm", 1e3) if joint.kind == "slide" else ("deg", 180.0 / np.pi)
    for margin, colour in _BANDS:
        axes.axhspan(margin, 180.0 - margin, color=colour, lw=0)
    for stroke in (stroke for stroke in study.strokes if stroke.actuator == actuator):
        positions = scale * np.array([sample.pose[index] for sample in stroke.samples])
        toggles, dead_points = (
            scale * np.array([pose[index] for pose in poses])
            for poses in (stroke.toggles, stroke.dead_points)
        )
        angles = np.array([sample.angles for sample in stroke.samples]).T
        for curve, each, colour in zip(angles, study.transmissions, itertools.cycle(_COLOURS)):
            axes.plot(positions, curve, color=colour, label=f"at {each.pair.source.name}")
        # Without an angle to mark them on, they go on the middle line.
        marked = (
            angles[np.abs(angles - 90.0).max(axis=1).argmax()]
            if len(angles)
            else 90.0 + 0 * positions
        )
        for places, style, label in ((toggles, "kD", "toggle"), (dead_points, "rX", "dead point")):
            if len(places):
                heights = np.interp(places, positions, marked)
                axes.plot(places, heights, style, ms=7, label=label, clip_on=False)
    axes.set(xlabel=f"{joint.name}, {unit}", ylabel="transmission angle, deg", ylim=(0, 180))
    axes.set_yticks([0, 30, 45, 90, 135, 150, 180])
    if len(study.mechanism.drives) > 1:
        axes.set_title("One curve for each setting of the other actuators", size=10)
    lines, labels = axes.get_legend_handles_labels()
    if entries := dict(zip(labels, lines, strict=True)):
        axes.legend(entries.values(), entries.keys(), fontsize=9)
