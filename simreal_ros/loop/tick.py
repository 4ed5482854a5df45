"""The components that run for each joint state, arranged so that Python does little.

A tick is `sense`, the control law, `drive`, `watch` and `work_ahead`. Only the first three have to
come before the command. All state lives in arrays that are allocated once.
"""

import math
from typing import Any

import numpy as np
import pinocchio as pin

from simreal_ros.arrays import Matrix, Vector
from simreal_ros.control.inverse_model import InverseModel
from simreal_ros.control.limiter import Limiter
from simreal_ros.control.seams import (
    ControlLaw,
    Ports,
    Sources,
    Wiring,
    chosen_interface,
    law_named,
)
from simreal_ros.control.settings import LoopSettings
from simreal_ros.estimation.estimator import Estimator
from simreal_ros.estimation.kalman import covariance
from simreal_ros.estimation.learned import Learned
from simreal_ros.estimation.payload_prior import body_spread
from simreal_ros.estimation.servo_torque import ServoTorque, reported_as
from simreal_ros.estimation.torque_observer import TorqueObserver
from simreal_ros.kernels import column, fill
from simreal_ros.kernels.arguments import bound, bundled, specialised
from simreal_ros.loop import passes
from simreal_ros.model.arm_model import ArmModel
from simreal_ros.model.conventions import added_torque
from simreal_ros.model.corrector import Corrector, Workspace
from simreal_ros.model.drive import Drive
from simreal_ros.reference.generator import ReferenceGenerator
from simreal_ros.safety.alarms import Alarms
from simreal_ros.safety.checks import Checks
from simreal_ros.safety.command_check import configure_command_checks
from simreal_ros.safety.envelope import Envelope, payload_feedback
from simreal_ros.safety.guards.base import Setup
from simreal_ros.safety.guards.table import CAUSES, Guards
from simreal_ros.safety.history import amend_effort
from simreal_ros.safety.state_validation import SMOOTHING, Sensing
from simreal_ros.safety.states import Reason

_LONG_LEVER = 2.0  # times that of a usual payload
_MASS_PERIOD = 0.0095  # s; the mass matrix only scales the feedback, and changes by 1 % in that


