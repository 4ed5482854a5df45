"""Reading an MCAP file from front to back, so that one with no index, or no end, is no different.

The `mcap` package parses the records; walking over them is done here, because its reader loads
every message of a chunk, and gives up on a chunk that is cut off.
"""

import io
import json
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import lz4.frame
import zstandard
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.records import Channel, ChunkIndex, Schema

from simreal_ros.logs.storage import LARGEST_MESSAGE, Messages, Topic, unzstd

MCAP_MAGIC = b"\x89MCAP0\r\n"
JOINTS_KEY = "simreal_joints"  # in a channel's metadata: a JSON list
LARGEST_CHUNK = 1 << 30  # bytes, when compressed

_LARGEST_CHECKED_CHUNK = 2 << 20  # Larger ones hold images: stepping over those is worth more.
_RECORD = struct.Struct("<BQ")  # opcode, length
_MESSAGE = struct.Struct("<H4xQ8x")  # channel, log time
_CHUNK = struct.Struct("<16xQII")  # size and CRC when decompressed, length of the method's name
_FOOTER = struct.Struct("<BQQ12x8s")  # opcode, length, start of the summary, magic
_MESSAGE_OPCODE = int(Opcode.MESSAGE)
_PARSING_ERRORS = (McapError, struct.error, ValueError, OverflowError, MemoryError)


class _DamageError(Exception):
    """The records cannot be followed any further."""


class McapStorage:
    """A rosbag2 .mcap file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.damage: str | None = None
        self._size = path.stat().st_size
        self._types: dict[int, str] = {}
        self._channels: dict[int, Topic] = {}
        self._chunk_channels: dict[int, frozenset[int]] = {}
        if not self._read_summary():
            self.damage = "was cut off before it was closed"
            self._chunk_channels.clear()
        if self.damage or not self._channels:
            for _ in self._scan(frozenset()):
                pass
        self.topics = list(self._channels.values())

    def messages(self, topic: str) -> Messages:
        """See `Storage`."""
        return self._scan(
            frozenset(i for i, entry in self._channels.items() if entry.name == topic)
        )

    def close(self) -> None:
        """Nothing is held between scans."""

    def _read_summary(self) -> bool:
        with self.path.open("rb") as file, suppress(_DamageError, *_PARSING_ERRORS):
            file.seek(max(self._size - _FOOTER.size, 0))
            opcode, _, start, magic = _FOOTER.unpack(file.read(_FOOTER.size))
            if opcode == Opcode.FOOTER and magic == MCAP_MAGIC and start < self._size:
                if start:
                    file.seek(start)
                    for _ in self._walk(file, self._size - _FOOTER.size, frozenset()):
                        pass
                return True
        return False

    def _scan(self, wanted: frozenset[int]) -> Messages:
        with self.path.open("rb") as file:
            file.seek(len(MCAP_MAGIC))
            try:
                yield from self._walk(file, self._size, wanted)
            except (_DamageError, *_PARSING_ERRORS):
                self.damage = self.damage or f"is damaged near byte {file.tell():,}"

    def _walk(
        self, file: BinaryIO, end: int, wanted: frozenset[int], in_chunk: bool = False
    ) -> Iterator[tuple[int, bytes]]:
        position = file.tell()
        while position < end:
            opcode, length = _RECORD.unpack(file.read(_RECORD.size))
            start, position = position, position + _RECORD.size + length
            if opcode == Opcode.CHUNK and not in_chunk:
                channels = self._chunk_channels.get(start)
                if not (wanted and channels and wanted.isdisjoint(channels)):
                    yield from self._walk_chunk(file, min(position, end), wanted)
            elif position > end or not opcode:
                raise _DamageError
            elif opcode == _MESSAGE_OPCODE:
                channel, time = _MESSAGE.unpack(file.read(_MESSAGE.size))
                if channel in wanted:
                    yield time, self._body(file, length - _MESSAGE.size)
                    continue
            elif opcode in (Opcode.DATA_END, Opcode.FOOTER):
                return
            elif opcode in (Opcode.SCHEMA, Opcode.CHANNEL, Opcode.CHUNK_INDEX) and not wanted:
                self._note(opcode, ReadDataStream(io.BytesIO(self._body(file, length))))
            if position > end:
                raise _DamageError
            file.seek(position)

    def _walk_chunk(
        self, file: BinaryIO, end: int, wanted: frozenset[int]
    ) -> Iterator[tuple[int, bytes]]:
        size, crc, name_length = _CHUNK.unpack(file.read(_CHUNK.size))
        method = file.read(min(name_length, 16))
        (stored,) = struct.unpack("<Q", file.read(8))
        whole = file.tell() + stored <= end
        try:
            if method or (crc and size <= _LARGEST_CHECKED_CHUNK):
                records = self._decompressed(file, end, method, size)
                if whole and (len(records) != size or (crc and zlib.crc32(records) != crc)):
                    raise _DamageError
                yield from self._walk(io.BytesIO(records), len(records), wanted, in_chunk=True)
            else:
                yield from self._walk(file, end, wanted, in_chunk=True)
        except (_DamageError, zstandard.ZstdError, RuntimeError, struct.error):
            self.damage = self.damage or "has a damaged chunk, which was left out"

    def _decompressed(self, file: BinaryIO, end: int, method: bytes, size: int) -> bytes:
        stored = end - file.tell()
        if max(size, stored) > LARGEST_CHUNK:
            raise _DamageError
        data = file.read(max(stored, 0))
        if method == b"zstd":
            return unzstd(data, size)
        if method == b"lz4":
            return bytes(lz4.frame.LZ4FrameDecompressor().decompress(data, max_length=size))
        if method:
            raise _DamageError
        return data

    def _body(self, file: BinaryIO, length: int) -> bytes:
        if not 0 <= length <= LARGEST_MESSAGE:
            raise _DamageError
        return file.read(length)

    def _note(self, opcode: int, record: ReadDataStream) -> None:
        if opcode == Opcode.SCHEMA:
            schema = Schema.read(record)
            self._types[schema.id] = schema.name
        elif opcode == Opcode.CHUNK_INDEX:
            index = ChunkIndex.read(record)
            self._chunk_channels[index.chunk_start_offset] = frozenset(index.message_index_offsets)
        else:
            channel = Channel.read(record)
            if channel.message_encoding in ("cdr", "ros1"):
                package, *_, name = self._types.get(channel.schema_id, "").split("/") * 2
                self._channels[channel.id] = Topic(
                    channel.topic,
                    f"{package}/msg/{name}",
                    cdr=channel.message_encoding == "cdr",
                    joints=_joint_order(channel),
                )


def _joint_order(channel: Channel) -> tuple[str, ...]:
    with suppress(ValueError, TypeError, RecursionError):
        return tuple(map(str, json.loads(channel.metadata.get(JOINTS_KEY, "[]"))))
    return ()
