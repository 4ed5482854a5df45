"""The corrector's inputs, from positions and velocities alone: causal, and the same at any rate.

One kernel serves the tick, training and prediction. Its filters are exact for a velocity that is
linear between samples.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from simreal_ros.arrays import Mask, Matrix, Vector
from simreal_ros.model.compiled import fill, kernel, plain, table

Floats = NDArray[np.float32]

FEATURES = (
    "position",
    "velocity",
    "acceleration",
    "direction",
    "stillness",
    "backlash",
    "hysteresis",
    "warmth",
)
POSITION, VELOCITY, ACCELERATION, DIRECTION, STILLNESS, BACKLASH, HYSTERESIS, WARMTH = range(8)
CONTEXT = (BACKLASH, HYSTERESIS, WARMTH)

_VELOCITY_TIME = 0.004  # s
_ACCELERATION_TIME = 0.02  # s
_WARMTH_TIME = 120.0  # s
_DIRECTION_SPEED = 0.05  # rad/s
_STILL_SPEED = 0.008  # rad/s
_PLAY = 0.002  # rad to either side
_HYSTERESIS_TRAVEL = 0.03  # rad


class History:
    """What one joint remembers of its motion, and how its features are confined."""

    continuous: bool
    center: float  # rad; a continuous joint's position is wrapped to within half a turn of it
    max_acceleration: float
    max_warmth: float
    started: bool
    position: float
    velocity: float
    quick_slope: float  # rad/s^2, low-passed over _VELOCITY_TIME
    acceleration: float
    backlash: float
    hysteresis: float
    warmth: float


def new_history(
    continuous: Mask,
    center: Vector,
    max_acceleration: Vector | float = math.inf,
    max_warmth: Vector | float = math.inf,
) -> Sequence[History]:
    """The state of a cold arm that has not moved yet, one row for each joint."""
    rows = table(History, len(center))
    fill(
        rows,
        continuous=continuous.astype(float),
        center=center,
        max_acceleration=max_acceleration,
        max_warmth=max_warmth,
    )
    return plain(rows)


def features_along(
    history: Sequence[History], time: Vector, position: Matrix, velocity: Matrix
) -> Floats:
    """Advance `history` through a motion. Returns shape (samples, features, joints)."""
    features = np.empty((len(time), len(FEATURES), len(history)), np.float32)
    time, position, velocity = (np.array(x, float, order="C") for x in (time, position, velocity))
    _advance_through(history, time, position, velocity, features)
    return features


@kernel
def advance(
    history: Sequence[History], dt: float, position: Vector, velocity: Vector, features: Floats
) -> None:
    """Take in one sample, `dt` s after the last; write `features`, shape (features, joints).

    A sample that is not finite gives NaN features and leaves no trace in `history`.
    """
    dt = dt if 0.0 < dt < math.inf else 0.0
    quick = -math.expm1(-dt / _VELOCITY_TIME)
    mid = -math.expm1(-dt / _ACCELERATION_TIME)
    slow = -math.expm1(-dt / _WARMTH_TIME)
    for index, joint in enumerate(history):
        if not math.isfinite(position[index] + velocity[index]):
            features[:, index] = math.nan
            continue
        if not joint.started:
            joint.started = True
            joint.quick_slope = joint.acceleration = 0.0
        elif dt > 0.0:
            slope = (velocity[index] - joint.velocity) / dt
            joint.quick_slope = _flushed(joint.quick_slope + quick * (slope - joint.quick_slope))
            joint.acceleration = _flushed(joint.acceleration + mid * (slope - joint.acceleration))
            joint.warmth += slow * (abs(velocity[index]) - joint.warmth)
            _follow_travel(joint, position[index] - joint.position)
        joint.position, joint.velocity = position[index], velocity[index]
        _describe(joint, features, index)


@kernel
def _follow_travel(joint: History, travel: float) -> None:
    """Both states depend on the path alone, not on its timing."""
    joint.backlash = min(max(joint.backlash + travel / _PLAY, -1.0), 1.0)
    approach = -math.expm1(-abs(travel) / _HYSTERESIS_TRAVEL)
    joint.hysteresis += approach * (math.copysign(1.0, travel) - joint.hysteresis)


@kernel
def _describe(joint: History, features: Floats, index: int) -> None:
    position = joint.position
    if joint.continuous:
        position = joint.center + (position - joint.center + math.pi) % math.tau - math.pi
    # A first-order lag's output is its input less its time constant times its own slope.
    velocity = joint.velocity - _VELOCITY_TIME * joint.quick_slope
    limit = joint.max_acceleration
    features[POSITION, index] = position
    features[VELOCITY, index] = velocity
    features[ACCELERATION, index] = min(max(joint.acceleration, -limit), limit)
    features[DIRECTION, index] = velocity / math.sqrt(velocity**2 + _DIRECTION_SPEED**2)
    features[STILLNESS, index] = math.exp(-min((velocity / _STILL_SPEED) ** 2, 30.0))
    features[BACKLASH, index] = joint.backlash
    features[HYSTERESIS, index] = joint.hysteresis
    features[WARMTH, index] = min(joint.warmth, joint.max_warmth)
    for feature in range(len(features)):
        features[feature, index] = _flushed(features[feature, index])


@kernel
def _flushed(value: float) -> float:
    """What decays at rest must reach 0: denormal numbers make the network 30 times slower."""
    return 0.0 if abs(value) < 1e-10 else value


@kernel
def _advance_through(
    history: Sequence[History], time: Vector, position: Matrix, velocity: Matrix, features: Floats
) -> None:
    for row in range(len(time)):
        dt = time[row] - time[max(row - 1, 0)]
        advance(history, dt, position[row], velocity[row], features[row])
