"""Motions as chains of uniform cubic B-splines, each from rest to rest."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.interpolate import BSpline

from simreal_ros.arrays import Matrix, Vector
from simreal_ros.errors import InputError

_MOST_SAMPLES = 5_000_000


class Waypoints(NamedTuple):
    """Times in s, shape (samples,), and the state at each, shape (samples, joints)."""

    time: Vector
    position: Matrix
    velocity: Matrix
    acceleration: Matrix


@dataclass(frozen=True)
class Segment:
    """A spline whose first and last control points count three times, so that it rests there.

    It stays within the range of its control points, and its acceleration is continuous.

    Attributes:
        name: What it is for.
        step: Time between control points, s.
        points: Control points, rad or m, shape (points, joints).
    """

    name: str
    step: float
    points: Matrix

    @property
    def duration(self) -> float:
        """In s."""
        return (len(self.points) + 1) * self.step

    def at(self, time: Vector) -> Waypoints:
        """The states at `time` s after its start."""
        inside = np.clip(time, 0.0, self.duration)
        position, velocity, acceleration = (self._spline(inside, order) for order in range(3))
        return Waypoints(time, position, velocity, acceleration)

    def sample(self, rate: float) -> Waypoints:
        """The states at `rate` Hz or slightly faster, so that every knot is among them."""
        count = (len(self.points) + 1) * math.ceil(self.step * rate)
        return self.at(np.linspace(0.0, self.duration, count + 1))

    @cached_property
    def _spline(self) -> BSpline:
        padded = np.pad(self.points, ((2, 2), (0, 0)), mode="edge")
        return BSpline(self.step * np.arange(-3, len(padded) + 1), padded, 3)


@dataclass(frozen=True)
class Motion:
    """Segments, played one after the other."""

    segments: tuple[Segment, ...]

    @property
    def duration(self) -> float:
        """In s, at full speed."""
        return sum(segment.duration for segment in self.segments)

    @property
    def starts(self) -> Vector:
        """When each segment begins at full speed, s."""
        return np.cumsum([0.0] + [segment.duration for segment in self.segments[:-1]])

    def sample(self, rate: float = 100.0, speed: float = 1.0) -> Waypoints:
        """Even waypoints at about `rate` Hz, ends included, at the share `speed` of its pace."""
        if not 0.0 < speed <= 1.0:
            raise InputError(
                f"The speed is {speed}; it must be above 0 and at most 1, the verified pace."
            )
        if not 0.0 < rate * self.duration / speed < _MOST_SAMPLES:
            raise InputError(
                f"A motion of {self.duration / speed:.0f} s cannot be sampled at {rate} Hz: "
                f"that must give from 1 to {_MOST_SAMPLES} waypoints."
            )
        time = np.linspace(0.0, self.duration, math.ceil(rate * self.duration / speed) + 1)
        pieces = np.split(time, np.searchsorted(time, self.starts[1:]))
        states = [
            segment.at(piece - start)[1:]
            for segment, piece, start in zip(self.segments, pieces, self.starts, strict=True)
        ]
        position, velocity, acceleration = np.concatenate(states, axis=1)
        velocity[[0, -1]] = acceleration[[0, -1]] = 0.0  # exactly: controllers insist on it
        return Waypoints(time / speed, position, velocity * speed, acceleration * speed**2)
