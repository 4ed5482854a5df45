"""The order of work for one joint state: what the command waits for, and what comes after it.

    sense -> law -> drive -> command -> watch -> estimator, learning, work ahead

An alarm changes our own torque from the next state on, so that torque need not wait for the
monitors. A fallback's command does wait, since they may find its signals false. So does a command
to the robot's own feedback, where the next state may be tens of milliseconds away.
"""

import logging
from collections.abc import Callable

from numpy.typing import ArrayLike

from simreal_ros.arrays import Vector
from simreal_ros.control.settings import LoopSettings
from simreal_ros.errors import InputError, RefusedError
from simreal_ros.loop.arbiter import Arbiter
from simreal_ros.loop.bad_states import BadStates
from simreal_ros.loop.contact import Contact
from simreal_ros.loop.estimator_schedule import EstimatorSchedule
from simreal_ros.loop.learning import Learning
from simreal_ros.loop.passes import NEWS
from simreal_ros.loop.stream import Stream
from simreal_ros.loop.tick import Tick
from simreal_ros.reference.trajectory import Trajectory
from simreal_ros.safety.fallback import Fallback
from simreal_ros.safety.states import Reason, State, Status

Send = Callable[[Vector | None], None]

_log = logging.getLogger(__name__)


class Cycle:
    """Takes each joint state through the loop's parts. `follow` starts a trajectory that waited.

    Whatever breaks in them, the arm still needs a torque: an error ends in HOLD, and is not raised.
    """

    def __init__(
        self,
        tick: Tick,
        stream: Stream,
        arbiter: Arbiter,
        contact: Contact,
        schedule: EstimatorSchedule,
        learning: Learning,
        settings: LoopSettings,
        follow: Callable[[Trajectory], None],
    ) -> None:
        self._tick, self._stream, self._arbiter = tick, stream, arbiter
        self._contact, self._schedule, self._learning = contact, schedule, learning
        self._bad_states, self._follow = BadStates(tick, arbiter, stream), follow
        self._commanding = settings.commands_arm
        self._feeds_back = settings.commands_arm and settings.interface.feeds_back

    def step(
        self,
        stamp: float,
        position: ArrayLike,
        velocity: ArrayLike | None,
        effort: ArrayLike | None,
        send: Send | None,
    ) -> Vector | None:
        """See `ControlLoop.step`."""
        tick, arbiter, stream = self._tick, self._arbiter, self._stream
        try:
            defect, dt = tick.sense(stamp, position, velocity, effort)
        except (ValueError, TypeError):
            return self.reject(
                f"A joint state must have {len(tick.position)} numbers each for position and, "
                "where it has them, velocity and effort.",
                send,
            )
        if defect:
            cause = tick.alarms.foremost(defect)
            if self._bad_states.begins_stream(cause):
                return self.step(stamp, position, velocity, effort, send)
            return self._answer(self._bad_states.skip(tick.alarms.explain(cause), cause), send)
        stream.bad_states, stream.unseen = 0, 0.0
        stream.time += dt
        try:
            alarms = tick.law.update()
            if stream.fresh:
                self._begin_stream()
            braking = arbiter.braking
            tick.interface.amend()
            alarms |= tick.drive(dt)
        except Exception as error:  # noqa: BLE001
            self._on_error(error)
            return self._command(arbiter.braking, dt, send)

        answered = self._feeds_back and not braking
        command = self._command(None, dt, send) if answered else None
        try:
            alarms = self._watch(alarms, dt)
        except Exception as error:  # noqa: BLE001
            self._on_error(error)
            return command if answered else self._command(arbiter.braking, dt, send)
        if not answered:
            command = self._command(braking, dt, send)

        try:
            self._schedule.update(dt)
            self._learning.update(alarms, dt)
            tick.work_ahead(dt)
        except Exception as error:  # noqa: BLE001
            self._on_error(error)
        return command

    def coast(self, elapsed: float) -> Vector | None:
        """See `ControlLoop.coast`."""
        return self._answer(self._bad_states.coast(elapsed), None)

    def reject(self, text: str, send: Send | None = None) -> Vector | None:
        """See `ControlLoop.reject_state`."""
        return self._answer(
            self._bad_states.skip(Status(State.FAULT, Reason.BAD_STATE, text)), send
        )

    def _watch(self, alarms: int, dt: float) -> int:
        """Run the monitors, and act on what trips. Returns the mask of that."""
        tick, arbiter = self._tick, self._arbiter
        alarms |= tick.watch()
        if self._contact.allowed:
            self._contact.update(dt)
        news = alarms & NEWS
        alarms = alarms & ~NEWS | self._schedule.note(alarms, dt)
        if failure := tick.interface.failure():  # first, since it explains what else trips
            arbiter.stop(failure)
        if alarms or arbiter.machine.restless:
            arbiter.update(alarms)
        if news or arbiter.vigilant:
            arbiter.cross_check(dt, news=bool(news))
        return alarms

    def _command(self, braking: Fallback | None, dt: float, send: Send | None) -> Vector | None:
        """Answer a usable state, for the fallback if that is `braking`, or else for the law."""
        if self._arbiter.too_weak or not self._commanding:
            return self._answer(None, send)
        if braking:
            return self._answer(self._arbiter.brake(braking, dt), send)
        return self._answer(self._tick.interface.command(self._tick.command), send)

    def _answer(self, command: Vector | None, send: Send | None) -> Vector | None:
        """Send `command`, and show a target of our own to the servos' torque sensor."""
        if send:
            send(command)
        if self._tick.servo and command is not None:
            if self._arbiter.engaged:
                self._tick.note_target(command.copy())
            else:
                self._tick.servo.forget()
        return command

    def _begin_stream(self) -> None:
        self._arbiter.begin_stream()
        if trajectory := self._arbiter.requests.take_kept():
            try:
                self._follow(trajectory)
            except (InputError, RefusedError) as error:
                self._arbiter.machine.notices.append(f"The trajectory was refused: {error}")

    def _on_error(self, error: Exception) -> None:
        if self._stream.fresh:
            self._begin_stream()
        if not self._arbiter.status.stopped:
            _log.exception("The loop failed")
        text = f"The loop failed: {error!r}. Report this, with the saved log."
        self._arbiter.stop(Status(State.HOLD, Reason.INTERNAL, text))
