"""Compiling the tick's arithmetic with numba, and the typed tables that it works on.

A kernel's state is a numpy record array, declared as a class with annotated fields. One argument
then carries a whole component into compiled code, which reads it as `joint.velocity`.
"""

import hashlib
import os
import tempfile
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np

from simreal_ros.arrays import Vector

Function = TypeVar("Function", bound=Callable[..., Any])
Row = TypeVar("Row")

_FIELD_TYPES = {float: np.float64, int: np.int64, bool: np.bool_}


def kernel(function: Function) -> Function:
    """Compile `function` on first use, and cache it outside the (perhaps read-only) install."""
    previous = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = _cache_folder(function.__module__.split(".")[1])
    try:
        compile_lazily = numba.njit(cache=True, error_model="numpy", no_cfunc_wrapper=True)
        return cast(Function, compile_lazily(function))
    finally:
        numba.config.CACHE_DIR = previous


def table(row: type[Row], count: int) -> Sequence[Row]:
    """`count` zeroed records with the annotated fields of `row`."""
    return cast(Sequence[Row], np.zeros(count, _layout(cast(type, row))).view(np.recarray))


def record(row: type[Row]) -> Row:
    """One zeroed record with the annotated fields of `row`."""
    return table(row, 1)[0]


def column(rows: Sequence[Any], field: str) -> Vector:
    """A writable view of one field of a table, shape (rows,)."""
    return cast(Vector, np.asarray(rows)[field])


def fill(rows: Sequence[Any], **columns: Vector | float) -> None:
    """Set whole fields of a table."""
    for field, values in columns.items():
        column(rows, field)[:] = values


def plain(rows: Any) -> Any:
    """A table or record as the bare array or scalar that numba takes without delay."""
    bare = np.asarray(rows)
    return bare.view(np.dtype((np.void, bare.dtype)))[()]


@cache
def _layout(row: type) -> np.dtype[np.void]:
    fields = [(name, _FIELD_TYPES[kind]) for name, kind in row.__annotations__.items()]
    return np.dtype(fields, align=True)


@cache
def _cache_folder(layer: str) -> str:
    """A writable folder named after the sources of one layer's kernels and of those they call.

    numba notices a change only in the file that defines a kernel, not in the kernels it calls.
    """
    sources = hashlib.sha256()
    for name in sorted({"model", layer, "safety" if layer == "control" else layer}):
        for path in sorted((Path(__file__).parents[1] / name).rglob("*.py")):
            if b"\n@kernel" in (text := path.read_bytes()):
                sources.update(text)
    home = os.environ.get("XDG_CACHE_HOME") or Path(os.environ.get("HOME", os.devnull), ".cache")
    folder = Path(
        os.environ.get("NUMBA_CACHE_DIR") or home, "simreal_ros", sources.hexdigest()[:16]
    )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        # Cached code is executed, so a shared temporary folder of a known name will not do.
        return _private_folder().name
    return str(folder)


@cache
def _private_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="simreal_ros")
