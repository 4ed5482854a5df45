"""The filtered torque balance: the one signal that serves the estimator and the contact monitor.

Applied torque minus the calibrated model's is linear in the payload and in the changes of friction:

    balance = Y payload + direction coulomb + speed viscous - external torque

Both sides pass the same low-pass filter. That makes the differenced velocity usable, and equals
a momentum observer, with no measured acceleration and no Coriolis matrix.

The fast band has three poles at 200 rad/s (lower for states under 500 Hz), and the slow band has
two more at about 30 rad/s. If the arm reports no effort, the delayed command is the applied torque.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simreal_ros.arrays import Matrix, Vector
from simreal_ros.kernels import fill, kernel, table
from simreal_ros.model.arm_model import ArmModel
from simreal_ros.model.friction import Drives, drive_torque, dry_friction
from simreal_ros.model.prior import torque_scale
from simreal_ros.safety.clock import Clock
from simreal_ros.safety.state_validation import Sensed

# Columns of the filtered signals. The first ten are the payload's regressor.
PAYLOAD = 10
DIRECTION, SPEED, BALANCE, SLACK, ACCELERATION, LOAD = range(PAYLOAD, PAYLOAD + 6)

# Stages of the filter. A blow shows early in the quick band; a light, lasting force shows in the
# slow one, which has less of the arm's vibration.
QUICK, SLOW = 2, 4

_SLOW_TIME = 0.033  # s for each of the slow band's own stages
_FASTEST_CUTOFF = 200.0  # rad/s for each stage
_CUTOFF_SHARE = 0.4  # of the state rate in Hz, as rad/s
_SETTLING = 10.0  # time constants
_STICKING_SPEED = 0.03  # rad/s
_STICTION_RATIO = 1.25  # of sliding friction; models fitted to motion fall short at rest
_UNCALIBRATED_FRICTION_ERROR = 0.2  # Coulomb and viscous terms are a crude fit to a real gear
_LEAST_THRESHOLD = 0.01  # of the drive's size; no calibration sees all that will come
_UNMEASURED_VIBRATION = 2.0  # the quick band's threshold over the slow one's
_NOISE_SIGMAS = 4.5
_VIBRATION_SHARE = 0.5  # of the quick band's threshold
_OVERSHOOT = 1.5  # a lightly damped gear swings further than a step of torque
_LEAST_OVERSHOOT = 0.6  # on an arm that showed no vibration when it was calibrated


class Observed:
    """One joint of the observer, in Nm."""

    torque: float  # applied, as reported or as inferred from the commands
    servo_torque: float  # as the servo's error shows it; NaN if it does not
    offset: float
    friction_change: float  # of Coulomb friction, as estimated, plus one standard deviation
    smooth_external: float
    smooth_feed_forward: float
    step: float  # by which the feed-forward is above that
    ringing: float  # what steps of our own torque may have left swinging in the gears
    ringing_gain: float  # of those steps
    vibration: float  # the quick band's spread just after a change of payload
    jitter: float  # variance of the external torque's fast part
    model_variance: float  # from the covariance of the arm's own parameters
    trusted_variance: float  # from the covariance of the trusted payload and friction
    friction_error: float  # share of the learned friction that may be wrong
    measured_threshold: float
    sustained_threshold: float  # the slow band's
    ordinary_threshold: float  # what that would be now, if the ensemble had no doubts
    recent_variance: float  # the slow band still holds what the quick one held
    recent_stddev: float
    parked_external: float  # the external torque while the arm was left alone
    sway: float  # what a load that swings has lately been giving
    threshold_scale: float


class Band:
    """One joint's external torque in one band of the filter, and its threshold, in Nm."""

    torque: float
    threshold: float


class Situation:
    """What all joints of the observer share."""

    missing_efforts: int  # in a row
    calm: bool  # the balance can be believed, and shows no contact
    steady: bool  # the feed-forward was in use in the tick before too
    parked_for: float  # s for which the controller has kept the arm still, with a known payload
    most_lost: float  # kg of payload that can have been dropped


class TorqueObserver(NamedTuple):
    """The observer's state."""

    joints: Sequence[Observed]
    situation: Sequence[Situation]  # one row
    drives: Drives
    stages: Matrix  # of the filter, shape (stages, joints, columns)
    quick: Sequence[Band]
    slow: Sequence[Band]
    system: Matrix  # room for `weight_like`
    wrench_system: Matrix  # and for `fit_wrench`

    @property
    def signals(self) -> Matrix:
        """The quick band, shape (joints, columns)."""
        return self.stages[QUICK]

    @classmethod
    def of(cls, model: ArmModel) -> "TorqueObserver":
        """Before the first sample."""
        count = len(model.joints)
        joints = table(Observed, count)
        quick, slow = model.contact_threshold, model.sustained_threshold
        slow = _NOISE_SIGMAS * model.noise if slow is None else slow
        quick = _UNMEASURED_VIBRATION * slow if quick is None else quick
        least = _LEAST_THRESHOLD * torque_scale(model.arm)
        fill(
            joints,
            servo_torque=math.nan,
            offset=model.drive.offset,
            measured_threshold=np.maximum(quick, least),
            ringing_gain=np.clip(
                np.max(quick / least) * _LEAST_OVERSHOOT, _LEAST_OVERSHOOT, _OVERSHOOT
            ),
            vibration=_VIBRATION_SHARE * quick * model.calibrated,
            sustained_threshold=np.maximum(slow, least),
            friction_error=0.0 if model.calibrated else _UNCALIBRATED_FRICTION_ERROR,
        )
        stages, system = np.zeros((SLOW + 1, count, LOAD + 1)), np.zeros((count, count + 1))
        bands = table(Band, count), table(Band, count)
        situation, drives = table(Situation, 1), Drives.of(model.drive)
        return cls(joints, situation, drives, stages, *bands, system, np.zeros((6, 7)))


