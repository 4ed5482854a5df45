"""The torque that a model expects for a recorded motion."""

from dataclasses import replace

import numpy as np

from simreal_ros.arrays import Matrix
from simreal_ros.calibration.inputs import in_model_order
from simreal_ros.calibration.plausibility import repaired
from simreal_ros.calibration.signals import Motion, choose_cutoff, split
from simreal_ros.logs.log import JointLog
from simreal_ros.model.arm import Arm
from simreal_ros.model.arm_model import ArmModel
from simreal_ros.model.friction import drive_series


def predict(model: ArmModel, log: JointLog, residual: bool = True) -> JointLog:
    """`log` with the effort that the robot would report, in the model's order of joints.

    Only positions are needed. With `residual` false, the learned corrector is left out.
    """
    log = replace(in_model_order(log, model.joints), effort=None, command=None)
    sound = repaired(model.arm, log)
    stretches = split(sound)
    cutoff = choose_cutoff(stretches)
    efforts = []
    for stretch in stretches:
        motion = stretch.motion(cutoff)
        torque = physics_torque(model, motion)
        if residual:
            torque += correction(model, motion)
        effort = model.effort_from_torque(motion.position, torque)
        efforts.append([np.interp(stretch.stamps, motion.time, column) for column in effort.T])
    # A sample that only repeats another was dropped, and still gets its row.
    rows = [np.interp(log.time, sound.time, column) for column in np.hstack(efforts)]
    return replace(log, effort=np.transpose(rows))


def rigid_torque(arm: Arm, motion: Motion) -> Matrix:
    """Of the links alone, Nm, shape (samples, joints)."""
    return arm.torque_along(motion.position, motion.velocity, motion.acceleration)


def physics_torque(model: ArmModel, motion: Motion) -> Matrix:
    """Of links, rotors, friction and offset, Nm, shape (samples, joints)."""
    rigid = rigid_torque(model.arm, motion)
    drives = drive_series(model.drive, motion.dt, motion.velocity, motion.acceleration, rigid)
    return np.asarray(rigid + drives + model.drive.offset)


def correction(model: ArmModel, motion: Motion) -> Matrix:
    """What the learned corrector adds, Nm, shape (samples, joints); zero if there is none."""
    if model.corrector is None:
        return np.zeros_like(motion.position)
    from simreal_ros.model.corrector import Corrector  # loads onnxruntime

    return Corrector(model).along(motion.time, motion.position, motion.velocity).correction
