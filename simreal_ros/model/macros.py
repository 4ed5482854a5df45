"""Expanding xacro, also where its packages are neither built nor sourced."""

import os
import re
import xml.etree.ElementTree as ET
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import xacro
from xacro import substitution_args

from simreal_ros.errors import InputError

_LEVELS_UP = 6


def expand_xacro(text: str, path: Path) -> str:
    """The URDF text that the xacro `text`, read from `path`, stands for with default arguments."""
    # xacro has no hook for `$(find)`, and its own needs a sourced workspace.
    own_find = substitution_args._eval_find  # noqa: SLF001
    substitution_args._eval_find = partial(_find_package, near=path.resolve())  # noqa: SLF001
    try:
        xacro.init_stacks(str(path))
        document = xacro.parse(text)
        xacro.process_doc(document)
        return str(document.documentElement.toxml())
    except RecursionError as error:
        raise InputError(f"{path} has a macro or an include that never ends.") from error
    except Exception as error:
        cause = " ".join(str(error).split())
        raise InputError(f"xacro cannot expand {path}: {cause}{_remedy(cause, path)}") from error
    finally:
        substitution_args._eval_find = own_find  # noqa: SLF001


def _remedy(cause: str, path: Path) -> str:
    argument = re.search(r"Undefined substitution argument (\S+)", cause)
    if not argument:
        return ""
    return f". Expand it first: xacro {path} {argument[1]}:=VALUE > robot.urdf"


def _find_package(name: str, near: Path) -> str:
    for folder in _candidates(name, near):
        with suppress(OSError, ET.ParseError):
            if (ET.parse(folder / "package.xml").findtext("name") or "").strip() == name:
                return str(folder)
    for folder in _candidates(name, near):
        if folder.name == name and folder.is_dir():
            return str(folder)
    raise InputError(
        f"The package {name!r} was not found. Source its workspace, or put it beside the "
        "package of this file."
    )


def _candidates(name: str, near: Path) -> Iterator[Path]:
    """The file's own package first, then installed ones, as ROS has them, then neighbours."""
    parents = near.parents[:_LEVELS_UP]
    yield from parents
    for prefix in filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)):
        yield Path(prefix, "share", name)
    for parent in parents:
        yield parent / name
    for parent in parents:
        if parent.name == "src":
            yield from sorted(parent.glob(f"*/{name}"))
