"""The tick's compiled passes: `begin`, then the control law and `drive`, and then `watch`."""

import math
from typing import NamedTuple

from simreal_ros.arrays import Matrix, Vector
from simreal_ros.control.inverse_model import InverseModel, fade_parts, invert
from simreal_ros.control.limiter import Limiter, limit, note_applied
from simreal_ros.estimation.estimator import Estimate, smooth_estimate
from simreal_ros.estimation.external_torque import (
    allow_for_sway,
    estimate_external_torque,
    expect_ringing,
    far_out,
)
from simreal_ros.estimation.learned import Learned, apply_learned
from simreal_ros.estimation.tool_wrench import fit_allowed_wrench, wrench_torque
from simreal_ros.estimation.torque_observer import (
    ACCELERATION,
    PAYLOAD,
    QUICK,
    SLOW,
    TorqueObserver,
    observe,
    settled,
)
from simreal_ros.estimation.weight_fit import weight_like
from simreal_ros.kernels import allocation_free, inlined, kernel
from simreal_ros.kernels.arguments import Bundle
from simreal_ros.model.conventions import added_torque, unreported_torque
from simreal_ros.model.corrector import Workspace, conclude, describe
from simreal_ros.model.uncertainty import SCORE
from simreal_ros.reference.generator import Reference, advance_reference
from simreal_ros.safety.checks import Checks, run_checks
from simreal_ros.safety.guards import contact
from simreal_ros.safety.guards.base import SLIDING_SPEED
from simreal_ros.safety.guards.table import CAUSES, Guards, check_guards
from simreal_ros.safety.state_validation import Sensing, remember, sense, speed_noise

NEWS = 1 << len(CAUSES)
"""The bit by which `watch` says that the cross-checks have found something."""

INFERENCE_PERIOD = 0.004
"""While we drive at a rate above its inverse, the network runs only so often, s."""

_MISSING_EFFORTS = 3  # in a row, for which the last one is used again
_CONTACT = sum(1 << CAUSES.index(cause) for cause in contact.Causes)


class Components(NamedTuple):
    """All that the passes read and write: one group of arrays for each component."""

    sensing: Sensing
    reference: Reference
    corrector: Workspace
    observer: TorqueObserver
    estimate: Estimate
    learned: Learned
    inverse: InverseModel
    limiter: Limiter
    guards: Guards
    checks: Checks


@kernel
def begin(
    bundle: Bundle[Components], stamp: float, times: Vector, knots: Matrix
) -> tuple[int, float]:
    """Check the state, and advance the reference. Returns the mask of its defect, and dt."""
    return _begin(bundle.contents, stamp, times, knots)


@allocation_free
def _begin(tick: Components, stamp: float, times: Vector, knots: Matrix) -> tuple[int, float]:
    sensed, clock, arm = tick.sensing.joints, tick.sensing.clock[0], tick.guards.arm[0]
    _note_commands(tick)
    defect = sense(sensed, clock, tick.guards.alarms, stamp)
    if defect == 0:
        remember(tick.sensing)
        pace = tick.reference.playback[0].pace
        if tick.reference.playback[0].moving or not arm.probing:
            advance_reference(tick.reference, times, knots, sensed, pace * clock.dt)
        fade_parts(tick.inverse.feed_forward[0], clock.dt)
        smooth_estimate(tick.estimate, clock.dt)
        ahead = arm.driving and clock.period < 1.1 * INFERENCE_PERIOD
        tick.corrector.lead[0] = (INFERENCE_PERIOD + clock.period) / 2 if ahead else 0.0
    return defect, clock.elapsed


@kernel
def feed_corrector(bundle: Bundle[Components], dt: float) -> None:
    """While we drive, the network sees the reference, and so stays out of the feedback path.

    It can then run after the command has gone out, and serve the next few. So that its answer does
    not lag, it sees the reference as that will be in the middle of them: a `lead` ahead.
    """
    tick = bundle.contents
    corrector, driving = tick.corrector, tick.guards.arm[0].driving
    lead, pace = corrector.lead[0], tick.reference.playback[0].pace
    for index, joint in enumerate(tick.sensing.joints):
        wanted = tick.reference.joints[index]
        position = wanted.position + pace * lead * wanted.velocity
        velocity = pace * (wanted.velocity + pace * lead * wanted.acceleration)
        corrector.position[index] = position if driving else joint.position
        corrector.velocity[index] = velocity if driving else joint.velocity
    describe(corrector, dt, corrector.position, corrector.velocity)


