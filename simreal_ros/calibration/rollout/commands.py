"""The torque that a log's commands stand for, on an arm that reports none."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pinocchio as pin

from simreal_ros.arrays import Mask, Matrix
from simreal_ros.calibration.inputs import in_model_order
from simreal_ros.calibration.rollout.actuation import HeldSignal
from simreal_ros.calibration.rollout.mechanism import Servo
from simreal_ros.calibration.signals import Motion, gapless, select
from simreal_ros.errors import InputError
from simreal_ros.logs.log import JointLog
from simreal_ros.model.arm import Arm
from simreal_ros.model.arm_model import ArmModel

_SHORTEST = 1.0  # s
_FEWEST_SAMPLES = 16
_DELAYS = np.arange(0.0, 0.1501, 0.001)  # s
_SEARCH_SAMPLES = 2000
_SLIDING = 0.03  # rad/s

logger = logging.getLogger(__name__)


class Commanded:
    """A part of a log that has no gap and a command for every joint throughout.

    Attributes:
        log: Without effort.
        servo: The drives' gains, if the commands are positions.
        saturated: The samples in which a drive is asked for more than its effort limit.
    """

    def __init__(self, log: JointLog, model: ArmModel, servo: Servo | None) -> None:
        self.log, self.servo, self._model = replace(log, effort=None), servo, model
        time, position = log.time, log.position
        self._own = np.zeros_like(position)
        if servo is None:
            assert log.command is not None
            sent = log.command
        else:
            sent = servo.stiffness * _nearest_turn(log, model.arm)
            speed = np.gradient(position, time, axis=0)
            self._own = -servo.stiffness * position - servo.damping * speed
        weight = np.zeros_like(position)
        self._sent, self._weight = HeldSignal(time, sent), None
        if model.conventions.adds_gravity:
            weight = np.array([model.robots_own_arm.gravity_torque(pose) for pose in position])
            self._weight = HeldSignal.sampled(time, weight)
        asked = np.abs(sent + self._own + weight)
        self.saturated: Mask = (asked > model.arm.limits.effort).any(axis=1)

    def input(self, start: float, dt: float, steps: int, delay: float, lag: float) -> Matrix:
        """The torque for a rollout, and its slopes by delay and lag: (3, steps, joints)."""
        torque = self._sent.response_with_slopes(start, dt, steps, delay, lag)
        if self._weight is not None:  # the robot adds it itself, so it is not delayed
            torque[::2] += self._weight.response_with_slopes(start, dt, steps, 0.0, lag)[::2]
        return torque

    def with_effort(self, delay: float, lag: float) -> JointLog:
        """The log, with the effort that a sensor in each motor would have reported."""
        time, limit = self.log.time, self._model.arm.limits.effort
        grid, period = np.linspace(time[0], time[-1], len(time), retstep=True)
        even = self.input(time[0], float(period), len(time), delay, lag)[0]
        torque = np.column_stack([np.interp(time, grid, column) for column in even.T]) + self._own
        effort = self._model.effort_from_torque(self.log.position, torque.clip(-limit, limit))
        return replace(self.log, effort=effort)

    def delay_costs(self, motion: Motion) -> Matrix:
        """For each of the candidate delays, how badly a plain regression explains the torque."""
        inside = np.flatnonzero(motion.time > motion.time[0] + _DELAYS[-1])
        rows = inside[:: -(-len(inside) // _SEARCH_SAMPLES)]
        model, time = self._model.arm.model, motion.time[rows]
        data, count = model.createData(), model.nv
        velocity, acceleration = motion.velocity[rows], motion.acceleration[rows]
        states = zip(motion.position[rows], velocity, acceleration, strict=True)
        links = np.array([pin.computeJointTorqueRegressor(model, data, *s).copy() for s in states])
        # The sum of sent and own torque is smooth where neither is, so average both alike.
        width = max(1.0 / motion.rate, 0.02)
        own = HeldSignal.sampled(self.log.time, self._own).mean(time, width)
        if self._weight is not None:
            own += self._weight.mean(time, width)
        torques = np.array([self._sent.mean(time - delay, width) + own for delay in _DELAYS])

        costs = np.zeros(len(_DELAYS))
        for joint, used in enumerate(np.abs(velocity.T) > _SLIDING):
            speed = velocity[:, joint]
            drive = (acceleration[:, joint], speed, np.sign(speed), np.ones_like(speed))
            terms = np.column_stack([links.reshape(len(rows), count, -1)[:, joint], *drive])[used]
            if len(terms) > 2 * terms.shape[1]:
                wanted = torques[:, used, joint].T
                error = wanted - terms @ np.linalg.lstsq(terms, wanted, rcond=1e-6)[0]
                costs += len(terms) * np.log(np.mean(error**2, axis=0) + 1e-12)
        return costs


def commanded_parts(
    logs: Sequence[JointLog], model: ArmModel, servo: Servo | None = None
) -> list[Commanded]:
    """All of `logs` that has commands: torques, or with `servo` positions."""
    if model.conventions.friction_cancelled:
        raise InputError(
            "Commands do not show the friction that the robot cancels itself. Set "
            "robot.friction_cancelled to 0 to model the friction that is left."
        )
    parts = []
    for given in logs:
        log = in_model_order(given, model.joints)
        known = select(replace(log, time=log.time - log.time[0]), _has_command(log, servo))
        long_enough = [
            Commanded(part, model, servo)
            for part in gapless(known)
            if len(part.time) >= _FEWEST_SAMPLES and np.ptp(part.time) >= _SHORTEST
        ]
        if not long_enough:
            raise InputError(f"{log.source} has no {_SHORTEST:g} s of commands without a gap.")
        parts += long_enough
    return parts


def rough_delay(parts: Sequence[Commanded], motions: Sequence[Motion]) -> float:
    """Delay and lag together, to a few ms, from the parts' filtered `motions`."""
    costs = sum(part.delay_costs(motion) for part, motion in zip(parts, motions, strict=True))
    return float(_DELAYS[np.argmin(costs)])


