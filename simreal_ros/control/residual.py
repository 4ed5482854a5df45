"""What the trusted parameters leave of the torque balance, and how much of that is ordinary."""

import math
from collections.abc import Sequence

from simreal_ros.arrays import Matrix, Vector
from simreal_ros.control.observer import (
    BALANCE,
    DIRECTION,
    PAYLOAD,
    QUICK,
    SLACK,
    SLOW,
    SPEED,
    Observed,
    filter_cutoff,
    settled,
)
from simreal_ros.model.compiled import kernel
from simreal_ros.safety.contact import Contact
from simreal_ros.safety.sensing import Clock, Sensed

_PREDICTED_SIGMAS = 3.5
_JITTER_SIGMAS = 7.0  # of the residual's fast part, which is about two thirds of its noise
_DOUBT_SIGMAS = 3.0
_JITTER_TIME = 1.0  # s
_STEP_TIME = 0.02  # s; slower changes of torque excite no resonance
_OVERSHOOT = 1.5  # a lightly damped gear swings further than the step
_RINGING_TIME = 0.1  # s
_SLOW_RINGING = 0.25  # the share of it that the slow band lets through
_SLOW_MEMORY = 0.1  # s
_PARKED_MEMORY = 0.5  # s


@kernel
def compare(
    joints: Sequence[Observed],
    quick: Sequence[Contact],
    slow: Sequence[Contact],
    stages: Matrix,
    trusted: Matrix,
    stddev: Vector,
    clock: Clock,
    calm: bool,
    parked: bool,
) -> None:
    """Fill both bands with the balance left by the `trusted` belief, and with its thresholds.

    `stddev` (joints,) is the model's predicted error. The sensors' jitter is learned while `calm`.
    While the arm is `parked`, doubt about parameters counts for no more than the error that shows.
    """
    count, fading = len(joints), _SLOW_MEMORY / (_SLOW_MEMORY + clock.dt)
    blend = 1.0 - math.exp(-0.5 * filter_cutoff(clock.period) * clock.dt)
    for index, joint in enumerate(joints):
        residual = _residual(stages[QUICK, index], trusted, index, count)
        _track_jitter(joint, residual, blend if clock.samples > 3 else 1.0, clock, calm)
        doubt = joint.model_variance + joint.trusted_variance
        quick_noise = max(joint.measured_threshold, _JITTER_SIGMAS * math.sqrt(joint.jitter))
        joint.ringing = joint.ringing * _RINGING_TIME / (_RINGING_TIME + clock.dt) + 1e-30
        quick_noise += joint.ringing + stages[QUICK, index, SLACK]
        threshold = _threshold(quick_noise, stddev[index], doubt)
        quick[index].residual, quick[index].threshold = residual, joint.threshold_scale * threshold

        joint.recent_doubt = max(doubt, fading * joint.recent_doubt)
        joint.recent_stddev = max(stddev[index], fading * joint.recent_stddev)
        noise = (
            joint.sustained_threshold + _SLOW_RINGING * joint.ringing + stages[SLOW, index, SLACK]
        )
        threshold = _threshold(noise, joint.recent_stddev, joint.recent_doubt)
        slow[index].residual = _residual(stages[SLOW, index], trusted, index, count)
        slow[index].threshold = joint.threshold_scale * threshold

        shown = abs(slow[index].residual)
        rising = (shown - joint.parked_error) * clock.dt / (clock.dt + _PARKED_MEMORY)
        joint.parked_error = min(shown, joint.parked_error + rising) if parked else shown
        if parked:
            narrow = joint.parked_error + _threshold(quick_noise, stddev[index], 0.0)
            quick[index].threshold = min(quick[index].threshold, joint.threshold_scale * narrow)


@kernel
def _residual(row: Vector, belief: Matrix, joint: int, count: int) -> float:
    residual = row[BALANCE] - row[DIRECTION] * belief[PAYLOAD + joint, 0]
    residual -= row[SPEED] * belief[PAYLOAD + count + joint, 0]
    for k in range(PAYLOAD):
        residual -= row[k] * belief[k, 0]
    return residual


@kernel
def _threshold(ordinary: float, predicted_stddev: float, parameter_variance: float) -> float:
    noise = max(ordinary, _PREDICTED_SIGMAS * predicted_stddev)
    return math.sqrt(noise**2 + _DOUBT_SIGMAS**2 * parameter_variance)


@kernel
def _track_jitter(joint: Observed, residual: float, blend: float, clock: Clock, calm: bool) -> None:
    joint.smooth_residual += blend * (residual - joint.smooth_residual)
    if calm and settled(clock):
        # Capped, so that a step of real torque does not count as noise.
        cap = joint.measured_threshold + 2.0 * math.sqrt(joint.jitter)
        fast = min(abs(residual - joint.smooth_residual), cap)
        joint.jitter += (fast**2 - joint.jitter) * clock.dt / min(clock.age, _JITTER_TIME)


@kernel
def expect_ringing(
    joints: Sequence[Observed],
    sensed: Sequence[Sensed],
    load: Vector,
    drive: Vector,
    dt: float,
    steady: bool,
) -> None:
    """Widen the quick band after a step in any joint's feed-forward, `load` + `drive` in Nm.

    Feedback is left out, or a push would widen the threshold that it has to cross. Unless
    `steady`, the feed-forward was not in use before, and its step is none.
    """
    for index, source in enumerate(joints):
        step = load[index] + drive[index] - source.smooth_feed_forward
        source.smooth_feed_forward += step * (dt / (dt + _STEP_TIME) if steady else 1.0)
        for other, joint in enumerate(joints):
            felt = _OVERSHOOT * abs(step) * min(sensed[other].size / sensed[index].size, 1.0)
            joint.ringing = max(joint.ringing, felt) if steady else 0.0
