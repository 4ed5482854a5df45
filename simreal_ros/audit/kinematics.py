"""Poses, Jacobians and gravity of a `Robot`, by Pinocchio."""

from collections.abc import Mapping

import numpy as np
import pinocchio as pin

from simreal_ros.arrays import Matrix, Vector
from simreal_ros.audit.robot import Joint, Robot


class Kinematics:
    """The robot's tree. Queries are in the root's frame, at the pose last given to `move`."""

    def __init__(self, robot: Robot) -> None:
        self.model = pin.Model()
        self.model.gravity.linear = robot.gravity
        self._ids: dict[str, int] = {}
        self._mounts: dict[str, tuple[int, pin.SE3]] = {}
        self._references = {name: j.reference for name, j in robot.joints.items() if j.scalar}
        for link in robot.links.values():
            carrier, offset = self._mounts[link.parent] if link.parent else (0, pin.SE3.Identity())
            offset = offset * link.placement
            for joint in link.joints:
                anchor = pin.SE3(np.eye(3), joint.anchor)
                carrier = self._ids[joint.name] = self.model.addJoint(
                    carrier, _joint_model(joint), offset * anchor * _to_zero(joint), joint.name
                )
                offset = anchor.inverse()
            self._mounts[link.name] = carrier, offset
            self.add_mass(link.name, max(link.mass, 0.0), link.center)
        self.data = self.model.createData()

    def add_mass(self, link: str, mass: float, center: Vector) -> None:
        """Fix a point mass to a link; statics needs no more."""
        carrier, offset = self._mounts[link]
        self.model.appendBodyToJoint(carrier, pin.Inertia(mass, center, np.zeros((3, 3))), offset)

    def index(self, joint: str) -> int:
        """Where a joint's position is in a pose."""
        return int(self.model.idx_qs[self._ids[joint]])

    def dofs(self, joint: str) -> range:
        """Where its velocities are."""
        first = self.model.idx_vs[self._ids[joint]]
        return range(first, first + self.model.nvs[self._ids[joint]])

    def pose(self, positions: Mapping[str, float]) -> Vector:
        """The pose that the file draws, but for the given joints."""
        pose = pin.neutral(self.model)
        for name, position in {**self._references, **positions}.items():
            pose[self.index(name)] = position
        return pose

    def move(self, pose: Vector) -> None:
        """Set the pose that the following queries are about."""
        pin.computeJointJacobians(self.model, self.data, pose)

    def placement(self, link: str) -> pin.SE3:
        """A link's frame."""
        carrier, offset = self._mounts[link]
        return self.data.oMi[carrier] * offset

    def axis(self, joint: Joint) -> Vector:
        """A hinge's or slide's direction."""
        return self.data.oMi[self._ids[joint.name]].rotation @ joint.axis

    def anchor(self, joint: Joint) -> Vector:
        """A joint's centre."""
        return self.data.oMi[self._ids[joint.name]].translation.copy()

    def jacobian(self, link: str, point: Vector) -> Matrix:
        """(6, dofs): the velocity of the link's point that is now at `point`, then its spin."""
        carrier = self._mounts[link][0]
        if not carrier:
            return np.zeros((6, self.model.nv))
        jacobian = pin.getJointJacobian(self.model, self.data, carrier, pin.WORLD).reshape(6, -1)
        jacobian[:3] -= pin.skew(point) @ jacobian[3:]
        return jacobian

    def gravity_torque(self, pose: Vector) -> Vector:
        """What each degree of freedom of the tree needs to hold still."""
        return pin.computeGeneralizedGravity(self.model, self.data, pose).copy()


def _joint_model(joint: Joint) -> pin.JointModel:
    if joint.kind == "hinge":
        return pin.JointModelRevoluteUnaligned(*map(float, joint.axis))
    if joint.kind == "slide":
        return pin.JointModelPrismaticUnaligned(*map(float, joint.axis))
    if joint.kind == "ball":
        return pin.JointModelSpherical()
    return pin.JointModelPlanar() if joint.kind == "planar" else pin.JointModelFreeFlyer()


def _to_zero(joint: Joint) -> pin.SE3:
    """The motion from a joint's reference position to its zero."""
    back = -joint.reference * joint.axis
    if joint.kind == "slide":
        return pin.SE3(np.eye(3), back)
    return pin.SE3(pin.exp3(back), np.zeros(3))
