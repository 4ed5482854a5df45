"""How well a motion determines an arm's base parameters."""

import numpy as np
import pinocchio as pin

from simreal_ros.arrays import Matrix
from simreal_ros.model.arm import Arm

_SIGN_WIDTH = 0.1  # rad/s
_NUDGE = 1e-6
_RANK_TOLERANCE = 5e-4  # also drops what shows only because a URDF rounds pi / 2
_SHARPNESS = 3.0  # of the soft maximum and minimum of the eigenvalues
_VOLUME_WEIGHT = 0.5


class BaseRegressor:
    """Y with torque = Y p, for the combinations p of parameters that torque can show.

    The parameters are each link's ten and each joint's armature, viscous and Coulomb friction and
    offset, in SI units. The combinations are an orthonormal basis of what is identifiable.

    A `states` argument holds position, velocity and acceleration, shape (3, samples, joints).
    """

    def __init__(self, arm: Arm) -> None:
        self._model, self._data = arm.model, arm.model.createData()
        states = np.random.default_rng(0).uniform(-3.0, 3.0, (3, 100, len(arm.joints)))
        rows = np.concatenate(self._full(states))
        _, strengths, directions = np.linalg.svd(rows, full_matrices=False)
        self._basis = directions[strengths > _RANK_TOLERANCE * strengths[0]].T

    def condition(self, states: Matrix) -> float:
        """The condition number of Y, stacked over `states`."""
        return float(np.linalg.cond(np.concatenate(self._full(states)) @ self._basis))

    def cost(self, states: Matrix) -> tuple[float, Matrix]:
        """A smooth log of the condition number, less a D-optimality term; and its gradient.

        Conditioning alone would be content with weakening the strongest direction.
        """
        full = self._full(states)
        stacked = np.concatenate(full) @ self._basis
        strengths, directions = np.linalg.eigh(stacked.T @ stacked / len(full))
        strengths = np.maximum(strengths, 0.0) + 1e-9
        large, small = strengths**_SHARPNESS, strengths**-_SHARPNESS
        cost = np.log(large.sum() * small.sum()) / _SHARPNESS
        cost -= _VOLUME_WEIGHT * np.log(strengths).mean()
        slopes = large / large.sum() - small / small.sum() - _VOLUME_WEIGHT / len(strengths)
        back = (directions * (slopes / strengths)) @ (self._basis @ directions).T
        weights = (stacked @ back).reshape(full.shape) / len(full)
        return float(cost) / 2, self._gradient(states, full, weights)

    def _full(self, states: Matrix) -> Matrix:
        """Shape (samples, joints, 14 joints)."""
        _, velocity, acceleration = states
        drives = [acceleration, velocity, np.tanh(velocity / _SIGN_WIDTH), np.ones_like(velocity)]
        own = np.eye(velocity.shape[1])
        return np.concatenate([self._rigid(states), *(d[:, :, None] * own for d in drives)], axis=2)

    def _rigid(self, states: Matrix) -> Matrix:
        _, samples, joints = states.shape
        rows = np.empty((samples, joints, 10 * joints))
        for row, position, velocity, acceleration in zip(rows, *states, strict=True):
            row[:] = pin.computeJointTorqueRegressor(
                self._model, self._data, position, velocity, acceleration
            )
        return rows

    def _gradient(self, states: Matrix, full: Matrix, weights: Matrix) -> Matrix:
        """Of sum(weights * Y) by `states`. A sample's Y depends on that sample alone."""
        joints = states.shape[2]
        on_links, on_drives = np.split(weights, [10 * joints], axis=2)
        before = np.einsum("sjp,sjp->s", on_links, full[:, :, : 10 * joints])
        gradient = np.empty_like(states)
        for order, joint in np.ndindex(3, joints):
            nudged = states.copy()
            nudged[order, :, joint] += _NUDGE
            after = np.einsum("sjp,sjp->s", on_links, self._rigid(nudged))
            gradient[order, :, joint] = (after - before) / _NUDGE
        armature, viscous, coulomb, _ = (
            block.diagonal(axis1=1, axis2=2) for block in np.split(on_drives, 4, axis=2)
        )
        gradient[1] += viscous + coulomb * (1 - np.tanh(states[1] / _SIGN_WIDTH) ** 2) / _SIGN_WIDTH
        gradient[2] += armature
        return gradient
