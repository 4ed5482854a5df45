"""The weighted normal equations of each fold, and what follows from them and a prior."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.linalg import lapack

from simreal_ros.arrays import Matrix, Vector
from simreal_ros.calibration.identification.columns import NON_NEGATIVE, Column
from simreal_ros.calibration.identification.prior import Prior
from simreal_ros.calibration.identification.rows import Rows

_PINNED = 1e8  # precision, relative to a parameter's own, that holds it at zero


@dataclass(frozen=True)
class Belief:
    """A Gaussian over the links' parameters and then one parameter for each column."""

    mean: Vector
    precision: Matrix

    @classmethod
    def before(cls, prior: Prior, columns: Sequence[Column]) -> "Belief":
        """The prior in the layout of `columns`."""
        center, spread = np.array([column.prior(prior) for column in columns]).T
        links = len(prior.link_precision)
        precision = np.diag(np.concatenate([np.zeros(links), spread**-2.0]))
        precision[:links, :links] = prior.link_precision
        return cls(np.concatenate([prior.model.arm.link_parameters.ravel(), center]), precision)

    @property
    def covariance(self) -> Matrix:
        """The inverse of the precision, scaled first since the parameters' units are far apart."""
        unit = np.diag(self.precision) ** -0.5
        inverse = np.linalg.inv(self.precision * np.outer(unit, unit)) * np.outer(unit, unit)
        return np.asarray((inverse + inverse.T) / 2)

    def updated(self, gram: Matrix) -> "Belief":
        """The posterior, given the Gram matrix of the regressors with the torque as last column."""
        precision = self.precision + gram[:-1, :-1]
        surprise = gram[:-1, -1] - gram[:-1, :-1] @ self.mean
        return Belief(
            self.mean + lapack.dpotrs(_cholesky(precision), surprise, lower=1)[0], precision
        )

    def pinned(self, parameters: np.ndarray, gram: Matrix) -> "Belief":
        """A copy in which the independent `parameters` (a mask) are zero whatever `gram` says."""
        extra = _PINNED * (np.diag(self.precision) + np.diag(gram)[:-1]) * parameters
        return Belief(np.where(parameters, 0.0, self.mean), self.precision + np.diag(extra))

    def log_evidence(self, gram: Matrix) -> float:
        """The log probability of the data under this prior, up to a constant."""
        after = self.updated(gram)
        step = after.mean - self.mean
        extended = np.append(after.mean, -1.0)
        misfit = extended @ gram @ extended + step @ self.precision @ step
        shrinkage = np.diag(_cholesky(after.precision)) / np.diag(_cholesky(self.precision))
        return float(-misfit / 2 - np.log(shrinkage).sum())


def _cholesky(matrix: Matrix) -> Matrix:
    """The factor is in the lower triangle. SciPy's wrappers would take as long as the work."""
    factor, failed = lapack.dpotrf(matrix.T, lower=1, clean=0)
    if failed:
        raise np.linalg.LinAlgError("The precision is not positive definite.")
    return np.asarray(factor)


class Equations:
    """Gram matrices of `rows` with `weights` (rows, joints), for any set of columns."""

    def __init__(self, rows: Rows, weights: Matrix) -> None:
        self.rows = rows
        self.weights = weights
        self._links = rows.rigid.shape[2]
        self._rigid = np.zeros((len(rows.folds), self._links, self._links))
        for rigid, weight in zip(rows.rigid, weights.T, strict=True):
            for index, fold in enumerate(rows.folds):
                self._rigid[index] += rigid[fold].T @ (weight[fold, None] * rigid[fold])
        # A candidate changes the columns of one or two joints; the others' products are reused.
        self._products = lru_cache(maxsize=4 * weights.shape[1])(self._joint_products)

    def grams(self, columns: Sequence[Column]) -> Matrix:
        """For each fold, of the links, `columns` and the torque: shape (folds, size, size)."""
        links = self._links
        size = links + len(columns) + 1
        grams = np.zeros((len(self._rigid), size, size))
        grams[:, :links, :links] = self._rigid
        for joint in range(self.weights.shape[1]):
            felt = [index for index, column in enumerate(columns) if joint in column.values]
            with_links, with_own = self._products(joint, tuple(columns[index] for index in felt))
            places = links + np.array([*felt, len(columns)])
            grams[:, places, :links] += with_links
            grams[:, places[:, None], places] += with_own
        grams[:, :links, links:] = grams[:, links:, :links].swapaxes(1, 2)
        return grams

    def cross_validate(self, prior: Prior, columns: Sequence[Column]) -> tuple[Vector, Matrix]:
        """The parameters from all rows, and those without each fold.

        Coefficients that would be negative are held at zero.
        """
        grams = self.grams(columns)
        total = grams.sum(axis=0)
        bounded = np.r_[[False] * self._links, [c.key.term in NON_NEGATIVE for c in columns]]
        belief = Belief.before(prior, columns)
        while (negative := bounded & ((whole := belief.updated(total).mean) < 0.0)).any():
            belief = belief.pinned(negative, total)
            bounded &= ~negative
        partial = np.array([belief.updated(total - gram).mean for gram in grams])
        return whole, partial

    def held_out_losses(self, prior: Prior, columns: Sequence[Column]) -> Matrix:
        """Weighted squared errors on each fold when it is not fitted, shape (folds, joints)."""
        partial = self.cross_validate(prior, columns)[1]
        error = self.rows.torque - fitted_torque(self.rows, columns, partial)
        return np.add.reduceat(self.weights * error**2, [fold.start for fold in self.rows.folds])

    def _joint_products(self, joint: int, columns: tuple[Column, ...]) -> tuple[Matrix, Matrix]:
        own = np.array([*(column.values[joint] for column in columns), self.rows.torque[:, joint]])
        weighted, rigid = own * self.weights[:, joint], self.rows.rigid[joint]
        return (
            np.array([weighted[:, fold] @ rigid[fold] for fold in self.rows.folds]),
            np.array([weighted[:, fold] @ own[:, fold].T for fold in self.rows.folds]),
        )


def fitted_torque(rows: Rows, columns: Sequence[Column], parameters: Matrix) -> Matrix:
    """Nm, shape (rows, joints), from one vector of `parameters`, or from one for each fold."""
    links = rows.rigid.shape[2]
    torque = np.empty(rows.rigid.shape[:2])
    each = np.broadcast_to(parameters, (len(rows.folds), parameters.shape[-1]))
    for fold, values in zip(rows.folds, each, strict=True):
        torque[:, fold] = rows.rigid[:, fold] @ values[:links]
    sizes = [fold.stop - fold.start for fold in rows.folds]
    for column, values in zip(columns, each.T[links:].repeat(sizes, axis=1), strict=True):
        for joint, unit in column.values.items():
            torque[joint] += values * unit
    return torque.T