@kernel
def read_corrector(bundle: Bundle[Components]) -> None:
    """Once the network has run, work out its correction and its doubts."""
    conclude(bundle.contents.corrector)


@kernel
def drive(bundle: Bundle[Components], rigid: Vector, body: Matrix, jacobian: Matrix) -> int:
    """Turn the law's demand into a command. Returns the mask of a `Defect`.

    `rigid` is the links' torque and `body` the tool's regressor, both of the wanted motion.
    `jacobian` is the tool's, in its own frame.
    """
    return _drive(bundle.contents, rigid, body, jacobian)


@allocation_free
def _drive(tick: Components, rigid: Vector, body: Matrix, jacobian: Matrix) -> int:
    inverse, clock, arm = tick.inverse, tick.sensing.clock[0], tick.guards.arm[0]
    for output in tick.limiter.outputs:
        note_applied(output, inverse.feed_forward[0].delay, clock.dt, clock.samples <= 2)
    if arm.applied and not arm.driving:  # the fallback has the arm
        return 0
    # An announced load is the estimator's to learn. Both at once make a light wrist swing.
    adapting = arm.driving and (arm.servoed or not arm.may_release)
    estimate, correction = tick.estimate.smoothed, tick.corrector.verdicts.correction[0]
    invert(inverse, rigid, body, jacobian, estimate, correction, adapting, clock.dt)
    tick.observer.situation[0].steady = arm.driving and not tick.limiter.outputs[0].handing_over
    return limit(tick.limiter, inverse.axes, inverse.demand, tick.guards.alarms, clock.dt)


@kernel
def watch(bundle: Bundle[Components], rigid: Vector, body: Matrix, jacobian: Matrix) -> int:
    """Observe the torque balance, and run the guards. Returns the mask of the alarms.

    The arguments are as for `drive`, but of the measured motion.
    """
    return _watch(bundle.contents, rigid, body, jacobian)


@allocation_free
def _watch(tick: Components, rigid: Vector, body: Matrix, jacobian: Matrix) -> int:
    observer, guards, verdicts = tick.observer, tick.guards, tick.corrector.verdicts
    sensed, clock, arm = tick.sensing.joints, tick.sensing.clock[0], guards.arm[0]
    estimate, trusted, situation = (
        tick.estimate.smoothed,
        tick.estimate.trusted,
        observer.situation[0],
    )
    _choose_torque(tick)
    news, dt = run_checks(tick.checks, tick.sensing, arm.commanding), clock.dt
    observe(observer, sensed, clock, rigid, body, jacobian, estimate, verdicts.correction[0])
    still = arm.driving and not (tick.reference.playback[0].moving or arm.weighing or arm.probing)
    situation.parked_for = situation.parked_for + dt if still and arm.observing else 0.0
    estimate_external_torque(observer, trusted, verdicts.stddev[0], clock)
    if arm.commanding:
        allow_for_sway(observer, jacobian, estimate, trusted, arm.weighing, arm.contact_force, dt)
    apply_learned(tick.learned, observer, verdicts.stddev[0], arm.touching, dt)
    if arm.commanding and (arm.driving or not arm.applied):
        drives = tick.inverse.drives
        expect_ringing(observer.joints, sensed, drives.load, drives.torque, dt, situation.steady)

    _fill_signals(tick)
    _allow_contact(tick, jacobian)
    mask = check_guards(guards.records, guards.joints, arm, guards.alarms)
    situation.calm = arm.observing and mask & _CONTACT == 0
    return mask | NEWS if news else mask


@inlined
def _note_commands(tick: Components) -> None:
    """Tell the state's checks what the robot was last sent. A fallback gives its own errors."""
    arm = tick.guards.arm[0]
    for index, joint in enumerate(tick.sensing.joints):
        output, demand = tick.limiter.outputs[index], tick.inverse.demand[index]
        joint.command = output.command
        known = arm.applied and not arm.servoed and math.isfinite(output.command)
        joint.torque = output.torque if known else math.nan
        if arm.driving:
            joint.error, joint.velocity_error = demand.error, demand.velocity_error
        if arm.driving and not arm.pressed:  # a joint that a contact blocks has no silent encoder
            joint.feedback = tick.inverse.axes[index].feedback


