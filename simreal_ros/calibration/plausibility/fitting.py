"""How near a plausible arm comes to one reading of a log's effort.

Torque is linear in what the URDF may have wrong or leave out: masses, centres, inertias, a payload,
armature, friction and offsets. With z those unknowns in units of their usual spread,

    torque = nominal + A z + residual,    lowest <= z <= highest

The bounds make an arm plausible. A reading that would need negative friction or an absurd mass
cannot have it, and leaves a residual instead. The fit minimises

    cost = N sum_j log(sigma_j / floor_j) + |z|^2 / 2

where sigma_j is the size of joint j's residual, floor_j the least that counts, and N the number of
independent samples. The floor is a share of the logged effort, whatever its unit, so the costs of
different readings of one log compare as -log probabilities.
"""

from dataclasses import dataclass, replace

import numpy as np
import pinocchio as pin
import scipy  # `scipy.optimize` is slow to import, and so waits for its first use
from scipy.linalg import block_diag, cho_solve, cholesky, solve_triangular

from simreal_ros.arrays import Mask, Matrix, Vector
from simreal_ros.calibration.plausibility.snapshots import Kinematics
from simreal_ros.model.arm_model import ArmModel
from simreal_ros.model.payload import carrying
from simreal_ros.model.prior import torque_scale

FITS, MISFITS = 1.5, 2.0
"""A residual fits below the first multiple of its `tolerance`, and is named above the second."""

_INDEPENDENT_SAMPLES = 20  # What a model leaves out is smooth, so more samples say little more.
_ROUNDS = 3
_BOUND = 3.0  # spreads
_MASS_SPREAD = 0.15
_INERTIA_SPREAD = 0.3
_CENTER_SPREAD = 0.02  # of the arm's length
_LIGHTEST_LINK = 0.03  # of the arm's mass: a link that the URDF leaves lighter may weigh this much
_PAYLOAD_SPREAD = 0.15  # of the arm's mass
_PAYLOAD_REACH = 0.06  # of the arm's length
_FORGOTTEN_TOOL = 0.06  # of the arm's mass: what the URDF may have and the arm not
# Of a drive's size, for armature, Coulomb friction, viscous friction and offset.
_DRIVE_SPREAD = (0.02, 0.08, 0.1, 0.02)
_LOAD_FRICTION_SPREAD = 0.08  # of the torque that the drive transmits

# A sound arm leaves more than its sensor's noise, since the model has only the plainest friction.
_OF_SCATTER = 0.5  # A window averages much of it away.
_OF_FRICTION = 0.15
_OF_TORQUE = 0.02
_OF_DRIVE = 0.005
_STICTION = 0.05  # of a drive's size


@dataclass(frozen=True)
class Reading:
    """One account of what a log's columns mean. Arrays are (windows, joints) unless stated.

    Attributes:
        links: The motion of the URDF's joints.
        motors: The motion of the drives. It differs from that of `links` behind a linkage.
        effort: As logged, under the joints that it belongs to.
        noise: Of `effort`, shape (joints,).
        scale: Nm for each unit of `effort`, shape (joints,).
        gravity: m/s^2 in the root frame, shape (3,).
        weighs: Whether `effort` includes gravity.
        transmission: From the joints' torques to the motors', shape (joints, joints).
        extra: Torques that this account allows besides, at their usual size, Nm, shape (windows,
            joints, any).
    """

    links: Kinematics
    motors: Kinematics
    effort: Matrix
    noise: Vector
    scale: Vector
    gravity: Vector
    weighs: bool
    transmission: Matrix
    extra: Matrix

    def thinned(self, step: int) -> "Reading":
        """With only every `step`th window."""
        links, motors = (motion.thinned(step) for motion in (self.links, self.motors))
        return replace(
            self, links=links, motors=motors, effort=self.effort[::step], extra=self.extra[::step]
        )


@dataclass(frozen=True)
class Fit:
    """What the best plausible arm leaves of a reading. Arrays are in Nm, shape (joints,).

    Attributes:
        cost: -log probability; 0 if the model fits perfectly as it is.
        strain: The part of `cost` that is due to the arm's distance from the model.
        heft: The torque of the fitted links over that of the model's, a pure number.
        left: The RMS residual.
        torque: The RMS of the effort.
        noise: The scatter of its samples.
        typical: The residual without what stiction can explain, as 1.48 times its median, which a
            push now and then does not raise.
        tolerance: What noise and the plain friction law account for.
    """

    cost: float
    strain: float
    heft: float
    left: Vector
    torque: Vector
    noise: Vector
    typical: Vector
    tolerance: Vector

    @property
    def misfit(self) -> Vector:
        """`typical` over `tolerance`."""
        return self.typical / self.tolerance