def with_commanded_effort(
    logs: Sequence[JointLog], model: ArmModel, servo: Servo | None = None
) -> list[JointLog]:
    """`logs`, where those that have only commands get the effort that `model`'s delay gives."""
    completed = []
    for log in logs:
        reports = log.effort is not None and bool(np.nan_to_num(log.effort).any())
        if servo is None and (reports or log.command is None or model.delay is None):
            completed.append(log)
        else:
            logger.warning("%s: the effort is taken from the commands.", log.source)
            parts = commanded_parts([log], model, servo)
            completed += [part.with_effort(model.delay or 0.0, model.lag) for part in parts]
    return completed


def _has_command(log: JointLog, servo: Servo | None) -> Mask:
    sent = log.command if servo is None else log.target
    if sent is None and servo is not None:
        raise InputError(
            f"{log.source} has no position commands: a bag needs a topic like "
            "forward_position_controller/commands, and a CSV file <joint>/target columns."
        )
    if sent is None:
        remedy = (
            "A bag needs a topic like forward_effort_controller/commands, and a CSV file "
            "<joint>/command columns."
            if log.target is None
            else "It has position commands: give the servo's gains with --kp and --kd."
        )
        raise InputError(f"{log.source} has no torque commands. {remedy}")
    known = np.isfinite(sent)
    if (lacking := ~known.any(axis=0)).any():
        names = ", ".join(np.array(log.joints)[lacking])
        raise InputError(f"{log.source} has no command for {names}.")
    return np.asarray(known.all(axis=1))


def _nearest_turn(log: JointLog, arm: Arm) -> Matrix:
    """The targets, unwrapped as the positions are."""
    assert log.target is not None
    turns = np.round((log.position - log.target) / (2 * np.pi)) * arm.continuous
    return np.asarray(log.target + 2 * np.pi * turns)
