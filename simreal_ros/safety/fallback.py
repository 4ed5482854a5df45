"""Brake along a ramp, then hold: what drives the arm when nothing else may.

It uses no compiled kernel, network or estimator, so that it outlives their failures. The loop
and the watchdog both run it. Zero torque would drop the arm, and gravity compensation alone would
drop an unknown payload, so it holds with feedback.

- Its integral term is bounded and stops 0.4 s after the ramp, so it cannot wind up against a
  person.
- After a collision or a stall it has no integral term, and it moves its set-point to where a
  blocked joint stands.
- If the arm oscillates, it halves its own bandwidth.
- Until frozen joint states are recognised, feedback keeps accelerating the arm. The ramp therefore
  starts from the speed that this torque must have caused, and the states are used again only once
  they change.
"""

import math

import numpy as np
import ruckig

from simreal_ros.arrays import Mask, Matrix, Vector
from simreal_ros.model.arm_model import ArmModel
from simreal_ros.safety.envelope import Envelope, usable_bandwidth
from simreal_ros.safety.loaded_model import REST_SPEED, LoadedModel
from simreal_ros.safety.runaway import LONGEST_ERROR, Runaway
from simreal_ros.safety.settings import GainSettings, LimitSettings

__all__ = ["REST_SPEED", "VELOCITY_FILTER", "Fallback"]

VELOCITY_FILTER = 0.002  # s
_SOFTEST = 6.0  # rad/s
_SWING_SPEED = 0.08  # rad/s
_SWING_MEMORY = 0.3  # s
_MOST_SWINGS = 2.1
_RECOVERY_TIME = 5.0  # s
_HANDOVER_TIME = 0.03  # s in which the difference from the last command fades
_SETTLING_TIME = 0.4  # s after the ramp in which the hold may still adjust
_INTEGRAL_SHARE = 0.05  # of the drive's size
_YIELD_TRAVEL = 0.05  # rad that a joint may give way to what it ran into
_YIELD_TIME = 0.03  # s
_MASS_PERIOD = 0.0095  # s
_LEASH = 0.003  # rad from which the held pose follows a joint that ignores its command
_LONGEST_FREEZE = 0.25  # s
_RATE_SHARE = 0.9  # of the torque-rate limit; without good stamps, a step's length is a guess
_LONGEST_STEP = 0.02  # s; a gap in the states must not skip the ramp or the rate limit


