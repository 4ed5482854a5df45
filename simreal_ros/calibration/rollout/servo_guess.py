"""A first guess of a servo: the limits that act in a log, and the stiffness if it is not given.

A limit that is too high has no gradient, and one that is too low leads to other minima, so each is
searched on a grid. While a joint slides, the servo's error s - q is linear in what the motor must
overcome:

    clip(s - q, +-stall_torque / stiffness) = (weight + inertia + friction) / stiffness.

A limit is kept only if it makes that regression clearly better.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simreal_ros.arrays import Matrix, Vector
from simreal_ros.calibration.rollout.commands import Commanded
from simreal_ros.calibration.signals import Motion
from simreal_ros.errors import InputError
from simreal_ros.model.arm import Arm
from simreal_ros.model.prior import torque_scale
from simreal_ros.model.servo import Servo

_SAMPLES = 6000
_FEWEST_SAMPLES = 50
_SLIDING = 0.03  # rad/s
_WIDTH = 0.02  # s over which a set-point is averaged, at least
_ROUNDS = 4
_PRICE = 0.15  # fall of the error's logarithm that a limit must bring
_FLAT_OUT = 0.8  # of the stall torque; a motor that needs less is blocked, and does not stall
_VISIBLE_SAG = 0.001  # rad
# Candidates, as factors on the most speed, acceleration and error that the joint showed.
_GRIDS = (np.geomspace(0.75, 1.3, 9), np.geomspace(0.5, 25.0, 22), np.geomspace(0.1, 0.8, 12))


class _Errors(NamedTuple):
    """A set-point's lead on the joints, rad, and its speed; shapes (samples, joints)."""

    lead: Matrix
    speed: Matrix


