"""The filtered torque balance: the one signal that serves the estimator and the contact monitor.

Applied torque minus the calibrated model's is linear in the payload and in the changes of friction:

    balance = Y payload + direction coulomb + speed viscous - external torque

Both sides pass the same low-pass filter. That makes the differenced velocity usable, and equals
a momentum observer, with no measured acceleration and no Coriolis matrix.
"""

import math
from collections.abc import Sequence

import numpy as np

from simreal_ros.arrays import Matrix, Vector
from simreal_ros.model.arm_model import ArmModel
from simreal_ros.model.compiled import fill, kernel, table
from simreal_ros.model.friction import MotorState, drive_torque, motor_table
from simreal_ros.safety.contact import Contact
from simreal_ros.safety.sensing import Clock, Sensed

# Columns of the filtered signals. The first ten are the payload's regressor.
PAYLOAD = 10
DIRECTION, SPEED, BALANCE, SLACK, ACCELERATION = range(PAYLOAD, PAYLOAD + 5)

_STAGES = 3
_FASTEST_CUTOFF = 200.0  # rad/s for each stage
_CUTOFF_SHARE = 0.4  # of the state rate in Hz, as rad/s
_SETTLING = 10.0  # time constants
_STICKING_SPEED = 0.03  # rad/s
_STICTION_RATIO = 1.25  # of sliding friction; models fitted to motion fall short at rest
_UNCALIBRATED_FRICTION_ERROR = 0.2  # Coulomb and viscous terms are a crude fit to a real gear
_NOISE_SIGMAS = 4.5
_PREDICTED_SIGMAS = 3.5
_JITTER_SIGMAS = 7.0  # of the residual's fast part, which is about two thirds of its noise
_DOUBT_SIGMAS = 3.0
_JITTER_TIME = 1.0  # s


class Observed:
    """One joint of the observer, in Nm."""

    torque: float  # applied, as reported or as inferred from the commands
    offset: float
    friction_change: float  # of Coulomb friction, as estimated, with its doubt
    smooth_residual: float
    jitter: float  # variance of the residual's fast part
    model_variance: float  # from the doubt about the arm's own parameters
    trusted_variance: float  # from the doubt about the trusted payload and friction
    friction_error: float  # share of the learned friction that may be wrong
    measured_threshold: float
    threshold_scale: float


class Observer:
    """The observer's state."""

    def __init__(self, model: ArmModel) -> None:
        count = len(model.joints)
        self.joints = table(Observed, count)
        self.contact = table(Contact, count)
        self.motors = motor_table(model.drive)
        self.stages = np.zeros((_STAGES, count, ACCELERATION + 1))
        self.signals = self.stages[-1]
        measured = model.contact_threshold
        measured = _NOISE_SIGMAS * model.noise if measured is None else measured
        friction_error = 0.0 if model.calibrated else _UNCALIBRATED_FRICTION_ERROR
        fill(
            self.joints,
            offset=model.drive.offset,
            measured_threshold=measured,
            friction_error=friction_error,
        )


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
    joints: Sequence[Observed],
    motors: Sequence[MotorState],
    stages: Matrix,
    sensed: Sequence[Sensed],
    clock: Clock,
    rigid: Vector,
    body_regressor: Matrix,
    jacobian: Matrix,
    payload: Vector,
    correction: Vector,
    work: Matrix,
) -> None:
    """Filter one more sample into `stages`, shape (3, joints, columns).

    `rigid` (joints,) and the tool's `body_regressor` (6, 10) are of the measured motion, and
    `jacobian` (6, joints) is in the tool frame. Friction grows with the load, so the balance is
    linearised about the estimated `payload` (10,). `work` is scratch space, (4, joints or more).
    """
    velocity, acceleration, load, drive = work[0], work[1], work[2], work[3]
    blend = 1.0 - math.exp(-filter_cutoff(clock.period) * clock.dt) if clock.samples > 3 else 1.0
    for index in range(len(joints)):
        velocity[index], acceleration[index] = (
            sensed[index].mid_velocity,
            sensed[index].acceleration,
        )
        load[index] = rigid[index] + payload_torque(jacobian, body_regressor, payload, index)
    drive_torque(motors, clock.dt, velocity, acceleration, load, drive)

    for index, joint in enumerate(joints):
        motor, first = motors[index], stages[0, index]
        slope = motor.load * math.copysign(1.0, load[index]) * motor.direction
        for k in range(PAYLOAD):
            entry = 0.0
            for axis in range(6):
                entry += jacobian[axis, index] * body_regressor[axis, k]
            first[k] += blend * ((1.0 + slope) * entry - first[k])
        modelled = rigid[index] + drive[index] + joint.offset + correction[index]
        balance = joint.torque - modelled + slope * (load[index] - rigid[index])
        # At rest, friction is anywhere within its static level.
        level = motor.coulomb + motor.stribeck + motor.load * abs(load[index])
        level = max(level + joint.friction_change, 0.0)
        sticking = math.exp(-((velocity[index] / _STICKING_SPEED) ** 2))
        slack = sticking * level * (_STICTION_RATIO + abs(motor.direction))
        first[DIRECTION] += blend * (motor.direction - first[DIRECTION])
        first[SPEED] += blend * (velocity[index] - first[SPEED])
        first[BALANCE] += blend * (balance - first[BALANCE])
        first[SLACK] += blend * (slack - first[SLACK])
        first[ACCELERATION] += blend * (acceleration[index] - first[ACCELERATION])
        for stage in range(1, _STAGES):
            for k in range(ACCELERATION + 1):
                stages[stage, index, k] += blend * (
                    stages[stage - 1, index, k] - stages[stage, index, k]
                )
                if abs(stages[stage, index, k]) < 1e-30:  # denormal numbers are slow
                    stages[stage, index, k] = stages[0, index, k] = 0.0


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


@kernel
def compare(
    joints: Sequence[Observed],
    contact: Sequence[Contact],
    signals: Matrix,
    trusted: Matrix,
    stddev: Vector,
    clock: Clock,
    calm: bool,
) -> None:
    """Fill `contact` with the balance left by the `trusted` belief, and with its thresholds.

    `stddev` (joints,) is the model's predicted error. The sensors' jitter is learned while `calm`.
    """
    count = len(joints)
    blend = 1.0 - math.exp(-0.5 * filter_cutoff(clock.period) * clock.dt)
    for index, joint in enumerate(joints):
        row = signals[index]
        residual = row[BALANCE] - row[DIRECTION] * trusted[PAYLOAD + index, 0]
        residual -= row[SPEED] * trusted[PAYLOAD + count + index, 0]
        for k in range(PAYLOAD):
            residual -= row[k] * trusted[k, 0]
        joint.smooth_residual += (blend if clock.samples > 3 else 1.0) * (
            residual - joint.smooth_residual
        )
        ordinary = joint.measured_threshold
        if calm:
            # Capped, so that a step of real torque does not count as noise.
            fast = min(
                abs(residual - joint.smooth_residual), ordinary + 2 * math.sqrt(joint.jitter)
            )
            joint.jitter += (
                (fast**2 - joint.jitter) * clock.dt / min(clock.age + 0.01, _JITTER_TIME)
            )
        doubt = _DOUBT_SIGMAS**2 * (joint.model_variance + joint.trusted_variance)
        noise = max(ordinary, _JITTER_SIGMAS * math.sqrt(joint.jitter)) + row[SLACK]
        noise = max(noise, _PREDICTED_SIGMAS * stddev[index])
        contact[index].residual = residual
        contact[index].threshold = joint.threshold_scale * math.sqrt(noise**2 + doubt)
