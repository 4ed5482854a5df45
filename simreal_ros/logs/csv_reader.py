"""Reading CSV as programs, spreadsheets and people write it."""

import codecs
import csv
import io
import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import numpy as np

from simreal_ros.arrays import Matrix, Vector
from simreal_ros.errors import InputError
from simreal_ros.logs.assembler import JointAssembler
from simreal_ros.logs.cleaning import BLOCK_ROWS, FIELDS, Recording
from simreal_ros.logs.csv_columns import TIME_UNITS, find_columns, is_header
from simreal_ros.logs.csv_numbers import BLANKS, decimal_mark, parse_number
from simreal_ros.logs.csv_time import guess_time_unit, parse_date

LONGEST_LINE = 1_000_000  # characters
MOST_TITLE_LINES = 100

_SEPARATORS = ",;\t| "
_COMMENT = re.compile(r"\s*#(?![A-Z/0]+[!?]|N/A)")  # but not a spreadsheet's #DIV/0! or #N/A
_BLOCK_CHARACTERS = 8_000_000
_NOT_TEXT = {
    b"PK\x03\x04": "a spreadsheet or a zip archive. Save or unpack it as CSV",
    b"\x1f\x8b": "compressed with gzip. Unpack it first",
    b"version https://git-lfs": "a Git LFS pointer. Fetch the file with `git lfs pull`",
}

_logger = logging.getLogger(__name__)


@contextmanager
def open_csv(path: Path, joints: Sequence[str] | None, topic: str | None) -> Iterator[Recording]:
    """The rows of a CSV file, read as they are asked for."""
    with path.open("rb") as raw:
        encoding = _encoding(raw.peek(4096)[:4096], path)
        with io.TextIOWrapper(raw, encoding, errors="replace") as file:
            yield _Table(file, str(path), joints, topic).recording()


def _encoding(start: bytes, path: Path) -> str:
    for magic, what in _NOT_TEXT.items():
        if start.startswith(magic):
            raise InputError(f"{path} is {what}.")
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if b"\0" in start[:64]:
        raise InputError(f"{path} is not a log: not CSV text, MCAP, sqlite3 or a ROS 1 bag.")
    try:
        codecs.getincrementaldecoder("utf-8")().decode(start)
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8-sig"


