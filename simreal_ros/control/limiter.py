"""From the inverse model's torque to one that may be sent.

What the robot adds by itself is taken off, and both the torque and the command stay within the
torque limit. The command keeps to the rate limit, and goes on without a step from an earlier one.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simreal_ros.arrays import Vector
from simreal_ros.control.inverse_model import Axis, Demand
from simreal_ros.kernels import fill, kernel, table
from simreal_ros.model.arm_model import ArmModel
from simreal_ros.model.conventions import Compensation, added_torque
from simreal_ros.safety.alarms import Alarm, trip
from simreal_ros.safety.defects import Defect

LONGEST_STEP = 0.02  # s; a gap in the states must not widen the rate limit
_HANDOVER_TIME = 0.1  # s in which the difference from an earlier command fades


class Output:
    """One joint of the limiter, in Nm and Nm/s."""

    command: float  # NaN before the first
    torque: float  # the command and what the robot adds
    handing_over: bool  # the next command goes on from this one
    carried: float  # what is left of the step from an earlier command
    delayed: float
    applied: float  # `torque` as the motor gives it, after delay and lag
    torque_limit: float
    rate_limit: float


class Limiter(NamedTuple):
    """The limiter's state."""

    outputs: Sequence[Output]
    robot: Compensation
    robot_gravity: Vector  # the robot's own gravity torque at the newest state, Nm

    @classmethod
    def of(cls, model: ArmModel) -> "Limiter":
        """Before the first command, and with no limits yet."""
        outputs = table(Output, len(model.joints))
        fill(outputs, command=np.nan)
        return cls(outputs, model.conventions.compensation, np.zeros(len(outputs)))


@kernel
def limit(
    limiter: Limiter,
    axes: Sequence[Axis],
    demands: Sequence[Demand],
    alarms: Sequence[Alarm],
    dt: float,
) -> int:
    """Write each joint's `command` and `shortfall`. Returns the mask of a `Defect`."""
    mask = 0
    for index, output in enumerate(limiter.outputs):
        torque = axes[index].torque
        added = added_torque(limiter.robot, limiter.robot_gravity[index], axes[index].friction)
        if math.isfinite(torque + added):
            demands[index].shortfall = _limit(output, torque, added, dt)
        else:
            mask = trip(alarms, Defect.TORQUE_NOT_FINITE, index, torque + added, 0.0)
        output.handing_over = False
    return mask


@kernel
def _limit(output: Output, torque: float, added: float, dt: float) -> float:
    """Returns the torque that the limits hold back."""
    most = output.torque_limit
    if math.isnan(output.command):
        output.command = min(max(torque, -most), most) - added
    elif output.handing_over:
        output.carried = output.command + added - torque
    wanted = torque + output.carried
    output.carried *= math.exp(-dt / _HANDOVER_TIME) if abs(output.carried) > 1e-9 else 0.0
    step = output.rate_limit * min(dt, LONGEST_STEP)
    allowed = min(max(wanted, -most), most) - added
    allowed = min(max(allowed, output.command - step), output.command + step)
    output.command = min(max(allowed, -most), most)
    output.torque = output.command + added
    return wanted - output.torque if abs(wanted - output.torque) > 1e-9 else 0.0


@kernel
def note_applied(output: Output, delay: float, dt: float, fresh: bool) -> None:
    """Before `limit`, bring `applied` up to date, for arms that report no torque."""
    blend = 1.0 if fresh else dt / (dt + delay / 2)
    output.delayed += blend * (output.torque - output.delayed)
    output.applied += blend * (output.delayed - output.applied)
