"""System identification: weigh the rows, choose the law, refine it, and give its covariance."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from simreal_ros.arrays import Mask, Matrix, Vector
from simreal_ros.calibration.identification.columns import SPRING_TERMS, Column, Columns, Form, Key
from simreal_ros.calibration.identification.consistency import PhysicalSet
from simreal_ros.calibration.identification.cross_validation import CrossValidation
from simreal_ros.calibration.identification.equations import Belief, Equations, fitted_torque
from simreal_ros.calibration.identification.evidence import most_probable_prior
from simreal_ros.calibration.identification.prior import Prior
from simreal_ros.calibration.identification.rows import Rows
from simreal_ros.calibration.identification.selection import (
    Forms,
    Selection,
    share_load_friction,
    with_counterweights,
)
from simreal_ros.calibration.identification.shapes import refined, shape_columns
from simreal_ros.calibration.identification.weights import row_weights
from simreal_ros.calibration.prediction import rigid_torque
from simreal_ros.model.arm import Arm
from simreal_ros.model.arm_model import ArmModel
from simreal_ros.model.drive import Drive, Motor
from simreal_ros.model.springs import Springs

_SELECTION_PASSES = 2
_REFINEMENTS = 4
# Effort and position are never sampled at quite the same time. No amount of data averages that
# out: it turns viscous friction into inertia, so it goes into the covariance.
_SKEW = 0.0005  # s


@dataclass(frozen=True)
class Identified:
    """The physics of an arm.

    Attributes:
        model: With identified links, springs, drives and covariance.
        keys: What the rows of `covariance` are, after the ten of each link.
        inherited: The part of `covariance` that the data left of the prior's.
        held_out_shift: For each motion, how its torque changes when each part is predicted without
            having been fitted, Nm, shape (samples, joints).
        prior: The belief before the data, with the widths that they suggested.
        with_springs: The covariance with the springs' rows, if the model's leaves any out.
    """

    model: ArmModel
    keys: tuple[Key, ...]
    inherited: Matrix
    held_out_shift: list[Matrix]
    prior: Prior
    with_springs: Matrix | None = None

    @property
    def covariance(self) -> Matrix:
        """Of all that was fitted."""
        return self.model.covariance if self.with_springs is None else self.with_springs


# Thousands of small factorisations, for which the threads of BLAS only wait on each other.
on_one_thread = threadpool_limits.wrap(limits=1, user_api="blas")


@on_one_thread
def identify(rows: Rows, prior: ArmModel, progress: Callable[[float], None]) -> Identified:
    """Fit everything that is linear or nearly so, starting from the uncalibrated `prior`."""
    fit = Fit(rows, Prior.around(prior))
    for done in range(_SELECTION_PASSES):
        progress((1 + done) / (2 + _SELECTION_PASSES))
        fit.select()
    progress((1 + _SELECTION_PASSES) / (2 + _SELECTION_PASSES))
    fit.prior, fit.forms = share_load_friction(fit.prior, fit.forms, fit.values)
    fit.settle()
    for _ in range(_REFINEMENTS):
        fit.refine()
    return fit.result()


class Fit:
    """The present best law, prior, weights and parameters; each method improves some of them."""

    def __init__(self, rows: Rows, prior: Prior) -> None:
        self.rows = rows
        self.prior = prior
        self.forms: Forms = tuple(Form(Motor(joint)) for joint in range(len(prior.scale)))
        self.values: dict[Key, float] = {}
        self._links = prior.model.arm.link_parameters
        self._columns = self._new_columns()
        spread = 0.1 * rows.torque.std(axis=0) + 1e-3 * prior.scale
        self.equations = Equations(rows, np.ones_like(rows.torque) / spread**2)
        self.settle(rounds=1)
        self._find_balancers()
        self._find_shared_motors()
        self._update_load()

    @property
    def columns(self) -> list[Column]:
        """Of the present law."""
        return self._columns.of(self.forms)

    def settle(self, rounds: int = 2) -> None:
        """Bring weights and prior in line with the present law."""
        rows, columns = self.rows, self.columns
        for _ in range(rounds):
            _, (whole,), (partial,) = CrossValidation(self.equations, self.prior).fit([columns])
            fitted, held_out = (
                rows.torque - fitted_torque(rows, columns, p) for p in (whole, partial)
            )
            self.equations = Equations(rows, row_weights(rows, fitted, held_out, self.prior.scale))
            gram = self.equations.grams(columns).sum(axis=0)
            self.prior = most_probable_prior(self.prior, columns, gram)
        self._solve(columns)

    def select(self, balancers: bool = True) -> None:
        """Choose each motor's law, and the springs and counterweights."""
        selection = Selection(self.equations, self._columns, self.prior, self.forms)
        selection.choose_shared_motors()
        selection.choose_friction()
        if balancers:
            selection.choose_balancers()
        self._adopt(selection)
        self._update_load()

    def refine(self) -> None:
        """One Gauss-Newton step in what is not linear: the shapes, and the load on each gear."""
        self._solve(self.columns + shape_columns(self._columns, self._motors()))
        self.forms = refined(self.forms, self.values)
        self._update_load()
        self.settle(rounds=1)

    def result(self) -> Identified:
        """The model, with its covariance and its validation."""
        columns = self.columns
        whole = self._solve(columns)
        grams = self.equations.grams(columns)
        total, before = grams.sum(axis=0), Belief.before(self.prior, columns)
        physical = PhysicalSet(len(self._links), [column.key for column in columns])
        partial = [physical.most_probable(before.updated(total - gram), whole) for gram in grams]
        shift = fitted_torque(self.rows, columns, np.array(partial) - whole)

        columns += shape_columns(self._columns, self._motors())
        before = Belief.before(self.prior, columns)
        covariance = before.updated(self.equations.grams(columns).sum(axis=0)).covariance
        inherited = covariance @ before.precision @ covariance
        offset = np.array([self.values[Key(joint, "offset")] for joint in range(len(self._links))])
        covariance += skew_covariance(self.equations, columns, covariance)
        keys = tuple(column.key for column in columns)
        springs = np.r_[[False] * self._links.size, [key.term in SPRING_TERMS for key in keys]]
        model = replace(
            self.prior.model,
            arm=self._arm(),
            drive=Drive(tuple(map(_without_chatter, self._motors())), offset),
            covariance=_given(covariance, springs),
            calibrated=True,
            absorbed_load=self.prior.model.compensated_load,
        )
        return Identified(model, keys, inherited, self.rows.spread(shift), self.prior, covariance)

    def _find_balancers(self) -> None:
        """Before all else, or the links' prior is widened until they imitate a spring."""
        narrow = replace(self.prior, widths=dict.fromkeys(self.prior.widths, 1.0))
        selection = Selection(self.equations, self._columns, narrow, self.forms)
        selection.choose_balancers()
        if selection.forms != self.forms:
            self.prior = narrow
        self._adopt(selection, rounds=1)

    def _find_shared_motors(self) -> None:
        """A motor that turns while its joint rests looks like stiction, so weigh all rows alike."""
        weights = self.equations.weights
        even = Equations(self.rows, np.broadcast_to(weights.mean(axis=0), weights.shape))
        selection = Selection(even, self._columns, self.prior, self.forms)
        selection.choose_shared_motors()
        self._adopt(selection)

    def _adopt(self, selection: Selection, rounds: int = 2) -> None:
        self.forms = selection.forms
        self.prior = with_counterweights(self.prior, self.forms)
        self.settle(rounds)

    def _solve(self, columns: Sequence[Column]) -> Vector:
        keys = [column.key for column in columns]
        gram = self.equations.grams(columns).sum(axis=0)
        belief = Belief.before(self.prior, columns).updated(gram)
        parameters = PhysicalSet(len(self._links), keys).most_probable(belief)
        self._links = parameters[: self._links.size].reshape(-1, 10)
        self.values = dict(zip(keys, parameters[self._links.size :].tolist(), strict=True))
        return parameters

    def _arm(self) -> Arm:
        joints = range(len(self._links))
        terms = [[self.values.get(Key(j, term), 0.0) for j in joints] for term in SPRING_TERMS]
        arm = self.prior.model.arm.with_link_parameters(self._links)
        return arm.with_springs(Springs(*np.array(terms)))

    def _motors(self) -> tuple[Motor, ...]:
        fields: list[dict[str, float]] = [{} for _ in self.forms]
        for key, value in self.values.items():
            if key.term in Motor.__annotations__:
                fields[key.motor][key.term] = value
        return tuple(f.reshaped(**own).shape for f, own in zip(self.forms, fields, strict=True))

    def _update_load(self) -> None:
        earlier, self._columns = self._columns, self._new_columns()
        self._columns.keep_from(earlier)

    def _new_columns(self) -> Columns:
        """Friction depends on the load, so its columns change with the links."""
        arm = self._arm()
        load = np.concatenate([rigid_torque(arm, motion) for motion in self.rows.motions])
        return Columns(self.rows, load)


def skew_covariance(equations: Equations, columns: Sequence[Column], covariance: Matrix) -> Matrix:
    """What the time between the sampling of effort and position adds to the fit's `covariance`."""
    skew = Column(Key(0, "skew"), 0, dict(enumerate(equations.rows.torque_rate.T)))
    bias = covariance @ equations.grams([*columns, skew]).sum(axis=0)[-2, :-2] * _SKEW
    return np.outer(bias, bias)


def _given(covariance: Matrix, known: Mask) -> Matrix:
    """The covariance of the other parameters, with the `known` ones held at their values.

    A spring and the weight that it carries are each far less certain than their sum. Whoever uses
    a model takes its springs as they are, and so needs the links' uncertainty given those.
    """
    others, shared = covariance[np.ix_(~known, ~known)], covariance[np.ix_(known, ~known)]
    return np.asarray(others - shared.T @ np.linalg.solve(covariance[np.ix_(known, known)], shared))


def _without_chatter(motor: Motor) -> Motor:
    """A sharp sign fits stiction without bias, but would chatter on measured velocity."""
    return replace(motor, smoothing=max(motor.smoothing, Motor.smoothing))
