"""The rigid bodies of a fixed-base arm, as a Pinocchio model."""

import copy
import logging
import xml.etree.ElementTree as ET
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import pinocchio as pin

from simreal_ros.arrays import Mask, Matrix, Vector
from simreal_ros.errors import InputError, UnknownNameError
from simreal_ros.model.chain import arm_joints, driven_joints, tool_link
from simreal_ros.model.description import parse_description, read_description
from simreal_ros.model.skeleton import link_of, parent_joints, skeleton
from simreal_ros.model.springs import Springs

STANDARD_GRAVITY = (0.0, 0.0, -9.81)


@dataclass(frozen=True)
class Limits:
    """The URDF's limits, each of shape (joints,); infinite where it states none, or zero."""

    lower: Vector
    upper: Vector
    velocity: Vector
    effort: Vector


class Arm:
    """Kinematics, inertias and limits of the chosen joints; the others are locked, mass kept.

    Every joint vector in this package is in the order of `joints`, from base to tip. A continuous
    joint has one unbounded angle, so positions and velocities have the same length.

    Args:
        urdf: URDF text. Meshes are not needed.
        joints: The joints that move, in any order. Default: the URDF's main chain.
        tool_frame: The link that carries payloads. Default: the tip of the chain.
        gravity: In the frame of the URDF's root link, m/s^2.

    Attributes:
        springs: None unless calibration found any. The torques of this class include them, and
            those that Pinocchio gives for `model` do not.
    """

    springs: Springs | None = None

    def __init__(
        self,
        urdf: str,
        joints: Sequence[str] | None = None,
        tool_frame: str | None = None,
        gravity: Sequence[float] = STANDARD_GRAVITY,
    ) -> None:
        robot = parse_description(urdf)
        chosen = _checked_joints(robot, joints)
        self.urdf = urdf
        self.name = robot.get("name", "")
        self.model = pin.buildModelFromXML(skeleton(robot, chosen))
        self.model.gravity.linear = np.array(gravity, dtype=float)
        self.joints: tuple[str, ...] = tuple(self.model.names)[1:]

        by_name = {joint.get("name"): joint for joint in robot.findall("joint")}
        elements = [by_name[name] for name in self.joints]
        self.continuous: Mask = np.array([e.get("type") == "continuous" for e in elements])
        self.prismatic: Mask = np.array([e.get("type") == "prismatic" for e in elements])
        self.limits = _read_limits(self.model, self.continuous)
        self.tool_frame = self._checked_tool(tool_frame or tool_link(robot, self.joints[-1]))
        self.tool_id: int = self.model.getFrameId(self.tool_frame, pin.FrameType.BODY)
        self._data = self.model.createData()
        _check_mimics(robot, self.joints)
        self._check_completeness()

    @classmethod
    def from_file(
        cls,
        path: str | Path,
        joints: Sequence[str] | None = None,
        tool_frame: str | None = None,
        gravity: Sequence[float] = STANDARD_GRAVITY,
        xacro_arguments: Mapping[str, str] | None = None,
    ) -> "Arm":
        """The arm in a URDF or xacro file."""
        return cls(read_description(path, xacro_arguments), joints, tool_frame, gravity)

    @property
    def gravity(self) -> Vector:
        """m/s^2 in the root frame, shape (3,)."""
        return np.array(self.model.gravity.linear)

    @property
    def link_parameters(self) -> Matrix:
        """(m, mc, Ixx, Ixy, Iyy, Ixz, Iyz, Izz) of each body in its joint's frame: (joints, 10)."""
        return np.array([inertia.toDynamicParameters() for inertia in self.model.inertias[1:]])

    def with_link_parameters(self, parameters: Matrix) -> "Arm":
        """A copy with other `link_parameters`. Its `urdf` text is unchanged."""
        arm = copy.copy(self)
        arm.model = self.model.copy()
        for body, row in enumerate(parameters, start=1):
            massless = row[0] == 0.0
            arm.model.inertias[body] = (
                pin.Inertia.Zero() if massless else pin.Inertia.FromDynamicParameters(row)
            )
        arm._data = arm.model.createData()  # noqa: SLF001
        return arm

    def with_springs(self, springs: Springs | None) -> "Arm":
        """A copy with other `springs`."""
        arm = copy.copy(self)
        arm.springs = springs if springs and np.any(springs) else None
        return arm

    def sprung(self, torque: Matrix, position: Matrix) -> Matrix:
        """The links' `torque` plus what the springs take at `position`, Nm."""
        return torque if self.springs is None else torque + self.springs.torque(position)

    def inverse_dynamics(self, position: Vector, velocity: Vector, acceleration: Vector) -> Vector:
        """The torque of rigid bodies and springs in Nm, without armature or friction."""
        links = pin.rnea(self.model, self._data, position, velocity, acceleration)
        return self.sprung(np.array(links), position)

    def torque_along(self, position: Matrix, velocity: Matrix, acceleration: Matrix) -> Matrix:
        """`inverse_dynamics` of many samples; all have shape (samples, joints)."""
        links = map(partial(pin.rnea, self.model, self._data), position, velocity, acceleration)
        return self.sprung(np.array([*links]).reshape(position.shape), position)

    def gravity_torque(self, position: Vector) -> Vector:
        """The torque that holds the arm still, Nm."""
        links = pin.computeGeneralizedGravity(self.model, self._data, position)
        return self.sprung(np.array(links), position)

    def mass_matrix(self, position: Vector) -> Matrix:
        """In kg m^2, without armature, shape (joints, joints)."""
        return np.array(pin.crba(self.model, self._data, position))

    def tool_pose(self, position: Vector) -> Matrix:
        """The tool frame in the root frame, shape (4, 4)."""
        pin.framesForwardKinematics(self.model, self._data, position)
        return np.array(self._data.oMf[self.tool_id].homogeneous)

    def tool_jacobian(self, position: Vector) -> Matrix:
        """Linear, then angular velocity of the tool in the root's axes, shape (6, joints)."""
        jacobian = pin.computeFrameJacobian(
            self.model, self._data, position, self.tool_id, pin.LOCAL_WORLD_ALIGNED
        )
        return np.array(jacobian).reshape(6, -1)

    def sample_positions(self, count: int, seed: int = 0) -> Matrix:
        """Uniform poses within the limits and half a turn of their middle, (count, joints)."""
        lower = np.where(np.isfinite(self.limits.lower), self.limits.lower, -np.pi)
        upper = np.where(np.isfinite(self.limits.upper), self.limits.upper, np.pi)
        middle, half = (lower + upper) / 2, np.minimum((upper - lower) / 2, np.pi)
        return middle + half * np.random.default_rng(seed).uniform(-1, 1, (count, len(middle)))

    def _check_completeness(self) -> None:
        masses = [inertia.mass for inertia in self.model.inertias[1:]]
        if not any(masses):
            raise InputError(
                "No moving link in the URDF has a mass, so it says nothing of torque. Add an "
                "<inertial> to each; rough figures will do, as calibration corrects them."
            )
        if massless := [joint for joint, mass in zip(self.joints, masses, strict=True) if not mass]:
            _warn_once(
                f"The URDF gives no mass to the links moved by {', '.join(massless)}. "
                "If they weigh anything, add an <inertial>: rough figures will do."
            )
        if unlimited := [self.joints[j] for j in np.flatnonzero(np.isinf(self.limits.effort))]:
            _warn_once(
                f"The URDF's effort limit is 0 or missing for {', '.join(unlimited)}, which is "
                "taken as unknown. Set the real limits before controlling the arm."
            )
        if unlimited := [self.joints[j] for j in np.flatnonzero(np.isinf(self.limits.velocity))]:
            _warn_once(
                f"The URDF's speed limit is 0 or missing for {', '.join(unlimited)}, which is "
                "taken as unknown. State it in the URDF, or set limits.velocity."
            )

    def _checked_tool(self, requested: str) -> str:
        links = [frame for frame in self.model.frames if frame.type == pin.FrameType.BODY]
        moving = [frame.name for frame in links if frame.parentJoint > 0]
        if requested not in moving:
            raise UnknownNameError("tool frame", requested, moving)
        return requested


