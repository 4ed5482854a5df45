"""Choosing the friction law, springs and shared motors by validation."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from simreal_ros.arrays import Vector
from simreal_ros.calibration.identification.columns import (
    COUNTERWEIGHT,
    SPRING_TERMS,
    Column,
    Columns,
    Form,
    Key,
)
from simreal_ros.calibration.identification.cross_validation import CrossValidation, Fits
from simreal_ros.calibration.identification.equations import Equations
from simreal_ros.calibration.identification.prior import Prior
from simreal_ros.model.arm import Arm
from simreal_ros.model.drive import Motor

Forms = tuple[Form, ...]

_SMOOTHINGS = (0.002, 0.01, 0.03, 0.1)  # rad/s
_DAHL_TRAVELS = (0.0003, 0.001, 0.003, 0.01, 0.03)  # rad
_STRIBECK_SPEEDS = (0.03, 0.1, 0.3)  # rad/s
_EXPONENTS = (0.3, 0.6)
_RATIOS = (1.0, -1.0, 0.5, -0.5, 2.0, -2.0)
_COIL, _LEVER = frozenset(SPRING_TERMS[:2]), frozenset(SPRING_TERMS[2:])

# To be accepted, an addition must lower the held-out loss by this share of one joint's, and by
# this many standard errors across the folds. Many shared motors are tried, so their bar is higher.
_TERM_BAR = (0.01, 1.0)
_MOTOR_BAR = (0.6, 2.0)
_BALANCER_BAR = (0.2, 2.0)
# Of a drive's size. Sensors err by this much in ways that do not extrapolate: the corrector's job.
_WEAKEST_SPRING = 0.01


class Selection:
    """A greedy search over `forms`, scored by the loss on folds that were not fitted."""

    def __init__(self, equations: Equations, columns: Columns, prior: Prior, forms: Forms) -> None:
        self._columns = columns
        self._prior = prior
        self._joints = len(prior.scale)
        self._validation = CrossValidation(equations, replace(prior, counterweights=frozenset()))
        self._counterweights = [_counterweight(equations, prior, k) for k in range(self._joints)]
        self.forms = forms
        self._losses = self._validation.losses(self._fit([forms]))[0]

    def choose_friction(self) -> None:
        """Go once through each motor's options, adding and removing terms."""
        for index in range(len(self.forms)):
            for options in (_loads, _directions, _speed_curves, _asymmetries):
                before, after = self.forms[:index], self.forms[index + 1 :]
                forms = options(self.forms[index])
                self._take_best(((*before, form, *after) for form in forms), _TERM_BAR)

    def choose_balancers(self) -> None:
        """Add or remove springs and counterweights, the clearest first: one upsets many joints."""
        for _ in range(self._joints):
            candidates = (
                (*self.forms[:joint], form, *self.forms[joint + 1 :])
                for joint in range(self._joints)
                for form in _balancers(self.forms[joint], self._prior.model.arm)
            )
            if not self._take_best(candidates, _BALANCER_BAR):
                return

    def choose_shared_motors(self) -> None:
        """Add motors that turn with two neighbouring joints, for as long as that helps."""
        while True:
            taken = {form.shape.joint for form in self.forms[self._joints :]}
            free = [joint for joint in range(1, self._joints) if joint not in taken]
            shared = [Form(Motor(joint, joint - 1, ratio)) for joint in free for ratio in _RATIOS]
            if not self._take_best(((*self.forms, form) for form in shared), _MOTOR_BAR):
                return

    def _take_best(self, candidates: Iterable[Forms], bar: tuple[float, float]) -> bool:
        others = [forms for forms in candidates if forms != self.forms]
        if not others:
            return False
        fits, best, best_margin = self._fit(others), None, 0.0
        for forms, whole, losses in zip(
            others, fits.whole, self._validation.losses(fits), strict=True
        ):
            if not np.isfinite(losses).all():
                continue
            # As shares, so that a joint whose error is large is not written off as noisy.
            both = (self._losses + losses).sum(axis=0) / 2 + 1e-300
            gains = ((self._losses - losses) / both).sum(axis=1)
            # A region where an addition helps far more than elsewhere is no evidence against it.
            scatter = np.minimum(gains, np.sort(gains)[-2]).std() * np.sqrt(len(gains))
            hurdle = max(bar[0], bar[1] * scatter)
            margin = gains.sum() - hurdle * np.sign(_size(forms) - _size(self.forms))
            if margin > best_margin and self._has_real_springs(forms, fits.columns, whole):
                best, best_margin = (forms, losses), margin
        if best is not None:
            self.forms, self._losses = best
        return best is not None

    def _has_real_springs(self, forms: Forms, fitted: list[Column], whole: Vector) -> bool:
        """Whether each spring that `forms` add carries more than a sensor's error could explain."""
        had = {column.key for column in self._columns.of(self.forms)}
        springs = [column for column in self._columns.of(forms) if column.key.term in SPRING_TERMS]
        values = dict(zip(fitted, whole[-len(fitted) :], strict=True))
        return all(
            np.abs(sum(values[c] * c.values[joint] for c in springs if c.joint == joint)).mean()
            > _WEAKEST_SPRING * self._prior.scale[joint]
            for joint in {column.joint for column in springs if column.key not in had}
        )

    def _fit(self, candidates: Sequence[Forms]) -> Fits:
        def columns(forms: Forms) -> list[Column]:
            weights = (self._counterweights[link] for link in _counterweighted(forms))
            return [*self._columns.of(forms), *chain(*weights)]

        return self._validation.fit([*map(columns, candidates)])


