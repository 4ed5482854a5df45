"""How well one reading of a log's effort agrees with the URDF, allowing for what is not known.

Torque is linear in the unknown masses, payload, armature, friction and offsets. With a wide
Gaussian prior on those, they integrate out:

    effort * scale = A (mean + z) + noise,  z ~ N(0, I)
    cost = -log p(effort | scale, gravity, ...)

A reading that needs an absurd payload or negative friction thus costs more than one that does not.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pinocchio as pin
from scipy.linalg import block_diag, cho_factor, cho_solve
from scipy.special import log_ndtr

from simreal_ros.arrays import Matrix, Vector
from simreal_ros.calibration.plausibility.snapshots import Snapshots
from simreal_ros.model.arm_model import ArmModel
from simreal_ros.model.payload import carrying
from simreal_ros.model.prior import torque_scale

_INDEPENDENT_SAMPLES = 20  # What a model leaves out is smooth, so more samples say little more.
_MASS_ERROR = 0.25
_CENTER_ERROR = 0.02  # m
_PAYLOAD = 0.15  # of the arm's moving mass
_PAYLOAD_REACH = 0.1  # m
_FORGOTTEN_TOOL = 0.06  # of the arm's moving mass: what the URDF may have and the arm not
_DRIVE_TERMS = 4  # armature, Coulomb friction, viscous friction, offset


class Prior:
    """The URDF's parameters, and a square root of a generous covariance about them."""

    def __init__(self, model: ArmModel) -> None:
        self.arm = model.arm
        links, size = self.arm.link_parameters, torque_scale(self.arm)
        blocks = []
        for body in links:
            inertia = (body[4] + body[6] + body[9]) / 3
            spread = np.r_[[_CENTER_ERROR * body[0]] * 3, [0.3 * inertia] * 6]
            blocks.append(np.column_stack([_MASS_ERROR * body, np.eye(10)[:, 1:] * spread]))
        payload = _PAYLOAD * links[:, 0].sum() * _PAYLOAD_REACH ** np.r_[0, [1] * 3, [2] * 6]
        loaded = [
            (carrying(self.arm, row).link_parameters - links).ravel() for row in np.diag(payload)
        ]
        self.link_mean = links.ravel()
        self.link_spread = np.column_stack([*loaded, block_diag(*blocks)])
        self.drive_spread = np.outer(size, [0.015, 0.08, 0.08, 0.02])
        self.least_payload = -_FORGOTTEN_TOOL / _PAYLOAD  # in units of its spread
        self.size = size


class Evidence:
    """The cost of each scale of the effort, for one gravity and one direction of the joints.

    Args:
        prior: Of the arm.
        states: With finite effort, in the unit that `scale` converts to Nm.
        gravity: m/s^2 in the root frame.
        unreported: The torque that the effort leaves out, Nm, shape (windows, joints).
        noise: In the effort's unit, shape (joints,). Costs compare only under the same noise.
    """

    def __init__(
        self,
        prior: Prior,
        states: Snapshots,
        gravity: Sequence[float],
        unreported: Matrix,
        noise: Vector,
    ) -> None:
        rigid = rigid_regressor(prior, states, gravity)
        drives = drive_regressor(states)
        count, joints = states.effort.shape
        own = np.einsum("njk,jk,ji->njik", drives, prior.drive_spread, np.eye(joints))
        columns = [rigid @ prior.link_spread, own.reshape(count, joints, -1)]
        known = [rigid @ prior.link_mean - unreported, states.effort]
        table = np.concatenate([*columns, np.stack(known, axis=-1)], axis=-1).transpose(1, 0, 2)
        table *= np.sqrt(min(_INDEPENDENT_SAMPLES / count, 1.0)) / noise[:, None, None]
        self._moments = table.transpose(0, 2, 1) @ table  # (joints, unknowns + 2, unknowns + 2)
        self._positive, self._least = _positive_combinations(prior, states)

    def cost(self, scale: Vector) -> float:
        """-log likelihood, up to a constant, if effort times `scale` (joints,) is in Nm."""
        inverse = 1 / scale
        unknown = slice(0, -2)
        moments = np.tensordot(inverse**2, self._moments, 1)
        cross = inverse @ self._moments[:, -1]
        gradient = cross[unknown] - moments[-2, unknown]
        squares = self._moments[:, -1, -1].sum() - 2 * cross[-2] + moments[-2, -2]
        factor = cho_factor(np.eye(len(gradient)) + moments[unknown, unknown], check_finite=False)
        solved = cho_solve(factor, np.vstack([gradient, self._positive]).T, check_finite=False)
        fit = (squares - gradient @ solved[:, 0]) / 2 + np.log(np.diag(factor[0])).sum()
        # The prior is cut off at zero for these: add the odds that each lies on the right side.
        spread = np.sqrt(np.einsum("ij,ji->i", self._positive, solved[:, 1:]))
        margin = (self._positive @ solved[:, 0] - self._least) / spread
        return float(fit - log_ndtr(margin).sum())

    def vagueness(self, scale: Vector) -> float:
        """The part of `cost` that is due to the width of the prior, and not to any misfit."""
        moments = np.tensordot(scale**-2.0, self._moments[:, :-2, :-2], 1)
        return float(np.linalg.slogdet(np.eye(len(moments)) + moments)[1] / 2)


