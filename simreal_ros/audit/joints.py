"""Checks of the joints' limits and losses."""

import math
import re
from collections.abc import Iterator

from simreal_ros.audit.findings import Finding, Severity
from simreal_ros.audit.robot import Joint, Robot

_LONGEST_TRAVEL = {"hinge": 8.0 * math.pi, "slide": 100.0}
_ENDLESS = re.compile(r"wheel|caster|rotor|propeller", re.IGNORECASE)


def check_joints(robot: Robot) -> Iterator[Finding]:
    """A joint without a motor needs no effort limit, and one in a loop no stops of its own."""
    driven = robot.driven
    led = {coupling.follower for coupling in robot.couplings}
    led |= {joint.name for closure in robot.closures for joint in robot.loop(closure)}
    for joint in robot.joints.values():
        if not joint.scalar:
            continue
        yield from _range(joint, needs_stops=joint.name in driven or joint.name not in led)
        if joint.name in driven:
            yield from _ratings(joint, has_speed=robot.dialect == "urdf")
        yield from _losses(joint, joint.name in driven)


def _range(joint: Joint, needs_stops: bool) -> Iterator[Finding]:
    lower, upper = joint.limits or (-math.inf, math.inf)
    unit = "m" if joint.kind == "slide" else "rad"
    if lower > upper:
        observed = f"The lower limit is {lower:.4g} {unit}, and the upper {upper:.4g} {unit}."
        yield Finding("error", "reversed-limits", joint.name, observed, "Swap the two.")
    elif lower == upper:
        observed = f"Both limits are {lower:.4g} {unit}: one simulator locks it, another frees it."
        fix = "State the range, or make the joint fixed or continuous."
        yield Finding("warning", "hard-stops", joint.name, observed, fix)
    elif needs_stops and upper - lower > _LONGEST_TRAVEL[joint.kind]:
        if joint.limits:
            observed = f"A range of {lower:.4g} to {upper:.4g} {unit} is no hard stop."
            fix = f"State the real range, in {unit}."
            yield Finding("warning", "hard-stops", joint.name, observed, fix)
        elif not _ENDLESS.search(joint.name):
            fix = "State the range, unless neither a stop nor a cable limits it."
            yield Finding("warning", "hard-stops", joint.name, "It has no hard stops.", fix)


def _ratings(joint: Joint, has_speed: bool) -> Iterator[Finding]:
    ratings = [("effort", joint.effort, joint.effort_unit)]
    if has_speed:
        ratings.append(("speed", joint.speed, "m/s" if joint.kind == "slide" else "rad/s"))
    fix = "State the drive's rating. If it has no motor, list it as `passive` in the sidecar."
    for name, value, unit in ratings:
        if value is None:
            yield Finding("warning", f"{name}-limit", joint.name, f"It has no {name} limit.", fix)
        elif value <= 0.0:
            observed = f"The {name} limit is {value:g} {unit}."
            yield Finding("error", f"{name}-limit", joint.name, observed, fix)


def _losses(joint: Joint, driven: bool) -> Iterator[Finding]:
    losses = {"friction": joint.friction, "damping": joint.damping}
    if joint.armature is not None and (driven or joint.armature < 0.0):
        losses["armature"] = joint.armature
    fix = "Identify the joint with `simreal calibrate`, and write it back with `simreal export`."
    severity: Severity = "warning"
    if negative := [f"{name} is {value:g}" for name, value in losses.items() if value < 0.0]:
        observed = f"The {' and '.join(negative)}, which adds energy."
        yield Finding("error", "ideal-joint", joint.name, observed, fix)
    elif absent := [name for name, value in losses.items() if value == 0.0]:
        if len(absent) == len(losses):
            observed = f"It is an ideal joint: no {', no '.join(absent)}."
        elif driven:
            severity, observed = "note", f"It has no {' and no '.join(absent)}."
        else:
            return
        yield Finding(severity, "ideal-joint", joint.name, observed, fix)