@inlined
def _choose_torque(tick: Components) -> None:
    """Give the observer the reported effort, or failing that the servo's torque or our own."""
    clock, arm, limiter = tick.sensing.clock[0], tick.guards.arm[0], tick.limiter
    situation = tick.observer.situation[0]
    for index, joint in enumerate(tick.observer.joints):
        sensed, gravity = tick.sensing.joints[index], limiter.robot_gravity[index]
        sensed.unreported = unreported_torque(limiter.robot, gravity)
        if clock.has_effort:
            joint.torque = sensed.mid_effort + sensed.unreported
        elif math.isfinite(joint.servo_torque):
            joint.torque = joint.servo_torque + added_torque(limiter.robot, gravity, 0.0)
        elif arm.applied:
            joint.torque = limiter.outputs[index].applied
    known = clock.has_effort or math.isfinite(tick.observer.joints[0].servo_torque)
    known |= arm.applied and not arm.servoed
    situation.missing_efforts = 0 if known else situation.missing_efforts + 1
    if situation.missing_efforts > _MISSING_EFFORTS:
        clock.age = 0.0  # the filter must settle anew
    arm.observing = settled(clock)


@inlined
def _fill_signals(tick: Components) -> None:
    """Gather what the guards read."""
    arm, observer, estimate = tick.guards.arm[0], tick.observer, tick.estimate.smoothed
    count, sliding = len(tick.guards.joints), False
    for index, joint in enumerate(tick.guards.joints):
        sensed, demand = tick.sensing.joints[index], tick.inverse.demand[index]
        axis, quick, slow = tick.inverse.axes[index], observer.quick[index], observer.slow[index]
        joint.position, joint.velocity = sensed.position, sensed.smooth_velocity
        joint.speed_noise = speed_noise(sensed, tick.sensing.clock[0])
        joint.acceleration = observer.stages[QUICK, index, ACCELERATION]
        joint.torque, joint.demand = observer.joints[index].torque, axis.torque
        joint.wanted_acceleration = demand.acceleration
        joint.error, joint.velocity_error = demand.error, demand.velocity_error
        joint.external_torque, joint.contact_threshold = quick.torque, quick.threshold
        joint.sustained_torque, joint.sustained_threshold = slow.torque, slow.threshold
        joint.ordinary_threshold = observer.joints[index].ordinary_threshold
        change = estimate[PAYLOAD + index] + estimate[PAYLOAD + count + index]
        joint.friction = axis.coulomb + axis.viscous + change
        sliding |= abs(joint.velocity) > SLIDING_SPEED
    arm.dt, arm.ood_score = tick.sensing.clock[0].dt, tick.corrector.verdicts.ood[0, SCORE]
    arm.moving = tick.reference.playback[0].moving if arm.commanding else sliding
    arm.far_out = far_out(tick.estimate.trusted)
    prior = tick.estimate.payload_spread, observer.situation[0].most_lost, observer.system
    # A load that comes at once jerks a light arm, and no steady payload fits that first motion.
    arm.weight_like = weight_like(observer.quick, observer.stages[QUICK], *prior) or (
        arm.weighing and weight_like(observer.quick, observer.stages[SLOW], *prior)
    )
    arm.sustained_weight_like = weight_like(observer.slow, observer.stages[SLOW], *prior) or (
        arm.weighing and arm.weight_like
    )


@inlined
def _allow_contact(tick: Components, jacobian: Matrix) -> None:
    """Find the part of the external torque that an allowed force at the tool explains."""
    most, system = tick.guards.arm[0].contact_force, tick.observer.wrench_system
    fit_allowed_wrench(tick.observer.quick, jacobian, most, system)
    for index, joint in enumerate(tick.guards.joints):
        joint.allowed_torque = wrench_torque(jacobian, system, index)
    fit_allowed_wrench(tick.observer.slow, jacobian, most, system)
    for index, joint in enumerate(tick.guards.joints):
        joint.sustained_allowed_torque = wrench_torque(jacobian, system, index)
