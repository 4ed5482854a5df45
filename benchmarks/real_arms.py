"""Held-out torque error on four real arms, beside the URDF and ordinary least squares.

    python benchmarks/real_arms.py [--residual] [ARM ...]

The recordings are not in the repository: see docs/data.md. Each arm is calibrated with default
options on its train*.csv. Every torque on test.csv is then resampled evenly, low-passed and trimmed
alike. The baseline shares no code with the calibration.
"""

import argparse
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pinocchio as pin
from scipy import linalg, signal

from simreal_ros.arrays import Matrix
from simreal_ros.calibration import calibrate, predict
from simreal_ros.logs import JointLog, read_log
from simreal_ros.model.arm import Arm
from simreal_ros.model.arm_model import ArmModel

DATA = Path(os.environ.get("SIMREAL_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))
CUTOFFS = {"ur10": 5.0, "tx40": 20.0, "lwr4": 5.0, "panda": 5.0}  # Hz, of the score


class Scored:
    """A log as the score and the baseline see it."""

    def __init__(self, log: JointLog, arm: Arm, cutoff: float) -> None:
        self.time = log.time
        rate = (len(log.time) - 1) / np.ptp(log.time)
        self.filter = signal.butter(4, cutoff, fs=rate, output="sos")
        edge = round(2.5 * rate / cutoff)
        self.kept = slice(edge, -edge, max(1, int(rate / (20 * cutoff))))
        self.torque = self.resampled(log.effort)
        position = self.resampled(log.position)
        slope = np.gradient(position, 1 / rate, axis=0)
        velocity = slope if log.velocity is None else self.resampled(log.velocity)
        self.rows = regressor(arm, position, velocity, np.gradient(velocity, 1 / rate, axis=0))

    def resampled(self, values: Matrix) -> Matrix:
        """On an even grid, and filtered."""
        grid = np.linspace(self.time[0], self.time[-1], len(self.time))
        return self.filtered(np.column_stack([np.interp(grid, self.time, v) for v in values.T]))

    def filtered(self, values: Matrix) -> Matrix:
        """Without phase shift."""
        return signal.sosfiltfilt(self.filter, values, axis=0)

    def rmse(self, torque: Matrix) -> float:
        """Of a filtered torque, pooled over the joints."""
        return float(np.sqrt(np.mean((torque - self.torque)[self.kept] ** 2)))


def regressor(arm: Arm, position: Matrix, velocity: Matrix, acceleration: Matrix) -> Matrix:
    """Links, armature, viscous and Coulomb friction, and offset: (samples, joints, parameters)."""
    data, states = arm.model.createData(), zip(position, velocity, acceleration, strict=True)
    links = [pin.computeJointTorqueRegressor(arm.model, data, *state).copy() for state in states]
    terms = (acceleration, velocity, np.sign(velocity), np.ones_like(velocity))
    return np.concatenate([links, *(t[..., None] * np.eye(t.shape[1]) for t in terms)], axis=2)


def least_squares(arm: Arm, logs: list[Scored], test: Scored) -> Matrix:
    """The torque on `test` of an unweighted fit of the base parameters."""
    anywhere = regressor(arm, *np.random.default_rng(0).uniform(-3, 3, (3, 300, len(arm.joints))))
    triangle, pivots = linalg.qr(np.concatenate(anywhere), mode="r", pivoting=True)
    base = pivots[np.abs(np.diag(triangle)) > 1e-6 * abs(triangle[0, 0])]
    rows = np.concatenate([log.rows[log.kept][..., base] for log in logs]).reshape(-1, len(base))
    torque = np.concatenate([log.torque[log.kept] for log in logs]).ravel()
    return test.rows[..., base] @ np.linalg.lstsq(rows, torque, rcond=None)[0]


def score(name: str, residual: bool) -> str:
    """One row of the table."""
    prior = ArmModel.from_urdf(DATA / name / f"{name}.urdf")
    arm, cutoff = prior.arm, CUTOFFS[name]
    training = [read_log(path, arm.joints) for path in sorted((DATA / name).glob("train*.csv"))]
    model = calibrate(training, prior, residual).model

    log = read_log(DATA / name / "test.csv", arm.joints)
    test = Scored(log, arm, cutoff)
    links = arm.link_parameters.ravel()
    urdf = test.rmse(test.filtered(test.rows[..., : len(links)] @ links))
    fitted = least_squares(arm, [Scored(each, arm, cutoff) for each in training], test)
    baseline = test.rmse(test.filtered(fitted))
    cells = [name, f"{urdf:.3f}", f"{baseline:.3f}"]
    for corrected in (False, True) if residual else (False,):
        ours = test.rmse(
            test.resampled(predict(model, replace(log, effort=None), corrected).effort)
        )
        cells.append(f"{ours:.3f} ({ours / baseline:.3f})")
    return f"| {' | '.join(cells)} |"


def main() -> None:
    """Print RMSE in Nm, and in brackets its ratio to least squares."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("arms", nargs="*", default=list(CUTOFFS))
    parser.add_argument("--residual", action="store_true", help="also train the corrector")
    options = parser.parse_args()
    if not DATA.is_dir():
        parser.error(f"No recordings in {DATA}: set SIMREAL_DATA (see docs/data.md).")
    print("| arm | URDF | least squares | identified |" + " with corrector |" * options.residual)
    for name in options.arms:
        print(score(name, options.residual), flush=True)


if __name__ == "__main__":
    main()
