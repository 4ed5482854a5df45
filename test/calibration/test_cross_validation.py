"""The shortcuts of model selection, against the plain formulas that they stand for."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from simreal_ros.calibration.identification.columns import Columns, Form
from simreal_ros.calibration.identification.cross_validation import CrossValidation
from simreal_ros.calibration.identification.equations import Belief, Equations
from simreal_ros.calibration.identification.evidence import most_probable_prior
from simreal_ros.calibration.identification.prior import WIDTHS, Prior
from simreal_ros.calibration.identification.rows import Rows
from simreal_ros.calibration.pipeline import filtered_motions
from simreal_ros.model.drive import Motor
from support.recordings import PRIOR, recording

BEFORE = Prior.around(PRIOR)
PLAIN = tuple(Form(Motor(joint)) for joint in range(3))
WEIGHT = 100.0


@pytest.fixture(scope="module")
def rows():
    motions, cutoff = filtered_motions([recording(10)], PRIOR.joints)
    return Rows(PRIOR.arm, motions, [motion.torque(PRIOR) for motion in motions], cutoff)


@pytest.fixture(scope="module")
def columns(rows):
    return Columns(rows, np.zeros_like(rows.velocity))


def regressor(rows, columns):
    """Shape (rows, joints, parameters)."""
    none = np.zeros(len(rows.torque))
    own = [[column.values.get(joint, none) for joint in range(3)] for column in columns]
    return np.concatenate([rows.rigid.swapaxes(0, 1), np.transpose(own)], axis=2)


def ridge(table, torque, belief):
    table = table.reshape(-1, table.shape[-1])
    precision = belief.precision + WEIGHT * table.T @ table
    pull = belief.precision @ belief.mean + WEIGHT * table.T @ torque.ravel()
    return np.linalg.solve(precision, pull)


def test_sets_that_are_fitted_together_lose_what_each_would_alone(rows, columns):
    leaning = (PLAIN[0].including("asymmetry"), *PLAIN[1:])
    smoother = (*PLAIN[:2], PLAIN[2].reshaped(smoothing=0.03))
    sets = [columns.of(forms) for forms in (PLAIN, leaning, smoother)]
    validation = CrossValidation(Equations(rows, np.full_like(rows.torque, WEIGHT)), BEFORE)
    for chosen, losses in zip(sets, validation.losses(validation.fit(sets)), strict=True):
        table, belief = regressor(rows, chosen), Belief.before(BEFORE, chosen)
        for fold, loss in zip(rows.folds, losses, strict=True):
            values = ridge(np.delete(table, fold, 0), np.delete(rows.torque, fold, 0), belief)
            error = rows.torque[fold] - table[fold] @ values
            assert loss == pytest.approx(WEIGHT * np.sum(error**2, axis=0), rel=1e-5)


def test_friction_that_would_be_negative_is_held_at_zero(rows, columns):
    chosen = columns.of(PLAIN)
    index = [column.key for column in chosen].index((0, "viscous"))
    backwards = replace(chosen[index], values={0: -chosen[index].values[0]})
    validation = CrossValidation(Equations(rows, np.full_like(rows.torque, WEIGHT)), BEFORE)
    others = chosen[:index] + chosen[index + 1 :]
    fits = validation.fit([[*others, backwards], others])
    assert fits.whole[0, -1] == 0.0
    assert fits.partial[0] == pytest.approx(fits.partial[1])


def test_the_chosen_widths_make_the_data_far_more_probable_than_others(rows, columns):
    chosen = columns.of(PLAIN)
    table = regressor(rows, chosen)[::4].reshape(-1, 30 + len(chosen))
    torque = rows.torque[::4].ravel()

    def log_probability(widths):
        belief = Belief.before(replace(BEFORE, widths=widths), chosen)
        covariance = table @ belief.covariance @ table.T + np.eye(len(torque)) / WEIGHT
        surprise = np.sum(np.log([*widths.values()]) ** 2) / 2
        return multivariate_normal.logpdf(torque, table @ belief.mean, covariance) - surprise

    both = np.column_stack([table, torque])
    found = most_probable_prior(BEFORE, chosen, WEIGHT * both.T @ both).widths
    assert log_probability(found) > log_probability(BEFORE.widths)
    for kind in WIDTHS:
        for factor in (0.25, 4.0):
            assert log_probability(found) > log_probability(found | {kind: factor * found[kind]})
