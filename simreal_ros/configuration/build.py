"""From parameters as people write them, by dotted name, to a validated `Section`."""

import difflib
import re
import reprlib
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from pydantic import ValidationError

from simreal_ros.configuration.catalog import NODE_SECTIONS
from simreal_ros.configuration.declarations import Declaration, declarations
from simreal_ros.errors import InputError
from simreal_ros.sections import Section

FORMAT_VERSION = 1

SectionT = TypeVar("SectionT", bound=Section)

_NOT_DECLARED_HERE = ("format_version", "use_sim_time", "start_type_description_service")
_DECIMAL_COMMA = re.compile(r"'[-+]?\d+,\d+'")


def build_section(section_type: type[SectionT], values: Mapping[str, Any]) -> SectionT:
    """The section with `values`. Those of other nodes are skipped, and None means not set."""
    _check_version(values.get("format_version"))
    declared = declarations(section_type)
    nested: dict[str, Any] = {}
    for name, value in values.items():
        if name not in declared:
            _check_known(name, value, declared)
        elif value is not None:
            *groups, key = name.split(".")
            group = nested
            for part in groups:
                group = group.setdefault(part, {})
            group[key] = _shaped(declared[name], value)
    try:
        return section_type.model_validate(nested)
    except ValidationError as error:
        causes = (_explain(each, declared, values) for each in error.errors())
        raise InputError(" ".join(dict.fromkeys(causes))) from None


def _check_version(version: Any) -> None:
    if version is not None and str(version) not in (f"{FORMAT_VERSION}", f"{FORMAT_VERSION}.0"):
        raise InputError(
            f"The configuration has format_version {reprlib.repr(version)}, and this simreal_ros "
            f"reads {FORMAT_VERSION}. Update simreal_ros, or write it anew with `simreal init`."
        )


def _check_known(name: str, value: Any, declared: Mapping[str, Declaration]) -> None:
    known = {*declared, *_NOT_DECLARED_HERE}.union(*map(declarations, NODE_SECTIONS.values()))
    if name in known or name.startswith("qos_overrides."):
        return
    if members := sorted(key for key in known if key.startswith(f"{name}.")):
        if value in (None, ""):  # a heading whose lines are all commented out
            return
        raise InputError(f"{name!r} is a group of parameters; set one of {', '.join(members)}.")
    last = name.rpartition(".")[2]
    misplaced = sorted(key for key in known if key.rpartition(".")[2] == last)
    nearest = difflib.get_close_matches(name, misplaced or sorted(known), n=1, cutoff=0.0)
    raise InputError(f"Unknown parameter {name!r}. The nearest valid one is {nearest[0]!r}.")


def _shaped(declared: Declaration, value: Any) -> Any:
    """`value` with a lone item made a list where one is wanted, and a numeric name made text."""
    several = isinstance(value, Sequence) and not isinstance(value, str)
    items = list(value) if several else [value]
    if declared.item_type is not bool and any(isinstance(item, bool) for item in items):
        raise InputError(_wrong_value(declared, value))  # pydantic would take true for 1.0
    if declared.item_type is str:
        items = [str(item) if isinstance(item, int) else item for item in items]
    if declared.is_list:
        return () if items == [""] else tuple(items)
    return items if several else items[0]


def _explain(
    error: Mapping[str, Any], declared: Mapping[str, Declaration], values: Mapping[str, Any]
) -> str:
    name = ".".join(part for part in error["loc"] if isinstance(part, str))
    if error["type"] == "value_error" or name not in declared:
        cause = str(error["msg"]).removeprefix("Value error, ")
        return f"{name}: {cause}" if name else cause
    if values.get(name) in (None, ""):
        return f"The parameter {name} needs a value. {declared[name].field.description}"
    return _wrong_value(declared[name], values[name])


def _wrong_value(declared: Declaration, value: Any) -> str:
    shown = reprlib.repr(value)
    hint = " Write decimals with a point." if _DECIMAL_COMMA.search(shown) else ""
    return f"The parameter {declared.name} cannot be {shown}. Expected: {declared.expected}.{hint}"
