"""Calibration from motion and commands alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from simreal_ros.arrays import Matrix
from simreal_ros.calibration import pipeline
from simreal_ros.calibration.ensemble import EnsembleOptions
from simreal_ros.calibration.identification.fit import Identified, identify
from simreal_ros.calibration.identification.prior import Prior
from simreal_ros.calibration.identification.rows import FOLDS, Rows, regions
from simreal_ros.calibration.pipeline import Calibration, Progress
from simreal_ros.calibration.plausibility import check_plausible
from simreal_ros.calibration.prediction import physics_torque
from simreal_ros.calibration.rollout.commands import (
    Commanded,
    commanded_parts,
    rough_delay,
    with_commanded_effort,
)
from simreal_ros.calibration.rollout.mechanism import STEP, Servo
from simreal_ros.calibration.rollout.solution import Solution, solve
from simreal_ros.calibration.rollout.windows import Window, cut_windows
from simreal_ros.calibration.signals import Motion, choose_cutoff, split
from simreal_ros.errors import InputError
from simreal_ros.logs.log import JointLog
from simreal_ros.model.arm_model import ArmModel
from simreal_ros.model.drive import Motor

_FEWEST_WINDOWS = 8
_LOOSE_DELAY = 0.002  # s, standard deviation


@dataclass(frozen=True)
class RolloutOptions:
    """How to fit.

    Attributes:
        servo: The drives' gains. With them the logs' position commands are used, not their torques.
        loaded: Logs with an unknown payload on the tool, which is then fitted too.
        gears: Whether to look for backlash and joint stiffness.
        seconds: The most motion to roll out; likewise of the loaded logs. Time grows with it.
    """

    servo: Servo | None = None
    loaded: Sequence[JointLog] = ()
    gears: bool = True
    seconds: float = 20.0


@dataclass(frozen=True)
class Problem:
    """The windows to fit, where to start, and what the start came from."""

    parts: Sequence[Commanded]
    windows: Sequence[Window]
    start: ArmModel
    prior: Prior
    suspicions: Sequence[str]


def calibrate_by_rollouts(
    logs: Sequence[JointLog],
    prior: ArmModel,
    residual: bool = True,
    progress: Progress | None = None,
    *,
    options: RolloutOptions | None = None,
    validation: Sequence[JointLog] = (),
    ensemble: EnsembleOptions | None = None,
    trust_logs: bool = False,
) -> Calibration:
    """As `calibrate`, but from logs with commands. Any effort in `logs` is ignored."""
    report, options = progress or (lambda _stage, _share: None), options or RolloutOptions()
    if residual:
        (ensemble or EnsembleOptions()).check(prior.joints)
    # A validation log that cannot be used is refused before the long work.
    bare = [log for log in validation if log.effort is None or options.servo]
    commanded_parts(bare, prior, options.servo)

    report("finding a first guess", 0.0)
    problem = pose_problem(logs, prior, options, trust_logs)
    solution = solve(problem.start, problem.prior, problem.windows, options.gears, report)
    model, response = solution.model, solution.response

    completed = [part.with_effort(response.delay, response.lag) for part in problem.parts]
    motions, cutoff = pipeline.filtered_motions(completed, prior.joints)
    own = solution.unknowns.of_model
    keys = tuple(solution.unknowns.keys[: len(own) - 10 * len(prior.joints)])
    shifts = _held_out_shifts(solution, motions)
    found = Identified(model, keys, solution.inherited[np.ix_(own, own)], shifts, problem.prior)
    physics = replace(
        pipeline.assessed(found, motions, cutoff),
        response=response,
        rollout=solution.findings(prior),
        warnings=problem.suspicions,
    )
    checks = with_commanded_effort(validation, model, options.servo)
    training = (ensemble or EnsembleOptions()) if residual else None
    more = list(_warnings(solution, problem))
    return pipeline.completed(physics, completed, motions, checks, training, report, more)


def pose_problem(
    logs: Sequence[JointLog], prior: ArmModel, options: RolloutOptions, trust_logs: bool = False
) -> Problem:
    """Cut the windows, and guess by regression on the commands, which also picks friction's law."""
    if not logs:
        raise InputError("No log was given.")
    parts = commanded_parts(logs, prior, options.servo)
    smooth = _smooth_motions(parts)
    dead_time = max(rough_delay(parts, smooth), STEP)
    lag = min(dead_time / 2, 0.004)
    completed = [part.with_effort(dead_time - lag, lag) for part in parts]
    motions, cutoff = pipeline.filtered_motions(completed, prior.joints)
    longest = max(completed, key=lambda log: len(log.time))
    suspicions = [found.text for found in check_plausible(prior, longest, not trust_logs)]

    windows = _enough(cut_windows(parts, smooth, options.seconds), logs)
    if options.loaded:
        loaded = commanded_parts(options.loaded, prior, options.servo)
        more = cut_windows(loaded, _smooth_motions(loaded), options.seconds, loaded=True)
        windows += _enough(more, options.loaded)
    rows = Rows(prior.arm, motions, [motion.torque(prior) for motion in motions], cutoff)
    guess = identify(rows, prior, lambda _share: None)
    drive = replace(guess.model.drive, motors=tuple(map(_with_more, guess.model.drive.motors)))
    start = replace(guess.model, drive=drive, delay=dead_time - lag, lag=lag)
    return Problem(parts, windows, start, guess.prior, suspicions)


