"""Choosing the prior's widths by the evidence: the probability of the data under that prior.

With the Gram matrix G = R'R of the regressors and the torque, and the prior's mean m and covariance
S, the misfit z = R (-m, 1) is normal with the covariance C = I + R S R'. So, up to a constant,

    log evidence = -(z' C^-1 z + log det C) / 2

S is a sum over the kinds of error, each times its width squared. A trial therefore only adds to C.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import lapack

from simreal_ros.arrays import Matrix, Vector
from simreal_ros.calibration.identification.columns import Column
from simreal_ros.calibration.identification.equations import cholesky
from simreal_ros.calibration.identification.prior import WIDTHS, Prior

_WIDTH_SPREAD = 1.0  # of the logarithm of each of the prior's widths


def most_probable_prior(prior: Prior, columns: list[Column], gram: Matrix) -> Prior:
    """`prior` with the widths that best explain how far the data are from the URDF."""
    size = np.sqrt(np.diag(gram)) + 1e-150  # the parameters' units are far apart
    variances, axes = np.linalg.eigh(gram / np.outer(size, size))
    root = np.sqrt(np.maximum(variances, 0.0))[:, None] * axes.T * size
    links = prior.model.arm.link_parameters.ravel()
    of_links, of_columns = root[:, : len(links)], root[:, len(links) : -1]
    centers = [column.prior(prior)[0] for column in columns]
    misfit = root[:, -1] - of_links @ links - of_columns @ centers

    def covariance(widths: dict[str, float]) -> Matrix:
        """R S R'."""
        given = replace(prior, widths=widths)
        spread = of_columns * [column.prior(given)[1] for column in columns]
        return np.asarray(of_links @ given.link_covariance @ of_links.T + spread @ spread.T)

    none = dict.fromkeys(WIDTHS, 0.0)
    fixed = covariance(none)
    parts = np.array([covariance(none | {kind: 1.0}) - fixed for kind in WIDTHS])
    fixed += np.eye(len(root))

    def score(widths: Vector) -> float:
        factor = cholesky(fixed + np.tensordot(widths**2, parts, 1))
        whitened = lapack.dtrtrs(factor, misfit, lower=1)[0]
        surprise = whitened @ whitened + np.sum((np.log(widths) / _WIDTH_SPREAD) ** 2)
        return float(-surprise / 2 - np.log(factor.diagonal()).sum())

    widths = np.array([prior.widths[kind] for kind in WIDTHS])
    best = score(widths)
    for step in (2.0, 2.0, 1.4):
        for kind in np.eye(len(WIDTHS)):
            for factor in (step, 1 / step):
                if (value := score(candidate := widths * factor**kind)) > best:
                    widths, best = candidate, value
                    break
    return replace(prior, widths=dict(zip(WIDTHS, widths.tolist(), strict=True)))
