"""What can be learned of a live arm without sending it anything."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Heard(NamedTuple):
    """A JointState message, and when it arrived, s."""

    arrival: float
    message: Any


class Controller(NamedTuple):
    """A node that may take our commands, with its `joints` and `interface_name` if it has them."""

    node: str
    joints: tuple[str, ...] = ()
    interface: str = ""


@dataclass
class Evidence:
    """Topics and nodes have their full names.

    Attributes:
        state_topic: The topic that was listened to.
        states: What came on it.
        final_silence: From the last of them to the end of listening, s.
        other_state_topics: Other topics of JointState that have a publisher.
        command_topic: Where commands would go.
        controllers: Its subscribers, and the node that it is named after.
        commanders: Its publishers.
        absent: Which of the configured fallbacks do not exist, by parameter name.
    """

    state_topic: str
    command_topic: str
    states: list[Heard] = field(default_factory=list)
    final_silence: float = 0.0
    other_state_topics: list[str] = field(default_factory=list)
    controllers: list[Controller] = field(default_factory=list)
    commanders: list[str] = field(default_factory=list)
    absent: dict[str, str] = field(default_factory=dict)
