"""A recording of an arm's joints, in memory."""

from dataclasses import dataclass

from simreal_ros.arrays import Matrix, Vector


@dataclass(frozen=True)
class JointLog:
    """Joint states in SI units, with strictly increasing stamps and unwrapped angles.

    Attributes:
        joints: Names, in the order of the columns.
        time: Stamps in s, shape (samples,). They may be uneven and have gaps.
        position: rad or m, shape (samples, joints).
        velocity: rad/s or m/s, same shape; None where the log has none.
        effort: As the robot reported it, same shape; None where the log has none.
        command: The torque command in force at each stamp, same shape; None where there is none.
        source: Where it came from, for messages.
        target: Like `command`, but the position sent to a position servo.
        array_topics: A bag's topics whose type could carry commands, for messages.
        in_amperes: Those of `effort` and `command` that the log says are motor current.
    """

    joints: tuple[str, ...]
    time: Vector
    position: Matrix
    velocity: Matrix | None = None
    effort: Matrix | None = None
    command: Matrix | None = None
    source: str = "the log"
    target: Matrix | None = None
    array_topics: tuple[str, ...] = ()
    in_amperes: frozenset[str] = frozenset()
