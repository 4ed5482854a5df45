"""The kinds of motion that a plan is made of. Each leaves from the start and returns to it."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from simreal_ros.arrays import Matrix, Vector
from simreal_ros.calibration.excitation.feasibility import Feasibility
from simreal_ros.calibration.excitation.information import BaseRegressor
from simreal_ros.calibration.excitation.motion import Segment
from simreal_ros.calibration.excitation.optimiser import optimised, sample_times, staying_near

_SWEEP_STEP = 0.15  # s
_SWEEP_SPEEDS = (0.012, 0.4)  # slowest and fastest, as shares of the allowed speed
_CHIRP_BAND = (0.5, 6.0)  # Hz
_CHIRP_STEP = 0.025  # s
_CYCLE_STEP = 0.35  # s
_ROAM_STEP = 0.6  # s
_MOVE_POINTS = 7
_CANDIDATES = 40
_STEADY_STEPS = 4  # control points between changes of pace
_ATTEMPTS = 24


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
    points = _wandering(limits, period, _CYCLE_STEP, (0.4, 0.8), random)
    shaking = 0.1 * limits.bounds.acceleration * _CYCLE_STEP**2
    points[1:-1] += shaking * random.standard_normal(points[1:-1].shape)
    guess = Segment("cycle", _CYCLE_STEP, points)
    return optimised(guess, regressor.cost, limits, iterations, progress)


def roam(
    limits: Feasibility, duration: float, pace: tuple[float, float], random: np.random.Generator
) -> Segment:
    """For the corrector: every joint across its range, at changing shares `pace` of its speed."""
    guess = Segment("roam", _ROAM_STEP, _wandering(limits, duration, _ROAM_STEP, pace, random))
    return optimised(guess, staying_near(guess.at(sample_times(guess)).position), limits, 15)


def tour(limits: Feasibility, stops: int, random: np.random.Generator) -> list[Segment]:
    """For the corrector: moves from rest to rest, as in ordinary work, to poses far apart.

    A stop can be reached in a straight line from the one before and from the start.
    """
    start = limits.bounds.start
    moves: list[Segment] = []
    for _ in range(stops):
        visited = [start, *(move.points[-1] for move in moves)]
        for goal in _novel_poses(limits, visited, random):
            if limits.is_free(visited[-1], goal) and limits.is_free(start, goal):
                moves.append(_move(limits, visited[-1], goal, random.uniform(0.5, 1.0)))
                break
    while moves:
        # The dense check may cut a move short, and the last one must arrive.
        back = _move(limits, moves[-1].points[-1], start, random.uniform(0.5, 1.0))
        if np.array_equal(back.points[-1], start):
            return [*moves, back]
        moves.pop()
    return []


def _move(limits: Feasibility, start: Vector, goal: Vector, pace: float) -> Segment:
    duration = float(np.max(np.abs(goal - start) / (pace * limits.bounds.velocity)))
    step = max(duration / (_MOVE_POINTS - 1), 0.1)
    return limits.fitted(Segment("move", step, np.linspace(start, goal, _MOVE_POINTS)))


def _novel_poses(limits: Feasibility, visited: list[Vector], random: np.random.Generator) -> Matrix:
    """Random poses, the furthest from all `visited` first."""
    bounds = limits.bounds
    span = np.maximum(bounds.upper - bounds.lower, 1e-9)
    poses = bounds.lower + span * random.beta(0.7, 0.7, (_CANDIDATES, len(span)))
    # In a cramped space only poses nearer the start can be reached.
    sizes = np.linspace(1.5, 0.1, _CANDIDATES).clip(max=1.0)
    poses = bounds.start + sizes[:, None] * (poses - bounds.start)
    novelty = np.linalg.norm((poses[:, None] - np.array(visited)) / span, axis=2).min(axis=1)
    return poses[np.argsort(-novelty)].round(6)


def _wandering(
    limits: Feasibility,
    duration: float,
    step: float,
    pace: tuple[float, float],
    random: np.random.Generator,
) -> Matrix:
    """Control points that swing each joint between its bounds, and turn back at obstacles.

    A local optimiser cannot pull a path out of an obstacle that it passes right through.
    """
    bounds, joints = limits.bounds, len(limits.bounds.start)
    middle = (bounds.lower + bounds.upper) / 2
    half = np.maximum(bounds.upper - middle, 1e-9)
    stride = step * np.minimum(bounds.velocity, np.sqrt(bounds.acceleration * half))
    phase = np.arcsin(((bounds.start - middle) / half).clip(-1.0, 1.0))
    direction = random.choice([-1.0, 1.0], joints)
    path, count = [bounds.start], round(duration / step) - 1
    while len(path) + np.max(np.abs(path[-1] - bounds.start) / stride) / pace[1] < count:
        if len(path) % _STEADY_STEPS == 1:
            turn = np.minimum(random.uniform(*pace, joints) * stride / half, 1.5)
        path.append(path[-1])
        for attempt in range(_ATTEMPTS):
            heading = direction * np.where(random.random(joints) < min(0.1 * attempt, 0.5), -1, 1)
            ahead = phase + heading * turn * min(1.0, 2.0 - 2.0 * attempt / _ATTEMPTS)
            if limits.is_free(path[-1], middle + half * np.sin(ahead)):
                phase, direction, path[-1] = ahead, heading, middle + half * np.sin(ahead)
                break
    return np.vstack([path, *_way_back(limits, path, pace[1] * stride)])


def _way_back(limits: Feasibility, path: list[Vector], stride: Vector) -> Iterator[Matrix]:
    """Back along `path` to its start, by the longest short cuts that are free."""
    here = len(path) - 1
    while here:
        seen = (index for index in range(here) if limits.is_free(path[here], path[index]))
        goal = next(seen, here - 1)
        count = math.ceil(np.max(np.abs(path[goal] - path[here]) / stride))
        yield np.linspace(path[here], path[goal], count + 1)[1:]
        here = goal
