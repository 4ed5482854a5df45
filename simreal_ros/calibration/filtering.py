"""Zero-phase filtering of evenly sampled signals, and the choice of its cutoff."""

import numpy as np
from scipy import ndimage, signal

from simreal_ros.arrays import Matrix, Vector

LOWEST_CUTOFF = 2.0  # Hz
HIGHEST_CUTOFF = 20.0  # Hz; above it an arm is no longer a chain of rigid bodies
SAMPLES_PER_CYCLE = 5  # at the cutoff, which leaves room to filter motion an octave higher

BANDS = np.geomspace(LOWEST_CUTOFF, HIGHEST_CUTOFF, 11)
"""The cutoffs to choose from, a third of an octave apart."""


def low_pass(values: Matrix, rate: float, cutoff: float, trend: int = 1) -> Matrix:
    """Fourth-order Butterworth, forwards and backwards, along the first axis.

    Each end is continued by a polynomial of degree `trend`, so that derivatives up to that order
    are right to the last sample.
    """
    span = min(len(values), max(round(rate / cutoff), trend + 2))
    padding = 3 * round(rate / cutoff)
    before = _continuation(values[:span][::-1], padding, trend)[::-1]
    after = _continuation(values[-span:], padding, trend)
    sections = signal.butter(4, cutoff, fs=rate, output="sos")
    smooth = signal.sosfiltfilt(sections, np.concatenate([before, values, after]), axis=0, padlen=0)
    return np.asarray(smooth[padding:-padding])


def derivative(values: Matrix, rate: float) -> Matrix:
    """Central differences of fourth order, which stay true in a log as slow as 30 Hz."""
    if len(values) < 2:
        return np.zeros_like(values)
    slope = np.gradient(values, 1 / rate, axis=0, edge_order=2 if len(values) > 2 else 1)
    slope[2:-2] += (2 * slope[2:-2] - slope[1:-3] - slope[3:-1]) / 6
    return np.asarray(slope)


def without_spikes(values: Matrix) -> Matrix:
    """`values` with glitches of one or two samples bridged. Steps are kept."""
    if len(values) < 16:
        return values
    clean = np.array(values)
    for column in clean.T:
        low, high = np.percentile(column, [5, 95])
        tolerance = 8 * np.percentile(np.abs(np.diff(column)), 75) + 0.05 * (high - low)
        median = ndimage.median_filter(np.ascontiguousarray(column), 5, mode="mirror")
        spike = np.abs(column - median) > tolerance
        if spike.any():
            column[spike] = np.interp(np.flatnonzero(spike), np.flatnonzero(~spike), column[~spike])
    return clean


def acceleration_spectrum(velocity: Matrix, rate: float) -> Vector:
    """Power density of acceleration around each of `BANDS`, summed over the joints.

    It falls while there is motion and rises again with differentiated noise; the valley between
    the two is the cutoff. Bands that the rate cannot carry are infinite.
    """
    length = min(len(velocity), round(2 * rate))
    frequency, density = signal.welch(velocity, rate, nperseg=length, detrend="linear", axis=0)
    power = (2 * np.pi * frequency) ** 2 * density.sum(axis=1)
    around = BANDS[:, None] * np.geomspace(0.75, 1.33, 16)
    spectrum = np.interp(around, frequency, power).mean(axis=1)
    return np.where(rate / SAMPLES_PER_CYCLE >= BANDS, spectrum, np.inf)


def _continuation(tail: Matrix, count: int, degree: int) -> Matrix:
    degree = min(degree, len(tail) - 1)
    steps = np.arange(1 - len(tail), count + 1) / len(tail)
    basis = np.vander(steps, degree + 1)
    return np.asarray(basis[len(tail) :] @ np.linalg.lstsq(basis[: len(tail)], tail, rcond=None)[0])
