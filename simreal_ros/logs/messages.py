"""Decoding the three message types that matter, from CDR (ROS 2) or ROS 1 serialization.

A general deserializer builds objects for every field. Here a message that looks like the last
one costs a single unpack, and a run of such messages a few array operations.
"""

import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simreal_ros.arrays import Matrix

JOINT_STATE = "sensor_msgs/msg/JointState"
FLOAT_ARRAY = "std_msgs/msg/Float64MultiArray"
STRING = "std_msgs/msg/String"

DECODING_ERRORS = (struct.error, UnicodeDecodeError, IndexError)

Values = tuple[float, ...]

_Field = tuple[int, int, str]  # offset, count and struct code
_SIZES = {"s": 1, "i": 4, "d": 8}


class JointMessage(NamedTuple):
    """A JointState, with its stamp in ns."""

    stamp: int
    names: tuple[str, ...]
    position: Values
    velocity: Values
    effort: Values


class JointTable(NamedTuple):
    """Many JointStates: stamps (messages,) in ns, and values (messages, names or 0)."""

    stamps: NDArray[np.int64]
    names: tuple[str, ...]
    position: Matrix
    velocity: Matrix
    effort: Matrix


class _Cursor:
    """Walks through one message."""

    def __init__(self, data: bytes, cdr: bool) -> None:
        self._data, self._cdr = data, cdr
        self.order = ">" if cdr and not data[1] & 1 else "<"
        self.offset = 4 if cdr else 0

    def skip(self, size: int, count: int = 1) -> int:
        """Pass `count` numbers of `size` bytes, and return where they start."""
        if self._cdr and count:
            self.offset += -(self.offset - 4) % size
        start = self.offset
        self.offset += size * count
        if self.offset > len(self._data):
            raise struct.error("the message ends early")
        return start

    def count(self) -> int:
        return int(struct.unpack_from(self.order + "I", self._data, self.skip(4))[0])

    def text(self) -> str:
        start = self.skip(1, self.count())
        return self._data[start : self.offset].rstrip(b"\0").decode()


class JointStateDecoder:
    """Decodes JointState messages, and raises one of `DECODING_ERRORS` on a damaged one."""

    def __init__(self, cdr: bool) -> None:
        self._cdr = cdr
        self._size = -1
        self._numbers = self._shape = struct.Struct("")
        self._expected: tuple[bytes, ...] = ()
        self._names: tuple[str, ...] = ()
        self._ends = (0, 0)
        self._order = "<"
        self._number_fields: list[_Field] = []
        self._shape_fields: list[_Field] = []

    def __call__(self, data: bytes) -> JointMessage:
        """The message in `data`."""
        if len(data) != self._size or self._shape.unpack_from(data) != self._expected:
            self._learn(data)
        values = self._numbers.unpack_from(data)
        first, second = self._ends
        stamp = values[0] * 1_000_000_000 + values[1]
        return JointMessage(
            stamp, self._names, values[2:first], values[first:second], values[second:]
        )

    def all_at_once(self, batch: Sequence[bytes]) -> JointTable | None:
        """Messages that differ only in their numbers, as arrays; None for any other `batch`."""
        try:
            self._learn(batch[0])
        except DECODING_ERRORS:
            return None
        if set(map(len, batch)) != {self._size}:
            return None
        table = np.frombuffer(b"".join(batch), np.uint8).reshape(len(batch), self._size)
        shape = table[
            :, [at for start, size, _ in self._shape_fields for at in range(start, start + size)]
        ]
        if (shape != shape[0]).any():
            return None
        stamp, *arrays = (
            table[:, start : start + count * _SIZES[code]].copy().view(self._order + code)
            for start, count, code in self._number_fields
        )
        return JointTable(stamp @ np.array([1_000_000_000, 1], np.int64), self._names, *arrays)

    def _learn(self, data: bytes) -> None:
        """Find the numbers, and the bytes that must stay the same for them to stay in place."""
        cursor = _Cursor(data, self._cdr)
        shape: list[_Field] = [(1, 1, "s")] if self._cdr else []

        def count() -> int:
            value = cursor.count()
            shape.append((cursor.offset - 4, 4, "s"))
            return value

        def text() -> str:
            # Padding is left out of the shape: Fast CDR leaves old memory in it.
            start = cursor.skip(1, count())
            shape.append((start, cursor.offset - start, "s"))
            return data[start : cursor.offset].rstrip(b"\0").decode()

        if not self._cdr:
            cursor.skip(4)  # The sequence number.
        numbers = [(cursor.skip(4, 2), 2, "i")]
        text()
        names = tuple(text() for _ in range(count()))
        for _ in range(3):
            length = count()
            numbers.append((cursor.skip(8, length), length, "d"))
        self._names, self._size, self._order = names, len(data), cursor.order
        self._number_fields, self._shape_fields = numbers, shape
        self._ends = (2 + numbers[1][1], 2 + numbers[1][1] + numbers[2][1])
        self._numbers, self._shape = _layout(cursor.order, numbers), _layout("<", shape)
        self._expected = self._shape.unpack_from(data)


def decode_float_array(data: bytes, cdr: bool) -> Values:
    """The data of a Float64MultiArray."""
    cursor = _Cursor(data, cdr)
    for _ in range(cursor.count()):
        cursor.text()
        cursor.skip(4, 2)
    cursor.skip(4)
    length = cursor.count()
    return struct.unpack_from(f"{cursor.order}{length}d", data, cursor.skip(8, length))


def decode_string(data: bytes, cdr: bool) -> str:
    """The data of a String."""
    return _Cursor(data, cdr).text()


def _layout(order: str, fields: list[_Field]) -> struct.Struct:
    """A format that reads `fields` and skips what lies between."""
    parts, end = [order], 0
    for offset, count, code in fields:
        parts.append(f"{offset - end}x{count}{code}")
        end = offset + count * _SIZES[code]
    return struct.Struct("".join(parts))