class _Regression:
    """The samples of all parts, evenly thinned."""

    def __init__(self, parts: Sequence[Commanded], motions: Sequence[Motion]) -> None:
        self._parts, arm = parts, parts[0].model.arm
        every = slice(None, None, -(-sum(len(motion.time) for motion in motions) // _SAMPLES))
        self._times = [motion.time[every] for motion in motions]
        self._position, self.velocity, self.acceleration = (
            np.concatenate([getattr(motion, field)[every] for motion in motions])
            for field in ("position", "velocity", "acceleration")
        )
        self.weight = np.array([arm.gravity_torque(pose) for pose in self._position])
        motion = self._position, self.velocity, self.acceleration
        self._inertial = arm.torque_along(*motion) - self.weight
        self.sliding = np.abs(self.velocity) > _SLIDING

    def errors(self, speed: Vector, acceleration: Vector) -> _Errors:
        """Of set-points with these limits."""
        found = []
        for part, time in zip(self._parts, self._times, strict=True):
            assert part.servo is not None
            path = part.set_points(replace(part.servo, speed=speed, acceleration=acceleration))
            width = max(part.period, _WIDTH)
            found.append([path.mean(time + side * width / 2, width) for side in (-1, 0, 1)])
            found[-1][2] = (found[-1][2] - found[-1][0]) / width
        _, place, rate = np.concatenate(found, axis=1)
        return _Errors(place - self._position, rate)

    def costs(self, errors: _Errors, largest: Vector) -> Vector:
        """The logarithm of each joint's mean misfit, with its lead clipped at `largest`."""
        costs = np.zeros(len(largest))
        for joint in np.flatnonzero(self.sliding.sum(axis=0) >= _FEWEST_SAMPLES).tolist():
            lead, speed = (values[self.sliding[:, joint], joint] for values in errors)
            acting = lead.clip(-largest[joint], largest[joint])
            stalled = acting != lead
            # The set-point's speed stands in for the delay, which is not known yet.
            terms = np.c_[self.terms(joint), np.ones(len(lead)), speed * ~stalled]
            needed = terms @ np.linalg.lstsq(terms, acting, rcond=1e-8)[0]
            # A lead that is clipped hard is only a sign, so explaining its sign counts for nothing.
            way = np.sign(self.velocity[self.sliding[:, joint], joint])
            left, whole = (np.abs(x - way * np.mean(way * x)).mean() for x in (acting, lead))
            shrunk = (left + 1e-9) / (whole + 1e-9)
            costs[joint] = np.log(np.abs(acting - needed).mean() / shrunk + 1e-9)
            if stalled.any() and np.median(needed[stalled] / acting[stalled]) < _FLAT_OUT:
                costs[joint] = np.inf
        return costs

    def terms(self, joint: int) -> Matrix:
        """For the samples in which `joint` slides. The URDF's weight is the first column."""
        speed, weight = self.velocity[:, joint], self.weight[:, joint]
        friction = (speed, np.sign(speed), np.sign(speed) * np.abs(weight))
        columns = (weight, self._inertial[:, joint], self.acceleration[:, joint], *friction)
        return np.column_stack(columns)[self.sliding[:, joint]]


def guess_servo(
    parts: Sequence[Commanded],
    motions: Sequence[Motion],
    gains: Servo | None,
    speed_limits: bool = True,
) -> Servo:
    """With the stiffness and damping of `gains`, or else with no damping beside the friction's.

    Without `speed_limits`, only a stall can explain a top speed.
    """
    regression = _Regression(parts, motions)
    speed, acceleration, largest = _limits(regression, (0, 1, 2) if speed_limits else (1, 2))
    if gains is None:
        lead = regression.errors(speed, acceleration).lead.clip(-largest, largest)
        gains = Servo(_stiffness(regression, lead, parts[0].model.arm), np.zeros(len(speed)))
    return Servo(
        gains.stiffness, gains.damping, 0.0, gains.stiffness * largest, speed, acceleration
    )


def _limits(regression: _Regression, rows: Sequence[int]) -> Matrix:
    """Speed, acceleration and the largest error that acts: shape (3, joints), finite in `rows`.

    One limit can pass for another, so in each round a joint changes only the one that gains most.
    """
    limits = np.full((3, regression.velocity.shape[1]), np.inf)
    for _ in range(_ROUNDS):
        errors = regression.errors(*limits[:2])
        shown = (regression.velocity, regression.acceleration, errors.lead)
        most = np.percentile(np.abs(shown), 99.8, axis=1) + 1e-9
        trials, costs = [], []
        for row, factor in [(0, None), *((r, f) for r in rows for f in (np.inf, *_GRIDS[r]))]:
            trial = limits.copy()
            trial[row] = limits[row] if factor is None else factor * most[row]
            same = np.array_equal(trial[:2], limits[:2])
            misfit = regression.costs(errors if same else regression.errors(*trial[:2]), trial[2])
            trials.append(trial)
            costs.append(misfit + _PRICE * np.isfinite(trial).sum(axis=0))
        best = np.array([trials[k][:, joint] for joint, k in enumerate(np.argmin(costs, 0))]).T
        if np.array_equal(best, limits):
            break
        limits = best
    return limits


def _stiffness(regression: _Regression, lead: Matrix, arm: Arm) -> Vector:
    """From each joint's sag under the URDF's weight. One with no sag is taken as like the rest."""
    compliance = np.full(len(arm.joints), np.nan)
    for joint in np.flatnonzero(regression.sliding.sum(axis=0) >= _FEWEST_SAMPLES).tolist():
        terms, error = regression.terms(joint), lead[regression.sliding[:, joint], joint]
        factors = np.linalg.lstsq(terms, error, rcond=1e-8)[0]
        sag = factors[0] * np.abs(terms[:, 0]).mean()
        if sag > max(_VISIBLE_SAG, np.abs(error - terms @ factors).mean()):
            compliance[joint] = factors[0]
    if np.isnan(compliance).all():
        raise InputError(
            "The log has position commands, but no joint sags enough under its weight to show the "
            "servo's stiffness. Give its gains with --kp and --kd. A servo with an integral term "
            "does not sag, and cannot be fitted."
        )
    size = arm.limits.effort if np.isfinite(arm.limits.effort).all() else torque_scale(arm)
    like_the_rest = np.nanmedian(compliance * size) / size
    return 1.0 / np.where(np.isnan(compliance), like_the_rest, compliance)