def _smooth_motions(parts: Sequence[Commanded]) -> list[Motion]:
    stretches = [max(split(part.log), key=lambda stretch: stretch.duration) for part in parts]
    cutoff = choose_cutoff(stretches)
    return [stretch.motion(cutoff) for stretch in stretches]


def _enough(windows: list[Window], logs: Sequence[JointLog]) -> list[Window]:
    if len(windows) < _FEWEST_WINDOWS:
        raise InputError(
            f"{' + '.join(log.source for log in logs)} has {len(windows)} stretches to roll out, "
            f"and {_FEWEST_WINDOWS} is the least. In each, the arm must move, and the commands must "
            "stay within the URDF's effort limits."
        )
    return windows


def _with_more(motor: Motor) -> Motor:
    """Rollouts see reversals more sharply than a regression, so they get these terms back."""
    if motor.ratio:
        return motor
    return replace(motor, load=motor.load or 1e-3, stribeck=motor.stribeck or 0.02 * motor.coulomb)


def _held_out_shifts(solution: Solution, motions: Sequence[Motion]) -> list[Matrix]:
    """How the torque changes where each region of the motion is left out of the fit."""
    starts = np.array([np.r_[window.position, window.velocity] for window in solution.windows])
    scale = starts.std(axis=0) + 0.1 * starts.std(axis=0).max() + 1e-9
    folds, nearest = regions(starts / scale, FOLDS), KDTree(starts / scale)
    models = [solution.without(folds == fold) for fold in range(folds.max() + 1)]
    shifts = []
    for motion in motions:
        labels = folds[nearest.query(np.hstack([motion.position, motion.velocity]) / scale)[1]]
        shift = -physics_torque(solution.model, motion)
        for fold in np.unique(labels):
            shift[labels == fold] += physics_torque(models[fold], motion)[labels == fold]
        shifts.append(shift)
    return shifts


def _warnings(solution: Solution, problem: Problem) -> Iterator[str]:
    if not solution.settled:
        yield "The rollout fit had not settled when its iterations ran out."
    if solution.response.delay_stddev > _LOOSE_DELAY:
        yield "The commands are too smooth to show the delay well. Record the plan's chirps."
    saturated = np.concatenate([part.saturated for part in problem.parts]).mean()
    if saturated > 0.01:
        yield f"{saturated:.0%} of the commands exceed the URDF's effort limits, and were left out."
    if problem.start.conventions.adds_gravity:
        yield (
            "The robot adds gravity itself, so its commands do not show the links' weight. The "
            "URDF's was taken for what it adds, and the intervals leave that error out."
        )