def tolerance(noise: Vector, friction: Vector, torque: Vector, size: Vector) -> Vector:
    """The residual that a sound arm may leave, Nm, shape (joints,).

    The arguments are the scatter of single samples, the RMS of friction and of the whole torque,
    and the drives' size.
    """
    unmodelled = _OF_FRICTION * friction + _OF_TORQUE * torque + _OF_DRIVE * size
    return np.hypot(_OF_SCATTER * noise, unmodelled)


class PlausibleArms:
    """The arms that `model` could stand for."""

    def __init__(self, model: ArmModel) -> None:
        self.model, arm = model, model.arm
        self.size = torque_scale(arm)
        self._links = arm.link_parameters
        mass = self._links[:, 0].sum()
        origins = [*arm.model.jointPlacements, arm.model.frames[arm.tool_id].placement]
        levers = [inertia.lever for inertia in arm.model.inertias]
        length = sum(np.linalg.norm(origin.translation) for origin in origins[2:])
        length = max(length, 2 * np.linalg.norm(levers, axis=1).max())
        blocks = []
        for body in self._links:
            weight = max(body[0], _LIGHTEST_LINK * mass)
            inertia = max(body[[4, 6, 9]].mean(), weight * (_CENTER_SPREAD * length) ** 2)
            spread = [_CENTER_SPREAD * length * weight] * 3 + [_INERTIA_SPREAD * inertia] * 6
            blocks.append(np.diag([weight - body[0], *spread]))
            blocks[-1][:, 0] += _MASS_SPREAD * body
        payload = _PAYLOAD_SPREAD * mass * (_PAYLOAD_REACH * length) ** np.r_[0, [1] * 3, [2] * 6]
        loaded = [carrying(arm, row).link_parameters - self._links for row in np.diag(payload)]
        self._spread = np.column_stack([*map(np.ravel, loaded), block_diag(*blocks)])
        self._pinocchio = arm.model.copy()
        self._data = self._pinocchio.createData()

    def regressor(self, reading: Reading) -> Matrix:
        """The joints' torque for each link parameter, shape (windows, joints, 10 joints)."""
        model, data, links = self._pinocchio, self._data, reading.links
        model.gravity.linear = reading.gravity
        regressor = np.empty((*links.position.shape, self._links.size))
        states = zip(links.position, links.velocity, links.acceleration, strict=True)
        for row, state in zip(regressor, states, strict=True):
            row[:] = pin.computeJointTorqueRegressor(model, data, *state)
        return regressor

    def nominal(self, reading: Reading) -> Matrix:
        """The torque that the model's own links would put in the effort, Nm."""
        return self._rigid(reading)[0]

    def shared(self, motion: Kinematics, rows: Matrix) -> Matrix:
        """A `Reading.extra` for motors that turn at `rows @ velocity`, shape (motors, joints)."""
        motors, size = motion.mapped(rows), np.where(rows, self.size, np.inf).min(axis=1)
        terms = np.dstack([motors.acceleration, motors.direction, motors.velocity])
        terms *= np.outer(size, _DRIVE_SPREAD[:3])
        return np.einsum("mj,nmk->njmk", rows, terms).reshape(*motion.position.shape, -1)

    def fit(self, reading: Reading, rough: bool = False) -> Fit:
        """Reweighted least squares. A `rough` fit has one round and no bounds."""
        nominal, whole, columns = self._rigid(reading)
        drives = self._drives(reading.motors, nominal)
        count, joints, terms = drives.shape
        own = (drives[:, :, None] * np.eye(joints)[..., None]).reshape(count, joints, -1)
        table = np.concatenate([own, columns, reading.extra], axis=-1)
        lowest = np.full(table.shape[-1], -_BOUND)
        lowest[: joints * terms] = np.tile([0.0, 0.0, 0.0, -_BOUND, 0.0], joints)
        lowest[joints * terms] = -_FORGOTTEN_TOOL / _PAYLOAD_SPREAD

        unit, torque = np.abs(reading.scale), reading.effort * reading.scale
        size = _rms(reading.effort)
        floor = unit * (0.2 * reading.noise + 0.005 * size + 0.001 * size.max())
        moving = np.abs(reading.motors.direction)
        trust = 0.1 + 0.9 * moving**2  # Friction is anyone's guess where a joint rests.
        trust /= trust.sum(axis=0)
        samples = min(_INDEPENDENT_SAMPLES, count)
        sigma, residual = floor + 0.05 * unit * size, np.zeros_like(torque)
        for _ in range(1 if rough else _ROUNDS):
            root = np.sqrt(samples * trust / (sigma**2 + residual**2 / 4))
            rows = (table * root[..., None]).reshape(count * joints, -1)
            normal = rows.T @ rows + np.eye(len(lowest))
            factor = cholesky(normal, lower=True, check_finite=False)
            pull = rows.T @ ((torque - nominal) * root).ravel()
            unknowns = cho_solve((factor, True), pull, check_finite=False)
            if not rough:
                unknowns = _within_bounds(unknowns, factor, lowest)
            residual = torque - nominal - table @ unknowns
            sigma = np.hypot(floor, 1.25 * np.sum(trust * np.abs(residual), axis=0))

        change = columns @ unknowns[joints * terms :][: columns.shape[-1]]
        parts = drives * unknowns[: joints * terms].reshape(joints, terms)
        friction = _rms(parts[..., [1, 2, 4]].sum(axis=-1))
        sliding = np.maximum(np.abs(residual) - _STICTION * self.size * (1 - moving), 0.0)
        return Fit(
            cost=float(samples * np.log(sigma / floor).sum() + unknowns @ unknowns / 2),
            strain=float(unknowns @ unknowns / 2),
            heft=float(1 + np.sum(whole * change) / max(np.sum(whole**2), 1e-12)),
            left=_rms(residual),
            torque=unit * size,
            noise=unit * reading.noise,
            typical=1.48 * np.median(sliding, axis=0),
            tolerance=tolerance(unit * reading.noise, friction, unit * size, self.size),
        )

    def _rigid(self, reading: Reading) -> tuple[Matrix, Matrix, Matrix]:
        """The links' torque in the effort, their whole torque, and its slope by each unknown."""
        regressor, links = self.regressor(reading), reading.links
        nominal = whole = self.model.arm.sprung(regressor @ self._links.ravel(), links.position)
        if not reading.weighs:
            nominal = whole - [
                self.model.robots_own_arm.gravity_torque(pose) for pose in links.position
            ]
        columns = (regressor.reshape(-1, self._links.size) @ self._spread).reshape(
            *nominal.shape, -1
        )
        gears = reading.transmission
        return nominal @ gears.T, whole @ gears.T, gears @ columns

    def _drives(self, motors: Kinematics, load: Matrix) -> Matrix:
        """Each drive's own terms, shape (windows, joints, 5)."""
        plain = [motors.acceleration, motors.direction, motors.velocity, np.ones_like(load)]
        terms = [term * self.size * share for term, share in zip(plain, _DRIVE_SPREAD, strict=True)]
        return np.stack([*terms, _LOAD_FRICTION_SPREAD * np.abs(load) * motors.direction], axis=-1)


