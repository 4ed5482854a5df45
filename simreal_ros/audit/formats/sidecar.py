"""The YAML beside a description, for what URDF and MJCF cannot say. All units are SI."""

import math
import reprlib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, PositiveFloat, ValidationError, model_validator

from simreal_ros.audit.robot import ClosureKind
from simreal_ros.errors import InputError, UnknownNameError
from simreal_ros.sections import Section
from simreal_ros.yaml_files import read_yaml

FORMAT_VERSION = 1
YOUNGS_MODULI = {"steel": 200e9, "titanium": 114e9, "aluminium": 69e9, "pla": 3.5e9, "abs": 2.2e9}

Number = Annotated[float, Field(ge=-1e6, le=1e6)]
Point = tuple[Number, Number, Number]
Length = Annotated[float, Field(ge=1e-7, le=100.0)]


class _Entry(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)  # a joint may be called 1

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        """Name the nearest valid key. A heading with nothing under it counts as absent."""
        if not isinstance(values, Mapping):
            raise ValueError(f"Expected the keys {', '.join(cls.model_fields)}.")
        for key, value in values.items():
            if key not in cls.model_fields:
                raise UnknownNameError("key", key, cls.model_fields)
            if isinstance(value, bool):
                raise ValueError(f"{key} cannot be yes or no. If that is a name, quote it.")
        return {key: value for key, value in values.items() if value is not None}


class Payload(_Entry):
    """The rated load, as a point mass in a link's frame. Default: at the arm's tool."""

    mass: float = Field(ge=0.0, le=1e6)
    link: str | None = None
    xyz: Point = (0.0, 0.0, 0.0)


class End(_Entry):
    """A point of a link."""

    link: str
    xyz: Point = (0.0, 0.0, 0.0)


class Loop(_Entry):
    """The joint that the tree leaves out. `axis` is a hinge's, in the frame of `first.link`."""

    first: End
    second: End
    type: ClosureKind = "hinge"
    axis: Point | None = None
    stiffness: PositiveFloat | None = None


class Pin(_Entry):
    """A joint's pin; `length` is the span of its bearings."""

    length: Length
    diameter: Length


class Beam(_Entry):
    """A link as a uniform beam, with a load across it. `height` is along the load."""

    length: Length
    load: PositiveFloat
    radial_clearance: Length
    support: Literal["cantilever", "both_ends"] = "cantilever"
    material: str | None = None
    youngs_modulus: Annotated[float, Field(ge=1e5)] | None = None
    width: Length | None = None
    height: Length | None = None
    diameter: Length | None = None
    wall: Length | None = None
    second_moment: Annotated[float, Field(ge=1e-20)] | None = None

    @model_validator(mode="after")
    def _complete(self) -> "Beam":
        if (self.material is None) == (self.youngs_modulus is None):
            raise ValueError("Give either material or youngs_modulus (Pa).")
        if self.material is not None and self._material not in YOUNGS_MODULI:
            raise UnknownNameError("material", self.material, YOUNGS_MODULI)
        keys = ("width", "height", "diameter", "second_moment")
        given = [key for key in keys if getattr(self, key)]
        if given not in (["width", "height"], ["diameter"], ["second_moment"]):
            raise ValueError("Give width and height, or diameter, or second_moment (m^4).")
        if self.wall and 2.0 * self.wall > min(getattr(self, key) for key in given):
            raise ValueError("The wall must be at most half of width, height or diameter.")
        return self

    @property
    def _material(self) -> str:
        return (self.material or "").lower().replace("aluminum", "aluminium")

    @property
    def bending_stiffness(self) -> float:
        """E I, in N m^2."""
        modulus = self.youngs_modulus or YOUNGS_MODULI[self._material]
        if self.second_moment:
            return modulus * self.second_moment
        width, height = self.width or self.diameter or 0.0, self.height or self.diameter or 0.0
        hollow = (width - 2 * self.wall) * (height - 2 * self.wall) ** 3 if self.wall else 0.0
        return modulus * (width * height**3 - hollow) * (math.pi / 64 if self.diameter else 1 / 12)


class Accepted(_Entry):
    """A finding that is meant, and becomes a note. Without `subject`: all of this check."""

    check: str
    reason: str = Field(min_length=1)
    subject: str | None = None


class Sidecar(_Entry):
    """The whole file; docs/audit.md describes each key."""

    format_version: int = FORMAT_VERSION
    payloads: tuple[Payload, ...] = ()
    gravity: Point | None = None
    passive: tuple[str, ...] = ()
    actuators: tuple[str, ...] | None = None
    loops: dict[str, Loop] = Field(default_factory=dict)
    pose: dict[str, Number] = Field(default_factory=dict)
    pins: dict[str, Pin] = Field(default_factory=dict)
    beams: dict[str, Beam] = Field(default_factory=dict)
    accept: tuple[Accepted, ...] = ()


def find_sidecar(description: Path) -> Path | None:
    """arm.audit.yaml, if it is beside arm.urdf, arm.urdf.xacro or arm.xml."""
    stems = (description.stem.removesuffix(".urdf"), description.stem, description.name)
    names = (f"{stem}.audit.{suffix}" for stem in stems for suffix in ("yaml", "yml"))
    return next((path for name in names if (path := description.parent / name).exists()), None)


def read_sidecar(path: Path) -> Sidecar:
    """The validated contents of a sidecar. Its names are checked when it is applied."""
    values = read_yaml(path, "an audit sidecar")
    version = values.get("format_version")
    if version is None:
        raise InputError(f"{path} needs the line `format_version: {FORMAT_VERSION}`.")
    if str(version) not in (f"{FORMAT_VERSION}", f"{FORMAT_VERSION}.0"):
        raise InputError(
            f"{path} has format_version {reprlib.repr(version)}, and this simreal_ros reads "
            f"{FORMAT_VERSION}."
        )
    try:
        return Sidecar.model_validate(values)
    except ValidationError as error:
        raise InputError(f"{path}: {_explain(error.errors()[0])}") from None


def _explain(error: Mapping[str, Any]) -> str:
    where = ".".join(map(str, error["loc"]))
    cause = str(error["msg"]).removeprefix("Value error, ").replace("tuple", "list")
    if error["type"] == "missing":
        return f"{where} is missing."
    if error["type"] == "value_error":
        return f"{where}: {cause}" if where else cause
    hint = " Units are SI, with a decimal point." if "float" in error["type"] else ""
    return f"{where} cannot be {reprlib.repr(error['input'])}. {cause}.{hint}"
