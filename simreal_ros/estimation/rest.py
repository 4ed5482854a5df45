"""The contact test for an arm that another controller holds still.

At rest no error of the model can change the torque balance, however poor the model is. What can
change it, beside a push, is friction: a drive may work against a joint that sticks. But friction
opposes motion, and a push drags the joint along. So a change c of the external torque, with the
displacement d since it began, is a push if

    |c| > threshold  and  c d > 0

This needs no knowledge of friction, nor of the side of the gear on which torque is measured. A
change that lasts is left to the ordinary thresholds after 2 s.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simreal_ros.arrays import Matrix, Vector
from simreal_ros.estimation.learned import Learned
from simreal_ros.estimation.torque_observer import BALANCE, DIRECTION, SLACK, SLOW, TorqueObserver
from simreal_ros.kernels import fill, kernel, table
from simreal_ros.model.friction import dry_friction

_OWN_SHARE = 0.02  # of the drive's size
_ARM_SHARE = 0.01  # of the largest drive's: a wrist's sensor keeps an offset after a hard push
_JITTER_SIGMAS = 7.0
_FADING_FRICTION = 0.25  # of the slack: friction falls as a joint begins to slide
_DRIFT = 0.25  # of the threshold, in `_MEMORY`
_ONSET = 0.5  # of the threshold; before that, a joint may creep or slip as its servo settles
_SETTLING_TIME, _LONGEST_TOUCH, _MEMORY = 0.3, 2.0, 2.0  # s
# The displacement must lag as the slow band does. A low-pass would draw an earlier slip out.
_LAGS = (0.07, 0.11)  # s ago, between which positions are averaged
_KEPT = 16  # positions, at 100 Hz at most
_STILL, _LEFT, _YIELDED = 1e-3, 1e-2, 2e-5  # rad


class Resting:
    """One joint, in rad and Nm."""

    least_threshold: float
    threshold: float
    smooth_position: float
    onset: float  # what that was as the torque began to change
    position: float  # these two are where it has been resting
    torque: float


class Stay:
    """What all joints share, in s."""

    still_for: float
    touched_for: float


class Rest(NamedTuple):
    """The state of `watch_rest`."""

    joints: Sequence[Resting]
    stay: Sequence[Stay]  # one row
    recent: Matrix  # positions, the newest first; shape (joints, kept)

    @classmethod
    def of(cls, size: Vector) -> "Rest":
        """For drives of this `size`, Nm."""
        joints = table(Resting, len(size))
        fill(joints, least_threshold=np.maximum(_OWN_SHARE * size, _ARM_SHARE * size.max()))
        return cls(joints, table(Stay, 1), np.zeros((len(size), _KEPT)))


@kernel
def watch_rest(
    rest: Rest,
    observer: TorqueObserver,
    learned: Learned,
    position: Vector,
    excused: bool,
    dt: float,
) -> None:
    """Set the fine test of each joint that is pushed, unless a change of weight is `excused`."""
    stay = rest.stay[0]
    settled, left, pushed = stay.still_for >= _SETTLING_TIME, False, False
    for index, joint in enumerate(rest.joints):
        joint.smooth_position = _lagged(rest.recent[index], position[index], dt)
        change = _torque(observer, index) - joint.torque
        noise = _JITTER_SIGMAS * math.sqrt(observer.joints[index].jitter)
        friction = _FADING_FRICTION * observer.stages[SLOW, index, SLACK]
        threshold = math.hypot(max(joint.least_threshold, noise), friction)
        # The onsets of pushes pass for jitter, and would raise it from each to the next.
        threshold = joint.threshold = min(threshold, joint.threshold) if settled else threshold
        left |= abs(position[index] - joint.position) > (_LEFT if settled else _STILL)
        left |= (excused or not settled) and abs(change) > threshold / 2
        if abs(change) < _ONSET * threshold or not settled:
            joint.onset = joint.smooth_position
        lesson, moved = learned.joints[index], joint.smooth_position - joint.onset
        lesson.fine_threshold = 0.0
        if abs(change) > threshold and math.copysign(1.0, change) * moved > _YIELDED:
            pushed = True
            if settled and not excused:
                lesson.fine_torque, lesson.fine_threshold = change, threshold

    stay.touched_for = stay.touched_for + dt if pushed else 0.0
    left |= stay.touched_for > _LONGEST_TOUCH
    stay.still_for = 0.0 if left else stay.still_for + dt
    blend = 1.0 if left else dt / (dt + _MEMORY) * (settled and not pushed)
    for index, joint in enumerate(rest.joints):
        change, most = _torque(observer, index) - joint.torque, _DRIFT * joint.threshold
        if left:
            joint.smooth_position = rest.recent[index, :] = position[index]
        share = blend if left else blend * most / max(abs(change), most)
        joint.position += share * (joint.smooth_position - joint.position)
        joint.torque += share * change


@kernel
def _lagged(recent: Vector, position: float, dt: float) -> float:
    """Add `position` to the `recent` ones, which are `dt` s apart, and return the lagging mean."""
    for age in range(_KEPT - 1, 0, -1):
        recent[age] = recent[age - 1]
    recent[0], total = position, 0.0
    first, last = min(round(_LAGS[0] / dt), _KEPT - 1), min(round(_LAGS[1] / dt), _KEPT - 1)
    for age in range(first, last + 1):
        total += recent[age]
    return total / (last + 1 - first)


@kernel
def _torque(observer: TorqueObserver, index: int) -> float:
    """The external torque, but for a constant: with no payload, and no guess at friction."""
    signals = observer.stages[SLOW, index]
    friction = dry_friction(observer.drives.motors[index], 0.0, 0.0) * signals[DIRECTION]
    return -signals[BALANCE] - friction
