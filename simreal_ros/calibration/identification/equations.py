"""The weighted normal equations of each fold, and what follows from them and a prior."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.linalg import lapack

from simreal_ros.arrays import Matrix, Vector
from simreal_ros.calibration.identification.columns import Column
from simreal_ros.calibration.identification.prior import Prior
from simreal_ros.calibration.identification.rows import Rows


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
            self.mean + lapack.dpotrs(cholesky(precision), surprise, lower=1)[0], precision
        )


def cholesky(matrix: Matrix) -> Matrix:
    """The factor is in the lower triangle. SciPy's wrappers would take as long as the work."""
    factor, failed = lapack.dpotrf(matrix.T, lower=1, clean=0)
    if failed:
        raise np.linalg.LinAlgError("The precision is not positive definite.")
    return np.asarray(factor)


class Equations:
    """Gram matrices of `rows` with `weights` (rows, joints), for any set of columns.

    Attributes:
        link_grams: Of the links alone, shape (folds, 10 joints, 10 joints).
    """

    def __init__(self, rows: Rows, weights: Matrix) -> None:
        self.rows = rows
        self.weights = weights
        self._links = rows.rigid.shape[2]
        self.link_grams = np.zeros((len(rows.folds), self._links, self._links))
        for rigid, weight in zip(rows.rigid, weights.T, strict=True):
            for index, fold in enumerate(rows.folds):
                self.link_grams[index] += rigid[fold].T @ (weight[fold, None] * rigid[fold])
        # A candidate changes the columns of one or two joints; the others' products are reused.
        self._products = lru_cache(maxsize=4 * weights.shape[1])(self._joint_products)

    def grams(self, columns: Sequence[Column]) -> Matrix:
        """For each fold, of the links, `columns` and the torque: shape (folds, size, size)."""
        links = self._links
        size = links + len(columns) + 1
        grams = np.zeros((len(self.link_grams), size, size))
        grams[:, :links, :links] = self.link_grams
        for joint in range(self.weights.shape[1]):
            felt = _felt_by(joint, columns)
            with_links, with_own = self._products(joint, tuple(columns[index] for index in felt))
            places = links + np.array([*felt, len(columns)])
            grams[:, places, :links] += with_links
            grams[:, places[:, None], places] += with_own
        grams[:, :links, links:] = grams[:, links:, :links].swapaxes(1, 2)
        return grams

    def _joint_products(self, joint: int, columns: tuple[Column, ...]) -> tuple[Matrix, Matrix]:
        own = np.array([*(column.values[joint] for column in columns), self.rows.torque[:, joint]])
        weighted, rigid = own * self.weights[:, joint], self.rows.rigid[joint]
        return (
            np.array([weighted[:, fold] @ rigid[fold] for fold in self.rows.folds]),
            np.array([weighted[:, fold] @ own[:, fold].T for fold in self.rows.folds]),
        )


def fitted_torque(rows: Rows, columns: Sequence[Column], parameters: Matrix) -> Matrix:
    """Nm, shape (..., rows, joints), from one vector of `parameters`, or (..., folds, size)."""
    joints, count, links = rows.rigid.shape
    each = np.broadcast_to(
        parameters, (*parameters.shape[:-2], len(rows.folds), links + len(columns))
    )
    torque = np.empty((*each.shape[:-2], joints, count))
    for joint, rigid in enumerate(rows.rigid):
        felt = _felt_by(joint, columns)
        own = np.array([columns[index].values[joint] for index in felt])
        values = each[..., links:][..., felt]
        for index, fold in enumerate(rows.folds):
            torque[..., joint, fold] = (
                each[..., index, :links] @ rigid[fold].T + values[..., index, :] @ own[:, fold]
            )
    return torque.swapaxes(-1, -2)


def _felt_by(joint: int, columns: Sequence[Column]) -> list[int]:
    """The places of those `columns` that add to the torque of `joint`."""
    return [index for index, column in enumerate(columns) if joint in column.values]
