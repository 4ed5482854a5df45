"""Effort that stops changing while the arm moves on: a sensor or a driver that hung."""

import logging
from dataclasses import replace

import numpy as np

from simreal_ros.arrays import Mask, Vector
from simreal_ros.logs.log import JointLog

_SHORTEST = 0.5  # s; the fit's weights take shorter runs for outliers
_LEAST_TRAVEL = 0.02  # rad or m
_LEAST_BEND = 0.002  # rad or m away from a constant speed
_MISSED_CHANGES = 50

logger = logging.getLogger(__name__)


def without_frozen_effort(log: JointLog, notes: list[str] | None = None) -> JointLog:
    """`log` with NaN for frozen effort. The warning is logged, and added to `notes`."""
    if log.effort is None:
        return log
    columns = zip(log.position.T, log.effort.T, strict=True)
    frozen = np.column_stack([_frozen(log.time, *column) for column in columns])
    if not frozen.any():
        return log
    rows = np.asarray(frozen.any(axis=1))
    names = ", ".join(np.array(log.joints)[frozen.any(axis=0)])
    text = (
        f"The effort of {names} stays at one value while the arm moves, first at "
        f"{log.time[rows][0] - log.time[0]:.1f} s. Those {np.diff(log.time)[rows[1:]].sum():.1f} s "
        "were left out. Check the robot's driver, and whether the effort saturates."
    )
    logger.warning("%s: %s", log.source, text)
    if notes is not None:
        notes.append(text)
    return replace(log, effort=np.where(frozen, np.nan, log.effort))


def _frozen(time: Vector, position: Vector, effort: Vector) -> Mask:
    """One joint's runs of one value, over which its effort would usually change many times.

    Coarse or slowly updated effort repeats too, but then it seldom changes anywhere in the log.
    """
    frozen = np.zeros(len(time), dtype=bool)
    starts = np.r_[0, np.flatnonzero(effort[1:] != effort[:-1]) + 1]
    ends = np.r_[starts[1:], len(time)] - 1
    changes = np.isfinite(effort[starts[1:]]).sum()
    if not changes:
        return frozen
    path = np.r_[0.0, np.cumsum(np.abs(np.diff(position)))]
    long = time[ends] - time[starts] >= _SHORTEST
    for start, end in zip(starts[long], ends[long], strict=True):
        run, duration = slice(start, end + 1), time[end] - time[start]
        travel = np.ptp(position[run])
        steady = np.interp(time[run], time[[start, end]], position[[start, end]])
        # At a constant speed, a simulator without noise is right to report a constant effort.
        if travel < _LEAST_TRAVEL or np.abs(position[run] - steady).max() < _LEAST_BEND:
            continue
        by_time = changes * duration >= _MISSED_CHANGES * (time[-1] - time[0] - duration)
        by_travel = changes * travel >= _MISSED_CHANGES * (path[-1] - path[end] + path[start])
        frozen[run] = by_time and by_travel
    return frozen
