"""Adding what a sidecar says to a robot."""

from collections.abc import Collection, Iterable

import numpy as np
import pinocchio as pin

from simreal_ros.audit.findings import RULES
from simreal_ros.audit.formats.sidecar import Loop, Sidecar
from simreal_ros.audit.kinematics import Kinematics
from simreal_ros.audit.robot import Closure, Robot
from simreal_ros.errors import InputError, UnknownNameError


def amend(robot: Robot, sidecar: Sidecar) -> None:
    """Add the sidecar's loops and gravity, and settle which joints are driven."""
    _check_names(robot, sidecar)
    if sidecar.gravity is not None:
        robot.gravity = np.array(sidecar.gravity)
    robot.closures += [_closure(robot, sidecar, name, loop) for name, loop in sidecar.loops.items()]
    loops = [{joint.name for joint in robot.loop(closure)} for closure in robot.closures]
    passive = set(sidecar.passive)
    if sidecar.actuators is not None:
        passive |= set().union(*loops) - set(sidecar.actuators)
        undriven = [name for name in dict.fromkeys(sidecar.actuators) if name not in robot.driven]
        robot.actuators += [{name: 1.0} for name in undriven]
    elif sidecar.loops and robot.dialect == "urdf":
        raise InputError(
            "A URDF does not say which joints of a loop have motors. List them in the sidecar, "
            "as `actuators: [NAME, ...]`."
        )
    robot.actuators = [each for each in robot.actuators if not passive.intersection(each)]
    if robot.dialect == "urdf":
        # A mimic within a four-bar only stood in for the closure that URDF lacks.
        four_bars = [loop for loop in loops if len(loop) <= 3]
        robot.couplings = [
            each
            for each in robot.couplings
            if not any({each.follower, each.leader} <= loop for loop in four_bars)
        ]


def _check_names(robot: Robot, sidecar: Sidecar) -> None:
    joints = robot.joints
    scalar = [name for name, joint in joints.items() if joint.scalar]
    ends = [end.link for loop in sidecar.loops.values() for end in (loop.first, loop.second)]
    closures = [*sidecar.loops, *(closure.name for closure in robot.closures)]
    _known("joint", [*(sidecar.actuators or ()), *sidecar.passive, *sidecar.pose], scalar)
    _known("link", [*ends, *sidecar.beams], robot.links)
    _known("joint or loop", sidecar.pins, [*joints, *closures])
    _known("check", [entry.check for entry in sidecar.accept], RULES)


def _known(kind: str, names: Iterable[str], valid: Collection[str]) -> None:
    for name in names:
        if name not in valid:
            raise UnknownNameError(f"{kind} in the sidecar:", name, valid)


def _closure(robot: Robot, sidecar: Sidecar, name: str, loop: Loop) -> Closure:
    """The two frames are parallel in the starting pose, which fixes a hinge's or a weld's angle."""
    first, second = (pin.SE3(np.eye(3), np.array(end.xyz)) for end in (loop.first, loop.second))
    closure = Closure(name, loop.type, (loop.first.link, loop.second.link), (first, second))
    joints = robot.loop(closure)
    if not joints:
        raise InputError(f"The loop {name!r} has no moving joint between its two links.")
    kinematics = Kinematics(robot)
    kinematics.move(kinematics.pose(sidecar.pose))
    one, other = (kinematics.placement(link).rotation.copy() for link in closure.links)
    axes = [one.T @ kinematics.axis(joint) for joint in joints if joint.kind == "hinge"]
    axis = np.array(loop.axis) if loop.axis else next(iter(axes), np.zeros(3))
    if loop.type == "hinge":
        skew = any(np.linalg.norm(np.cross(axis, each)) > 0.01 for each in axes)
        if np.linalg.norm(axis) < 1e-9 or (skew and not loop.axis):
            raise InputError(f"The loop {name!r} needs the `axis` of its hinge, or `type: ball`.")
        first.rotation = pin.Quaternion.FromTwoVectors(np.array([0.0, 0.0, 1.0]), axis).matrix()
    second.rotation = other.T @ one @ first.rotation
    if stiffness := loop.stiffness:
        closure.stretch = lambda force: force / stiffness
    return closure