def _counterweight(equations: Equations, prior: Prior, link: int) -> list[Column]:
    """A second body on `link`. That equals a wider prior for the link, and leaves that as it is."""
    carrying = equations.rows.rigid[: link + 1, :, 10 * link : 10 * link + 10]
    return [
        Column(Key(link, COUNTERWEIGHT), link, dict(enumerate(carrying[..., k])), (0.0, spread))
        for k, spread in enumerate(prior.counterweight_spread(link))
    ]


def _counterweighted(forms: Forms) -> frozenset[int]:
    return frozenset(link for link, form in enumerate(forms) if COUNTERWEIGHT in form.terms)


def with_counterweights(prior: Prior, forms: Forms) -> Prior:
    """`prior`, with room for the counterweights that `forms` have."""
    links = _counterweighted(forms)
    return prior if links == prior.counterweights else replace(prior, counterweights=links)


def share_load_friction(
    prior: Prior, forms: Forms, values: dict[Key, float]
) -> tuple[Prior, Forms]:
    """If most gears lose a share of their load, expect the same of those that carried little.

    A wrist is hardly loaded during calibration, but it will be by a payload.
    """
    count = len(prior.scale)
    found = [values[Key(joint, "load")] for joint in range(count) if "load" in forms[joint].terms]
    if len(found) < max(2, count / 2):
        return prior, forms
    center = float(np.median(found))
    belief = (center, float(np.hypot(0.5 * center, np.std(found))) + 1e-3)
    shared = tuple(form.including("load") for form in forms[:count]) + forms[count:]
    return replace(prior, load=belief), shared


def _size(forms: Forms) -> int:
    return sum(1 + form.size for form in forms)


def _toggled(form: Form, term: str) -> Form:
    return replace(form, terms=form.terms ^ {term})


def _balancers(form: Form, arm: Arm) -> Iterator[Form]:
    """A coil cannot wind up without end, and a slide has no lever."""
    joint, none = form.shape.joint, frozenset[str]()
    coils = [none] if arm.continuous[joint] else [none, _COIL]
    levers = [none] if arm.prismatic[joint] else [none, _LEVER]
    plain = form.terms - _COIL - _LEVER
    yield from (replace(form, terms=plain | coil | lever) for coil in coils for lever in levers)
    yield _toggled(form, COUNTERWEIGHT)


def _loads(form: Form) -> Iterator[Form]:
    yield _toggled(form, "load")


def _asymmetries(form: Form) -> Iterator[Form]:
    yield _toggled(form, "asymmetry")


def _directions(form: Form) -> Iterator[Form]:
    yield from (form.reshaped(smoothing=width, dahl_travel=0.0) for width in _SMOOTHINGS)
    for travel in _DAHL_TRAVELS:
        yield form.reshaped(smoothing=Motor.smoothing, dahl_travel=travel)


def _speed_curves(form: Form) -> Iterator[Form]:
    plain = replace(form, terms=form.terms - {"stribeck", "power"})
    yield plain
    yield from (plain.including("stribeck", stribeck_speed=speed) for speed in _STRIBECK_SPEEDS)
    yield from (plain.including("power", exponent=exponent) for exponent in _EXPONENTS)
