"""About a hundred smoothed states that stand for a log of any length."""

from dataclasses import dataclass

import numpy as np

from simreal_ros.arrays import Matrix
from simreal_ros.logs import JointLog

_MOST = 120
_WINDOW = 0.2  # s
_FEWEST_SAMPLES = 5
_MOST_SAMPLES = 300  # beyond this many in a window, some are skipped


@dataclass(frozen=True)
class Snapshots:
    """Averages over short windows, each of shape (windows, joints); NaN for what was not logged."""

    position: Matrix
    velocity: Matrix
    acceleration: Matrix
    direction: Matrix  # of the motion: 1, -1, or between them near rest
    logged_velocity: Matrix
    effort: Matrix


def take_snapshots(log: JointLog) -> Snapshots:
    """Fit a parabola to the positions in windows spread over the log, avoiding its gaps."""
    period = float(np.median(np.diff(log.time))) if len(log.time) > 1 else _WINDOW
    width = min(max(round(_WINDOW / period) + 1, _FEWEST_SAMPLES), len(log.time))
    count = min(_MOST, 2 * len(log.time) // width - 1)
    rows = []
    for start in np.linspace(0, len(log.time) - width, count).astype(int):
        window = slice(start, start + width, 1 + width // _MOST_SAMPLES)
        time = log.time[window] - log.time[window].mean()
        if len(time) < _FEWEST_SAMPLES or np.diff(time).max() > max(5 * period, _WINDOW / 4):
            continue
        # The parabola's acceleration is the true one averaged with this kernel; so is the effort.
        weights = (1 - (time / (np.abs(time).max() + period / 2)) ** 2) ** 2
        weights /= weights.sum()
        position, velocity, curve = np.polynomial.polynomial.polyfit(time, log.position[window], 2)
        direction = weights @ np.tanh((velocity + 2 * np.outer(time, curve)) / 0.01)
        logged = [
            np.full_like(position, np.nan) if values is None else weights @ values[window]
            for values in (log.velocity, log.effort)
        ]
        rows.append([position, velocity, 2 * curve, direction, *logged])
    return Snapshots(*np.array(rows).reshape(-1, 6, len(log.joints)).transpose(1, 0, 2))
