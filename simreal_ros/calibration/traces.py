"""Measured and modelled torque side by side, through the same filter."""

from dataclasses import dataclass, replace

import numpy as np

from simreal_ros.arrays import Matrix, Vector
from simreal_ros.calibration.ensemble import Residuals
from simreal_ros.calibration.filtering import SAMPLES_PER_CYCLE, low_pass
from simreal_ros.calibration.prediction import rigid_torque
from simreal_ros.calibration.signals import Motion
from simreal_ros.model.arm import Arm
from simreal_ros.model.arm_model import ArmModel
from simreal_ros.model.friction import drive_series


@dataclass(frozen=True)
class Trace:
    """One stretch without its ends, where filters err. Arrays are (samples, joints), in SI units.

    Attributes:
        time: Shape (samples,).
        position: Of the joints.
        velocity: Of the joints.
        measured: The effort as Nm with gravity.
        urdf: The torque of the URDF's rigid bodies.
        physics: The model's torque without the corrector.
        friction: The part of `physics` that is friction.
    """

    time: Vector
    position: Matrix
    velocity: Matrix
    measured: Matrix
    urdf: Matrix
    physics: Matrix
    friction: Matrix

    @property
    def residuals(self) -> Residuals:
        """What is left for the corrector."""
        return Residuals(self.time, self.position, self.velocity, self.measured - self.physics)


def stated_arm(model: ArmModel) -> Arm:
    """The rigid bodies as the model's URDF states them."""
    return Arm(model.arm.urdf, model.joints, model.arm.tool_frame, model.conventions.gravity)


def trace(model: ArmModel, urdf: Arm, motion: Motion, cutoff: float) -> Trace:
    """`model` and the `urdf` along `motion`, below `cutoff` Hz."""
    load = rigid_torque(model.arm, motion)
    still = np.zeros_like(load)
    friction = drive_series(model.drive, motion.dt, motion.velocity, still, load)
    physics = load + friction + motion.acceleration @ model.drive.armature_matrix
    torques = (
        motion.torque(model),
        rigid_torque(urdf, motion),
        physics + model.drive.offset,
        friction,
    )
    kept = _kept(motion, cutoff)
    return Trace(
        motion.time[kept],
        motion.position[kept],
        motion.velocity[kept],
        *(_filtered(torque, motion, cutoff) for torque in torques),
    )


def shifted(original: Trace, shift: Matrix, motion: Motion, cutoff: float) -> Trace:
    """`original` with `shift`, given for each sample of its `motion`, added to the physics."""
    return replace(original, physics=original.physics + _filtered(shift, motion, cutoff))


def _kept(motion: Motion, cutoff: float) -> slice:
    edge = min(round(motion.rate / cutoff), len(motion.time) // 4)
    return slice(edge, len(motion.time) - edge)


def _filtered(torque: Matrix, motion: Motion, cutoff: float) -> Matrix:
    band = min(cutoff, motion.rate / SAMPLES_PER_CYCLE)
    return low_pass(torque, motion.rate, band)[_kept(motion, cutoff)]
