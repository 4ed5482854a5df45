"""Held-out torque error on six real arms, beside the URDF and ordinary least squares.

    python benchmarks/real_arms.py [--residual | --splits] [ARM ...]

The recordings are not in the repository: see docs/data.md. Each arm is calibrated with default
options on its train*.csv. Every torque on test.csv is then resampled evenly, low-passed and trimmed
alike. The baseline shares no code with the calibration.

`--splits` never opens test.csv, so it is the one to judge a change of method by.
"""

import argparse
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pinocchio as pin
from scipy import linalg, ndimage, signal

from simreal_ros.arrays import Matrix
from simreal_ros.calibration import calibrate, predict
from simreal_ros.logs import JointLog, read_log
from simreal_ros.logs.samples import select
from simreal_ros.model.arm import Arm
from simreal_ros.model.arm_model import ArmModel

DATA = Path(os.environ.get("SIMREAL_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))
CUTOFFS = {"ur10": 5.0, "tx40": 20.0, "lwr4": 5.0, "panda": 5.0}  # Hz, of the score
SCORED = CUTOFFS | {"gen3": 5.0, "tiago": 5.0}
JOINTS = {"tiago": [f"arm_{number}_joint" for number in range(1, 8)]}  # without its torso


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
    prior = ArmModel.from_urdf(DATA / name / f"{name}.urdf", JOINTS.get(name))
    arm, cutoff = prior.arm, SCORED[name]
    training = [read_log(path, arm.joints) for path in sorted((DATA / name).glob("train*.csv"))]
    model = calibrate(training, prior, residual).model

    log = read_log(DATA / name / "test.csv", arm.joints)
    test = Scored(log, arm, cutoff)
    links = arm.link_parameters.ravel()
    urdf = test.rmse(test.filtered(test.rows[..., : len(links)] @ links))
    fitted = least_squares(arm, [Scored(each, arm, cutoff) for each in training], test)
    baseline = test.rmse(test.filtered(fitted))
    cells = [name, f"{urdf:.3f}", f"{baseline:.3f}"]
    motion = replace(log, effort=None)
    ways = [(motion, False), *[(motion, True)] * residual, (replace(motion, velocity=None), True)]
    for given, corrected in ways:
        ours = test.rmse(test.resampled(predict(model, given, corrected).effort))
        cells.append(f"{ours:.3f} ({ours / baseline:.3f})")
    return f"| {' | '.join(cells)} |"


def split_ratios(name: str) -> Iterator[float]:
    """RMSE over that of least squares, beyond the poses that both were fitted on.

    For joints 2 to 4 and each direction, the fit has the 65 % of the first training log that lies
    furthest that way, and the test the 20 % that lies furthest the other way.
    """
    prior = ArmModel.from_urdf(DATA / name / f"{name}.urdf", JOINTS.get(name))
    arm, cutoff = prior.arm, SCORED[name]
    log = read_log(min((DATA / name).glob("train*.csv")), arm.joints)
    test = Scored(log, arm, cutoff)
    rows = np.arange(len(log.time))[test.kept]
    for angle in np.hstack([log.position[:, 1:4], -log.position[:, 1:4]]).T:
        spans = ndimage.find_objects(ndimage.label(angle < np.quantile(angle, 0.65))[0])
        parts = [select(log, span) for (span,) in spans if np.ptp(log.time[span]) > 1.2]
        test.kept = rows[angle[rows] > np.quantile(angle, 0.8)]
        model = calibrate(parts, prior, residual=False, trust_logs=True).model
        fitted = least_squares(arm, [Scored(part, arm, cutoff) for part in parts], test)
        ours = test.resampled(predict(model, replace(log, effort=None)).effort)
        yield test.rmse(ours) / test.rmse(test.filtered(fitted))


def main() -> None:
    """Print RMSE in Nm, and in brackets its ratio to least squares."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("arms", nargs="*", default=list(SCORED))
    parser.add_argument("--residual", action="store_true", help="also train the corrector")
    parser.add_argument("--splits", action="store_true", help="extrapolate within training logs")
    options = parser.parse_args()
    if not DATA.is_dir():
        parser.error(f"No recordings in {DATA}: set SIMREAL_DATA (see docs/data.md).")
    if options.splits:
        for name in options.arms:
            # The TX40's 5 s are too short to cut up, and parts of the TIAGo's have no wrist effort.
            if name not in ("tx40", "tiago"):
                print(name, np.round(sorted(split_ratios(name)), 2), flush=True)
        return
    ways = ["identified", *["with corrector"] * options.residual, "from positions alone"]
    print(f"| arm | URDF | least squares | {' | '.join(ways)} |")
    for name in options.arms:
        print(score(name, options.residual), flush=True)


if __name__ == "__main__":
    main()
