"""Gives the arm to the controller, the start-up probe, the fallback or nobody."""

import numpy as np

from simreal_ros.arrays import Vector
from simreal_ros.control.settings import LoopSettings
from simreal_ros.errors import InputError, RefusedError
from simreal_ros.kernels import column, fill
from simreal_ros.loop.estimator_schedule import EstimatorSchedule
from simreal_ros.loop.holding import require_stiffness, require_strength
from simreal_ros.loop.motion_requests import MotionRequests
from simreal_ros.loop.probe import Probe
from simreal_ros.loop.stream import Stream
from simreal_ros.loop.tick import Tick
from simreal_ros.model.drive import Drive
from simreal_ros.safety.cross_checks import CrossChecks
from simreal_ros.safety.envelope import Envelope
from simreal_ros.safety.fallback import Fallback
from simreal_ros.safety.guards import oscillation
from simreal_ros.safety.state_machine import SafetyStateMachine
from simreal_ros.safety.states import Reason, State, Status

_PREVIEWED_POSES = 32


class Arbiter:
    """Keeps the safety state, and carries out what each change of it means for the `tick`.

    Attributes:
        braking: The fallback while it has the arm, and otherwise None.
        engaged: The robot applies our commands.
        too_weak: The torque limits could not hold the arm, so it was never taken.
        vigilant: `cross_check` needs every tick, and not only those with news.
    """

    def __init__(
        self,
        tick: Tick,
        schedule: EstimatorSchedule,
        stream: Stream,
        settings: LoopSettings,
        envelope: Envelope,
    ) -> None:
        self._tick, self._schedule, self._stream = tick, schedule, stream
        self._settings, self._envelope = settings, envelope
        self.engaged = commanding = settings.commands_arm
        self.machine = SafetyStateMachine(tick.alarms, latching=commanding)
        self.requests = MotionRequests(tick, self.machine.notices)
        self._fallback = tick.interface.fallback() if commanding else None
        self._checks = CrossChecks(
            tick.model, tick.sensing, tick.checks, self._fallback, tick.trusted_payload
        )
        self._probe = Probe(tick, envelope, self.machine.notices, self._use_drive)
        if commanding and self._pulses:
            self._probe.prepare()
        self._errors = [column(tick.sensed, f) for f in ("error", "velocity_error", "feedback")]
        self.braking: Fallback | None = None
        self.vigilant = self.too_weak = False
        self._stopped_at = 0.0
        self._applied: Status | None = None

    @property
    def status(self) -> Status:
        """The safety state."""
        return self.machine.status

    @property
    def _pulses(self) -> bool:
        """Whether the probe runs. It has nothing to prove where the feedback is the robot's."""
        return self._settings.monitor.probe and self._settings.interface.feeds_back

    def update(self, alarms: int) -> None:
        """Take in the mask of the causes that trip on a usable joint state."""
        self.machine.update(alarms, self._stream.time)
        if self.machine.status is not self._applied:
            self._apply_status()

    def stop(self, status: Status) -> None:
        """Enter HOLD or FAULT."""
        self.machine.stop(status, self._stream.time)
        self._apply_status()

    def start_over(self) -> None:
        """Begin with STARTING again."""
        self.machine.start_over()
        self._schedule.weigh(self.machine.starting_time)

    def reset(self) -> None:
        """Leave HOLD or FAULT, or raise `RefusedError` with the cause."""
        unusable = self._stream.fresh or self._tick.clock.period == 0.0
        faulty = self.status.state == State.FAULT and not self.too_weak
        if self._stream.bad_states or (unusable and faulty):
            raise RefusedError(f"The cause lasts: {self.status.text}")
        if lasting := self._checks.lasting:
            raise RefusedError(f"The cause lasts ({lasting.reason.value}): {lasting.text}")
        if self._schedule.weighs_too_much:
            raise RefusedError("The payload is being weighed, and seems to be above the rated one.")
        if self.too_weak and (weak := self._weakness()):
            raise RefusedError(f"The cause lasts: {weak.text}")
        if self.braking and not self.braking.at_rest:
            raise RefusedError("The arm has not come to rest yet.")
        self.machine.reset(self._stream.time)
        if self._pulses and (self._checks.status or self._probe.failure):
            self._probe.repeat()
        self._checks.clear()
        self.too_weak = False
        self._apply_status()

    def engage(self, *, engaged: bool) -> None:
        """The robot has begun, or ceased, to apply our commands."""
        self.engaged = engaged
        self._choose_driver()
        if not engaged:  # the robot may resume at any moment, so no old torque may fade out
            self._tick.hand_over(np.full_like(self._tick.command, np.nan))

    def take_over(self, torque: Vector) -> None:
        """Go on from a `torque` that someone else has commanded, Nm."""
        self._tick.hand_over(torque)
        if self.braking:
            self._start_braking()

    def retune(self, settings: LoopSettings, envelope: Envelope) -> None:
        """Give every component the new settings, or raise `InputError` and change nothing."""
        tick, old = self._tick, self._settings
        tick.check(settings)
        if self._fallback:
            self._require_holding(settings, envelope)
            self._fallback.retune(settings.gains, envelope)
        self._settings, self._envelope = settings, envelope
        tick.configure(settings, envelope)
        self._schedule.configure(settings, envelope)
        self._set_caution()
        if settings.control_law != old.control_law and tick.arm.driving:
            self._choose_driver()
        if self._probe.due and not settings.monitor.probe:
            self._probe.give_up()
            self._await_probe()

    def begin_stream(self) -> None:
        """After `Tick.sense`: the state that it took has no link to those before."""
        tick, stream = self._tick, self._stream
        stream.fresh = False
        if self._fallback and not np.isfinite(tick.command).all():
            tick.hand_over(self._schedule.holding_command())
            if weak := self._weakness():
                self.too_weak = True
                self.stop(weak)
        self._schedule.begin_stream()
        if self.braking:
            tick.assume_velocity(self.braking.planned_velocity)
        tick.begin_stream()
        jump = tick.position - self.braking.believed_position if self.braking else None
        self._choose_driver()
        if stream.jumped:
            self._start_braking(jump=jump)
        stream.jumped = False

    def brake(self, fallback: Fallback, dt: float) -> Vector:
        """The `fallback`'s command for the newest state."""
        tick, (error, velocity_error, feedback) = self._tick, self._errors
        torque = fallback.step(dt, tick.position, tick.velocity.copy())
        error[:], velocity_error[:] = fallback.error, fallback.velocity_error
        feedback[:] = fallback.feedback
        return tick.override(torque)

    def brake_blindly(self, elapsed: float) -> Vector | None:
        """The fallback's command `elapsed` s later with no state, if it has the arm."""
        if not self.braking or self.too_weak:
            return None
        return self._tick.override(self.braking.coast(elapsed))

    def cross_check(self, dt: float, *, news: bool) -> None:
        """Act on what the cross-checks have found, and run the probe."""
        tick, checks, now = self._tick, self._checks, self._stream.time
        earlier = checks.status
        restart = checks.review(dt, self.status, now - self._stopped_at, news=news)
        if (news or earlier) and not (self._fallback or checks.lasting):
            checks.clear()
        if checks.status:
            self.machine.revise(earlier, checks.status, now)
            self._apply_status()
            if restart:
                self._start_braking(misled=True)
        elif tick.arm.probing:
            self._step_probe(dt)

    def _step_probe(self, dt: float) -> None:
        tick, probe = self._tick, self._probe
        probe.step(dt)
        if probe.failure:
            if probe.failure.reason == Reason.BAD_STATE:
                probe.failure = self._checks.unfollowed_command() or probe.failure
            self.stop(probe.failure)
        elif not probe.due:
            # Or feedback would go on pressing each joint against its stiction.
            tick.reference.settle_at(tick.position)
            tick.hand_over(tick.command.copy())
            self._await_probe()

    def _await_probe(self) -> None:
        """Keep the state at STARTING, and any motion waiting, while the probe has the arm."""
        self._tick.arm.probing = probing = bool(self._probe.due and self._tick.arm.driving)
        self.machine.await_probe(due=probing)
        self.vigilant = probing or self.status.stopped

    def _use_drive(self, drive: Drive) -> None:
        self._tick.use_drive(drive)
        if self._fallback:
            self._fallback.loaded.use_drive(drive)

    def _weakness(self) -> Status | None:
        tick, pose = self._tick, self._tick.position.copy()
        try:
            require_strength(tick.model, tick.trusted_payload(), pose[None], self._envelope)
        except InputError as error:
            return Status(State.FAULT, Reason.LIMIT, f"Refusing to command the arm. {error}")
        return None

    def _require_holding(self, settings: LoopSettings, envelope: Envelope) -> None:
        tick, old, payload = self._tick, self._settings, self._tick.trusted_payload()
        if not np.isfinite(tick.command).all() or self.too_weak:
            return  # the first state, or the reset, will tell
        pose = tick.position.copy()
        if (envelope.torque < self._envelope.torque).any():
            poses = np.vstack([pose, tick.reference.coming_poses(_PREVIEWED_POSES)])
            require_strength(tick.model, payload, poses, envelope)
        if (settings.gains, settings.feed_forward) != (old.gains, old.feed_forward):
            require_stiffness(tick.model, payload, pose, settings, envelope)

    def _apply_status(self) -> None:
        was_stopped = bool(self._applied and self._applied.stopped)
        if self.status.touching and not was_stopped and (suspicion := self._probe.explain_stop()):
            self._probe.failure = suspicion
            self.machine.stop(suspicion, self._stream.time)
        self._applied = self.status
        self._set_caution()
        if self._fallback and self.status is self._probe.failure:
            self._fallback.drop_feedback(self._probe.miswired)
        if self.status.stopped != was_stopped:
            self._stopped_at = self._stream.time
            self._schedule.freeze(self.status)
            self._choose_driver()

    def _set_caution(self) -> None:
        cautious, tick, settings = self.status.state == State.CAUTIOUS, self._tick, self._settings
        tick.reference.playback.wanted_speed = settings.monitor.cautious_speed if cautious else 1
        corrector = settings.feed_forward.corrector and not cautious
        fill(tick.inverse.feed_forward, wanted_corrector=corrector)

    def _choose_driver(self) -> None:
        """Give the arm to the controller, the fallback or neither. Any motion is forgotten."""
        tick, stopped = self._tick, self.status.stopped
        self.requests.abort(but_kept=self.engaged and not stopped)
        ours = self.engaged and not self._stream.fresh
        tick.arm.driving, tick.arm.applied = ours and not stopped, self.engaged
        tick.hand_over(tick.command.copy())
        self.braking = self._fallback if ours and stopped else None
        fill(tick.sensed, error=0.0, velocity_error=0.0, feedback=0.0)
        self._probe.interrupt()
        self._await_probe()
        if tick.arm.driving:
            tick.reference.start_from(tick.position, column(tick.sensed, "smooth_velocity"))
        else:
            tick.reference.follow_arm()
            self._start_braking()

    def _start_braking(self, *, misled: bool = False, jump: Vector | None = None) -> None:
        """Start the fallback anew, if it has the arm."""
        if not self.braking:
            return
        tick = self._tick
        unseen = self._stream.unseen and self._stream.unseen + tick.clock.unchanged_for
        self._checks.measure_noise()
        self.braking.start(
            tick.position.copy(),
            tick.present_velocity() if unseen else column(tick.sensed, "smooth_velocity"),
            tick.command.copy(),
            tick.trusted_payload(),
            touching=self.status.touching,
            swinging=column(tick.guards.records_of(oscillation.GUARD), "swings").max() >= 2,
            misled=misled or self.status is self._probe.failure,
            unseen=unseen,
            unfelt_impulse=column(tick.sensed, "unfelt_impulse"),
            jump=jump,
        )
