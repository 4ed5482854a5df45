"""The tool frame's pose and Jacobian, quickly enough for every tick."""

import numpy as np
import pinocchio as pin

from simreal_ros.arrays import Matrix, Vector
from simreal_ros.model.arm import Arm


class ToolFrame:
    """Follows `position` (joints,), an array that changes in place."""

    def __init__(self, arm: Arm, position: Vector) -> None:
        data = arm.model.createData()
        self._arguments = arm.model, data, position, arm.tool_id, pin.LOCAL_WORLD_ALIGNED
        self._frame = data.oMf[arm.tool_id]  # a view, which each `jacobian` updates

    def jacobian(self) -> Matrix:
        """As `Arm.tool_jacobian`. Pinocchio drops axes of length one."""
        jacobian: Matrix = pin.computeFrameJacobian(*self._arguments)
        return jacobian.reshape(6, -1)

    @property
    def pose(self) -> Matrix:
        """As of the last `jacobian`, in the root frame, shape (4, 4)."""
        pose: Matrix = self._frame.homogeneous
        return pose

    @property
    def placement(self) -> Vector:
        """`pose` as x, y, z and a quaternion (x, y, z, w)."""
        placement: Vector = pin.SE3ToXYZQUAT(self._frame)
        return placement


def root_frame(arm: Arm) -> str:
    """The name of the URDF's root link."""
    return str(next(f.name for f in arm.model.frames if f.type == pin.FrameType.BODY))


def quaternion(rotation: Matrix) -> Vector:
    """A rotation matrix as (x, y, z, w)."""
    return np.array(pin.Quaternion(rotation).coeffs())
