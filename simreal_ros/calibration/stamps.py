"""When each sample was really taken, in a log whose stamps jitter.

A stamp that is off by d moves every joint by its velocity times d. Real motion seldom shakes all
joints in just that proportion, so d can be told from it: the most probable errors are those that
make all joints smooth at once.
"""

import numpy as np
from scipy import sparse
from scipy.linalg import solveh_banded

from simreal_ros.arrays import Matrix, Vector

_ORDER = 3  # of the differences that measure roughness
_ROUNDS = 6
_FEWEST_SAMPLES = 32
_SMALLEST_STEP = 0.1  # of the mean, between corrected stamps


def steadied(time: Vector, position: Matrix) -> Vector:
    """Increasing stamps in s, shape (samples,), at which `position` (samples, joints) is smooth."""
    if len(time) < _FEWEST_SAMPLES:
        return time
    period = np.ptp(time) / (len(time) - 1)
    given = (time - time[0]) / period
    stamps = _spread_out(given)
    for _ in range(_ROUNDS):
        stamps = _spread_out(stamps + _step(stamps, given, position))
    return np.asarray(time[0] + period * stamps)


def _step(stamps: Vector, given: Vector, position: Matrix) -> Vector:
    """One Gauss-Newton step, in periods, with each variance taken from the present errors."""
    differences = _divided_differences(stamps)
    roughness = differences @ position
    velocity = np.gradient(position, axis=0) / np.gradient(stamps)[:, None]
    weights = 1 / (np.mean(roughness**2, axis=0) + 1e-18)
    bands, pull = np.zeros((_ORDER + 1, len(stamps))), velocity * (differences.T @ roughness)
    gram = differences.T @ differences
    for offset, band in enumerate(bands):
        count = len(stamps) - offset
        band[:count] = gram.diagonal(offset) * ((velocity[offset:] * velocity[:count]) @ weights)
    jitter = np.mean((stamps - given) ** 2) + position.shape[1] / (bands[0].mean() + 1e-18)
    bands[0] += 1 / jitter
    return np.asarray(solveh_banded(bands, pull @ weights + (given - stamps) / jitter, lower=True))


def _divided_differences(stamps: Vector) -> sparse.csr_matrix:
    """Zero for a polynomial of degree below `_ORDER`; each row has unit length."""
    windows = np.lib.stride_tricks.sliding_window_view(stamps, _ORDER + 1).T
    rows = 1 / np.array([np.prod(np.delete(windows, k, 0) - w, 0) for k, w in enumerate(windows)])
    rows /= np.linalg.norm(rows, axis=0)
    return sparse.diags(rows, range(_ORDER + 1), (rows.shape[1], len(stamps)), format="csr")


def _spread_out(stamps: Vector) -> Vector:
    least = _SMALLEST_STEP * np.arange(len(stamps))
    return np.maximum.accumulate(stamps - least) + least