class Tick:
    """The components, and the calls that take one joint state through them.

    Attributes:
        servo: The torque sensor in place of the effort, from the first `note_target` on.
    """

    def __init__(self, model: ArmModel, settings: LoopSettings, envelope: Envelope) -> None:
        self.model, count = model, len(model.joints)
        self.sensing = Sensing.of(model, envelope)
        self.reference = ReferenceGenerator(count)
        self.corrector = Corrector(model) if model.corrector else None
        self.observer = TorqueObserver.of(model)
        self.estimator = Estimator(model, self.observer, envelope.payload, settings.estimator)
        self.learned = Learned.of(count)
        self.inverse = InverseModel.of(model)
        self.limiter = Limiter.of(model)
        self.alarms = Alarms(CAUSES, model.arm)
        if self.corrector:
            self.alarms.details[Reason.DISAGREEMENT] = self.corrector.explain
        self.guards = Guards.of(count, self.alarms)
        self.checks = Checks.of(model, envelope)
        self._drive_in_use = model.drive
        self.may_release = column(self.guards.arm, "may_release")
        self.sensed, self.clock, self.arm = (
            self.sensing.joints,
            self.sensing.clock[0],
            self.guards.arm[0],
        )
        ports = Ports(
            self.sensed, self.sensing.clock, self.reference.joints, self.guards.arm,
            self.inverse.feed_forward, self.inverse.demand, self.reference.tables.playback,
            self.observer, self.inverse,
        )  # fmt: skip
        self._wiring = Wiring(model, settings, ports, self.reference, self.alarms)
        self._laws: dict[str, ControlLaw] = {}
        self.check(settings)
        self.interface = chosen_interface(model, settings, ports)
        self.interface.attach(
            Sources(self.reference, self.estimator.estimate.smoothed, self.limiter)
        )

        self.arm.commanding = self._commanding = settings.commands_arm
        self._scales_feedback = self._commanding and not settings.interface.streams
        self.arm.servoed = self._positions_only = settings.interface.servoed
        self.servo: ServoTorque | None = None
        if settings.commands_arm and settings.interface.servoed and model.servo:
            self.servo = ServoTorque(model)
        self._servo_torque = column(self.observer.joints, "servo_torque")
        self.position, self.velocity = (column(self.sensed, f) for f in ("position", "velocity"))
        self.command, self._torque = (
            column(self.limiter.outputs, f) for f in ("command", "torque")
        )
        if self._commanding:  # no stop for a rated payload that is weighed on a long lever
            self.estimator.estimate.payload_spread[:] *= body_spread(1.0, _LONG_LEVER)
        self._prepare_pinocchio()
        self._prepare_passes()
        self.configure(settings, envelope)
        self.begin_stream()

    def law_of(self, name: str) -> ControlLaw:
        """The law called `name`, made on first use. Observing needs none but the default."""
        name = name if self._wiring.settings.commands_arm else LoopSettings().control_law
        if name not in self._laws:
            self._laws[name] = law_named(name, self._wiring)
        return self._laws[name]

    def check(self, settings: LoopSettings) -> None:
        """Raise `InputError` if `configure` must not be given these `settings`."""
        self.law_of(settings.control_law).check(settings, self.clock.period)

    def configure(self, settings: LoopSettings, envelope: Envelope) -> None:
        """Take over gains, limits and thresholds."""
        self.reference.configure(settings.reference, envelope)
        self.estimator.configure(settings.estimator)
        self.law = self.law_of(settings.control_law)
        self.law.configure(settings, envelope, self.feedback_period)
        self.inverse.configure(settings, envelope)
        self._adaptation_gain = column(self.inverse.axes, "adaptation_gain").copy()
        self._least_inertia, self._envelope = envelope.least_inertia, envelope
        self.use_drive(self._drive_in_use)
        self.clock.longest_gap = settings.state_timeout
        scale = settings.monitor.command_scale
        configure_command_checks(self.checks.commands, self.model, envelope, scale)
        self.guards.configure(Setup(self.model, envelope, settings.limits, settings.monitor))
        fill(self.limiter.outputs, torque_limit=envelope.torque, rate_limit=envelope.torque_rate)
        fill(self.observer.joints, threshold_scale=settings.monitor.contact_scale)
        self.interface.configure(settings, envelope)

    @property
    def feedback_period(self) -> float:
        """The states' period, plus the wait that their bursts add to a command, s."""
        return float(self.clock.period + self.clock.burst / 2)

    def use_drive(self, drive: Drive) -> None:
        """Take these rotors and this friction in place of the model's, which were guesses."""
        if drive is self.model.drive and drive is self._drive_in_use:
            return
        self._drive_in_use, self.inverse.armature[:] = drive, drive.armature_matrix
        terms = {term: drive.of_joints(term) for term in ("coulomb", "viscous")}
        fill(self.inverse.axes, **terms)
        for motors in (self.inverse.drives.motors, self.observer.drives.motors):
            fill(motors, armature=drive.of_joints("armature"), **terms)
        rotor = drive.of_joints("armature")
        lost = self.model.drive.of_joints("armature") - rotor
        share = np.maximum(self._least_inertia - lost, rotor) / self._least_inertia
        fill(self.inverse.axes, adaptation_gain=share * self._adaptation_gain)

    def hand_over(self, last_command: Vector) -> None:
        """Start the controller afresh, but go on from `last_command` (Nm; NaN if unknown)."""
        self.law.restart()
        self.arm.touching = False
        self.inverse.restart()
        fill(self.limiter.outputs, command=last_command, handing_over=True)
        if np.isfinite(last_command).all():
            self._torque[:] = last_command + self.model.added_gravity(self.position)

    def begin_stream(self) -> None:
        """After `sense`: the state that it took has no link to those before."""
        self._mass_age = math.inf
        self._uncorrected_for = self._lead[0] = 0.0
        if self.corrector:
            self.corrector.reset()

    def sense(self, stamp: float, position: Any, velocity: Any, effort: Any) -> tuple[int, float]:
        """Take in a joint state. Returns the mask of its defect, and the time since the last.

        Raises `ValueError` or `TypeError` for anything but one number for each joint, or None.
        """
        if self.servo or self._positions_only:  # a servo's reported speed is late and coarse
            velocity, effort = None, None if self.servo else effort
        velocities = 0 if velocity is None else len(velocity)
        efforts = 0 if effort is None else len(effort)
        # numpy refuses every other wrong length, but would repeat a single value.
        if 1 in (len(position), velocities, efforts) and not self._single_joint:
            raise ValueError(position)
        reported_position, reported_velocity, reported_effort = self._reported
        reported_position[:] = position
        reported_velocity[:] = velocity if velocities else math.nan
        reported_effort[:] = effort if efforts else math.nan
        curve = self.reference.curve
        return self._begin(self._bundle, float(stamp), curve.times, curve.knots)

    def drive(self, dt: float) -> int:
        """Evaluate the model; in control mode, fill `command`. Returns the alarms' mask."""
        model, data, tool = self._pinocchio
        self._uncorrected_for += dt
        if self.corrector and not self._lead[0]:
            self._correct(self.corrector)
        if self._robot:
            gravity = pin.computeGeneralizedGravity(*self._robot, self.position)
            self.limiter.robot_gravity[:] = self.model.robots_own_arm.sprung(gravity, self.position)
        self._jacobian = jacobian = pin.computeFrameJacobian(model, data, self.position, tool)
        if self._single_joint:  # Pinocchio drops axes of length one
            self._jacobian = jacobian = jacobian.reshape(6, 1)
        if not self._commanding:
            return 0
        if self._mass_age == math.inf:
            self._renew_feedback_mass()
        rigid = pin.rnea(model, data, *self._wanted_motion)
        if self._springs:
            rigid += self._springs.torque(self.position)
        return self._drive(self._bundle, rigid, pin.frameBodyRegressor(model, data, tool), jacobian)

    def watch(self) -> int:
        """After `drive`, run the observer and the guards. Returns the alarms' mask."""
        model, data, tool = self._pinocchio
        if self.servo:
            self._read_servo(self.servo)
        rigid = pin.rnea(model, data, *self._measured_motion)
        if self._springs:
            rigid += self._springs.torque(self._measured_motion[0])
        body = pin.frameBodyRegressor(model, data, tool)
        return self._watch(self._bundle, rigid, body, self._jacobian)

    def work_ahead(self, dt: float) -> None:
        """After `watch`, compute what the next commands need and the next states do not change."""
        self._mass_age += dt
        if self._mass_age >= _MASS_PERIOD:
            self._renew_feedback_mass()
        due = self._uncorrected_for > passes.INFERENCE_PERIOD - dt / 2
        if self.corrector and due and self._lead[0]:
            self._correct(self.corrector)
        self.law.work_ahead()

    def foresee(self, stamps: Vector, position: Matrix, velocity: Matrix) -> None:
        """Let the corrector work ahead on these coming states; see `Corrector.foresee`."""
        if self.corrector and self.clock.samples and not self._positions_only:
            self.corrector.foresee(
                np.r_[self.clock.stamp, stamps],
                np.vstack([self.position, position]),
                np.vstack([self.velocity, velocity]),
            )

    def override(self, torque: Vector) -> Vector:
        """The command for the fallback's `torque` (Nm), which replaces the controller's."""
        self.command[:] = torque
        self._torque[:] = torque + added_torque(self.limiter.robot, self.limiter.robot_gravity, 0.0)
        return self.interface.command(torque)

    def note_target(self, target: Vector) -> None:
        """The servos were sent `target` (rad) after the newest state. The model must have them."""
        self.servo = self.servo or ServoTorque(self.model)
        self.servo.note_target(self.clock.last_seen, target)

    def trusted_payload(self) -> Vector:
        """The payload that a fallback would hold, as `Payload.parameters`, shape (10,)."""
        return self.estimator.trusted[:10, 0].copy()

    def present_velocity(self) -> Vector:
        """The smoothed velocity without the smoothing's lag, rad/s."""
        acceleration = column(self.guards.joints, "acceleration")
        return column(self.sensed, "smooth_velocity") + SMOOTHING * acceleration

    def assume_velocity(self, velocity: Vector) -> None:
        """Use `velocity` where none is reported, and none can be differenced yet."""
        missing = np.isnan(self._reported[1])
        for field in ("velocity", "smooth_velocity"):
            column(self.sensed, field)[missing] = velocity[missing]

    def _read_servo(self, servo: ServoTorque) -> None:
        """The history keeps the result as effort, so that a fallback's log can be replayed."""
        self._servo_torque[:] = torque = servo.torque(self.clock.stamp, self.position)
        effort = reported_as(self.model, self.position.copy(), torque)
        amend_effort(self.sensing.ring, self.sensing.cursor[0], effort)

    def _renew_feedback_mass(self) -> None:
        """The links and most of the payload; while that may be let go, no more than is safe."""
        self._mass_age = 0.0
        if not self._scales_feedback:
            return
        links = pin.crba(*self._pinocchio[:2], self.position)
        trusted, empty = self.estimator.trusted, links + self.inverse.armature
        self.inverse.mass[:] = links + payload_feedback(
            self._jacobian, trusted[:4, 0], self._envelope, empty,
            droppable=bool(self.may_release[0]), moment_covariance=covariance(trusted)[1:4, 1:4],
        )  # fmt: skip

    def _correct(self, corrector: Corrector) -> None:
        self._feed_corrector(self._uncorrected_for)
        corrector.infer()
        self._read_corrector()
        self._uncorrected_for = 0.0

    def _prepare_pinocchio(self) -> None:
        arm, self._single_joint = self.model.arm, len(self.position) == 1
        self._pinocchio = arm.model, arm.model.createData(), arm.tool_id
        self._springs, self._robot = arm.springs, None
        if self.limiter.robot.uses_gravity:
            own = self.model.robots_own_arm.model
            self._robot = own, own.createData()
        measured = ("mid_position", "mid_velocity", "acceleration")
        self._measured_motion = tuple(column(self.sensed, field) for field in measured)
        wanted = (column(self.inverse.demand, field) for field in ("velocity", "acceleration"))
        self._wanted_motion = self.position, *wanted

    def _prepare_passes(self) -> None:
        fields = ("position", "velocity", "effort")
        self._reported = [column(self.sensed, f"reported_{field}") for field in fields]
        corrector = self.corrector.workspace if self.corrector else Workspace.idle(self.model.noise)
        self._lead = corrector.lead
        self.correction, self.stddev, self.ood = (rows[0] for rows in corrector.verdicts)
        components = passes.Components(
            self.sensing, self.reference.tables, corrector, self.observer, self.estimator.estimate,
            self.learned, self.inverse, self.limiter, self.guards, self.checks,
        )  # fmt: skip
        self._bundle, curve = bundled(components), self.reference.curve
        self._begin = specialised(passes.begin, self._bundle, 0.0, curve.times, curve.knots)
        self._feed_corrector = bound(passes.feed_corrector, self._bundle, later=[0.0])
        self._read_corrector = bound(passes.read_corrector, self._bundle)
        model, data, tool = self._pinocchio
        self._jacobian = pin.computeFrameJacobian(model, data, self.position, tool).reshape(6, -1)
        rigid = pin.rnea(model, data, *self._measured_motion)
        dynamics = rigid, pin.frameBodyRegressor(model, data, tool), self._jacobian
        self._drive = specialised(passes.drive, self._bundle, *dynamics)
        self._watch = specialised(passes.watch, self._bundle, *dynamics)
