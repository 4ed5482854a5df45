"""One FollowJointTrajectory goal, judged from what the loop reports about it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from simreal_ros.configuration.trajectory_server import ActionSettings
from simreal_ros.errors import InputError, UnknownNameError


class Code(IntEnum):
    """The action's error codes."""

    SUCCESSFUL = 0
    INVALID_GOAL = -1
    INVALID_JOINTS = -2
    OLD_HEADER_TIMESTAMP = -3
    PATH_TOLERANCE_VIOLATED = -4
    GOAL_TOLERANCE_VIOLATED = -5


class Tolerance(NamedTuple):
    """rad and rad/s. As in the action, 0 asks for the default and a negative value for none."""

    name: str
    position: float = 0.0
    velocity: float = 0.0


class Sample(NamedTuple):
    """The loop at one stamp: s along its trajectory, and each joint's (rad, rad/s) of error."""

    stamp: float
    trajectory_time: float
    errors: dict[str, tuple[float, float]]


class Outcome(NamedTuple):
    """How a goal ended; `stop` means that the loop still follows it and must be told not to."""

    code: Code
    text: str = ""
    stop: bool = False


@dataclass(frozen=True)
class Request:
    """What a goal asks for. Times are in s on the joint states' clock; a `start` of 0 is now."""

    joints: Sequence[str]
    duration: float
    start: float = 0.0
    path_tolerance: Sequence[Tolerance] = ()
    goal_tolerance: Sequence[Tolerance] = ()
    goal_time_tolerance: float = 0.0


class Goal:
    """Tell it what the loop reports until it has an `outcome`, which then never changes."""

    def __init__(self, request: Request, defaults: ActionSettings) -> None:
        self.request = request
        self.outcome: Outcome | None = None
        self._defaults = defaults
        self._accepted: float | None = None
        self._duration = request.duration
        self._arrival: float | None = None

    @property
    def under_way(self) -> bool:
        """Whether the loop has accepted it, and it has not ended."""
        return self._accepted is not None and self.outcome is None

    def validate(self, arm_joints: Sequence[str], now: float) -> None:
        """End it at once for the faults that have a code of their own. The loop checks the rest."""
        request = self.request
        tolerances = (*request.path_tolerance, *request.goal_tolerance)
        try:
            _check_joints(request.joints, [each.name for each in tolerances], arm_joints)
        except InputError as error:
            self.end(Code.INVALID_JOINTS, str(error))
        if any(math.isnan(each.position) or math.isnan(each.velocity) for each in tolerances):
            self.end(Code.INVALID_GOAL, "A tolerance is not a number.")
        if request.start and (late := now - request.start - request.duration) > 0.0:
            self.end(
                Code.OLD_HEADER_TIMESTAMP,
                f"The trajectory ended {late:.3g} s ago on the joint states' clock. "
                "Use the stamp 0 to start now.",
            )

    def accepted(self, stamp: float, duration: float) -> None:
        """The loop took the trajectory at `stamp`, and will need `duration` at full speed."""
        self._accepted = stamp
        self._duration = max(duration, self.request.duration)

    def arrived(self, stamp: float) -> None:
        """The loop's reference reached the last point at `stamp`."""
        self._arrival = stamp

    def stopped(self, stamp: float, text: str) -> None:
        """The arm was in HOLD or FAULT at `stamp`. An older one has been reset since."""
        if self._accepted is not None and stamp > self._accepted:
            self.end(Code.PATH_TOLERANCE_VIOLATED, text)

    def end(self, code: Code, text: str = "", stop: bool = False) -> None:
        """Give it this outcome, unless it has one."""
        if self.outcome is None:
            self.outcome = Outcome(code, text, stop)

    def update(self, sample: Sample) -> None:
        """Check the tolerances against the loop's newest state."""
        if self._accepted is None or sample.stamp < max(self._accepted, self.request.start):
            return
        allowed = self.request.goal_time_tolerance
        late = sample.stamp - (self.request.start or self._accepted) - self._duration
        if self._arrival is not None and sample.stamp >= self._arrival:
            self._settle(sample, self._arrival, late)
        elif excess := _excess(sample, self.request.path_tolerance, self._defaults.path_tolerance):
            self.end(Code.PATH_TOLERANCE_VIOLATED, f"On the way, {excess}.", stop=True)
        elif 0.0 < allowed < late and self._arrival is None and self._is_behind(sample):
            self.end(
                Code.GOAL_TOLERANCE_VIOLATED,
                f"The arm was still on its way {late:.3g} s after the trajectory's end, and "
                f"goal_time_tolerance is {allowed:g} s. CAUTIOUS slows motion down.",
                stop=True,
            )

    def _is_behind(self, sample: Sample) -> bool:
        """News of the arrival comes on another topic, so its absence alone proves nothing."""
        return 0.0 < sample.trajectory_time < self._duration - 1e-6

    def _settle(self, sample: Sample, arrival: float, late: float) -> None:
        excess = _excess(sample, self.request.goal_tolerance, self._defaults.goal_tolerance)
        allowed, waited = self.request.goal_time_tolerance, sample.stamp - arrival
        if not excess:
            self.end(Code.SUCCESSFUL)
        elif 0.0 < allowed < late or (allowed == 0.0 and waited > self._defaults.settling_time):
            self.end(Code.GOAL_TOLERANCE_VIOLATED, f"{waited:.3g} s after the end, {excess}.")


def _check_joints(moved: Sequence[str], tolerated: Sequence[str], valid: Sequence[str]) -> None:
    for name in (*moved, *tolerated):
        if name not in valid:
            raise UnknownNameError("joint", name, valid)
    if sorted(moved) != sorted(valid):
        raise InputError(f"The trajectory must name each of these once: {', '.join(valid)}.")


def _excess(sample: Sample, tolerances: Sequence[Tolerance], default: float) -> str:
    """The first error beyond its tolerance, in words; empty if there is none."""
    stated = {each.name: each for each in tolerances}
    for joint, errors in sample.errors.items():
        tolerance = stated.get(joint, Tolerance(joint))
        limits = {"position": tolerance.position or default, "velocity": tolerance.velocity}
        for (kind, limit), error in zip(limits.items(), errors, strict=True):
            if limit > 0.0 and not abs(error) <= limit:
                return f"the {kind} of {joint} was off by {error:.3g}, beyond its {limit:g}"
    return ""
