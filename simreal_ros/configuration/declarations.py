"""A `Section`'s fields as a flat list of parameters with dotted names."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, reduce
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from simreal_ros.sections import PER_JOINT, Section

_KINDS = {bool: "true or false", int: "integer", float: "number", str: "text"}
_BOUNDS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}


@dataclass(frozen=True)
class Declaration:
    """One parameter; `changeable` means while its node runs."""

    name: str
    field: FieldInfo
    default: Any
    changeable: bool

    @property
    def per_joint(self) -> bool:
        """Whether it holds one value for all joints, or one for each."""
        return PER_JOINT in self.field.metadata

    @property
    def is_list(self) -> bool:
        """Whether it holds several values."""
        return get_origin(self.field.annotation) is tuple

    @property
    def choices(self) -> tuple[Any, ...]:
        """The only values that it may take; empty if it has no such list."""
        annotation = self.field.annotation
        return get_args(annotation) if get_origin(annotation) is Literal else ()

    @property
    def item_type(self) -> Any:
        """bool, int, float or str: the type of its value, or of each of them."""
        if self.choices:
            return type(self.choices[0])
        return (*get_args(self.field.annotation), self.field.annotation)[0]

    @property
    def bounds(self) -> dict[str, float]:
        """Those of ge, gt, le and lt that it has."""
        rules = self.field.metadata
        return {key: getattr(rule, key) for key in _BOUNDS for rule in rules if hasattr(rule, key)}

    @property
    def expected(self) -> str:
        """Type and bounds in words, such as "number, 1 to 200"."""
        if self.choices:
            return " or ".join(map(str, self.choices))
        if self.per_joint:
            return "number, or one for each joint"
        kind, bounds = _KINDS.get(self.item_type, "text"), self.bounds
        if self.is_list:
            items = get_args(self.field.annotation)
            count = "" if ... in items else f"{len(items)} "
            return f"list of {count}{'names' if kind == 'text' else kind + 's'}"
        if set(bounds) == {"ge", "le"}:
            return f"{kind}, {bounds['ge']:g} to {bounds['le']:g}"
        return ", ".join([kind, *(f"{_BOUNDS[key]} {value:g}" for key, value in bounds.items())])

    def value_in(self, section: Section) -> Any:
        """Its value in a section of the type that declared it."""
        return reduce(getattr, self.name.split("."), section)


@cache
def declarations(section_type: type[Section]) -> dict[str, Declaration]:
    """Every parameter of a section and of the groups inside it, by name."""
    groups = tuple(f"{name}." for name in getattr(section_type, "CHANGEABLE", ()))
    return {
        name: Declaration(name, field, default, changeable=f"{name}.".startswith(groups))
        for name, field, default in _fields(section_type, None, "")
    }


def _fields(
    section_type: type[Section], defaults: Section | None, prefix: str
) -> Iterator[tuple[str, FieldInfo, Any]]:
    for name, field in section_type.model_fields.items():
        default = None if field.is_required() else field.get_default(call_default_factory=True)
        default = getattr(defaults, name, default)
        if isinstance(default, Section):
            yield from _fields(type(default), default, f"{prefix}{name}.")
        else:
            yield prefix + name, field, default
