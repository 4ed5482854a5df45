"""Planar linkages in the x-z plane, written both as MJCF and as a URDF with its sidecar."""

import math
from dataclasses import dataclass

import numpy as np
import yaml

from simreal_ros.audit import audit

BAR_MASS = 0.5


@dataclass
class Bar:
    """From its hinge at `start` to `end`, in the world. Angles are degrees from +x towards +z."""

    name: str
    parent: str
    start: tuple
    end: tuple
    driven: bool = False
    limits: tuple | None = None

    @property
    def span(self):
        return np.subtract(self.end, self.start)

    @property
    def angle(self):
        return math.degrees(math.atan2(self.span[1], self.span[0]))


def polar(length, degrees, origin=(0, 0)):
    angle = math.radians(degrees)
    return origin[0] + length * math.cos(angle), origin[1] + length * math.sin(angle)


def meeting(first, first_length, second, second_length):
    """Where two circles meet, to the left of the line from the first centre to the second."""
    x, z = np.subtract(second, first)
    distance = math.hypot(x, z)
    turn = opposite(second_length, first_length, distance)
    return polar(first_length, math.degrees(math.atan2(z, x)) + turn, first)


def opposite(side, a, b):
    """The law of cosines: the angle in degrees between `a` and `b`."""
    return math.degrees(math.acos(np.clip((a * a + b * b - side * side) / (2 * a * b), -1, 1)))


def four_bar(ground, crank, coupler, rocker, drawn=90, limits=None):
    """The bars, and the pair of them whose ends are pinned together."""
    pin = polar(crank, drawn)
    tip = meeting(pin, coupler, (ground, 0), rocker)
    return [
        Bar("crank", "world", (0, 0), pin, True, limits),
        Bar("coupler", "crank", pin, tip),
        Bar("rocker", "world", (ground, 0), tip),
    ], [("coupler", "rocker")]


def five_bar(ground, inner, outer, left_limits, right_limits):
    left, right = polar(inner, 90), polar(inner, 90, (ground, 0))
    tip = meeting(left, outer, right, outer)
    return [
        Bar("left", "world", (0, 0), left, True, left_limits),
        Bar("left_outer", "left", left, tip),
        Bar("right", "world", (ground, 0), right, True, right_limits),
        Bar("right_outer", "right", right, tip),
    ], [("left_outer", "right_outer")]


def _xyz(point):
    return f"{point[0]:.9f} 0 {point[1]:.9f}"


def _offset(bar, bars):
    return np.subtract(bar.start, next((b.start for b in bars if b.name == bar.parent), (0, 0)))


def mjcf(bars, pins, equality='solref="0.004 1" solimp="0.99 0.999 0.0001"'):
    def bodies(parent):
        return "".join(
            f'<body name="{bar.name}" pos="{_xyz(_offset(bar, bars))}">'
            f'<joint name="{bar.name}_joint" axis="0 -1 0" damping="0.1" ref="{bar.angle}" '
            + (f'range="{bar.limits[0]} {bar.limits[1]}"/>' if bar.limits else "/>")
            + f'<inertial pos="{_xyz(bar.span / 2)}" mass="{BAR_MASS}" diaginertia=".01 .01 .01"/>'
            f"{bodies(bar.name)}</body>"
            for bar in bars
            if bar.parent == parent
        )

    named = {bar.name: bar for bar in bars}
    connects = "".join(
        f'<connect body1="{a}" body2="{b}" anchor="{_xyz(named[a].span)}" {equality}/>'
        for a, b in pins
    )
    motors = "".join(f'<motor joint="{b.name}_joint" ctrlrange="-9 9"/>' for b in bars if b.driven)
    return (
        f"<mujoco><worldbody>{bodies('world')}</worldbody><equality>{connects}</equality>"
        f"<actuator>{motors}</actuator></mujoco>"
    )


def urdf(bars):
    """Each bar lies along its own x axis, so the loops are open when all joints are at zero."""
    named, parts = {bar.name: bar for bar in bars}, ['<link name="world"/>']
    for bar in bars:
        offset = _in_parent(bar.start, named.get(bar.parent))
        bounds = 'lower="{}" upper="{}"'.format(*np.radians(bar.limits)) if bar.limits else ""
        parts.append(
            f'<link name="{bar.name}"><inertial><origin xyz="{math.hypot(*bar.span) / 2} 0 0"/>'
            f'<mass value="{BAR_MASS}"/><inertia ixx=".01" iyy=".01" izz=".01"/></inertial></link>'
            f'<joint name="{bar.name}_joint" type="{"revolute" if bar.limits else "continuous"}">'
            f'<parent link="{bar.parent}"/><child link="{bar.name}"/><axis xyz="0 -1 0"/>'
            f'<origin xyz="{_xyz(offset)}"/><dynamics damping="0.1"/>'
            f'<limit {bounds} effort="{9 * bar.driven}" velocity="{3 * bar.driven}"/></joint>'
        )
    return f'<robot name="linkage">{"".join(parts)}</robot>'


def _in_parent(point, bar):
    if bar is None:
        return point
    x, z = np.subtract(point, bar.start)
    return polar(math.hypot(x, z), math.degrees(math.atan2(z, x)) - bar.angle)


def sidecar(bars, pins):
    named = {bar.name: bar for bar in bars}

    def end(name, point):
        x, z = _in_parent(point, named.get(name))
        return {"link": name, "xyz": [float(x), 0, float(z)]}

    angles = {"world": 0.0} | {bar.name: bar.angle for bar in bars}
    return {
        "format_version": 1,
        "actuators": [f"{bar.name}_joint" for bar in bars if bar.driven],
        "loops": {
            f"{a}/{b}": {"first": end(a, named[a].end), "second": end(b, named[a].end)}
            for a, b in pins
        },
        "pose": {f"{b.name}_joint": math.radians(b.angle - angles[b.parent]) for b in bars},
    }


def audit_text(folder, text, extras=None, **options):
    """Audit a description, with a sidecar beside it if `extras` has its contents."""
    path = folder / "robot.xml"
    path.write_text(text)
    if extras is not None:
        (folder / "robot.audit.yaml").write_text(yaml.safe_dump({"format_version": 1} | extras))
    return audit(path, **options)


def found(result, severity):
    """The (check, subject) of each finding with this severity."""
    return {(each.check, each.subject) for each in result.findings if each.severity == severity}


def only(result, check, subject=None):
    (finding,) = (f for f in result.findings if f.check == check and subject in (None, f.subject))
    return finding
