"""Feedback against itself: whether speed or error grows while it should brake and hold.

An outside force accelerates a joint less and less as feedback builds up against it. Feedback of the
wrong sign accelerates it more and more: its momentum error grows faster in each of three windows.
Momentum, M (velocity error), answers to the joint's own torque alone.

Under the fallback, feedback is cut on such a joint. If it then accelerates no less, the feedback
was not the cause, and comes back. A joint that gets much faster than it was loses its feedback
without that evidence, but only for about as long as the robot's brakes take.

A force on an arm that rings can feign all of that, and the arm would then fall. So a joint that
does not slow down without its feedback gets that back once, and keeps it if it helps.
"""

from collections import deque

import numpy as np

from simreal_ros.arrays import Mask, Matrix, Vector

LONGEST_ERROR = 0.1  # rad; the held pose follows a joint that is further off

_WINDOW = 0.0115  # s
_SMOOTHING = 0.004  # s
_SPEED_MARGIN = 1.0  # rad/s outside the range from rest to the velocity at which braking began
_PAUSE = 0.055  # s without feedback
_LEAST_ERROR = 0.1  # rad/s
_LEAST_GROWTH = 0.04  # rad/s in a window
_QUICKENING = 1.2
_TRIAL_WINDOWS = 4  # the torque-rate limit takes some of them
_RELIEF = 0.8  # of the greatest growth
_RETRIAL_WINDOWS = 3


class Growth:
    """How the momentum error of each of `count` joints grows from window to window.

    Attributes:
        error: That error in the last window, over the joint's inertia, rad/s.
        latest: Its growth in the last window, over the joint's inertia, rad/s.
        quickening: The joints on which it grows faster and faster.
    """

    def __init__(self, count: int) -> None:
        self._sum, self._time = np.zeros(count), 0.0
        self._means: deque[Vector] = deque(maxlen=3)
        self.error, self.latest = np.zeros((2, count))
        self.quickening: Mask = np.zeros(count, dtype=bool)

    def update(self, dt: float, velocity_error: Vector, mass: Matrix) -> bool:
        """Take in a state. Returns whether the attributes are new."""
        self._sum += dt * velocity_error
        self._time += dt
        if self._time < _WINDOW:
            return False
        mean = self._sum / self._time
        self._sum[:], self._time = 0.0, 0.0
        self.error = mass @ mean / mass.diagonal()
        self._means.append(self.error)
        if len(self._means) != self._means.maxlen:
            return False
        heading = np.sign(self._means[-1])
        first, second, third = heading * np.array(self._means)
        earlier, self.latest = second - first, third - second
        away = (first > _LEAST_ERROR) & (heading * mean > 2 * _LEAST_ERROR)
        self.quickening = away & (earlier > _LEAST_GROWTH) & (self.latest > _QUICKENING * earlier)
        return True


class Runaway:
    """Watches one stop that begins at `velocity`. All vectors have shape (joints,).

    Attributes:
        overpowered: The first joint that was too fast or too far off, with its speed and error.
        loose: The joints whose feedback must be off.
        confirmed: Those of them that feedback has been shown to speed up.
    """

    def __init__(self, velocity: Vector) -> None:
        self._velocity, self._growth = np.array(velocity), Growth(len(velocity))
        self._middle, self._range = velocity / 2, np.abs(velocity) / 2 + _SPEED_MARGIN
        self._escaped_for, self._most_growth, self._windows_cut = np.zeros((3, len(velocity)))
        self.overpowered: tuple[int, float, float] | None = None
        self._cut: Mask = np.zeros(len(velocity), dtype=bool)
        self.loose: Mask = self._cut.copy()
        self.confirmed: Mask = self._cut.copy()
        self._retried: Mask = self._cut.copy()
        self._on_retrial: Mask = self._cut.copy()
        self._waited, self._error_then, self._gain_when_cut = np.zeros((3, len(velocity)))

    def watch(
        self, dt: float, velocity: Vector, planned: Vector, error: Vector, mass: Matrix
    ) -> None:
        """Take in a state: rad/s as measured and as `planned`, and the position `error` in rad."""
        self._velocity += (velocity - self._velocity) * dt / (dt + _SMOOTHING)
        escaped = (np.abs(self._velocity - self._middle) > self._range) | (self._escaped_for > 0.0)
        self._escaped_for += dt * escaped
        paused = escaped & (self._escaped_for < _PAUSE)
        if self._growth.update(dt, velocity - planned, mass):
            self._judge_cuts(self._growth.latest)
            self._waited *= ~paused  # a joint in its pause has no feedback to be judged
            self._retry(self._growth.error)
            # An outside force also speeds an arm up faster while its feedback is being taken away.
            self._cut |= self._growth.quickening & (not paused.any())
        self.loose = self._cut | paused
        if not self.overpowered and (lost := self.loose | (np.abs(error) > LONGEST_ERROR)).any():
            joint = int(np.argmax(lost * (np.abs(self._velocity) + 1.0)))
            self.overpowered = joint, float(self._velocity[joint]), float(abs(error[joint]))

    def _judge_cuts(self, growth: Vector) -> None:
        self._windows_cut += self._cut
        tried = self._cut & (self._windows_cut == _TRIAL_WINDOWS)
        self.confirmed |= tried & (growth < _RELIEF * self._most_growth)
        self._cut &= ~tried | self.confirmed
        self._windows_cut *= self._cut
        self._most_growth = np.where(self._cut, np.maximum(self._most_growth, growth), growth)

    def _retry(self, error: Vector) -> None:
        """Compare what the momentum `error` gains over some windows without and with feedback."""
        watched = self._on_retrial | (self.confirmed & ~self._retried)
        self._error_then = np.where(self._waited == 0, error, self._error_then)
        gain = np.sign(self._error_then) * (error - self._error_then)
        due = self._waited == _RETRIAL_WINDOWS
        harmful = due & self._on_retrial & (gain > self._gain_when_cut)
        driven = due & ~self._retried & (gain >= 0.0) & (np.abs(error) > _LEAST_ERROR)
        self._gain_when_cut = np.where(driven, gain, self._gain_when_cut)
        self._error_then = np.where(due, error, self._error_then)
        self._waited = (watched & ~(due & self._on_retrial)) * np.where(due, 1, self._waited + 1)
        self._on_retrial = (self._on_retrial & ~due) | driven
        self._retried |= driven
        self.confirmed = (self.confirmed & ~driven) | harmful
        self._cut = (self._cut & ~driven) | harmful
        self._windows_cut *= self._cut