def _within_bounds(free: Vector, factor: Matrix, lowest: Vector) -> Vector:
    """The z between `lowest` and `_BOUND` that minimises |factor' (z - free)|.

    The dual problem is one of non-negative least squares, which is many times faster than SciPy's
    bounded solver. Only bounds that are broken enter it, and most never are.
    """
    count = len(lowest)
    whiten = solve_triangular(factor, np.eye(count), lower=True, check_finite=False)
    normals, shortfall = np.hstack([whiten, -whiten]), np.r_[lowest - free, free - _BOUND]
    unknowns = free
    held: Mask = np.zeros(2 * count, dtype=bool)
    while (broken := ~held & np.r_[unknowns < lowest, unknowns > _BOUND]).any():
        held |= broken
        # Least distance programming: Lawson and Hanson, Solving Least Squares Problems, ch. 23.
        unit = np.max(shortfall / np.linalg.norm(normals, axis=0))
        system = np.vstack([normals[:, held], shortfall[held] / unit])
        target = np.eye(1, count + 1, count)[0]
        left = system @ scipy.optimize.nnls(system, target, maxiter=100 * count)[0] - target
        unknowns = free - unit * whiten.T @ left[:-1] / left[-1]
    return np.clip(unknowns, lowest, _BOUND)


def _rms(values: Matrix) -> Vector:
    return np.sqrt(np.mean(values**2, axis=0))
