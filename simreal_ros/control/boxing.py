"""Passing many arrays to a kernel for the price of one.

numba spends up to a microsecond on each argument, to find its type and to unwrap it. A tick has
thirty arrays and a budget of some forty microseconds.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Generic, TypeVar, cast

import numba
import numpy as np
from numba.experimental import structref

from simreal_ros.model.compiled import kernel, plain

Contents = TypeVar("Contents")
Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])


@structref.register
class _BoxType(numba.types.StructRef):
    pass


class Box(structref.StructRefProxy, Generic[Contents]):
    """A named tuple of arrays that stays unwrapped. Only kernels can read its `contents`."""

    contents: Contents


structref.define_proxy(Box, _BoxType, ["contents"])


def bare(value: Any) -> Any:
    """An array or table, or a record as a table of one row, sharing memory with the original."""
    array = np.atleast_1d(np.asarray(value))
    return plain(array) if array.dtype.names else array


@kernel
def boxed(contents: Contents) -> Box[Contents]:
    """`contents` in a `Box`, which shares its arrays."""
    return Box(contents)


def specialised(function: Function, *examples: Any) -> Function:
    """A kernel for arguments of exactly the types and layouts of `examples`; it checks none."""
    return cast(Function, cast(Any, function).compile(tuple(map(numba.typeof, examples))))


def bound(
    function: Callable[..., Result], *arguments: Any, later: Sequence[Any] = ()
) -> Callable[..., Result]:
    """`specialised`, with its first `arguments` given for good. `later` are like the others."""
    return partial(specialised(function, *arguments, *later), *arguments)
