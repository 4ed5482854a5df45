"""States that stand for an arm's ordinary work, since a model does not keep its logs."""

from typing import NamedTuple

import numpy as np

from simreal_ros.arrays import Matrix
from simreal_ros.model.arm import Arm

_SAMPLES = 300
_TOP_SPEED, _TOP_SLIDING_SPEED = np.pi, 1.0  # rad/s and m/s, where the URDF allows more
_SPEEDS = (0.01, 0.6)  # shares of the top speed
_SPEED_UP = 1.0  # s to reach the top speed, as a standard deviation of acceleration


class States(NamedTuple):
    """Unrelated samples, each array of shape (samples, joints). `load` is the rigid-body torque."""

    position: Matrix
    velocity: Matrix
    acceleration: Matrix
    load: Matrix


def typical_states(arm: Arm) -> States:
    """Poses all over the workspace, at up to 60 % of the speed limits; the same at each call."""
    random, position = np.random.default_rng(1), arm.sample_positions(_SAMPLES)
    top = np.minimum(arm.limits.velocity, np.where(arm.prismatic, _TOP_SLIDING_SPEED, _TOP_SPEED))
    direction = random.choice([-1.0, 1.0], position.shape)
    velocity = top * direction * random.uniform(*_SPEEDS, position.shape)
    acceleration = top / _SPEED_UP * random.standard_normal(position.shape)
    load = arm.torque_along(position, velocity, acceleration)
    return States(position, velocity, acceleration, load)
