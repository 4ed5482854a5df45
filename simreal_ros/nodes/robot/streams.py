"""The two topics between us and the arm: joint states in, commands out."""

import math
import struct
import time
from collections.abc import Callable

from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

from simreal_ros.arrays import Mask, Vector
from simreal_ros.configuration import JointNames
from simreal_ros.errors import InputError
from simreal_ros.logs.assembler import ArmState, JointAssembler
from simreal_ros.logs.messages import JointStateDecoder
from simreal_ros.nodes.runtime import topics
from simreal_ros.nodes.runtime.cdr import float_array_prefix
from simreal_ros.nodes.runtime.clock import NANOSECONDS
from simreal_ros.nodes.runtime.spinning import take

# Deeper than 1, or a gripper's message could push the arm's out. The queue is emptied each time.
_QUEUE = 32


class StateFeed:
    """Turns the state topic into `ArmState`s, and never builds a backlog.

    Args:
        node: Owns the subscription.
        topic: Its name.
        names: The joints as the messages name them, in the model's order.
        continuous: Which of them may wrap.
        on_state: Gets each state.
        on_malformed: Gets the cause, for a bad message about our joints.
        for_control: Pass on only the newest of the states that wait. Otherwise pass on all, and
            give those that have no stamps their time of arrival.
        depth: How many messages may wait.
    """

    def __init__(
        self,
        node: Node,
        topic: str,
        names: tuple[str, ...],
        continuous: Mask,
        on_state: Callable[[ArmState], None],
        on_malformed: Callable[[str], None],
        *,
        for_control: bool,
        depth: int = _QUEUE,
    ) -> None:
        self._assembler = JointAssembler(names, continuous)
        self._decode = JointStateDecoder()
        self._on_state, self._on_malformed = on_state, on_malformed
        self._for_control, self._depth = for_control, depth
        self._origin = 0
        self._unstamped = 0
        self.newest: ArmState | None = None
        self.previous: ArmState | None = None  # the one before it, passed on or not
        self._subscription = node.create_subscription(
            JointState, topic, self._drain, topics.best_effort(depth), raw=True
        )
        self.topic: str = self._subscription.topic_name

    @property
    def stamp(self) -> int:
        """Of the newest state, ns; 0 before the first."""
        return self.newest.stamp if self.newest else 0

    def seconds(self, stamp: int) -> float:
        """A stamp in ns as `ArmState.time`."""
        return (stamp - self._origin) / NANOSECONDS

    def stamp_of(self, seconds: float) -> int:
        """The inverse of `seconds`."""
        return self._origin + round(seconds * NANOSECONDS)

    def poll(self) -> None:
        """Pass on what has come, for a node that is not spun."""
        if (data := take(self._subscription)) is not None:
            self._drain(data)

    def explain(self) -> str:
        """Why no state has come, for a person."""
        return f"Waiting for joint states on {self.topic}. {self._assembler.explain()}".strip()

    def _drain(self, data: bytes) -> None:
        waiting = None
        for _ in range(self._depth):
            state = self._assemble(data)
            if state and not self._for_control:
                self._on_state(state)
            elif state and not (waiting and waiting.stamp == state.stamp):
                waiting = state
            if (data := take(self._subscription)) is None:
                break
        if waiting:
            self._on_state(waiting)

    def _assemble(self, data: bytes) -> ArmState | None:
        try:
            stamp, names, position, velocity, effort = self._decode(data)
            sample = self._assembler.update(stamp, names, position, velocity, effort)
        except InputError as error:
            self._on_malformed(str(error))
            return None
        if sample is None:
            return None
        # One zero is a simulator's first step; a second is a publisher that sets no stamps.
        self._unstamped = 0 if stamp else self._unstamped + 1
        if self._unstamped > 1 and not self._for_control:
            stamp = time.time_ns()
        if self.newest is None or (self._unstamped == 2 and stamp):
            self._origin = stamp
        self.previous = self.newest
        self.newest = ArmState(stamp, (stamp - self._origin) / NANOSECONDS, *sample[1:])
        return self.newest


class CommandOutput:
    """Publishes torques or position targets in the command's order.

    Attributes:
        last: The last command, Nm or rad, in the model's order; None before the first.
        answered: The stamp of the state that it answered, ns.
        count: How many were sent.
    """

    def __init__(self, node: Node, topic: str, names: JointNames) -> None:
        self._publisher = node.create_publisher(Float64MultiArray, topic, topics.reliable())
        self._order = names.command_order
        self._pack = struct.Struct(f"<{len(self._order)}d").pack
        self._prefix = float_array_prefix(len(self._order))
        self.topic: str = self._publisher.topic_name
        self.last: Vector | None = None
        self.answered = 0
        self.count = 0

    @property
    def listeners(self) -> int:
        """How many subscriptions the topic has."""
        return self._publisher.get_subscription_count()

    def send(self, command: Vector, stamp: int) -> None:
        """Publish `command`, shape (joints,), in answer to the state with this stamp."""
        values = command.tolist()
        if not math.isfinite(sum(values)):
            raise FloatingPointError(f"The command {command} is not finite, and was not sent.")
        self._publisher.publish(self._prefix + self._pack(*map(values.__getitem__, self._order)))
        self.last, self.answered = command, stamp
        self.count += 1
