"""An arm that does exactly what its model says, for timing a node at next to no cost."""

import struct

import numpy as np
from rclpy.serialization import serialize_message
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

from simreal_ros.arrays import Matrix, Vector
from simreal_ros.model.arm_model import ArmModel
from simreal_ros.model.friction import drive_series
from simreal_ros.model.home import home_pose, joint_range
from simreal_ros.nodes.runtime.clock import NANOSECONDS, stamp_message
from simreal_ros.nodes.runtime.waypoints import trajectory_message

RATE = 1000  # Hz of the stamps, however fast the states are sent
CYCLE = 4 * RATE  # states

_STEP = NANOSECONDS // RATE
_REACH = 0.1  # share of half the joint's range
_NOISE = 1e-6  # rad; a state that never changes counts as frozen
_STAMP = struct.Struct("=iI")


class ScriptedArm:
    """Stands at its home pose, then swings every joint to and fro, whatever it is commanded.

    Its states are serialized beforehand. A loop that is sent `trajectory()` finds itself tracking
    well, and so does all its usual work.
    """

    def __init__(self, model: ArmModel, names: tuple[str, ...]) -> None:
        self._model, self._names = model, names
        self._home = home_pose(model.arm)
        self._reach = np.minimum(
            _REACH * joint_range(model.arm)[1], 0.2 * model.arm.limits.velocity
        )
        self._resting = self._serialized(np.zeros(RATE // 10))
        self._moving = self._serialized(np.arange(CYCLE) / RATE)
        self._count = RATE  # so that no stamp is zero
        self._start: int | None = None

    @property
    def moving(self) -> bool:
        """Whether the motion has begun."""
        return self._start is not None and self._count >= self._start

    def next_state(self) -> bytes:
        """A serialized JointState, one step later than the last."""
        self._count += 1
        states = self._moving if self.moving else self._resting
        state = states[(self._count - (self._start or 0)) % len(states)]
        stamp = _STAMP.pack(*divmod(self._count * _STEP, NANOSECONDS))
        return state[:4] + stamp + state[12:]

    def trajectory(self, seconds: float, points: int) -> JointTrajectory:
        """The motion for at least `seconds`. The first call sets its start, a second from now."""
        if self._start is None:
            self._start = self._count + RATE
        cycles = np.ceil((self._count - self._start + seconds * RATE) / CYCLE)
        time = np.linspace(0.0, cycles * CYCLE / RATE, points)
        message = trajectory_message(self._names, time, *self._motion(time))
        message.header.stamp = stamp_message(self._start * _STEP)
        return message

    def _motion(self, time: Vector) -> tuple[Matrix, Matrix, Matrix]:
        """sin^4, which starts and ends with no speed and no acceleration."""
        frequency = np.pi * RATE / CYCLE
        sine, cosine = np.sin(frequency * time)[:, None], np.cos(frequency * time)[:, None]
        return (
            self._home + self._reach * sine**4,
            self._reach * 4 * frequency * sine**3 * cosine,
            self._reach * 4 * frequency**2 * sine**2 * (3 * cosine**2 - sine**2),
        )

    def _serialized(self, time: Vector) -> list[bytes]:
        model = self._model
        position, velocity, acceleration = motion = self._motion(time)
        rigid = model.arm.torque_along(*motion)
        steps = np.diff(time, prepend=time[0])
        drives = drive_series(model.drive, steps, velocity, acceleration, rigid)
        effort = model.effort_from_torque(position, rigid + drives + model.drive.offset)
        position = position + _NOISE * np.random.default_rng(0).normal(size=position.shape)
        return [
            serialize_message(JointState(name=self._names, position=p, velocity=v, effort=e))
            for p, v, e in zip(position.tolist(), velocity.tolist(), effort.tolist(), strict=True)
        ]
