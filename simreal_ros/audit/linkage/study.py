"""All checks of one mechanism."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from simreal_ros.arrays import Vector
from simreal_ros.audit.findings import Finding, Severity
from simreal_ros.audit.linkage.mechanism import Mechanism
from simreal_ros.audit.linkage.mobility import (
    assemblies,
    judge_mobility,
    mobility_at,
    mobility_near,
)
from simreal_ros.audit.linkage.stroke import Sample, Stroke, Sweeper
from simreal_ros.audit.linkage.transmission import Strut, Transmission, find_transmissions
from simreal_ros.audit.robot import Joint

GOOD_ANGLE, LEAST_ANGLE = 45.0, 30.0  # degrees from 0 or 180
_LARGEST_STRETCH = 1e-3  # m
_REDESIGN = "Shorten the stroke with the joint's limits, or change the lengths of the links."


@dataclass
class Study:
    """What was found of a mechanism. It has no strokes unless its actuators control it."""

    mechanism: Mechanism
    findings: list[Finding] = field(default_factory=list)
    transmissions: list[Transmission] = field(default_factory=list)
    strokes: list[Stroke] = field(default_factory=list)

    @property
    def samples(self) -> list[Sample]:
        """Those of all strokes."""
        return [sample for stroke in self.strokes for sample in stroke.samples]


def study_mechanism(mechanism: Mechanism, positions: Mapping[str, float]) -> Study:
    """Assemble it near the given joint positions, count its freedoms, and sweep it."""
    study = Study(mechanism)
    if (first := next(assemblies(mechanism, positions), None)) is None:
        study.findings.append(_unassembled(mechanism, "in any pose that was tried"))
        return study
    mobility = mobility_near(mechanism, first)
    mechanism.kinematics.move(first)
    study.findings += [judge_mobility(mechanism, mobility), *_softness(mechanism)]
    if not 0 < mobility.freedoms == mobility.controlled == len(mechanism.actuators):
        if mobility.freedoms:
            observed = "The stroke is not swept until each freedom has one actuator."
            study.findings.append(
                Finding("note", "transmission-angle", mechanism.subject, observed)
            )
        return study
    ordinary = (
        pose
        for pose in assemblies(mechanism, positions)
        if mechanism.within_limits(pose) and mobility_at(mechanism, pose) == mobility
    )
    if (start := next(ordinary, None)) is None:
        study.findings.append(_unassembled(mechanism, "within the limits, away from a dead point"))
        return study
    study.transmissions = find_transmissions(mechanism)
    study.strokes = Sweeper(mechanism, mobility, study.transmissions).strokes(start)
    study.findings += [*_assembly(mechanism, start, positions), *_singular(study), *_angles(study)]
    return study


def _unassembled(mechanism: Mechanism, how: str) -> Finding:
    names = ", ".join(closure.name for closure in mechanism.closures)
    fix = "Check its points, axes and limits, or give a nearly closed `pose` in the sidecar."
    observed = f"The loop {names} does not close {how}."
    return Finding("error", "assembly", mechanism.subject, observed, fix)


def _assembly(
    mechanism: Mechanism, start: Vector, positions: Mapping[str, float]
) -> Iterator[Finding]:
    """Most loops close in two ways, so say which was taken if the file left that open."""
    kinematics = mechanism.kinematics
    if np.abs(start - kinematics.pose(positions)).max() > 0.2:
        scalar = (joint for joint in mechanism.joints if joint.scalar)
        pose = ", ".join(f"{j.name} = {j.show(start[kinematics.index(j.name)])}" for j in scalar)
        observed = f"It was assembled at {pose}. A `pose` in the sidecar chooses another way."
        yield Finding("note", "assembly", mechanism.subject, observed)


def _singular(study: Study) -> Iterator[Finding]:
    for index, joint in enumerate(study.mechanism.drives):
        strokes = [stroke for stroke in study.strokes if stroke.actuator == index]
        if poses := [pose for stroke in strokes for pose in stroke.dead_points]:
            observed = (
                f"The stroke runs into a dead point at {_places(study, poses)}: a toggle of the "
                "passive links, where the actuator cannot move or hold them."
            )
            yield Finding("error", "dead-point", joint.name, observed, _REDESIGN)
        if poses := [pose for stroke in strokes for pose in stroke.toggles]:
            observed = f"The stroke has a toggle point at {_places(study, poses)}."
            if all(stroke.full_turn for stroke in strokes):
                observed += " As with any crank that turns fully, the output turns back there."
                yield Finding("note", "toggle", joint.name, observed)
            else:
                fix = "End the stroke before it. In a clamp or a press, limit the force instead."
                yield Finding("warning", "toggle", joint.name, observed, fix)


def _places(study: Study, poses: list[Vector]) -> str:
    places = list(dict.fromkeys(map(study.mechanism.describe, poses)))
    return " and at ".join(places[:3]) + (", among others" if len(places) > 3 else "")


def _angles(study: Study) -> Iterator[Finding]:
    if not study.transmissions:
        observed = (
            "No transmission angle is defined: the mechanism has neither a planar dyad nor a rod "
            "with ball ends. It was swept for dead points only."
        )
        yield Finding("note", "transmission-angle", study.mechanism.subject, observed)
    samples = study.samples
    for index, transmission in enumerate(study.transmissions):
        angles = np.array([sample.angles[index] for sample in samples])
        margins = np.minimum(angles, 180.0 - angles)
        margin, worst = margins.min().round(1), samples[margins.argmin()].pose
        observed = (
            f"The transmission angle at {transmission.pair.source.name} runs from "
            f"{angles.min():.1f} to {angles.max():.1f} deg, and is worst at "
            f"{study.mechanism.describe(worst)}."
        )
        # The rule is not made for the rods of a platform, where good designs have smaller angles.
        platform = isinstance(transmission, Strut) and len(study.mechanism.closures) > 1
        severity: Severity = "error" if margin < LEAST_ANGLE and not platform else "warning"
        severity, fix = ("note", "") if margin >= GOOD_ANGLE else (severity, _REDESIGN)
        yield Finding(severity, "transmission-angle", transmission.pair.subject, observed, fix)


def _softness(mechanism: Mechanism) -> Iterator[Finding]:
    """The load is the mechanism's weight, or the push of its strongest drive if that is more."""
    robot, names = mechanism.robot, {joint.name for joint in mechanism.joints}
    carried = (
        max(link.mass, 0.0)
        for link in robot.links.values()
        if any(joint.name in names for each in robot.lineage(link.name) for joint in each.joints)
    )
    weight = sum(carried) * float(np.linalg.norm(robot.gravity))
    force = max([weight, *(_push(mechanism, joint) for joint in mechanism.drives)])
    for closure in mechanism.closures:
        if closure.stretch is None:
            continue
        stretch = closure.stretch(force)
        observed = f"The closure {closure.name} stretches {1e3 * stretch:.2g} mm at {force:.3g} N."
        if stretch <= _LARGEST_STRETCH:
            yield Finding("note", "soft-closure", closure.links[0], observed)
            continue
        fix = "Stiffen it."
        if robot.dialect == "mjcf":
            fix = 'Stiffen it: solimp="0.99 0.999 0.0001", and a solref of twice the time step.'
        yield Finding("warning", "soft-closure", closure.links[0], f"{observed} It is soft.", fix)


def _push(mechanism: Mechanism, joint: Joint) -> float:
    """The force, in N, of a drive at its limit: a hinge's at the end of its shortest lever."""
    effort = max(joint.effort or 0.0, 0.0)
    if joint.kind == "slide":
        return effort
    axis, center = mechanism.kinematics.axis(joint), mechanism.kinematics.anchor(joint)
    levers = (np.linalg.norm(np.cross(axis, point - center)) for _, point in mechanism.pivots())
    return float(effort / min((x for x in levers if x > 0.01 * mechanism.size), default=np.inf))
