"""One pass through all parts of the loop, arranged so that Python does almost nothing.

A tick is two compiled calls, with Pinocchio and the corrector between them. All state lives in
arrays that are allocated once, and each call's arguments are gathered beforehand.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pinocchio as pin

from simreal_ros.arrays import Matrix, Vector
from simreal_ros.control import controller, observer
from simreal_ros.control.controller import Axis, Controller, Law
from simreal_ros.control.estimator import Estimator
from simreal_ros.control.history import Cursor, History, remember
from simreal_ros.control.observer import PAYLOAD, Observed, Observer
from simreal_ros.control.reference import Playback, Reference, ReferenceJoint, advance_reference
from simreal_ros.control.settings import LoopSettings
from simreal_ros.model.arm_model import ArmModel
from simreal_ros.model.compiled import column, kernel, plain, record, table
from simreal_ros.model.corrector import Corrector
from simreal_ros.model.friction import MotorState
from simreal_ros.safety.alarms import Alarm, Cause
from simreal_ros.safety.contact import Contact, watch_contact
from simreal_ros.safety.doubt import DoubtMonitor, watch_doubt
from simreal_ros.safety.envelope import Envelope
from simreal_ros.safety.fallback import REST_SPEED
from simreal_ros.safety.guards import Guard, configure_guards, watch_joints
from simreal_ros.safety.sensing import Clock, Sensed, sense, sensed_table

_ESTIMATE_SMOOTHING = 0.015  # s; the feed-forward must not step at the estimator's rate


class Switches:
    """What the loop tells the kernels, and what they tell it."""

    commanding: bool
    driving: bool  # the controller's torque, not the fallback's or someone else's, moves the arm
    applied: bool  # either of ours does
    effort_lacks_gravity: bool
    weighing: bool
    most_lost: float  # kg
    observing: bool  # the torque balance can be believed
    calm: bool


class Tick:
    """All parts of the loop that run for each joint state."""

    def __init__(self, model: ArmModel, settings: LoopSettings, envelope: Envelope) -> None:
        count, robot = len(model.joints), model.conventions
        self.model = model
        self.sensed = sensed_table(model, envelope)
        self.clock = record(Clock)
        self.switches = record(Switches)
        self.alarms = table(Alarm, len(Cause))
        self.guards = table(Guard, count)
        self.doubt_monitor = record(DoubtMonitor)
        self.history = History.empty(model.joints)
        self.reference = Reference(count)
        self.observer = Observer(model)
        self.estimator = Estimator(model, self.observer, envelope.payload, settings.estimator)
        self.controller = Controller(model)
        self.corrector = Corrector(model) if model.corrector else None
        self.correction = self.corrector.correction if self.corrector else np.zeros(count)
        self.stddev = self.corrector.stddev if self.corrector else np.array(model.noise)
        self.doubt = self.corrector.doubt if self.corrector else np.zeros(3)
        self.estimate = np.zeros(PAYLOAD + 2 * count)

        self.switches.commanding = settings.mode == "control"
        self.switches.effort_lacks_gravity = not robot.effort_includes_gravity
        self.position, self.velocity = (column(self.sensed, f) for f in ("position", "velocity"))
        self._gather_arguments()
        self.configure(settings, envelope)
        self.set_driver(driving=False, applied=False)

    def configure(self, settings: LoopSettings, envelope: Envelope) -> None:
        """Take over gains, limits and thresholds."""
        monitor = settings.monitor
        self.reference.configure(settings.reference, envelope)
        self.estimator.configure(settings.estimator)
        self.controller.configure(settings, envelope, self.clock.period)
        configure_guards(self.guards, self.model, envelope, settings.limits, monitor)
        column(self.observer.joints, "threshold_scale")[:] = monitor.contact_scale
        self.doubt_monitor.caution_score = monitor.disagreement_scale
        self.doubt_monitor.hold_score = monitor.disagreement_scale * Corrector.hold_score

    def set_driver(self, *, driving: bool, applied: bool) -> None:
        """Say whose torque moves the arm; see `Switches`."""
        self.switches.driving, self.switches.applied = driving, applied
        self.controller.law.adapting = driving
        # Fed with the reference, the network stays out of the feedback path.
        source = self.reference.joints if driving else self.sensed
        self._corrector_inputs = column(source, "position"), column(source, "velocity")

    def sense(self, stamp: float, position: Any, velocity: Any, effort: Any) -> tuple[int, float]:
        """Take in a joint state. Returns the mask of its defect, and the time since the last.

        Raises `ValueError` or `TypeError` for anything but one number for each joint, or None.
        """
        for values in (position, velocity, effort):
            # numpy refuses every other wrong length, but would repeat a single value.
            if values is not None and len(values) == 1 and not self._single_joint:
                raise ValueError(values)
        reported_position, reported_velocity, reported_effort = self._reported
        reported_position[:] = position
        reported_velocity[:] = math.nan if velocity is None or len(velocity) == 0 else velocity
        reported_effort[:] = math.nan if effort is None or len(effort) == 0 else effort
        curve = self.reference.curve
        return _begin(float(stamp), curve.times, curve.knots, *self._begin_arguments)

    def run(self, dt: float) -> int:
        """Observe, watch and command, after `sense`. Returns the mask of the alarms."""
        model, data, tool = self._pinocchio
        rigid = pin.rnea(model, data, *self._measured_motion)
        body = pin.frameBodyRegressor(model, data, tool)
        if self._commanding:
            wanted_rigid = pin.rnea(model, data, *self._wanted_motion)
            wanted_body = pin.frameBodyRegressor(model, data, tool)
            mass = pin.crba(model, data, self.position)
        else:
            wanted_rigid, wanted_body, mass = rigid, body, self.controller.armature
        jacobian = pin.computeFrameJacobian(model, data, self.position, tool)
        if self._single_joint:  # Pinocchio drops axes of length one
            jacobian, mass = jacobian.reshape(6, 1), mass.reshape(1, 1)
        if self._robot:
            self._robot_gravity[:] = pin.computeGeneralizedGravity(*self._robot, self.position)
        if self.corrector:
            self.corrector.step(dt, *self._corrector_inputs)
        return _finish(rigid, body, wanted_rigid, wanted_body, mass, jacobian, *self._arguments)

    def override(self, command: Vector) -> Vector:
        """Note that `command`, the fallback's, is sent in place of the controller's."""
        self.controller.command[:] = command
        self._torque[:] = command + self.controller.law.adds_gravity * self._robot_gravity
        return command

    def external_torque(self) -> Vector:
        """What the surroundings apply to each joint, Nm; zero while that cannot be told."""
        return -column(self.observer.contact, "residual") * self.switches.observing

    def compile(self) -> None:
        """Run every kernel once. This leaves rubbish in the state, so use a `Tick` of its own."""
        rest = np.zeros(len(self.position))
        self.sense(0.0, rest, rest, rest)
        self.run(0.0)
        self.estimator.weigh(1.0)
        self.estimator.update(0.01, self.position, self.stddev, learning=True)

    def _gather_arguments(self) -> None:
        arm, robot, count = self.model.arm, self.model.conventions, len(self.model.joints)
        self._commanding, self._single_joint = bool(self.switches.commanding), count == 1
        self._pinocchio = arm.model, arm.model.createData(), arm.tool_id
        self._robot, self._robot_gravity = None, np.zeros(count)
        if robot.adds_gravity or not robot.effort_includes_gravity:
            own = self.model.robots_own_arm.model
            self._robot = own, own.createData()

        sensed, axes = self.sensed, self.controller.axes
        self._reported = [
            column(sensed, f"reported_{f}") for f in ("position", "velocity", "effort")
        ]
        measured = ("mid_position", "mid_velocity", "acceleration")
        self._measured_motion = tuple(column(sensed, field) for field in measured)
        self._wanted_motion = self.position, column(axes, "velocity"), column(axes, "acceleration")
        self._torque = column(axes, "torque")
        shared = (sensed, self.clock, self.alarms, axes, self.controller.law)
        self._begin_arguments = (
            *map(plain, (*shared, self.reference.joints, self.reference.playback, record(Cursor))),
            self.history.rows,
        )
        tables = (
            *shared,
            self.switches,
            self.reference.playback,
            self.observer.joints,
            self.observer.contact,
            self.observer.motors,
            self.controller.motors,
            self.guards,
            self.doubt_monitor,
        )
        self._arguments = (
            *map(plain, tables),
            self.observer.stages,
            self.estimator.beliefs,
            self.estimator.payload_spread,
            self.estimate,
            self.controller.weights,
            self.controller.armature,
            self.correction,
            self.stddev,
            self.doubt,
            self._robot_gravity,
            np.zeros((max(count, 4), count + 1)),
        )


@kernel
def _begin(
    stamp: float,
    times: Vector,
    knots: Matrix,
    sensed: Sequence[Sensed],
    clock: Clock,
    alarms: Sequence[Alarm],
    axes: Sequence[Axis],
    law: Law,
    reference: Sequence[ReferenceJoint],
    playback: Playback,
    cursor: Cursor,
    history: Matrix,
) -> tuple[int, float]:
    for index, axis in enumerate(axes):
        sensed[index].command = axis.command
    defect = sense(sensed, clock, alarms, stamp)
    if defect == 0:
        remember(history, cursor, sensed, stamp)
        advance_reference(reference, playback, times, knots, sensed, clock.dt)
        controller.prepare_feed_forward(axes, law, reference, clock.dt)
        controller.feed_back(axes, law, reference, sensed, clock.dt)
    return defect, clock.dt


@kernel
def _finish(
    rigid: Vector,
    body: Matrix,
    wanted_rigid: Vector,
    wanted_body: Matrix,
    mass: Matrix,
    jacobian: Matrix,
    sensed: Sequence[Sensed],
    clock: Clock,
    alarms: Sequence[Alarm],
    axes: Sequence[Axis],
    law: Law,
    switches: Switches,
    playback: Playback,
    observed: Sequence[Observed],
    contact: Sequence[Contact],
    measured_motors: Sequence[MotorState],
    wanted_motors: Sequence[MotorState],
    guards: Sequence[Guard],
    doubt_monitor: DoubtMonitor,
    stages: Matrix,
    beliefs: Matrix,
    payload_spread: Vector,
    estimate: Vector,
    weights: Matrix,
    armature: Matrix,
    correction: Vector,
    stddev: Vector,
    doubt: Vector,
    robot_gravity: Vector,
    work: Matrix,
) -> int:
    mask, dt, signals = 0, clock.dt, stages[-1]
    for state in range(len(estimate)):
        estimate[state] += (
            (beliefs[0, state, 0] - estimate[state]) * dt / (dt + _ESTIMATE_SMOOTHING)
        )

    _choose_torque(observed, sensed, axes, law, switches, clock, robot_gravity)
    observer.observe(
        observed, measured_motors, stages, sensed, clock, rigid, body, jacobian, estimate,
        correction, work,
    )  # fmt: skip
    observer.compare(observed, contact, signals, beliefs[-1], stddev, clock, switches.calm)
    if switches.observing:
        mask |= watch_contact(
            contact, signals, payload_spread, switches.most_lost, switches.weighing, work, alarms
        )
    switches.calm = switches.observing and mask == 0

    if switches.commanding and (switches.driving or not switches.applied):
        controller.feed_forward(
            axes, law, wanted_motors, wanted_rigid, wanted_body, jacobian, estimate,
            estimate[PAYLOAD:], dt, work,
        )  # fmt: skip
        mask |= controller.command(
            axes, law, wanted_motors, weights, mass, armature, correction, robot_gravity, alarms,
            dt, work,
        )  # fmt: skip

    moving = _inform_guards(guards, sensed, axes, observed, contact, estimate, switches)
    mask |= watch_joints(guards, sensed, alarms, dt)
    moving = playback.moving if switches.commanding else moving
    return mask | watch_doubt(doubt_monitor, alarms, doubt[2], moving, dt)


@kernel
def _choose_torque(
    observed: Sequence[Observed],
    sensed: Sequence[Sensed],
    axes: Sequence[Axis],
    law: Law,
    switches: Switches,
    clock: Clock,
    robot_gravity: Vector,
) -> None:
    """Give the observer the reported effort, or failing that our own torque."""
    for index, joint in enumerate(observed):
        own = controller.applied_torque(axes[index], law.delay, clock.dt, clock.samples <= 2)
        unreported = switches.effort_lacks_gravity * robot_gravity[index]
        joint.torque = sensed[index].mid_effort + unreported if clock.has_effort else own
    switches.observing = observer.settled(clock) and (clock.has_effort or switches.applied)


@kernel
def _inform_guards(
    guards: Sequence[Guard],
    sensed: Sequence[Sensed],
    axes: Sequence[Axis],
    observed: Sequence[Observed],
    contact: Sequence[Contact],
    estimate: Vector,
    switches: Switches,
) -> bool:
    """Fill the guards' inputs, and tell whether the arm moves."""
    moving = False
    for index, guard in enumerate(guards):
        axis, sliding = axes[index], abs(sensed[index].smooth_velocity) > 2 * REST_SPEED
        moving |= sliding
        guard.error = axis.error if switches.driving else 0.0
        guard.velocity_error = axis.velocity_error if switches.applied else 0.0
        guard.demand = axis.demand if switches.driving else 0.0
        guard.torque = observed[index].torque if math.isfinite(observed[index].torque) else 0.0
        excused = switches.weighing or not switches.observing
        guard.external_torque = 0.0 if excused else -contact[index].residual
        change = estimate[PAYLOAD + index] + estimate[PAYLOAD + len(guards) + index]
        guard.friction = axis.coulomb + axis.viscous + change if sliding else 0.0
    return moving
