"""Acts on the three cross-checks, for the loop and the watchdog alike.

`sensor_check` and `command_check` notice in each tick that two signals disagree, and `runaway` that
the fallback fails. This asks `diagnosis` which signal is false, takes that one out of use, and
words the status.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from simreal_ros.arrays import Mask, Vector
from simreal_ros.model.arm_model import ArmModel
from simreal_ros.safety.checks import Checks
from simreal_ros.safety.diagnosis import Diagnosis
from simreal_ros.safety.fallback import Fallback
from simreal_ros.safety.findings import Finding
from simreal_ros.safety.state_validation import Sensing, speed_noise
from simreal_ros.safety.states import Reason, State, Status

_SECOND_LOOK = 0.035  # s after a finding; there is more to go by, and the robot has yet to brake
_WARY_LOOKS = (0.002, 0.018, 0.035)  # s after a stop by a guard that a false signal may have misled
_FIRST_MOMENTS = 0.4  # s of joint states, in which the observer finds a force from before them
_OWN_STOP = (0.03, 1.0)  # s after a stop in which the robot may be obeying our request to stop


class CrossChecks:
    """Keeps what has been found since the last `clear`.

    Args:
        fallback: Is told which joints it cannot trust. Without one, no signal is taken out of use.
        payload: Gives the trusted payload's ten parameters.

    Attributes:
        status: FAULT with the first finding; None without one.
    """

    def __init__(
        self,
        model: ArmModel,
        sensing: Sensing,
        checks: Checks,
        fallback: Fallback | None,
        payload: Callable[[], Vector],
    ) -> None:
        self._model, self._sensing, self._checks = model, sensing, checks
        self._fallback, self._payload = fallback, payload
        self._size = _values(sensing.joints, "size")
        self._sensor_status: Status | None = None
        self.clear()

    @property
    def lasting(self) -> Status | None:
        """A finding whose cause has not been seen to end."""
        if any(check.disputed or check.silent for check in self._checks.sensors):
            return self._sensor_status
        return self._command_status if self._flags("mismatched").any() else None

    def clear(self) -> None:
        """Forget all findings, and trust each signal again whose fault is over."""
        self.status: Status | None = None
        self._command_status: Status | None = None
        self._source: Callable[[], Status | None] | None = None
        self._second_look, self._effort_false = math.inf, False
        self._accused = np.zeros(len(self._size), dtype=bool)
        self._figures, self._looks = (0, 0.0, 0.0), list(_WARY_LOOKS)
        self._explanation: Status | None = None
        self._lost_for, self._touched = 0.0, False
        self._sensing.clock[0].wary = False
        for check in self._checks.commands:
            check.watching = check.mismatched = check.deaf = check.opposed = False
        for joint, sensor in zip(self._sensing.joints, self._checks.sensors, strict=True):
            if not (sensor.disputed or sensor.silent):
                joint.ignores_position = joint.ignores_velocity = False
        if self._fallback:
            self._fallback.forgive()
        self._inform_fallback()

    def measure_noise(self) -> None:
        """Tell the fallback, as it starts, how coarse the encoders have been seen to be."""
        if self._fallback:
            joints, clock = self._sensing.joints, self._sensing.clock[0]
            self._fallback.speed_noise = np.array([speed_noise(joint, clock) for joint in joints])

    def unfollowed_command(self) -> Status | None:
        """A drive that is late or weak. It shakes an arm much as a false encoder does."""
        joint = self._diagnosis().unfollowed_command(self._size)
        return None if joint is None else Finding.UNFOLLOWED.status(self._model.arm, joint, 0.0)

    def review(self, dt: float, before: Status, stopped_for: float, *, news: bool) -> bool:
        """Call this with each `news`, and in each tick of a stop.

        `before` is the status on show, and `stopped_for` the age of its stop in s. Returns whether
        the fallback must start anew, since what it was going by has proved false.
        """
        self._second_look -= dt
        restart, again = False, self._second_look <= 0.0
        if news or again:
            ignored = self._ignored()
            diagnosis = self._diagnosis()
            self._review_sensors(diagnosis, again=again)
            self._review_commands(diagnosis, again=again)
            self._second_look = math.inf if again else self._second_look
            restart = ignored != self._ignored()
            self._inform_fallback()
        if self._looks and self._fallback:
            self._look_closer(before, stopped_for)
        if self._overpowered:
            shaken = self._lost_for <= _OWN_STOP[0] < self._lost_for + dt and not self._touched
            self._lost_for += dt
            if shaken and not (self._explanation or self.lasting):
                self._explanation = self.unfollowed_command()
        if self._source is None:
            self._source = self._first_source(before, stopped_for)
            restart |= self._source is not None and self._source != self._runaway_status
        if before is not self.status:
            self._before, self._touched = before, before.touching
        if self._source and (status := self._source()) != self.status:
            self.status = status
        return restart

    def _look_closer(self, before: Status, stopped_for: float) -> None:
        """Just after a stop, ask whether a false signal feigned its cause."""
        if not before.stopped:
            return
        wary = before.touching or before.reason in (Reason.LIMIT, Reason.TRACKING)
        due = stopped_for >= self._looks[0]
        self._looks = self._looks[due:] if wary else []
        if due or stopped_for == 0.0 or not wary:
            self._sensing.clock[0].wary = bool(self._looks)
        if due and wary and not (self._explanation or self.lasting):
            at_once = self._sensing.clock[0].age - stopped_for < _FIRST_MOMENTS
            self._explanation = self._explain(
                unseen_onset=at_once and before.reason == Reason.CONTACT
            )

    def _explain(self, *, unseen_onset: bool) -> Status | None:
        arm, diagnosis = self._model.arm, self._diagnosis()
        if figures := diagnosis.misleading_effort(self._size):
            return Finding.FALSE_EFFORT.status(arm, *figures)
        if unseen_onset:  # the checks can say more exactly what is wrong, so they get some time
            load = Finding.UNEXPLAINED_LOAD.status(arm, *diagnosis.unexplained_load())
            return None if self._looks else self.unfollowed_command() or load
        if late := diagnosis.late_encoder():
            return Finding.LATE_ENCODER.status(arm, late[0], 1e3 * late[1])
        if scaled := diagnosis.misscaled_encoder():
            return Finding.SCALED_ENCODER.status(arm, *scaled)
        return None

    def _diagnosis(self) -> Diagnosis:
        return Diagnosis(self._sensing, self._model, self._payload())

    def _first_source(
        self, before: Status, stopped_for: float
    ) -> Callable[[], Status | None] | None:
        if self._disputed:
            return lambda: self._sensor_status
        if self._explanation:
            return lambda: self._disputed or self._explanation
        if self._command_status:
            if before.stopped and _OWN_STOP[0] < stopped_for < _OWN_STOP[1]:
                return self._own_stop_status
            return lambda: self._command_status
        return self._runaway_status if before.stopped and self._overpowered else None

    @property
    def _disputed(self) -> Status | None:
        found = self._sensor_status  # asked first, since reading the records takes long
        return found if found and self.lasting is found else None

    @property
    def _overpowered(self) -> tuple[int, float, float] | None:
        return self._fallback.runaway.overpowered if self._fallback else None

    def _own_stop_status(self) -> Status | None:
        found = self._command_status
        return found if self._effort_false or not found else _after(self._before, found)

    def _runaway_status(self) -> Status | None:
        """Another finding explains a runaway better, even if it comes later."""
        explained = self._explanation or self.lasting
        if explained is self._command_status and self._lost_for > _OWN_STOP[0]:
            explained = None
        if explained:
            self._source = lambda: explained
        if explained or not (self._fallback and self._overpowered):
            return explained or self.status
        arm, runaway = self._model.arm, self._fallback.runaway
        joint, speed, error = self._overpowered
        overpowered = _after(self._before, Finding.OVERPOWERED.status(arm, joint, speed, error))
        if not runaway.confirmed.any():
            return overpowered
        # Effort that follows the command leaves the encoder to blame.
        finding = Finding.REVERSED_ENCODER if self._sensing.clock[0].has_effort else Finding.RUNAWAY
        guilty = int(np.argmax(runaway.confirmed))
        blamed = self.unfollowed_command() or finding.status(arm, guilty, speed)
        self._source = lambda: (
            self._disputed
            or self._explanation
            or (blamed if runaway.confirmed.any() else overpowered)
        )
        return blamed

    def _review_sensors(self, diagnosis: Diagnosis, *, again: bool) -> None:
        arm, false_positions = self._model.arm, None
        for index, check in enumerate(self._checks.sensors):
            joint = self._sensing.joints[index]
            judged = joint.ignores_position or joint.ignores_velocity
            if check.silent and not joint.ignores_position:
                status = Finding.SILENT_ENCODER.status(arm, index, check.still_for)
                self._distrust(index, status, position=True, velocity=True)
            elif check.disputed and not check.silent and (again or not judged):
                if false_positions is None:
                    false_positions = diagnosis.false_positions()
                position = bool(false_positions[index])
                if judged and position == joint.ignores_position:
                    continue
                finding = Finding.FALSE_POSITION if position else Finding.FALSE_VELOCITY
                status = finding.status(arm, index, check.speed, check.slope)
                self._distrust(index, status, position=position, velocity=not position)
                if position and self._fallback:
                    joint.position = float(diagnosis.integrated_position[index])

    def _distrust(self, index: int, status: Status, *, position: bool, velocity: bool) -> None:
        joint, check = self._sensing.joints[index], self._checks.sensors[index]
        self._sensor_status = status
        if self._source is None:
            self._second_look = _SECOND_LOOK
        if self._fallback:
            joint.ignores_position, joint.ignores_velocity = position, velocity
            joint.velocity = check.slope if velocity else joint.reported_velocity
            if position and velocity:  # where the feedback has sent it, unseen
                inertia = self._fallback.loaded.mass(_values(self._sensing.joints, "position"))[
                    index, index
                ]
                joint.velocity = joint.velocity_error + check.unfelt_impulse / inertia
                joint.position += joint.error - check.last_error
            joint.smooth_velocity = joint.velocity_fix = joint.velocity

    def _review_commands(self, diagnosis: Diagnosis, *, again: bool) -> None:
        mismatched = self._flags("mismatched")
        first = mismatched.any() and not self._accused.any()
        if first:
            efforts, commands = (_values(self._checks.commands, f) for f in ("effort", "command"))
            joint = int(np.argmax(mismatched * np.abs(efforts - commands) / self._size))
            self._figures = joint, efforts[joint], commands[joint]
            self._accused, self._second_look = mismatched, min(self._second_look, _SECOND_LOOK)
        if not self._accused.any():
            return
        if first or again:
            self._effort_false = diagnosis.false_effort(self._accused, self._size)
        check, finding = self._checks.commands[self._figures[0]], Finding.WRONG_TORQUE
        if self._effort_false:
            finding = Finding.FALSE_EFFORT
        elif math.isfinite(self._second_look) or again or self._command_status is None:
            if check.opposed or check.deaf:
                finding = Finding.OPPOSED if check.opposed else Finding.IGNORED
        else:
            return  # what the robot does from now on may be its own stop
        self._command_status = finding.status(self._model.arm, *self._figures)

    def _inform_fallback(self) -> None:
        if self._fallback:
            blind = np.all(self._ignored(), axis=1)
            obeys = self._effort_false
            opposed, deaf = (self._flags(flag) & (not obeys) for flag in ("opposed", "deaf"))
            self._fallback.distrust(blind=blind, opposed=opposed, deaf=deaf)

    def _ignored(self) -> list[tuple[bool, bool]]:
        return [(j.ignores_position, j.ignores_velocity) for j in self._sensing.joints]

    def _flags(self, field: str) -> Mask:
        return _values(self._checks.commands, field).astype(bool)


def _after(before: Status, finding: Status) -> Status:
    """A finding that may well be a result of the stop, which so keeps its reason."""
    return Status(State.FAULT, before.reason, f"{before.text} Then: {finding.text}")


def _values(rows: Sequence[Any], field: str) -> Vector:
    return np.array([getattr(row, field) for row in rows])
