"""The kinds of motion that a plan is made of. Each leaves from the start and returns to it."""

import math
from collections.abc import Callable

import numpy as np

from simreal_ros.arrays import Matrix, Vector
from simreal_ros.calibration.excitation.feasibility import Feasibility
from simreal_ros.calibration.excitation.information import BaseRegressor
from simreal_ros.calibration.excitation.motion import Segment
from simreal_ros.calibration.excitation.optimiser import optimised, sample_times, staying_near
from simreal_ros.calibration.excitation.request import Bounds

_SWEEP_STEP = 0.15  # s
_SWEEP_SPEEDS = (0.012, 0.4)  # slowest and fastest, as shares of the allowed speed
_CHIRP_BAND = (0.5, 6.0)  # Hz
_CHIRP_STEP = 0.025  # s
_CYCLE_STEP = 0.35  # s
_ROAM_STEP = 0.6  # s
_MOVE_POINTS = 7
_CANDIDATES = 40


def sweeps(
    limits: Feasibility, count: int, leg: float, random: np.random.Generator
) -> list[Segment]:
    """For friction: at `count` constant speeds, out for `leg` s, back twice as far, and home.

    The joints take the speeds in different orders and directions, so that a motor that two joints
    share can be told from their own.
    """
    bounds, steps = limits.bounds, round(leg / _SWEEP_STEP)
    ramp = np.r_[0:steps, steps:-steps:-1, -steps:1] / steps
    shares = np.geomspace(*_SWEEP_SPEEDS, count)
    orders = np.array([random.permutation(shares) for _ in bounds.start]).T
    segments = []
    for share in orders:
        # A reversal takes one step, and must not need more than the allowed acceleration.
        speed = np.minimum(share * bounds.velocity, 0.45 * bounds.acceleration * _SWEEP_STEP)
        travel = speed * steps * _SWEEP_STEP * random.choice([-1.0, 1.0], len(share))
        points = (bounds.start + np.outer(ramp, travel)).clip(bounds.lower, bounds.upper)
        segments.append(limits.fitted(Segment("sweep", _SWEEP_STEP, points)))
    return segments


def chirp(limits: Feasibility, duration: float, random: np.random.Generator) -> Segment:
    """For delay and lag: a small sine of rising frequency, the joints out of phase."""
    bounds = limits.bounds
    time = np.arange(0.0, duration, _CHIRP_STEP)[:, None]
    low, high = _CHIRP_BAND
    rate = math.tau * low * (high / low) ** (time / duration)
    phase = np.cumsum(rate, axis=0) * _CHIRP_STEP + random.uniform(0, math.tau, len(bounds.start))
    size = np.minimum(0.2 * bounds.velocity / rate, 0.4 * bounds.acceleration / rate**2)
    room = np.minimum(bounds.upper - bounds.start, bounds.start - bounds.lower)
    fade = np.sin(np.pi / 2 * np.minimum(np.minimum(time, time[-1] - time) / 0.8, 1.0)) ** 2
    points = bounds.start + np.minimum(size, room) * fade * np.sin(phase)
    return limits.fitted(Segment("chirp", _CHIRP_STEP, points))


def cycle(
    limits: Feasibility,
    regressor: BaseRegressor,
    period: float,
    iterations: int,
    random: np.random.Generator,
    progress: Callable[[float], None],
) -> Segment:
    """For inertias: one period of the motion that conditions the base regressor best."""
    points = _wandering(limits.bounds, period, _CYCLE_STEP, (0.3, 0.6), random)
    shaking = 0.1 * limits.bounds.acceleration * _CYCLE_STEP**2
    points[1:-1] += shaking * random.standard_normal(points[1:-1].shape)
    guess = Segment("cycle", _CYCLE_STEP, points)
    return optimised(guess, regressor.cost, limits, iterations, progress)


def roam(
    limits: Feasibility, duration: float, pace: tuple[float, float], random: np.random.Generator
) -> Segment:
    """For the corrector: every joint across its range, at changing shares `pace` of its speed."""
    guess = Segment(
        "roam", _ROAM_STEP, _wandering(limits.bounds, duration, _ROAM_STEP, pace, random)
    )
    return optimised(guess, staying_near(guess.at(sample_times(guess)).position), limits, 40)


def tour(limits: Feasibility, stops: int, random: np.random.Generator) -> list[Segment]:
    """For the corrector: moves from rest to rest, as in ordinary work, to poses far apart.

    A stop can be reached in a straight line from the one before and from the start.
    """
    bounds = limits.bounds
    visited = [bounds.start]
    for _ in range(stops):
        goal = _next_stop(limits, visited, random)
        if goal is not None:
            visited.append(goal)
    moves: list[Segment] = []
    here = bounds.start
    for goal in [*visited[1:], bounds.start] if len(visited) > 1 else []:
        pace = random.uniform(0.5, 1.0)
        step = np.max(np.abs(goal - here) / (pace * bounds.velocity)) / (_MOVE_POINTS - 1)
        points = np.linspace(here, goal, _MOVE_POINTS)
        moves.append(limits.fitted(Segment("move", max(float(step), 0.1), points)))
        here = moves[-1].points[-1]
    return moves


def _next_stop(
    limits: Feasibility, visited: list[Vector], random: np.random.Generator
) -> Vector | None:
    bounds = limits.bounds
    span = np.maximum(bounds.upper - bounds.lower, 1e-9)
    poses = bounds.lower + span * random.beta(0.7, 0.7, (_CANDIDATES, len(span)))
    # In a cramped space only poses nearer the start can be reached.
    poses = bounds.start + np.linspace(1.5, 0.1, _CANDIDATES).clip(max=1.0)[:, None] * (
        poses - bounds.start
    )
    novelty = np.linalg.norm((poses[:, None] - np.array(visited)) / span, axis=2).min(axis=1)
    for goal in poses[np.argsort(-novelty)].round(6):
        ends = (visited[-1], bounds.start)
        if all(limits.allows(_line(goal, end, gap)) for gap in (0.3, 0.02) for end in ends):
            return goal
    return None


def _line(start: Vector, end: Vector, gap: float) -> Matrix:
    return np.linspace(start, end, math.ceil(np.abs(end - start).max() / gap) + 1)


def _wandering(
    bounds: Bounds,
    duration: float,
    step: float,
    pace: tuple[float, float],
    random: np.random.Generator,
) -> Matrix:
    """Control points that swing each joint between its bounds, and bring it back in time."""
    count, joints = round(duration / step) - 1, len(bounds.start)
    middle = (bounds.lower + bounds.upper) / 2
    half = np.maximum(bounds.upper - middle, 1e-9)
    speed = np.minimum(bounds.velocity, np.sqrt(bounds.acceleration * half))
    shares = np.repeat(random.uniform(*pace, (count // 4 + 1, joints)), 4, axis=0)[:count]
    turns = np.minimum(shares * speed * step / half, 1.5) * random.choice([-1.0, 1.0], joints)
    first = np.arcsin(((bounds.start - middle) / half).clip(-1.0, 1.0))
    points = middle + half * np.sin(first + np.cumsum(turns, axis=0))
    leash = np.outer(np.minimum(np.arange(count), np.arange(count)[::-1]), 0.8 * step * speed)
    return points.clip(bounds.start - leash, bounds.start + leash)