@kernel
def filter_cutoff(period: float) -> float:
    """Of each of the filter's stages, rad/s, for states `period` s apart."""
    return min(_FASTEST_CUTOFF, _CUTOFF_SHARE / max(period, 1e-9))


@kernel
def settled(clock: Clock) -> bool:
    """Whether the filter has forgotten how the stream began."""
    return clock.age * filter_cutoff(clock.period) > _SETTLING and clock.samples > 4


@kernel
def observe(
    observer: TorqueObserver,
    sensed: Sequence[Sensed],
    clock: Clock,
    rigid: Vector,
    body_regressor: Matrix,
    jacobian: Matrix,
    payload: Vector,
    correction: Vector,
) -> None:
    """Filter one more sample into the observer's `stages`.

    `rigid` (joints,) and the tool's `body_regressor` (6, 10) are of the measured motion, and
    `jacobian` (6, joints) is in the tool frame. Friction grows with the load, so the balance is
    linearised about the estimated `payload` (10,).
    """
    joints, stages = observer.joints, observer.stages
    motors, velocity, acceleration, load, drive = observer.drives
    fresh = clock.samples <= 3
    for index in range(len(joints)):
        velocity[index] = sensed[index].mid_velocity
        acceleration[index] = sensed[index].acceleration
        # Friction takes the size of the load, which would turn the raw one's noise into a bias.
        load[index] = stages[QUICK, index, LOAD] if clock.samples > 1 else rigid[index]
    drive_torque(motors, clock.dt, velocity, acceleration, load, drive)

    quick = 1.0 if fresh else 1.0 - math.exp(-filter_cutoff(clock.period) * clock.dt)
    slow_time = _SLOW_TIME - 1.0 / filter_cutoff(clock.period)
    slow = 1.0 if slow_time <= 0.0 or not settled(clock) else clock.dt / (clock.dt + slow_time)
    for index, joint in enumerate(joints):
        motor, first, carried = motors[index], stages[0, index], 0.0
        slope = motor.load * math.copysign(1.0, load[index]) * motor.direction
        for k in range(PAYLOAD):
            entry = 0.0
            for axis in range(6):
                entry += jacobian[axis, index] * body_regressor[axis, k]
            carried += entry * payload[k]
            first[k] += quick * ((1.0 + slope) * entry - first[k])
        modelled = rigid[index] + drive[index] + joint.offset + correction[index]
        # At rest, friction is anywhere within its static level.
        level = max(dry_friction(motor, 0.0, load[index]) + joint.friction_change, 0.0)
        sticking = math.exp(-((velocity[index] / _STICKING_SPEED) ** 2))
        slack = sticking * level * (_STICTION_RATIO + abs(motor.direction))
        first[DIRECTION] += quick * (motor.direction - first[DIRECTION])
        first[SPEED] += quick * (velocity[index] - first[SPEED])
        first[BALANCE] += quick * (joint.torque - modelled + slope * carried - first[BALANCE])
        first[SLACK] += quick * (slack - first[SLACK])
        first[ACCELERATION] += quick * (acceleration[index] - first[ACCELERATION])
        first[LOAD] += quick * (rigid[index] + carried - first[LOAD])
    _pass_on(stages.reshape(SLOW + 1, -1), quick, slow)


@kernel
def _pass_on(stages: Matrix, quick: float, slow: float) -> None:
    for stage in range(len(stages)):
        blend, values = quick if stage <= QUICK else slow, stages[stage]
        source = stages[max(stage - 1, 0)]
        for k in range(len(values)):
            value = values[k] + blend * (source[k] - values[k])
            values[k] = value if abs(value) > 1e-30 else 0.0  # denormal numbers are slow


@kernel
def payload_torque(jacobian: Matrix, body_regressor: Matrix, payload: Vector, joint: int) -> float:
    """What a payload with ten parameters asks of one joint, Nm."""
    torque = 0.0
    for axis in range(6):
        wrench = 0.0
        for k in range(PAYLOAD):
            wrench += body_regressor[axis, k] * payload[k]
        torque += jacobian[axis, joint] * wrench
    return torque
