"""The friction law, in the one form that calibration, loop, fallback and simulator share.

For a motor with speed w that transmits the torque t:

    f = (coulomb + load |t| + stribeck exp(-(w / stribeck_speed)^2)) z
        + viscous w + power |w|^exponent tanh(w / smoothing) + asymmetry |w|

The direction z in [-1, 1] is tanh(w / smoothing), or with hysteresis the Dahl state, which
follows sign(w) over `dahl_travel`. Calibration keeps every coefficient non-negative, the exponent
below 1 and |asymmetry| below viscous: friction dissipates, and grows at most linearly with speed.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import cache
from typing import NamedTuple

import numpy as np

from simreal_ros.arrays import Matrix, Vector
from simreal_ros.kernels import column, kernel, plain, portable, table
from simreal_ros.model.drive import Drive, Motor


class MotorState(Motor):
    """A `Motor` and its friction direction, as a row of a kernel's table."""

    __annotations__ = dict(Motor.__annotations__)
    coulomb: float  # these two follow the estimator
    viscous: float
    smoothing: float  # a control law may widen it
    direction: float


def motor_table(drive: Drive) -> Sequence[MotorState]:
    """Fresh state for `drive_torque`, one row for each motor."""
    rows = table(MotorState, len(drive.motors))
    for field in fields(Motor):
        column(rows, field.name)[:] = [getattr(motor, field.name) for motor in drive.motors]
    return rows


class Drives(NamedTuple):
    """The arguments of `drive_torque`, allocated once. The vectors have shape (joints,)."""

    motors: Sequence[MotorState]
    velocity: Vector
    acceleration: Vector
    load: Vector
    torque: Vector

    @classmethod
    def of(cls, drive: Drive) -> "Drives":
        """At rest."""
        return cls(motor_table(drive), *np.zeros((4, len(drive.offset))))


@portable
def motor_speed(motor: Motor, velocity: Vector) -> float:
    """From the joints' `velocity`. Their acceleration gives the motor's likewise."""
    return velocity[motor.joint] + motor.ratio * velocity[motor.partner]


@portable
def dry_friction(motor: Motor, speed: float, load: float) -> float:
    """The factor of z, Nm."""
    level = motor.coulomb + motor.load * abs(load)
    if motor.stribeck != 0.0:
        level += motor.stribeck * math.exp(-((speed / motor.stribeck_speed) ** 2))
    return level


@portable
def next_direction(motor: MotorState, dt: float, speed: float) -> float:
    """The direction z after `dt` s at `speed`."""
    if motor.dahl_travel == 0.0:
        return math.tanh(speed / motor.smoothing)
    approach = 1.0 - math.exp(-abs(speed) * dt / motor.dahl_travel)
    return motor.direction + approach * (math.copysign(1.0, speed) - motor.direction)


@portable
def friction_torque(motor: Motor, speed: float, load: float, direction: float) -> float:
    """The friction f, Nm."""
    total = dry_friction(motor, speed, load) * direction
    total = total + motor.viscous * speed + motor.asymmetry * abs(speed)
    if motor.power != 0.0:
        total += motor.power * math.tanh(speed / motor.smoothing) * abs(speed) ** motor.exponent
    return total


@portable
def drive_torque(
    motors: Sequence[MotorState],
    dt: float,
    velocity: Vector,
    acceleration: Vector,
    load: Vector,
    torque: Vector,
) -> None:
    """Advance each motor's `direction` by `dt` s; write rotor and friction torque (Nm) to `torque`.

    `load` is the rigid-body torque of each joint in Nm. The drive's offset is not included.
    """
    torque[:] = 0.0
    for motor in motors:
        speed = motor_speed(motor, velocity)
        motor.direction = next_direction(motor, dt, speed)
        total = friction_torque(motor, speed, load[motor.joint], motor.direction)
        total += motor.armature * motor_speed(motor, acceleration)
        torque[motor.joint] += total
        torque[motor.partner] += motor.ratio * total


def drive_series(
    drive: Drive, dt: Vector, velocity: Matrix, acceleration: Matrix, load: Matrix
) -> Matrix:
    """`drive_torque` along a motion; all arrays are (samples, joints), and so is the result.

    `dt` (samples,) is the time since the previous sample in s, or 0 where a motion starts anew.
    """
    torque = np.empty(velocity.shape)
    velocity, acceleration, load = map(np.ascontiguousarray, (velocity, acceleration, load))
    _compiled_series()(plain(motor_table(drive)), dt, velocity, acceleration, load, torque)
    return torque


@cache
def _compiled_series() -> Callable[..., None]:
    """On first use, since the watchdog imports this module and must not load numba."""
    return kernel(_run_series)


def _run_series(
    motors: Sequence[MotorState],
    dt: Vector,
    velocity: Matrix,
    acceleration: Matrix,
    load: Matrix,
    torque: Matrix,
) -> None:
    for k in range(len(dt)):
        if dt[k] == 0.0:
            for motor in motors:
                motor.direction = math.tanh(motor_speed(motor, velocity[k]) / motor.smoothing)
        drive_torque(motors, dt[k], velocity[k], acceleration[k], load[k], torque[k])