class _Table:
    def __init__(
        self, file: TextIO, source: str, joints: Sequence[str] | None, topic: str | None
    ) -> None:
        self._file, self._source = file, source
        self._line = 0
        self._separator, self._header = self._find_header()
        self._first = self._read_lines()
        rows = [self._cells(line) for line in self._first[:200]]
        self._columns = find_columns(self._header, rows, joints, topic, source)
        self._count = len(self._columns.joints)
        self._wanted = [*self._columns.cells, *chain(*self._columns.clocks)]
        self._mark = decimal_mark(
            row[cell] for row in rows for cell in self._wanted if cell < len(row)
        )
        self._assembler = JointAssembler(self._columns.joints)

    def recording(self) -> Recording:
        amperes = self._columns.in_amperes
        return Recording(self._source, self._columns.joints, self._blocks(), in_amperes=amperes)

    def _blocks(self) -> Iterator[Matrix]:
        lines, clock, per_second = self._first, 0, None
        while lines:
            following = self._read_lines()
            if not following:
                lines = self._without_cut_line(lines)
            numbers = self._numbers(lines)
            self._line += len(lines)
            block = np.full((len(numbers), 1 + len(FIELDS) * self._count), np.nan)
            values = numbers[:, : len(self._columns.cells)]
            block[:, self._columns.places] = values * self._columns.scales
            ours = ~np.isnan(values).all(axis=1)  # PlotJuggler has rows for other topics too.
            if ours.any():
                times = self._times(numbers[ours])
                block = block[ours]
                if per_second is None:
                    clock = next((i for i, t in enumerate(times) if _advances(t)), len(times) - 1)
                block[:, 0] = times[clock]
                block = self._joined(block)
                if per_second is None:
                    stated = self._columns.time_unit if clock == len(times) - 1 else None
                    unit = stated or guess_time_unit(block, self._count, self._source)
                    per_second = TIME_UNITS[unit]
                block[:, 0] /= per_second
                yield block
            lines = following
        if per_second is None:
            raise InputError(f"{self._source} has a header but no rows of numbers.")

    def _without_cut_line(self, lines: list[str]) -> list[str]:
        """The end of the file, without a last line whose writer was stopped halfway."""
        last = max((index for index, line in enumerate(lines) if not _is_blank(line)), default=0)
        cells = self._cells(lines[last].rstrip("\0\x1a"))
        cut = len(cells) < len(self._header) and not self._is_text(cells)
        if last and not lines[last].endswith("\n") and len(cells) == len(self._header):
            # Many whole files lack the final line break too, so look at the last number itself.
            usual = min(
                (
                    len(self._cells(line.strip("\n"))[-1])
                    for line in lines[:last][-50:]
                    if line.strip()
                ),
                default=0,
            )
            cut = len(cells[-1]) < usual - 2 or cells[-1].endswith(("e", "E", "-", "+"))
        if cut:
            _logger.warning("%s: the last line is cut short and was left out.", self._source)
            return lines[:last]
        return [*lines[:last], lines[last].rstrip("\0\x1a")]

    def _times(self, numbers: Matrix) -> list[Vector]:
        cells = iter(numbers.T[len(self._columns.cells) :])
        return [
            next(cells) if len(clock) == 1 else next(cells) + next(cells) / 1e9
            for clock in self._columns.clocks
        ]

    def _joined(self, block: Matrix) -> Matrix:
        """Complete states, where each row has only one publisher's joints."""
        known = ~np.isnan(block[:, 1 : 1 + self._count])
        if known.all(axis=1).any() or not known.any(axis=0).all():
            return block
        complete = np.zeros(len(block), dtype=bool)
        for index, (row, has) in enumerate(zip(block, known, strict=True)):
            names = [joint for joint, given in zip(self._columns.joints, has, strict=True) if given]
            fields = row[1:].reshape(len(FIELDS), -1)[:3]
            if sample := self._assembler.update(row[0], names, *fields[:, has].tolist()):
                complete[index] = True
                for field, values in zip(fields, sample[1:], strict=True):
                    field[:] = np.nan if values is None else values
        return block[complete]

    def _find_header(self) -> tuple[str, list[str]]:
        first = ""
        while self._line < MOST_TITLE_LINES and (line := self._read_line()):
            self._line += 1
            first = first or line.strip()
            for self._separator in _SEPARATORS:
                if self._separator in line and is_header(cells := self._cells(line)):
                    return self._separator, cells
        if not first:
            raise InputError(f"{self._source} is empty.")
        raise InputError(
            f"{self._source} has no header with a `time` column and `<joint>/position` columns. "
            f"It starts with {first[:120]!r}."
        )

    def _read_line(self) -> str:
        line = self._file.readline(LONGEST_LINE)
        if len(line) == LONGEST_LINE:
            raise InputError(f"{self._source} has a line of over {LONGEST_LINE:,} characters.")
        return line

    def _read_lines(self) -> list[str]:
        lines, size = [], 0
        for line in islice(iter(self._read_line, ""), BLOCK_ROWS):
            lines.append(line)
            if (size := size + len(line)) > _BLOCK_CHARACTERS:
                break
        return lines

    def _cells(self, line: str) -> list[str]:
        if '"' not in line:
            return line.split() if self._separator == " " else line.split(self._separator)
        try:
            return next(
                csv.reader([line.strip("\n ")], delimiter=self._separator, skipinitialspace=True)
            )
        except csv.Error as error:
            raise InputError(f"{self._source} is not valid CSV: {error}.") from error

    def _numbers(self, lines: list[str]) -> Matrix:
        """The wanted cells: by numpy's fast parser if the lines are regular, or else one by one."""
        text, separator = "".join(lines), self._separator
        regular = bool(lines) and text.count(separator) == len(lines) * (len(self._header) - 1)
        if regular and '"' not in text and (self._mark == "." or "." not in text):
            plain = lines if self._mark == "." else text.replace(",", ".").splitlines()
            with suppress(ValueError):
                return np.loadtxt(
                    plain, delimiter=separator, usecols=self._wanted, ndmin=2, comments=None
                )
        rows = [self._row(line, self._line + 1 + index) for index, line in enumerate(lines)]
        return np.array([row for row in rows if row]).reshape(-1, len(self._wanted))

    def _row(self, line: str, number: int) -> list[float] | None:
        cells = self._cells(line)
        if len(cells) == len(self._header) and self._mark == ".":
            with suppress(ValueError):
                return [float(cells[cell]) for cell in self._wanted]
        where = f"{self._source}, line {number}"
        if _is_blank(line) or _COMMENT.match(line):
            return None
        if self._is_text(cells):
            _logger.warning("%s is not a sample and was left out: %r", where, line.strip()[:60])
            return None
        if len(cells) <= max(self._wanted):
            raise InputError(f"{where} has {len(cells)} cells for {len(self._header)} columns.")
        if any(cell.strip() for cell in cells[len(self._header) :]):
            raise InputError(
                f"{where} has {len(cells)} cells for {len(self._header)} columns. If numbers "
                "have decimal commas, separate the columns with semicolons."
            )
        return [self._number(cells, cell, where) for cell in self._wanted]

    def _is_text(self, cells: list[str]) -> bool:
        """Units under the header, the header again, totals or a note."""
        time = cells[min(self._wanted[-1], len(cells) - 1)].strip()
        return time.casefold() not in BLANKS and not re.match(r"[-+\u2212']?[\d.,]", time)

    def _number(self, cells: list[str], cell: int, where: str) -> float:
        try:
            return parse_number(cells[cell], self._mark)
        except ValueError:
            if (cell,) in self._columns.clocks:
                return parse_date(cells[cell], where) * TIME_UNITS[self._columns.time_unit or "s"]
            raise InputError(
                f"{where}: {cells[cell].strip()[:40]!r} in the column "
                f"{self._header[cell].strip()!r} is not a number."
            ) from None


def _is_blank(line: str) -> bool:
    return not line.strip(_SEPARATORS + '\n"\0\x1a')


def _advances(time: Vector) -> bool:
    return bool((np.diff(time) > 0).sum() >= 0.25 * len(time))
