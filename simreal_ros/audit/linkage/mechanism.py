"""A mechanism: loops that share joints, and the equations that keep them closed.

Lengths are divided by the mechanism's size, so that one tolerance serves a gripper and a crane.
"""

import itertools
from collections.abc import Sequence

import numpy as np
import pinocchio as pin

from simreal_ros.arrays import Matrix, Vector
from simreal_ros.audit.kinematics import Kinematics
from simreal_ros.audit.robot import Closure, Coupling, Robot

# Both leave room for files in which 3.14 stands for pi.
NEGLIGIBLE = 5e-3  # a singular value, against the largest
CLOSED = 3e-3  # a gap that no motion can close


class Mechanism:
    """Its coordinates are its joints' velocities, with those of slides divided by `size` (m)."""

    def __init__(self, robot: Robot, kinematics: Kinematics, names: set[str]) -> None:
        self.robot, self.kinematics = robot, kinematics
        self.joints = [joint for name, joint in robot.joints.items() if name in names]
        self.closures = [c for c in robot.closures if names & {j.name for j in robot.loop(c)}]
        self.couplings = [each for each in robot.couplings if each.follower in names]
        self.actuators = [each for each in robot.actuators if names.intersection(each)]
        self.drives = [robot.joints[next(iter(each))] for each in self.actuators]
        self.dofs = [dof for joint in self.joints for dof in kinematics.dofs(joint.name)]
        self.subject = (self.drives or self.joints)[0].name

        kinematics.move(kinematics.pose({}))
        points = [point for _, point in self.pivots()]
        self.size = max(float(np.linalg.norm(a - b)) for a in points for b in points)
        self.size = self.size if self.size > 1e-6 else 1.0
        slides = {kinematics.dofs(j.name)[0] for j in self.joints if j.kind == "slide"}
        self.scale = np.array([self.size if dof in slides else 1.0 for dof in self.dofs])

        # Both give the actuators' positions, without units: from a pose, and from a motion.
        self.readout = np.zeros((len(self.actuators), kinematics.model.nq))
        self.actuation = np.zeros((len(self.actuators), len(self.dofs)))
        for row, actuator in enumerate(self.actuators):
            lead = self.drives[row].name
            unit = actuator[lead] * self.scale[self._column(lead)]
            for joint, gain in actuator.items():
                column = self._column(joint)
                self.readout[row, kinematics.index(joint)] = gain / unit
                self.actuation[row, column] = gain / unit * self.scale[column]

    def pivots(self) -> list[tuple[str, Vector]]:
        """The centre of each joint and closure, with a link that it is fixed in."""
        names = {joint.name for joint in self.joints}
        pivots = [
            (link.name, self.kinematics.anchor(joint))
            for link in self.robot.links.values()
            for joint in link.joints
            if joint.name in names
        ]
        return pivots + [(c.links[0], self.ends(c)[0].translation.copy()) for c in self.closures]

    def ends(self, closure: Closure) -> tuple[pin.SE3, pin.SE3]:
        """The two frames that a closure holds together."""
        first, second = map(self.kinematics.placement, closure.links)
        return first * closure.frames[0], second * closure.frames[1]

    def jacobian(self, link: str, point: Vector) -> Matrix:
        """(6, coordinates): velocity, in sizes, and spin."""
        jacobian = self.kinematics.jacobian(link, point)[:, self.dofs] * self.scale
        jacobian[:3] /= self.size
        return jacobian

    def constraints(self, pose: Vector) -> tuple[Vector, Matrix]:
        """The gaps at a pose, and their Jacobian. Each closure has six rows, offset first."""
        self.kinematics.move(pose)
        parts = [self._closure_rows(closure) for closure in self.closures]
        parts += [self._coupling_row(coupling, pose) for coupling in self.couplings]
        gaps, jacobians = zip(*parts, strict=True)
        return np.concatenate(gaps), np.vstack(jacobians)

    def moved(self, pose: Vector, motion: Vector) -> Vector:
        """`pose` after a motion of the mechanism's coordinates."""
        velocity = np.zeros(self.kinematics.model.nv)
        velocity[self.dofs] = motion * self.scale
        return pin.integrate(self.kinematics.model, pose, velocity)

    def close(
        self, pose: Vector, held: Sequence[int] = (), rank: int | None = None
    ) -> Vector | None:
        """The closed pose nearby with the `held` actuators unmoved, or None. By Gauss-Newton.

        `rank` is that of these equations, if known; it keeps the steps exact near a singularity.
        """
        rows = self.actuation[list(held)]
        target = self.readout[list(held)] @ pose
        for _ in range(60):
            gaps, jacobian = self.constraints(pose)
            gaps = np.concatenate([gaps, self.readout[list(held)] @ pose - target])
            step = -inverse(np.vstack([jacobian, rows]), rank) @ gaps
            length = float(np.linalg.norm(step))
            if length < 1e-7:
                return pose if np.abs(gaps).max() < CLOSED else None
            pose = self.moved(pose, step * min(1.0, 0.5 / length))
        return None

    def within_limits(self, pose: Vector) -> bool:
        """Whether no joint is beyond a stop."""
        return all(
            joint.travel[0] - 1e-6
            <= pose[self.kinematics.index(joint.name)]
            <= joint.travel[1] + 1e-6
            for joint in self.joints
            if joint.scalar
        )

    def describe(self, pose: Vector) -> str:
        """The actuators' positions, for a person."""
        return ", ".join(
            f"{joint.name} = {joint.show(pose[self.kinematics.index(joint.name)])}"
            for joint in self.drives
        )

    def _column(self, joint: str) -> int:
        return self.dofs.index(self.kinematics.dofs(joint)[0])

    def _closure_rows(self, closure: Closure) -> tuple[Vector, Matrix]:
        first, second = self.ends(closure)
        jacobian = self.jacobian(closure.links[1], second.translation)
        jacobian -= self.jacobian(closure.links[0], first.translation)
        gap = np.zeros(6)
        gap[:3] = (second.translation - first.translation) / self.size
        if closure.kind == "weld":
            gap[3:] = pin.log3(second.rotation @ first.rotation.T)
        elif closure.kind == "hinge":
            across = pin.skew(first.rotation[:, 2])
            gap[3:] = across @ second.rotation[:, 2]
            jacobian[3:] = -across @ across @ jacobian[3:]
        else:
            jacobian[3:] = 0.0
        return gap, jacobian

    def _coupling_row(self, coupling: Coupling, pose: Vector) -> tuple[Vector, Matrix]:
        row, follower = np.zeros((1, len(self.dofs))), self._column(coupling.follower)
        row[0, follower], leading = 1.0, 0.0
        if coupling.leader:
            leading = pose[self.kinematics.index(coupling.leader)]
            row[0, self._column(coupling.leader)] -= coupling.slope(leading)
        gap = pose[self.kinematics.index(coupling.follower)] - coupling.position(leading)
        length = np.linalg.norm(row * self.scale) or 1.0
        return np.array([gap / length]), row * self.scale / length


def find_mechanisms(robot: Robot, kinematics: Kinematics) -> list[Mechanism]:
    """Group the loops that a joint, a coupling or an actuator ties together."""
    loops = [{joint.name for joint in robot.loop(closure)} for closure in robot.closures]
    ties = [{each.follower, each.leader or each.follower} for each in robot.couplings]
    groups: list[set[str]] = []
    for names in itertools.chain(loops, ties, map(set, robot.actuators)):
        joined = names.union(*(group for group in groups if group & names))
        groups = [*(group for group in groups if not group & names), joined]
    looped = set().union(*loops)
    return [Mechanism(robot, kinematics, group) for group in groups if group & looped]


def rank_of(matrix: Matrix) -> int:
    """The number of singular values that matter."""
    values = np.linalg.svd(matrix, compute_uv=False)
    return int((values > NEGLIGIBLE * max(values[0], 1e-3)).sum())


def inverse(matrix: Matrix, rank: int | None = None) -> Matrix:
    """The pseudo-inverse from the largest `rank` singular values, or from those that matter."""
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    if rank is None:
        rank = int((values > NEGLIGIBLE * max(values[0], 1e-3)).sum())
    return (right[:rank].T / np.maximum(values[:rank], 1e-12)) @ left[:, :rank].T
