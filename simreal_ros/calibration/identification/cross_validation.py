"""Fitting many sets of columns, each without every fold in turn.

The links are in every set, and are most of the unknowns. So they are eliminated once. With their
precision L L' after the data, and the Gram matrix G of the links l, columns c and torque y:

    U = L^-1 G_lc,   u = L^-1 G_ly
    (G_cc - U'U + prior) columns = G_cy - U'u + prior mean
    links = L'^-1 (u - U columns)

Here y is the torque less that of the links' prior mean, and `links` is the change from that mean.
"""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from simreal_ros.arrays import Mask, Matrix, Vector
from simreal_ros.calibration.identification.columns import NON_NEGATIVE, Column
from simreal_ros.calibration.identification.equations import Equations, cholesky, fitted_torque
from simreal_ros.calibration.identification.prior import Prior


class Fits(NamedTuple):
    """The links' parameters and then those of `columns`, which are 0 where a set lacks them.

    Attributes:
        columns: Of all the sets together.
        whole: From all rows, shape (sets, size).
        partial: Without each fold, shape (sets, folds, size).
    """

    columns: list[Column]
    whole: Matrix
    partial: Matrix


class CrossValidation:
    """Fits `equations` under `prior`. Coefficients that would be negative are held at zero."""

    def __init__(self, equations: Equations, prior: Prior) -> None:
        self._equations, self._prior = equations, prior
        self._mean = prior.model.arm.link_parameters.ravel()
        precisions = prior.link_precision + _without_each(equations.link_grams)
        self._factors = [cholesky(precision) for precision in precisions]

    def fit(self, sets: Sequence[Sequence[Column]]) -> Fits:
        """Fit each of `sets`. Those that differ little share most of the work."""
        links, places = len(self._mean), {c: k for k, c in enumerate(dict.fromkeys(chain(*sets)))}
        columns = list(places)
        grams = _without_each(self._equations.grams(columns))
        grams[:, :, -1] -= grams[:, :, :links] @ self._mean
        whitened = self._divided(grams[:, :links, links:])
        reduced = grams[:, links:-1, links:] - whitened[:, :, :-1].swapaxes(1, 2) @ whitened

        center, spread = np.array([column.prior(self._prior) for column in columns]).T
        precision, pull = reduced[:, :, :-1] + np.diag(spread**-2.0), reduced[:, :, -1]
        pull += center / spread**2
        bounded = np.array([column.key.term in NON_NEGATIVE for column in columns])
        own = np.zeros((len(grams), len(columns), len(sets)))
        for index, chosen in enumerate(sets):
            free = np.array([places[column] for column in chosen])
            free = _non_negative(precision[-1], pull[-1], free, bounded)
            systems = precision.take(free, 1).take(free, 2)
            own[:, free, index] = [*map(_solved, systems, pull[:, free])]

        change = self._divided(whitened[:, :, -1:] - whitened[:, :, :-1] @ own, transposed=True)
        values = np.hstack([self._mean[:, None] + change, own]).transpose(2, 0, 1)
        return Fits(columns, values[:, -1], np.ascontiguousarray(values[:, :-1]))

    def losses(self, fits: Fits) -> Matrix:
        """Weighted squared errors on each fold when it is not fitted: (sets, folds, joints)."""
        rows, weights = self._equations.rows, self._equations.weights
        error = rows.torque - fitted_torque(rows, fits.columns, fits.partial)
        return np.add.reduceat(weights * error**2, [fold.start for fold in rows.folds], axis=1)

    def _divided(self, values: Matrix, *, transposed: bool = False) -> Matrix:
        """L^-1, or L'^-1, times `values`, for each fold."""
        pairs = zip(self._factors, values, strict=True)
        return np.array([lapack.dtrtrs(*pair, lower=1, trans=transposed)[0] for pair in pairs])


def _without_each(grams: Matrix) -> Matrix:
    """The sum of all folds' `grams` but each one, and last the sum of all."""
    total = grams.sum(axis=0)
    return np.concatenate([total - grams, total[None]])


def _non_negative(precision: Matrix, pull: Vector, free: np.ndarray, bounded: Mask) -> np.ndarray:
    """Those of the `free` parameters that are left, once no `bounded` one comes out below 0."""
    while True:
        values = _solved(precision.take(free, 0).take(free, 1), pull[free])
        if not (negative := bounded[free] & (values < 0.0)).any():
            return free
        free = free[~negative]


def _solved(precision: Matrix, pull: Vector) -> Vector:
    values: Vector = lapack.dpotrs(cholesky(precision), pull, lower=1)[0]
    return values