def rigid_regressor(prior: Prior, states: Snapshots, gravity: Sequence[float]) -> Matrix:
    """Torque for each link parameter, shape (windows, joints, 10 joints)."""
    model = prior.arm.model.copy()
    model.gravity.linear = np.array(gravity, dtype=float)
    data = model.createData()
    rows = zip(states.position, states.velocity, states.acceleration, strict=True)
    regressor = [np.array(pin.computeJointTorqueRegressor(model, data, *row)) for row in rows]
    return np.reshape(regressor, (*states.position.shape, -1))


def drive_regressor(states: Snapshots) -> Matrix:
    """Torque for each joint's own drive terms, shape (windows, joints, 4)."""
    terms = [states.acceleration, states.direction, states.velocity, np.ones_like(states.velocity)]
    return np.stack(terms, axis=-1)


def noise_level(prior: Prior, states: Snapshots, gravity: Sequence[float]) -> Vector:
    """What no reading will explain, in the effort's unit: a free fit's residual, and a floor."""
    rigid = rigid_regressor(prior, states, gravity)
    weightless = rigid_regressor(prior, states, (0.0, 0.0, 0.0)) @ prior.link_mean
    shapes = np.stack([rigid @ prior.link_mean, weightless], axis=-1)
    table = np.concatenate([shapes, drive_regressor(states)], axis=-1)
    size = np.sqrt(np.mean(states.effort**2, axis=0))
    left = []
    for joint, effort in enumerate(states.effort.T):
        fitted = table[:, joint] @ np.linalg.lstsq(table[:, joint], effort, rcond=None)[0]
        left.append(np.std(effort - fitted))
    return np.asarray(0.5 * np.array(left) + 0.08 * size + 0.003 * size.max())


def mirrored(states: Snapshots, joint: int) -> Snapshots:
    """`states` as they would be had the URDF's axis of one joint pointed the other way."""
    sign = np.ones(states.position.shape[1])
    sign[joint] = -1.0
    return replace(states, **{name: values * sign for name, values in vars(states).items()})


def _positive_combinations(prior: Prior, states: Snapshots) -> tuple[Matrix, Vector]:
    """Rows of unit length, and the least value of each: the payload, and friction's power."""
    joints = states.effort.shape[1]
    power = np.zeros((joints, _DRIVE_TERMS))
    power[:, 1] = np.abs(states.velocity).mean(axis=0) + 1e-9
    power[:, 2] = (states.velocity**2).mean(axis=0)
    power *= prior.drive_spread
    power /= np.linalg.norm(power, axis=1, keepdims=True)
    rows = block_diag(np.eye(1, prior.link_spread.shape[1]), *power)
    return rows, np.r_[prior.least_payload, np.full(joints, -0.02)]
