"""`ControlLoop`: a joint state in, a torque out, and everything that decides which torque."""

from collections import deque
from collections.abc import Callable, Iterator
from operator import attrgetter

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.arrays import Matrix, Vector, joint_vector
from simreal_ros.control.interfaces.trajectory import Streaming
from simreal_ros.control.laws import CONTROL_LAWS
from simreal_ros.control.seams import TransferGap
from simreal_ros.control.settings import LoopSettings
from simreal_ros.control.tool_commands import checked_pose, checked_wrench
from simreal_ros.errors import InputError, OutOfRangeError, RefusedError
from simreal_ros.kernels import column
from simreal_ros.loop import telemetry
from simreal_ros.loop.arbiter import Arbiter
from simreal_ros.loop.contact import Contact
from simreal_ros.loop.cycle import Cycle
from simreal_ros.loop.estimator_schedule import EstimatorSchedule
from simreal_ros.loop.learning import Learning
from simreal_ros.loop.reports import Reports
from simreal_ros.loop.stream import Stream
from simreal_ros.loop.tick import Tick
from simreal_ros.model.arm_model import ArmModel
from simreal_ros.model.payload import Payload
from simreal_ros.reference.trajectory import Trajectory
from simreal_ros.safety.envelope import Envelope
from simreal_ros.safety.fallback import REST_SPEED
from simreal_ros.safety.history import History
from simreal_ros.safety.states import Reason, State, Status

_FIXED_SETTINGS = (
    "mode",
    "command_interface",
    "ideal_arm",
    "estimator.backend",
    "feed_forward.servo",
)


