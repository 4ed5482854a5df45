"""The drives' columns of the regression, computed by the same friction law that the loop runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from simreal_ros.arrays import Matrix, Vector
from simreal_ros.calibration.identification.prior import Prior
from simreal_ros.calibration.identification.rows import Rows
from simreal_ros.model.arm_model import ArmModel
from simreal_ros.model.drive import Drive, Motor
from simreal_ros.model.friction import drive_series
from simreal_ros.model.springs import Springs

BASIC_TERMS = ("armature", "coulomb", "viscous")
OPTIONAL_TERMS = ("load", "stribeck", "power", "asymmetry")
FRICTION_TERMS = frozenset({"coulomb", "viscous", *OPTIONAL_TERMS})
SPRING_TERMS = Springs._fields
COUNTERWEIGHT = "counterweight"  # a term without a column: it widens the prior of its link
NON_NEGATIVE = frozenset({*BASIC_TERMS, "load", "stribeck", "power"})

_DIRECTION = ("smoothing", "dahl_travel")
_SHAPED_BY = {
    "coulomb": _DIRECTION,
    "load": _DIRECTION,
    "stribeck": (*_DIRECTION, "stribeck_speed"),
    "power": ("smoothing", "exponent"),
}


class Key(NamedTuple):
    """One parameter: a field of `Motor` or `Springs` (or "offset") and the index of its motor."""

    motor: int
    term: str


def covariance_keys(model: ArmModel) -> list[Key]:
    """What the rows of the model's covariance are, after the ten of each link."""
    count, motors = len(model.joints), model.drive.motors
    basic = [Key(joint, term) for term in (*BASIC_TERMS, "offset") for joint in range(count)]
    chosen = [
        Key(index, term)
        for index, motor in enumerate(motors)
        for term in (*BASIC_TERMS, *OPTIONAL_TERMS)
        if (index >= count if term in BASIC_TERMS else getattr(motor, term))
    ]
    chosen += [Key(index, shape) for index, motor in enumerate(motors) for shape in motor.shapes]
    # Only the first 14 n rows are promised. A fit that adds others leaves its further terms fixed.
    return basic + chosen if len(model.covariance) == 14 * count + len(chosen) else basic


@dataclass(frozen=True)
class Form:
    """One motor's choice among the nested laws: its shape, and the optional terms it has."""

    shape: Motor
    terms: frozenset[str] = frozenset()

    def reshaped(self, **shape: float) -> "Form":
        """A copy with other fields in its shape."""
        return replace(self, shape=replace(self.shape, **shape))  # type: ignore[arg-type]

    def including(self, term: str, **shape: float) -> "Form":
        """A copy that has `term`."""
        return replace(self.reshaped(**shape), terms=self.terms | {term})

    @property
    def size(self) -> int:
        """The number of additions to Coulomb and viscous friction."""
        return len(self.terms) + (self.shape.dahl_travel > 0.0)


@dataclass(frozen=True, eq=False)
class Column:
    """The torque for one unit of a parameter: for each joint that feels it, shape (rows,).

    `belief` is the parameter's prior centre and spread, where `Prior` does not know them.
    """

    key: Key
    joint: int
    values: dict[int, Vector]
    belief: tuple[float, float] | None = None

    def prior(self, prior: Prior) -> tuple[float, float]:
        """Centre and spread before the data."""
        return self.belief or prior.coefficient(self.key.motor, self.joint, self.key.term)


class Columns:
    """Makes and remembers columns, for motors that transmit `load` (samples, joints) in Nm.

    `extra` columns come last in every set.
    """

    def __init__(self, rows: Rows, load: Matrix, extra: Sequence[Column] = ()) -> None:
        self._extra = list(extra)
        self._rows = rows
        self._load = load
        self._known: dict[tuple[Key, Motor], Column] = {}
        self._of_form: dict[tuple[int, Form], dict[str, Column]] = {}
        self._signals: dict[tuple[int, int], list[Matrix]] = {}
        ones = np.ones(len(rows.torque))
        self._offsets = [Column(Key(j, "offset"), j, {j: ones}) for j in range(load.shape[1])]
        self._springs = [
            Column(Key(joint, term), joint, {joint: values})
            for term, unit in zip(SPRING_TERMS, np.eye(len(SPRING_TERMS)), strict=True)
            for joint, values in enumerate((rows.window @ Springs(*unit).torque(rows.position)).T)
        ]

    def keep_from(self, earlier: "Columns") -> None:
        """Reuse the columns that were made for another load, and do not depend on it."""
        known = earlier._known.items()  # noqa: SLF001
        self._known |= {name: column for name, column in known if column.key.term != "load"}

    def of(self, forms: Sequence[Form]) -> list[Column]:
        """All columns of `forms`: in the order of `ArmModel.covariance`, and then the springs'."""
        count, motors = len(self._offsets), [*map(self._of_motor, range(len(forms)), forms)]
        own = [motor[term] for term in BASIC_TERMS for motor in motors[:count]]
        others = [
            column
            for index, motor in enumerate(motors)
            for term, column in motor.items()
            if index >= count or term not in BASIC_TERMS
        ]
        springs = [
            column for column in self._springs if column.key.term in forms[column.joint].terms
        ]
        return own + self._offsets + others + springs + self._extra

    def torque(self, motor: Motor) -> dict[int, Vector]:
        """What one motor adds to the rows of each joint that it turns, Nm."""
        pair = (motor.joint, motor.partner if motor.ratio else motor.joint)
        if pair not in self._signals:
            signals = (self._rows.velocity, self._rows.acceleration, self._load)
            self._signals[pair] = [np.ascontiguousarray(values[:, pair]) for values in signals]
        alone = Drive((replace(motor, joint=0, partner=1),), np.zeros(2))
        own = self._rows.window @ drive_series(alone, self._rows.dt, *self._signals[pair])[:, 0]
        return {motor.joint: own} | ({motor.partner: motor.ratio * own} if motor.ratio else {})

    def _of_motor(self, index: int, form: Form) -> dict[str, Column]:
        if (known := self._of_form.get((index, form))) is None:
            terms = [*BASIC_TERMS, *(term for term in OPTIONAL_TERMS if term in form.terms)]
            known = {term: self._column(Key(index, term), form.shape) for term in terms}
            self._of_form[index, form] = known
        return known

    def _column(self, key: Key, shape: Motor) -> Column:
        fields = {name: getattr(shape, name) for name in _SHAPED_BY.get(key.term, ())}
        unit = Motor(shape.joint, shape.partner, shape.ratio, **fields, **{key.term: 1.0})
        if (key, unit) not in self._known:
            self._known[key, unit] = Column(key, shape.joint, self.torque(unit))
        return self._known[key, unit]
