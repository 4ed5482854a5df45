"""What commands print: results to stdout; progress, warnings and errors to stderr.

Names come from users' files, so nothing here reads markup or passes control characters on.
"""

import json
import logging
import math
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

import typer
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON, for programs.")]

_CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_PIPED_WIDTH = 200


def plain(value: object) -> str:
    """`value` as text that cannot steer a terminal: control characters are spelt out."""
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], str(value))


def result(text: object = "") -> None:
    """Print a line of the result."""
    sys.stdout.write(plain(text) + "\n")
    sys.stdout.flush()


def result_json(data: Any) -> None:
    """Print the result as strict JSON: arrays become lists, and NaN and infinities null."""
    result(json.dumps(_jsonable(data), indent=2, allow_nan=False))


def table(header: Sequence[str], rows: Iterable[Sequence[object]], *, left: int = 1) -> None:
    """Print a table of results, with the first `left` columns flush left and the rest right."""
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, name in enumerate(header):
        justify: Any = "left" if index < left else "right"
        grid.add_column(Text(plain(name)), justify=justify, overflow="fold")
    for row in rows:
        grid.add_row(*(Text(plain(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else _PIPED_WIDTH).print(grid)


def note(text: object) -> None:
    """Tell the person what is going on."""
    _to_stderr(Text(plain(text)))


def warn(text: object) -> None:
    """Tell the person of something that they should look at."""
    _to_stderr(Text.assemble(("warning: ", "yellow"), plain(text)))


def error(text: object) -> None:
    """Tell the person why the command failed."""
    _to_stderr(Text.assemble(("error: ", "bold red"), plain(text)))


@contextmanager
def progress() -> Iterator[Callable[[str, float], None]]:
    """Yield a `report(stage, share done)` callback: a bar on a terminal, else a line per stage."""
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    live = sys.stderr.isatty()
    bar = Progress(
        *columns,
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        disable=not live,
    )
    task = bar.add_task("", total=1.0)
    current = None

    def report(stage: str, share: float) -> None:
        nonlocal current
        if not live and stage != current:
            note(f"{stage} ...")
        current = stage
        bar.update(task, description=plain(stage), completed=share)

    if live:
        with bar:
            yield report
    else:
        yield report


@contextmanager
def showing_warnings() -> Iterator[None]:
    """Print what the library logs as a warning or worse."""
    logger, handler = logging.getLogger("simreal_ros"), _WarningHandler(logging.WARNING)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


class _WarningHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warn(record.getMessage())


def _to_stderr(text: Text) -> None:
    Console(file=sys.stderr).print(text, soft_wrap=True)


def _jsonable(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_jsonable(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, int | str | None) else str(value)
