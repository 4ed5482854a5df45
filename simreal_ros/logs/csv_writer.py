"""Writing CSV files: whole or not at all, and with text that a spreadsheet will not run."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path
from types import TracebackType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simreal_ros.logs.cleaning import BLOCK_ROWS, FIELDS
from simreal_ros.logs.log import JointLog
from simreal_ros.writing import whole_file

FORMULA_STARTS = ("=", "+", "-", "@")


class CsvWriter:
    """Writes blocks of rows. The file appears when the `with` block ends without an error.

    Args:
        path: An existing file is replaced.
        columns: Their names. The first is time, and keeps every digit.
        digits: Significant digits of the other numbers; None keeps every digit.
    """

    def __init__(self, path: str | Path, columns: Sequence[str], digits: int | None = 9) -> None:
        self._width = len(columns)
        self._number = "%r" if digits is None else f"%.{digits}g"
        with ExitStack() as stack:
            self._file = stack.enter_context(whole_file(path))
            self._file.write((",".join(map(_text_cell, columns)) + "\n").encode())
            self._ending = stack.pop_all()

    def write(self, *columns: ArrayLike) -> None:
        """Add rows. Each argument is a column of numbers or of text, or (rows, k) of them."""
        blocks = [np.asarray(values) for values in columns]
        blocks = [block if block.ndim == 2 else block[:, None] for block in blocks]
        if (width := sum(block.shape[1] for block in blocks)) != self._width:
            raise ValueError(f"Got {width} columns for a header of {self._width}.")
        time, *others = blocks[0][:, :1], blocks[0][:, 1:], *blocks[1:]
        parts = [_joined(time, "%r"), *(_joined(b, self._number) for b in others if b.shape[1])]
        self._file.write("\n".join([*map(",".join, zip(*parts, strict=True)), ""]).encode())

    def __enter__(self) -> "CsvWriter":
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        self._ending.__exit__(kind, error, trace)


def write_csv(path: str | Path, log: JointLog) -> None:
    """Write `log` so that `read_log` gives it back exactly."""
    fields = {name: getattr(log, name) for name in FIELDS if getattr(log, name) is not None}
    columns = ["time", *(f"{joint}/{name}" for name in fields for joint in log.joints)]
    with CsvWriter(path, columns, digits=None) as writer:
        for start in range(0, len(log.time), BLOCK_ROWS):
            rows = slice(start, start + BLOCK_ROWS)
            writer.write(log.time[rows], *(values[rows] for values in fields.values()))


def _joined(block: NDArray[Any], number: str) -> list[str]:
    """The text of each row of `block`. Estimates change seldom, so a repeated row is reused."""
    changes = np.ones(len(block), dtype=bool)
    changes[1:] = (block[1:] != block[:-1]).any(axis=1)
    rows = block[changes].tolist()
    if block.dtype.kind in "UO":
        texts = [",".join(map(_text_cell, row)) for row in rows]
    else:
        texts = [*map(",".join([number] * block.shape[1]).__mod__, map(tuple, rows))]
    return [*map(texts.__getitem__, (changes.cumsum() - 1).tolist())]


@lru_cache(maxsize=256)
def _text_cell(value: object) -> str:
    text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(value))
    if text.lstrip().startswith(FORMULA_STARTS):
        text = "'" + text
    if any(mark in text for mark in ',;"'):
        text = '"' + text.replace('"', '""') + '"'
    return text
