"""The joint states in a bag: which topics to read, and their messages as rows."""

import heapq
import logging
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice, pairwise
from operator import itemgetter

import numpy as np

from simreal_ros.arrays import Matrix
from simreal_ros.errors import InputError
from simreal_ros.logs.assembler import JointAssembler
from simreal_ros.logs.bag import Bag
from simreal_ros.logs.bag_commands import Commands, recorded_commands
from simreal_ros.logs.cleaning import BLOCK_ROWS, Recording
from simreal_ros.logs.messages import (
    DECODING_ERRORS,
    JOINT_STATE,
    JointMessage,
    JointStateDecoder,
    Values,
)
from simreal_ros.logs.names import listing, match_joints, renamings
from simreal_ros.logs.storage import Topic

_PREVIEW = 2000  # messages of each topic
_CLEARLY_FASTER = 1.5
_NEVER = np.iinfo(np.int64).max

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Preview:
    """What the first messages of a topic show."""

    topic: Topic
    names: list[str]
    has_effort: bool
    rate: float  # Hz
    stamped: bool


def bag_recording(
    bag: Bag, joints: Sequence[str] | None, topic: str | None, commands: bool
) -> Recording:
    """The states of `joints`, or of all joints, and if asked the commands that answer them."""
    topics = _state_topics(bag, topic)
    previews = [preview for entry in topics if (preview := _preview(bag, entry)).names]
    if not previews:
        where = listing([entry.name for entry in topics])
        raise InputError(f"{bag.source} has no joint positions on {where}. {bag.damage}".strip())
    chosen = _choose(previews, joints, bag.source)
    found = list(dict.fromkeys(name for preview in chosen for name in preview.names))
    own = match_joints(joints or found, found, bag.source)
    if joints and own[0].casefold() != joints[0].casefold():
        _logger.warning("%s: taking %r for %r, and so on.", bag.source, own[0], joints[0])
    sent = Commands(recorded_commands(bag, own) if commands else iter(()), len(own))
    return Recording(bag.source, tuple(joints or found), _Rows(bag, chosen, own).blocks(sent))


def _state_topics(bag: Bag, requested: str | None) -> list[Topic]:
    topics = bag.of_type(JOINT_STATE)
    if not topics:
        raise InputError(
            f"{bag.source} has no {JOINT_STATE} topic. Its topics are: "
            f"{listing(list(bag.topics))}. {bag.damage}".strip()
        )
    if not requested:
        # Targets that a policy sent have the same type and names, but are not measurements.
        return [topic for topic in topics if not topic.name.endswith("simreal/target")] or topics
    name = "/" + requested.lstrip("/")
    matches = [topic for topic in topics if "/" + topic.name.lstrip("/") == name]
    matches = matches or [topic for topic in topics if topic.name.endswith(name)]
    if not matches:
        raise InputError(
            f"{bag.source} has no joint states on {requested!r}. It has them on: "
            f"{listing([topic.name for topic in topics])}."
        )
    return matches


def _preview(bag: Bag, topic: Topic) -> _Preview:
    decode = JointStateDecoder(topic.cdr)
    series: dict[str, list[tuple[int, int]]] = {}
    has_effort = False
    with closing(bag.messages(topic)) as messages:
        for time, data in islice(messages, _PREVIEW):
            try:
                message = decode(data)
            except DECODING_ERRORS:
                continue
            has_effort = has_effort or any(abs(value) > 0 for value in message.effort)
            for name in message.names if message.position else ():
                series.setdefault(name, []).append((time, message.stamp))
    busiest = max(series.values(), key=len, default=[(0, 0)])
    advancing = sum(earlier[1] != later[1] for earlier, later in pairwise(busiest))
    stamped = advancing >= 0.25 * (len(busiest) - 1)
    span = (busiest[-1][stamped] - busiest[0][stamped]) / 1e9
    rate = (len(busiest) - 1) / span if span > 0 else 0.0
    return _Preview(topic, list(series), has_effort, rate, stamped)


