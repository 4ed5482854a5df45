"""The environment's task: a goal that moves smoothly from one random pose to the next."""

import numpy as np

from simreal_ros.arrays import Matrix, Vector
from simreal_ros.model.arm import Arm

_SLIDING_REACH = 0.2  # m for each rad
_LIMIT_MARGIN = 0.05  # of the way from the centre to a limit
_SHORTEST_MOVE = 1.2  # s
_PAUSE = 0.3  # s
_SPEED_SHARE = 0.6
_PEAK_OVER_MEAN = 1.875  # of a minimum-jerk move's speed


def workspace(arm: Arm, center: Vector, reach: float) -> Matrix:
    """The lowest and highest goal, within the limits: shape (2, joints)."""
    half = reach * np.where(arm.prismatic, _SLIDING_REACH, 1.0)
    room = (1.0 - _LIMIT_MARGIN) * (np.array([arm.limits.lower, arm.limits.upper]) - center)
    return center + room.clip(-half, half)


class MovingGoal:
    """Minimum-jerk moves from `start` to poses within `bounds`, with a pause after each."""

    def __init__(
        self, arm: Arm, start: Vector, bounds: Matrix, random: np.random.Generator
    ) -> None:
        self._top_speed = _SPEED_SHARE * arm.limits.velocity
        self._bounds, self._random, self._end = bounds, random, start
        self._begin_move(0.0)

    def at(self, time: float) -> tuple[Vector, Vector]:
        """Position and velocity `time` s after the start. Time must not go backwards."""
        while time > (over := self._since + self._duration + _PAUSE):
            self._begin_move(over)
        share, way = min((time - self._since) / self._duration, 1.0), self._end - self._start
        position = self._start + way * share**3 * (10.0 - 15.0 * share + 6.0 * share**2)
        return position, way * 30.0 * (share * (1.0 - share)) ** 2 / self._duration

    def _begin_move(self, time: float) -> None:
        self._since, self._start = time, self._end
        self._end = np.asarray(self._random.uniform(*self._bounds))
        needed = _PEAK_OVER_MEAN * np.max(np.abs(self._end - self._start) / self._top_speed)
        self._duration = max(_SHORTEST_MOVE, float(needed))
