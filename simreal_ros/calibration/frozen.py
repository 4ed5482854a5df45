"""Effort that is no measurement: from a sensor or driver that hung, or drives that are off."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import scipy  # its parts load on first use, and `replay` needs none

from simreal_ros.arrays import Mask, Matrix, Vector
from simreal_ros.errors import InputError
from simreal_ros.logs.log import JointLog

_SHORTEST = 0.5  # s; the fit's weights take shorter runs for outliers
_LEAST_TRAVEL = 0.02  # rad or m
_LEAST_BEND = 0.002  # rad or m away from a constant speed
_MISSED_CHANGES = 50
_SHORTEST_OFF = 0.1  # s

logger = logging.getLogger(__name__)


def without_frozen_effort(log: JointLog, notes: list[str] | None = None) -> JointLog:
    """`log` with NaN for effort that is frozen or off. Warnings are logged and added to `notes`."""
    if log.effort is None:
        return log
    effort, texts = log.effort, []
    if (off := _switched_off(log.time, log.position, effort)).any():
        effort = np.where(off[:, None], np.nan, effort)
        texts.append(
            "The arm rests with an effort of exactly 0 on every joint, as when its drives are "
            f"off, {_left_out(log.time, off)}"
        )
    columns = zip(log.position.T, effort.T, strict=True)
    frozen = np.column_stack([_frozen(log.time, *column) for column in columns])
    if frozen.any():
        effort = np.where(frozen, np.nan, effort)
        rows = np.asarray(frozen.any(axis=1))
        names = ", ".join(np.array(log.joints)[frozen.any(axis=0)])
        texts.append(
            f"The effort of {names} stays at one value while the arm moves, "
            f"{_left_out(log.time, rows)} Check the robot's driver, and whether the "
            "effort saturates."
        )
    for text in texts:
        logger.warning("%s: %s", log.source, text)
    if notes is not None:
        notes += texts
    return replace(log, effort=effort) if texts else log


def watched_for_effort(pieces: Iterable[JointLog]) -> Iterator[JointLog]:
    """The `pieces` of one log. After the last, warns of all in which contact could not be seen.

    Raises:
        InputError: No joint's effort was measured.
    """
    blind = 0.0
    bounds: list[Matrix] = []  # the least and the most of position and of effort
    for piece in pieces:
        yield piece
        effort = np.full_like(piece.position, np.nan) if piece.effort is None else piece.effort
        silent = np.count_nonzero(np.nan_to_num(effort), axis=1) == 0
        blind += np.diff(piece.time)[silent[1:] & silent[:-1]].sum()
        both = np.stack([piece.position, effort], axis=1)
        seen = np.concatenate([*bounds, both])
        bounds = [np.array([np.fmin.reduce(seen), np.fmax.reduce(seen)])]
    (travel, change), size = np.ptp(bounds[0], axis=0), np.abs(bounds[0][:, 1]).max(axis=0)
    dead = np.isnan(change) | ((change == 0.0) & (travel >= _LEAST_TRAVEL))
    if dead.all() or not np.nan_to_num(size).any():
        raise InputError(
            f"The effort in {piece.source} is always 0 or never changes, so no contact or payload "
            "could be seen. Check that the robot's driver publishes effort in its joint states."
        )
    if dead.any():
        names = ", ".join(np.array(piece.joints)[dead])
        text = (
            "%s: the effort of %s is missing or never changes, so no contact could be seen there."
        )
        logger.warning(text, piece.source, names)
    if blind >= _SHORTEST_OFF:
        text = "%s: for %.1f s every effort is 0 or missing, so no contact could be seen then."
        logger.warning(text, piece.source, blind)


def _left_out(time: Vector, rows: Mask) -> str:
    duration = np.diff(time)[rows[1:]].sum()
    return f"first at {time[rows][0] - time[0]:.1f} s. Those {duration:.1f} s were left out."


def _switched_off(time: Vector, position: Matrix, effort: Matrix) -> Mask:
    """Rests without any effort. A log that never has any is refused later, for that."""
    zero = ~effort.any(axis=1)
    off = np.zeros(len(time), dtype=bool)
    for (run,) in () if zero.all() else scipy.ndimage.find_objects(scipy.ndimage.label(zero)[0]):
        rests = np.ptp(position[run], axis=0).max() < _LEAST_TRAVEL
        off[run] = rests and np.ptp(time[run]) >= _SHORTEST_OFF
    return off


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