class Fallback:
    """Stops the arm and keeps it there. Vectors have shape (joints,), commands are in Nm.

    Attributes:
        loaded: Its model of the arm.
        runaway: Its check of itself.
        speed_noise: Swings of the velocity that are only the encoder's counts, rad/s.
        error: The last step's, rad. `velocity_error` and `feedback`, its torque, likewise.
    """

    def __init__(self, model: ArmModel, gains: GainSettings, limits: LimitSettings) -> None:
        self._model = model
        self.loaded = LoadedModel(model)
        self._planner = ruckig.Ruckig(len(model.joints))
        self._period = 0.0
        self.retune(gains, Envelope.of(model, limits))
        rest = np.zeros(len(model.joints))
        self.speed_noise = rest
        self.forgive()
        self.start(rest, rest, None, np.zeros(10))

    def retune(self, gains: GainSettings, envelope: Envelope) -> None:
        """Use other gains and limits."""
        envelope.require_torque_limits(self._model.joints)
        self._gains, self._envelope = gains, envelope
        self._feedback_scale = np.sqrt(np.outer(envelope.feedback_share, envelope.feedback_share))

    def distrust(self, *, blind: Mask, opposed: Mask, deaf: Mask) -> None:
        """Say which joints have no good signal, turn their command round, or ignore it."""
        self._blind, self._deaf = blind, deaf
        self.drop_feedback(opposed)
        self._longest_error = np.where(deaf, _LEASH, 1.01 * LONGEST_ERROR)
        self._impaired = bool((blind | deaf).any())

    def drop_feedback(self, joints: Mask) -> None:
        """Give these joints none until `forgive`, since it would not oppose their motion."""
        self._opposed: Mask = self._opposed | joints

    def forgive(self) -> None:
        """Trust every joint again."""
        self._opposed = nobody = np.zeros(len(self._model.joints), dtype=bool)
        self._jump = np.zeros(len(nobody))
        self.runaway = Runaway(self._jump)
        self.distrust(blind=nobody, opposed=nobody, deaf=nobody)

    def start(
        self,
        position: Vector,
        velocity: Vector,
        last_command: Vector | None,
        payload_parameters: Vector,
        *,
        touching: bool = False,
        swinging: bool = False,
        misled: bool = False,
        unseen: float = 0.0,
        unfelt_impulse: Vector | None = None,
        jump: Vector | None = None,
    ) -> None:
        """Begin to brake from this state, going on from `last_command` without a step.

        Args:
            position: rad.
            velocity: rad/s.
            last_command: What the robot applies now; None if that is unknown.
            payload_parameters: The last trusted payload, as `Payload.parameters`.
            touching: Something may be in the way, so no integral may push against it.
            swinging: The arm oscillates, so the feedback begins at half of its bandwidth.
            misled: The last command answered a false signal, so it is left as fast as is allowed.
            unseen: s since this state, in which the robot has kept `last_command`.
            unfelt_impulse: Nm s by which commands have pushed the arm since its state froze.
            jump: rad by which the positions have jumped. No arm does, so until `forgive` this is
                taken off them.
        """
        self.loaded.carry(payload_parameters)
        self._jump = self._jump if jump is None else jump
        position = position - self._jump
        if last_command is not None and not np.isfinite(last_command).all():
            last_command = None
        acceleration = np.zeros(len(velocity))
        if last_command is not None and unseen:
            if unfelt_impulse is not None and unfelt_impulse.any():
                position = position + velocity * min(unseen, _LONGEST_FREEZE)
                velocity = velocity + np.linalg.solve(self.loaded.mass(position), unfelt_impulse)
            else:
                position, velocity = self.loaded.reckon(position, velocity, last_command, unseen)
            velocity = np.clip(velocity, -self._envelope.velocity, self._envelope.velocity)
            acceleration = self.loaded.acceleration(position, velocity, last_command)
        velocity = np.where(np.abs(velocity) > REST_SPEED, velocity, 0.0)
        self._ramp = self._plan_ramp(position, velocity, acceleration)
        self._time = self._mass_due = 0.0
        self._touching = touching
        self._softness, self._rate_limited = (
            0.5 if swinging else 1.0,
            np.zeros(len(velocity), dtype=bool),
        )
        self._swing, self._swings = np.zeros_like(velocity), np.zeros_like(velocity)
        self._position = np.array(position)
        self._speed = np.array(velocity)
        self._heading = np.sign(velocity)
        self._given_way, self._slipped = np.zeros_like(velocity), np.zeros_like(velocity)
        self.error, self.velocity_error, self.feedback = np.zeros((3, len(velocity)))
        self.drop_feedback(self.runaway.confirmed)
        self.runaway = Runaway(velocity)
        self._correction = np.zeros_like(velocity)
        self._integral = np.zeros_like(velocity)

        own = self.loaded.torque(position, velocity, acceleration) - self._model.added_gravity(
            position
        )
        limit = self._envelope.torque
        self._command = np.clip(own if last_command is None else last_command, -limit, limit)
        self._carried = (self._command - own) * (not misled)
        if touching:
            # What the last command had above the model's torque is what pressed on the obstacle.
            pressing = np.abs(self._carried) > 0.1 * self._envelope.size
            self._heading = np.where(
                pressing & (velocity == 0), np.sign(self._carried), self._heading
            )

    @property
    def at_rest(self) -> bool:
        """Whether the ramp is over and the arm is seen to stand still."""
        over = self._time >= self._ramp.duration and not self._blind.any()
        return bool(over and np.abs(self._speed).max() < REST_SPEED)

    @property
    def command(self) -> Vector:
        """The last one, or the one from which the next goes on."""
        return self._command.copy()

    @property
    def believed_position(self) -> Vector:
        """As last seen, or as the ramp has it since then; rad."""
        return self._position

    @property
    def planned_velocity(self) -> Vector:
        """The ramp's, now; rad/s."""
        return np.array(self._ramp.at_time(min(self._time, self._ramp.duration))[1])

    def step(self, dt: float, position: Vector, velocity: Vector) -> Vector:
        """The command for a measured state, `dt` s after the last one."""
        if not (np.isfinite(position).all() and np.isfinite(velocity).all()):
            return self.coast(dt)
        dt = min(max(dt, 0.0), _LONGEST_STEP)
        self._period += (0.05 if self._period else 1.0) * (dt - self._period)
        target, speed, acceleration = self._advance(dt)
        position = position - self._jump
        if self._impaired:
            position = np.where(self._blind, target, position)
            velocity = np.where(self._blind, speed, velocity)
            self._integral[self._blind | self._deaf] = 0.0
        self._position = position
        self._speed += (1.0 - math.exp(-dt / 0.03)) * (velocity - self._speed)
        bandwidth = usable_bandwidth(self._gains.bandwidth, self._model, self._period)
        softness = max(self._softness, min(_SOFTEST / bandwidth, 0.5))
        bandwidth *= softness

        share = self._envelope.feedback_share
        mass = self._feedback_mass(position)
        settling = self._time < self._ramp.duration + _SETTLING_TIME
        if settling and self._touching:
            self._give_way(dt, target - position)
        error = target - self._given_way * self._heading - position
        stiffness = bandwidth**2 * share * self._momentum_mass.diagonal()
        self.error = error = self._slip(error, stiffness, softness)
        self.runaway.watch(dt, velocity, speed, error, self._momentum_mass)
        # Predicting from the last correction filters the noise without the lag of a low-pass.
        self.velocity_error -= dt * share * self._correction
        blend = 1.0 - math.exp(-dt / VELOCITY_FILTER)
        self.velocity_error += blend * (speed - velocity - self.velocity_error)
        self._soften_if_swinging(dt, error)
        damping = 2 * self._gains.damping * bandwidth
        self._correction = bandwidth**2 * error + damping * self.velocity_error

        # Once settled, the integral stays as it is: an error that comes later is someone's hand.
        if settling and not self._touching:
            bound = _INTEGRAL_SHARE * self._envelope.size
            self._integral += 0.25 * bandwidth**3 * dt * share * (mass @ error)
            np.clip(self._integral, -bound, bound, out=self._integral)
        self.feedback = mass @ self._correction
        torque = self.loaded.torque(position, speed, acceleration) + self.feedback
        return self._limited(dt, position, torque + self._integral)

    def coast(self, dt: float) -> Vector:
        """The command with no measured state: the ramp's torque, then gravity where it ends."""
        dt = min(max(dt, 0.0), _LONGEST_STEP)
        braking = self._time < self._ramp.duration
        target, speed, acceleration = self._advance(dt)
        if braking:
            self._position = target
        torque = self.loaded.torque(self._position, speed, acceleration)
        return self._limited(dt, self._position, torque + self._integral)

    def _feedback_mass(self, position: Vector) -> Matrix:
        """With no feedback on some joints, the others meet the inertia of an arm loose there."""
        if self._time >= self._mass_due:
            self._momentum_mass = self.loaded.feedback_mass(position, self._envelope)
            self._mass_due = self._time + _MASS_PERIOD
        mass, loose = self._momentum_mass, self._opposed | self.runaway.loose
        if loose.any():
            mass = mass - mass[:, loose] @ np.linalg.solve(mass[np.ix_(loose, loose)], mass[loose])
        return np.asarray(mass * self._feedback_scale)

    def _plan_ramp(
        self, position: Vector, velocity: Vector, acceleration: Vector
    ) -> ruckig.Trajectory:
        count = len(position)
        request = ruckig.InputParameter(count)
        request.control_interface = ruckig.ControlInterface.Velocity
        request.synchronization = ruckig.Synchronization.No
        request.current_position = position.tolist()
        request.current_velocity = velocity.tolist()
        request.current_acceleration = acceleration.tolist()
        request.max_acceleration = self._envelope.deceleration.tolist()
        request.max_jerk = self._envelope.jerk.tolist()
        ramp = ruckig.Trajectory(count)
        self._planner.calculate(request, ramp)
        return ramp

    def _advance(self, dt: float) -> tuple[Vector, Vector, Vector]:
        self._time += dt
        self._carried *= math.exp(-dt / _HANDOVER_TIME)
        position, velocity, acceleration = self._ramp.at_time(min(self._time, self._ramp.duration))
        return np.array(position), np.array(velocity), np.array(acceleration)

    def _soften_if_swinging(self, dt: float, error: Vector) -> None:
        """Halve the bandwidth when a joint swings back and forth: the delay may have grown.

        A swing at the torque-rate limit counts in full at once, since that limit adds more lag.
        """
        least = np.maximum(self.speed_noise, _SWING_SPEED)
        swing = np.sign(self.velocity_error) * (np.abs(self.velocity_error) > least)
        reversals = (swing * self._swing < 0.0) * (1.0 + _MOST_SWINGS * self._rate_limited)
        self._swings = self._swings * math.exp(-dt / _SWING_MEMORY) + reversals
        self._swing = np.where(swing, swing, self._swing)
        if self._swings.max() > _MOST_SWINGS:
            self._softness = max(self._softness / 2, 0.1)
            self._swing[:] = self._swings[:] = 0.0
        elif not swing.any():
            softness = min(self._softness * math.exp(dt / _RECOVERY_TIME), 1.0)
            # Growing stiffer must not add torque, or the held arm would creep.
            self._slipped += error * (1.0 - (self._softness / softness) ** 2)
            self._softness = softness

    def _give_way(self, dt: float, error: Vector) -> None:
        """Move the held pose back to a joint that lags behind it, since something blocks it."""
        lag = np.maximum(error * self._heading - self._given_way, 0.0)
        end = np.array(self._ramp.at_time(self._ramp.duration)[0])
        travel = np.abs(end - np.array(self._ramp.at_time(0.0)[0]))
        self._given_way += (1.0 - math.exp(-dt / _YIELD_TIME)) * lag
        np.minimum(self._given_way, travel + _YIELD_TRAVEL, out=self._given_way)

    def _slip(self, error: Vector, stiffness: Vector, softness: float) -> Vector:
        """Let the held pose follow a joint that it cannot move, so that no spring is wound up.

        A softened spring may stretch further, or a mere payload would drag the joint along.
        """
        longest, arm = self._longest_error, self._model.arm
        if softness < 1.0:
            weight = np.abs(arm.gravity @ arm.tool_jacobian(self._position)[:3])
            needed = self._envelope.payload * weight / stiffness
            longest = np.clip(needed, longest, longest / softness**2)
        longest = np.minimum(2.0 * self._envelope.torque / stiffness, longest)
        self._slipped = np.clip(self._slipped, error - longest, error + longest)
        return error - self._slipped

    def _limited(self, dt: float, position: Vector, torque: Vector) -> Vector:
        limit, step = self._envelope.torque, _RATE_SHARE * self._envelope.torque_rate * dt
        command = np.clip(torque + self._carried, -limit, limit) - self._model.added_gravity(
            position
        )
        if np.isfinite(command).all():
            self._rate_limited = np.abs(command - self._command) > 2 * step
            command = np.clip(command, self._command - step, self._command + step)
            self._command = np.clip(command, -limit, limit)
        return self._command.copy()
