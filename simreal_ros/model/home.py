"""A pose to start from, for any arm."""

import numpy as np
import pinocchio as pin

from simreal_ros.arrays import Vector
from simreal_ros.model.arm import Arm

_CHOICES = (0.0, 0.25, -0.25, 0.5, -0.5)  # shares of the way from mid-range to a limit
_RESTARTS = 6
_SWEEPS = 3


def joint_range(arm: Arm) -> tuple[Vector, Vector]:
    """The middle of each joint's range and half its width, which is half a turn at most."""
    widest = np.where(arm.prismatic, 0.5, np.pi)
    lower = np.where(np.isfinite(arm.limits.lower), arm.limits.lower, -widest)
    upper = np.where(np.isfinite(arm.limits.upper), arm.limits.upper, widest)
    half = (upper - lower) / 2
    return (lower + upper) / 2, np.where(arm.prismatic, half, np.minimum(half, np.pi))


def reach(arm: Arm) -> float:
    """The length of the chain from the first joint to the tool, m; at least 0.1."""
    links = [*arm.model.jointPlacements[2:], arm.model.frames[arm.tool_id].placement]
    strokes = 2 * joint_range(arm)[1][arm.prismatic].sum()
    return max(float(sum(np.linalg.norm(link.translation) for link in links) + strokes), 0.1)


def home_pose(arm: Arm) -> Vector:
    """A pose far from limits and singularities, elbow up, with the tool out in front.

    It depends on the kinematics alone, so every twin of one URDF starts alike.
    """
    middle, half = joint_range(arm)
    data, length = arm.model.createData(), reach(arm)

    def cost(shares: Vector) -> float:
        return _awkwardness(arm, data, middle + half * shares, length) + 0.3 * float(
            shares @ shares
        )

    starts = np.random.default_rng(0).choice(_CHOICES, (_RESTARTS, len(middle)))
    starts[0] = 0.0
    for shares in starts:
        for joint in list(range(len(middle))) * _SWEEPS:
            trials = np.tile(shares, (len(_CHOICES), 1))
            trials[:, joint] = _CHOICES
            shares[:] = min(trials, key=cost)
    return np.asarray(middle + half * min(starts, key=cost))


def _awkwardness(arm: Arm, data: pin.Data, position: Vector, length: float) -> float:
    jacobian = arm.tool_jacobian(position) / np.repeat([length, 1.0], 3)[:, None]
    weakest = np.linalg.svd(jacobian, compute_uv=False)[-1]
    pin.framesForwardKinematics(arm.model, data, position)
    base = data.oMi[1].translation
    x, y, z = (data.oMf[arm.tool_id].translation - base) / length
    heights = np.array([joint.translation[2] - base[2] for joint in data.oMi[1:]]) / length
    misplaced = (x - 0.5) ** 2 + y**2 + (z - 0.3) ** 2
    elbow = heights[(len(heights) - 1) // 2]
    posture = 10.0 * heights.min() + 1.5 * elbow
    return float(4.0 * misplaced - posture - 0.3 * np.log(weakest + 0.01))