def _checked_joints(robot: ET.Element, joints: Sequence[str] | None) -> list[str]:
    parent_joints(robot)
    valid = driven_joints(robot)
    chosen = list(joints or arm_joints(robot))
    mimics = {joint.get("name") for joint in robot.findall("joint[mimic]")}
    if not chosen:
        raise InputError("The URDF has no revolute, continuous or prismatic joint.")
    for name in chosen:
        if name in mimics:
            raise InputError(
                f"The joint {name!r} mimics another and takes no torque. Leave it out."
            )
        if name not in valid:
            raise UnknownNameError("joint", name, valid)
        if chosen.count(name) > 1:
            raise InputError(f"The joint {name!r} is listed twice.")
    return chosen


def _check_mimics(robot: ET.Element, joints: Sequence[str]) -> None:
    """A joint that follows one of the arm's is locked like any other, which is not the truth."""
    follows: dict[str, str | None] = {}  # for each link, the nearest such joint above it
    for link, joint in parent_joints(robot).items():
        name, mimic = joint.attrib["name"], joint.find("mimic")
        follows[link] = follows.get(link_of(joint, "parent"))
        if name in joints and follows[link]:
            raise InputError(
                f"The joint {follows[link]!r} mimics one of the arm's joints and carries "
                f"{name!r}. Such linkages are not supported: describe the arm as a serial chain."
            )
        if mimic is not None and mimic.get("joint") in joints and joint.get("type") != "fixed":
            follows[link] = name
            _warn_once(f"The joint {name!r} mimics {mimic.get('joint')!r}, but is held at zero.")


@cache
def _warn_once(text: str) -> None:
    """One command builds the same arm several times."""
    logging.getLogger(__name__).warning("%s", text)


def _read_limits(model: pin.Model, continuous: Mask) -> Limits:
    lower, upper = np.array(model.lowerPositionLimit), np.array(model.upperPositionLimit)
    unbounded = continuous | (lower == upper)
    return Limits(
        lower=np.where(unbounded, -np.inf, lower),
        upper=np.where(unbounded, np.inf, upper),
        velocity=np.where(model.velocityLimit > 0, model.velocityLimit, np.inf),
        effort=np.where(model.effortLimit > 0, model.effortLimit, np.inf),
    )
