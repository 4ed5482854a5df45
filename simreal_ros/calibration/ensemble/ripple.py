"""Finding a joint's torque ripple: a wave in position, far too fine for a network to discover."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from simreal_ros.arrays import Matrix, Vector

_WAVENUMBERS = (25.0, 1000.0)  # rad of phase for each rad of the joint
_BIN = 1e-3  # rad
_MOST_BINS = 100_000
_LEAST_TRAVEL = 0.1  # rad
_TREND_TIME = 0.05  # s
_OVERSAMPLING = 32
_FEWEST_BLOCKS = 8
_EVIDENCE = 6.0  # standard errors across blocks; high, as the best of thousands of waves is taken


class Ripple(NamedTuple):
    """The wave sin(wavenumber * position + phase); all zero where there is none."""

    wavenumber: float = 0.0
    phase: float = 0.0


def find_ripple(position: Vector, fine: Vector, block: NDArray[np.int64]) -> Ripple:
    """The strongest wave in one joint's high-passed residual, if it recurs from block to block."""
    blocks = np.unique(block)
    if len(blocks) < _FEWEST_BLOCKS or not _LEAST_TRAVEL < np.ptp(position) < _MOST_BINS * _BIN:
        return Ripple()
    limit = 3 * np.median(np.abs(fine))  # the spikes at reversals would drown the wave
    fine = np.clip(fine, -limit, limit)

    bins = np.round((position - position.min()) / _BIN).astype(np.int64)
    length = fft.next_fast_len(_OVERSAMPLING * (bins.max() + 1), real=True)
    strength = np.abs(fft.rfft(np.bincount(bins, fine), length))
    wavenumbers = 2 * np.pi * fft.rfftfreq(length, _BIN)
    wanted = (wavenumbers > _WAVENUMBERS[0]) & (wavenumbers < _WAVENUMBERS[1])
    wavenumber = float(wavenumbers[np.argmax(strength * wanted)])
    phase = float(np.angle(1j * np.sum(fine * np.exp(-1j * wavenumber * position))))

    support = np.bincount(block, fine * np.sin(wavenumber * position + phase))[blocks]
    recurs = support.mean() > _EVIDENCE * support.std(ddof=1) / np.sqrt(len(blocks))
    return Ripple(wavenumber, phase) if recurs else Ripple()


def fine_part(time: Vector, residual: Matrix) -> Matrix:
    """`residual`, (samples, joints), without its slow trend."""
    width = _TREND_TIME * len(time) / np.ptp(time)
    return np.asarray(residual - ndimage.gaussian_filter1d(residual, width, axis=0))