def _choose(previews: list[_Preview], joints: Sequence[str] | None, source: str) -> list[_Preview]:
    """The best topic that has the whole arm; failing that, all that have a part of it."""
    if joints is None:
        most = max(len(preview.names) for preview in previews)
        whole = [preview for preview in previews if len(preview.names) > most / 2]
    else:
        whole = [preview for preview in previews if set(joints) <= set(preview.names)]
        whole = whole or [preview for preview in previews if renamings(joints, preview.names)]
    if not whole:
        return [p for p in previews if set(p.names) & set(joints or ())] or previews
    best, *others = sorted(whole, key=lambda p: (p.has_effort, p.rate), reverse=True)
    rivals = [
        other
        for other in others
        if not set(other.names) & set(best.names)
        or (other.has_effort == best.has_effort and other.rate * _CLEARLY_FASTER >= best.rate)
    ]
    if rivals:
        equals = [best, *rivals]
        usual = [p for p in equals if p.topic.name.lstrip("/") == "joint_states"]
        if not usual or any(not set(p.names) & set(usual[0].names) for p in equals):
            raise InputError(
                f"{source} has several topics that could be the arm's: "
                f"{listing([p.topic.name for p in equals])}. Choose one with `state_topic`."
            )
        best = usual[0]
    if others:
        _logger.warning(
            "%s: reading %r (%.0f Hz), not %s. Choose another with `state_topic`.",
            source,
            best.topic.name,
            best.rate,
            listing([p.topic.name for p in whole if p is not best]),
        )
    return [best]


class _Rows:
    def __init__(self, bag: Bag, previews: list[_Preview], joints: list[str]) -> None:
        self._bag, self._previews, self._joints = bag, previews, joints
        self._stamped = all(preview.stamped for preview in previews)
        self._malformed, self._first_fault = 0, ""
        self._unstamped = 0

    def blocks(self, commands: Commands) -> Iterator[Matrix]:
        states = self._states()
        count, first, last = 0, 0.0, 0.0
        batch = list(islice(states, BLOCK_ROWS))
        while batch:
            following = list(islice(states, BLOCK_ROWS))
            recorded, rows = zip(*batch, strict=True)
            next_state = np.array([*recorded[1:], following[0][0] if following else _NEVER])
            yield np.hstack([np.array(rows), commands.last_before(next_state)])
            first, last = first if count else rows[0][0], rows[-1][0]
            count, batch = count + len(batch), following
        self._report(count, last - first)

    def _states(self) -> Iterator[tuple[int, Values]]:
        assembler = JointAssembler(self._joints)
        absent = (np.nan,) * len(self._joints)
        streams = [self._messages(preview.topic) for preview in self._previews]
        latency = None
        for time, message in heapq.merge(*streams, key=itemgetter(0)):
            try:
                sample = assembler.update(*message)
            except InputError as error:
                self._note_fault(str(error))
                continue
            if sample is None:
                continue
            stamp = message.stamp
            if not self._stamped or (stamp == 0 and latency is not None):
                stamp = time - (latency or 0)
                self._unstamped += 1
            elif stamp:
                latency = time - stamp
            _, position, velocity, effort = sample
            yield (
                time,
                (stamp / 1_000_000_000, *position, *(velocity or absent), *(effort or absent)),
            )

    def _messages(self, topic: Topic) -> Iterator[tuple[int, JointMessage]]:
        decode = JointStateDecoder(topic.cdr)
        for time, data in self._bag.messages(topic):
            try:
                message = decode(data)
            except DECODING_ERRORS:
                self._note_fault("A joint state cannot be decoded.")
                continue
            yield time, message

    def _note_fault(self, text: str) -> None:
        self._malformed += 1
        self._first_fault = self._first_fault or text

    def _report(self, count: int, duration: float) -> None:
        source, damage = self._bag.source, self._bag.damage
        if not count:
            raise InputError(f"{source} has no usable joint state. {self._first_fault or damage}")
        if damage:
            _logger.warning(
                "%s: %s Recovered %d joint states, %.1f s.", source, damage, count, duration
            )
        if self._malformed:
            _logger.warning(
                "%s: %d message(s) left out. The first: %s",
                source,
                self._malformed,
                self._first_fault,
            )
        if self._unstamped:
            _logger.warning(
                "%s: %d joint state(s) have no usable stamp. Using the time of recording, which "
                "has the network's jitter.",
                source,
                self._unstamped,
            )