class ControlLoop:
    """Model, corrector, EKF, MRAC, monitors and fallback for one arm.

    It has no ROS in it and reads no clock: time is the joint states' stamp, so the same inputs
    always give the same outputs. Vectors have shape (joints,), in the order of `model.joints`.
    It is not thread-safe. Its kernels are compiled or loaded before the constructor returns.
    """

    def __init__(self, model: ArmModel, settings: LoopSettings | None = None) -> None:
        self.model = model
        self.settings = settings = settings or LoopSettings()
        self.envelope = Envelope.of(model, settings.limits)
        self._commanding = settings.commands_arm
        self._tick = tick = Tick(model, settings, self.envelope)
        self._schedule, self._stream = EstimatorSchedule(tick, settings, self.envelope), Stream()
        self._arbiter = Arbiter(tick, self._schedule, self._stream, settings, self.envelope)
        self.learning = Learning(tick, settings)
        self._requests = self._arbiter.requests
        self._reports = Reports(tick, self.learning.mass_scatter)
        self._contact = Contact(tick, self._schedule, self._arbiter, settings)
        self._cycle = Cycle(
            tick, self._stream, self._arbiter, self._contact, self._schedule, self.learning,
            settings, self.follow,
        )  # fmt: skip
        # No kernel may be left to compile while the arm moves.
        self._tick.estimator.compile()
        if self._commanding:
            self._requests.compile(self.envelope)
        self._arbiter.machine.starting_time = starting_time = tick.law.starting_time()
        self._schedule.weigh(starting_time)

    def step(
        self,
        stamp: float,
        position: ArrayLike,
        velocity: ArrayLike | None = None,
        effort: ArrayLike | None = None,
        *,
        send: Callable[[Vector | None], None] | None = None,
    ) -> Vector | None:
        """Take in a joint state, and return the command as the robot wants it, in Nm or rad.

        Velocity and effort may be None or NaN. The result is None in observe mode, and for a state
        that cannot be used, until so many have come that it is a FAULT: then it brakes blindly.
        `send` gets the same result sooner, before the work on which it does not depend.
        """
        return self._cycle.step(stamp, position, velocity, effort, send)

    def observe_target(self, position: ArrayLike) -> None:
        """In observe mode, say which targets the servos were sent after the last state, rad.

        From then on their error is the torque sensor, in place of any reported effort.
        """
        if self._commanding:
            raise RefusedError("In control mode the loop sends the targets itself.")
        if self.model.servo is None:
            raise InputError(
                "The model has no servo, so targets say nothing of torque. Run `simreal calibrate` "
                "on a log of targets and positions."
            )
        self._tick.note_target(joint_vector(position, self.model.joints, "The servos' target"))

    def foresee(self, stamps: Vector, position: Matrix, velocity: Matrix) -> None:
        """In observe mode, make `step` quicker for these coming states; (samples, joints) each."""
        self._tick.foresee(stamps, position, velocity)

    def coast(self, elapsed: float) -> Vector | None:
        """No state has come: enter FAULT, and return a blind braking command, `elapsed` s later."""
        return self._cycle.coast(elapsed)

    def reject_state(self, text: str) -> Vector | None:
        """Count a joint state that was unusable for the reason in `text`; see `step`."""
        return self._cycle.reject(text)

    def follow(self, trajectory: Trajectory) -> None:
        """Replace the motion with `trajectory`, or raise `InputError` or `RefusedError`."""
        deque(self.follow_in_slices(trajectory), maxlen=0)

    def follow_in_slices(self, trajectory: Trajectory) -> Iterator[None]:
        """`follow`, yielding after each short piece of work so that `step` can run in between."""
        self._require_control("a trajectory")
        if self._stream.fresh:
            self._requests.keep(trajectory)
        else:
            yield from self._requests.follow(trajectory, self.envelope)

    def set_target(self, position: ArrayLike) -> None:
        """Stream a position in place of any trajectory, rad.

        `tracking` heads for it as the reference model does. Under `joint_impedance` it is the
        set-point of the ideal arm's PD, unsmoothed.
        """
        self._require_stream("a target")
        self._requests.set_target(position)

    def set_torque(self, torque: ArrayLike) -> None:
        """Under `control_law: torque`, stream the torque that is meant for the ideal arm, Nm.

        The next must come within `monitor.torque_timeout`, unless `cancel` ends the stream.
        """
        self._require_stream("a torque")
        self._requests.set_torque(torque)

    def set_pose(self, position: ArrayLike, orientation: ArrayLike | None = None) -> None:
        """Under `control_law: cartesian_impedance`, stream the tool's pose in the root frame.

        Give a position in m, and an orientation as a quaternion (x, y, z, w), a rotation matrix
        or SciPy's `Rotation`; without one, the last stays. Or give the whole pose as a 4 by 4
        matrix, a `pinocchio.SE3`, or the seven numbers of position and quaternion.
        """
        self._require_stream("a pose")
        self._requests.set_pose(*checked_pose(position, orientation, self.model.arm))

    def set_wrench(self, force: ArrayLike, torque: ArrayLike | None = None) -> None:
        """Under `control_law: cartesian_impedance`, have the tool apply this, on top of its spring.

        Give the force in N and perhaps a torque in Nm, or all six as one vector, in the root's
        axes. It lasts until the next, `cancel` or a stop.
        """
        self._require_stream("a wrench")
        self._tick.law.set_wrench(checked_wrench(force, torque, self._contact.allowed))

    def allow_contact(
        self, force: float, duration: float | None = None, stop_at_touch: bool = False
    ) -> None:
        """Let the tool meet up to `force` N, for `duration` s or until the next call.

        A force of 0 goes back to `monitor.contact_force`. With `stop_at_touch`, the next touch
        that opposes a motion ends it as done, and `contact` says where that was.
        """
        self._contact.allow(force, duration, stop_at_touch=stop_at_touch)

    def cancel(self) -> None:
        """Give up the trajectory or stream, and come to rest. This is no fallback."""
        self._requests.cancel()

    def expect_payload(self) -> None:
        """Excuse and weigh a change of payload for `monitor.payload_window` s, in HOLD too.

        After `allow_contact`, the weighing waits while a surface carries the tool or its load.
        """
        self._schedule.expect(self.settings.monitor.payload_window)
        self._contact.expect_payload()

    def set_payload(self, payload: Payload) -> None:
        """Say what the tool carries from now on. A clear contradiction is weighed anew."""
        payload.check_size()
        if payload.mass > self.envelope.payload:
            rated = self.envelope.payload
            text = f"A payload of {payload.mass:g} kg is above the rated {rated:.3g} kg"
            raise OutOfRangeError(f"{text} (limits.rated_payload).", None, payload.mass, 0.0, rated)
        self._schedule.tell(payload.parameters, self.settings.monitor.payload_window)

    def stop(self, reason: Reason = Reason.OPERATOR, text: str = "") -> None:
        """Enter HOLD."""
        text = text or "Stopped on request. Call reset to go on."
        self._arbiter.stop(Status(State.HOLD, reason, text))

    def reset(self) -> None:
        """Leave HOLD or FAULT, staying where the arm is, or raise `RefusedError` with the cause."""
        if self.status.stopped:
            self._arbiter.reset()

    def take_over(self, last_command: ArrayLike) -> None:
        """Go on without a jerk from `last_command`, which someone else sent."""
        command = joint_vector(last_command, self.model.joints, "The last command")
        self._arbiter.take_over(self._tick.interface.torque(command))

    def prepare_laws(self) -> None:
        """Compile or load each law that suits the interface, so that a `retune` to one is quick."""
        for name, law in CONTROL_LAWS.items():
            if self.settings.command_interface in law.interfaces:
                self._tick.law_of(name)

    def retune(self, settings: LoopSettings) -> None:
        """Change the law, gains, limits and thresholds without a jerk, or raise `InputError`.

        Another law brings the arm to rest, and waits for a new trajectory or stream. Its first use
        takes seconds, so on a real arm call `prepare_laws` before the first `step`.
        """
        old = self.settings
        for name in _FIXED_SETTINGS:
            if attrgetter(name)(settings) != attrgetter(name)(old):
                raise InputError(f"{name} cannot change while the loop runs.")
        same = settings.limits == old.limits
        envelope = self.envelope if same else Envelope.of(self.model, settings.limits)
        self._arbiter.retune(settings, envelope)
        self._contact.configure(settings)
        self.learning.configure(settings)
        self.settings, self.envelope = settings, envelope

    @property
    def streaming(self) -> Streaming:
        """Under `command_interface: trajectory`, the source of the horizons."""
        interface = self._tick.interface
        if not (self._commanding and isinstance(interface, Streaming)):
            raise RefusedError("Horizons need control mode, and `command_interface: trajectory`.")
        return interface

    @property
    def engaged(self) -> bool:
        """Whether the robot applies our commands. While it does not, they only hold the arm."""
        return self._arbiter.engaged

    @engaged.setter
    def engaged(self, engaged: bool) -> None:
        if self._commanding and engaged != self.engaged:
            self._arbiter.engage(engaged=engaged)

    @property
    def status(self) -> Status:
        """The safety state. It is a new object whenever it changes."""
        return self._arbiter.machine.status

    @property
    def notices(self) -> deque[str]:
        """Warnings for a person that change no state. Take them from the left."""
        return self._arbiter.machine.notices

    @property
    def progress(self) -> telemetry.Progress:
        """What became of the trajectory that was accepted last."""
        return self._requests.progress

    @property
    def at_rest(self) -> bool:
        """Whether the arm stands still, and is meant to."""
        if self._arbiter.braking:
            return self._arbiter.braking.at_rest
        speed = np.abs(column(self._tick.sensed, "smooth_velocity")).max()
        return bool(speed < REST_SPEED and not self._tick.reference.playback.moving)

    def payload(self) -> telemetry.PayloadReport:
        """The payload as estimated now."""
        return self._reports.payload()

    def trusted_payload(self) -> Vector:
        """The payload that a fallback would hold, as `Payload.parameters`, shape (10,)."""
        return self._tick.trusted_payload()

    def friction(self) -> telemetry.FrictionReport:
        """Each joint's friction as estimated now."""
        return self._reports.friction()

    def uncertainty(self) -> telemetry.UncertaintyReport:
        """The model's uncertainty, and the external torque beside its thresholds."""
        return self._reports.uncertainty()

    def tracking(self) -> telemetry.TrackingReport:
        """The arm beside its reference, and what became of the trajectory."""
        return self._reports.tracking(self.progress)

    def contact(self) -> telemetry.ContactReport:
        """What the tool may touch, and what it does touch."""
        return self._contact.report()

    def tool_pose(self) -> Matrix:
        """The tool frame in the root frame at the newest joint state, shape (4, 4)."""
        return self.model.arm.tool_pose(self._tick.position)

    def transfer_gap(self) -> TransferGap | None:
        """The arm beside the ideal one; None unless the control law imitates that."""
        return self._tick.law.transfer_gap()

    def loads(self) -> telemetry.LoadReport:
        """Torque and heat."""
        return self._reports.loads()

    def external_wrench(self) -> Vector:
        """Force (N), then moment (Nm), on the tool in its own frame, shape (6,)."""
        return self._reports.external_wrench()

    def summary(self) -> Vector:
        """The figures of `replay.Replayed`, in order, shape (3 + 5 joints,)."""
        return self._reports.summary()

    def history(self) -> History:
        """A copy of the last 10 s of joint states."""
        sensing = self._tick.sensing
        return History(self.model.joints, sensing.ring.copy(), int(sensing.cursor[0].row))

    def _require_stream(self, what: str) -> None:
        self._require_control(what)
        if self._stream.fresh:
            raise RefusedError(f"{what.capitalize()} cannot be taken before the first joint state.")

    def _require_control(self, what: str) -> None:
        if not self._commanding:
            raise RefusedError(f"In observe mode nothing is commanded, so {what} is of no use.")
        if self.status.stopped:
            raise RefusedError(
                f"The arm is in {self.status.state.name} ({self.status.reason.value}), so {what} "
                "is refused. Call reset first."
            )
        if not self.engaged:
            raise RefusedError(f"The effort controller is not active yet, so {what} is refused.")
