"""Models that stand for a calibration's result, with known and uneven parameters."""

from dataclasses import replace

import numpy as np

from simreal_ros.model.arm import Arm
from simreal_ros.model.arm_model import ArmModel
from simreal_ros.model.drive import Drive, Motor
from simreal_ros.simulation.profiles import draw_hardware
from support.twins import WHEEL


def identified(arm, *shared, **changes):
    """A rigid twin's true parameters, with the URDF's prior as their covariance."""
    true = draw_hardware(arm, "rigid", 1).as_model()
    return replace(
        true,
        drive=Drive(true.drive.motors + shared, true.drive.offset),
        covariance=ArmModel.uncalibrated(arm).covariance,
        **changes,
    )


def wheel_model(offset=0.0, delay=0.0, lag=0.0, **motor):
    """`WHEEL`, with one `Motor` that has only the given fields."""
    drive = Drive((Motor(0, **motor),), np.array([offset]))
    return replace(ArmModel.uncalibrated(Arm(WHEEL)), drive=drive, delay=delay, lag=lag)


def random_states(arm, count=10):
    """(position, velocity, acceleration) of fast motion."""
    random = np.random.default_rng(0)
    return [
        (pose, *random.normal(0, [[2], [10]], (2, len(pose))))
        for pose in arm.sample_positions(count)
    ]
