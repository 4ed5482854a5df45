"""Friction and unexplained torque of real arms beside the twin's, as shares of the effort limit.

    python benchmarks/drive_sizes.py

Every log gets the same plain fit: rigid bodies, armature, viscous and Coulomb friction and an
offset, by least squares on samples where the joint moves. Only training logs are read.
"""

import os
from pathlib import Path

import numpy as np
import pinocchio as pin
from rig import FIRST_REPORTED_SEED
from scipy.signal import butter, sosfiltfilt

from simreal_ros.calibration.excitation import Request, design_plan
from simreal_ros.logs import JointLog, read_log
from simreal_ros.model.arm import Arm
from simreal_ros.simulation import default_arm_path, record
from simreal_ros.simulation.twin import Twin

DATA = Path(os.environ.get("SIMREAL_DATA", Path(__file__).resolve().parents[2] / "shared/data"))
LOGS = {"ur10": "train.csv", "tx40": "train.csv", "lwr4": "train_1.csv", "panda": "train.csv"}
CUTOFF = 10.0  # Hz
MOVING = 0.05  # rad/s


def print_sizes(name: str, arm: Arm, log: JointLog) -> None:
    """One row: the median over the joints of each size."""
    dt = float(np.median(np.diff(log.time)))
    even = np.arange(log.time[0], log.time[-1], dt)
    lowpass = butter(4, CUTOFF, fs=1 / dt, output="sos")
    position, effort = (
        sosfiltfilt(lowpass, [np.interp(even, log.time, joint) for joint in signal.T]).T
        for signal in (log.position, log.effort)
    )
    velocity = np.gradient(position, dt, axis=0)
    signals = np.array([position, velocity, np.gradient(velocity, dt, axis=0), effort])
    edge = round(0.5 / dt)
    *states, effort = signals[:, edge : -edge : max(round(0.02 / dt), 1)].copy()
    _, velocity, acceleration = states

    data, count = arm.model.createData(), len(arm.joints)
    links = [
        pin.computeJointTorqueRegressor(arm.model, data, *s) for s in zip(*states, strict=True)
    ]
    drives = [acceleration, np.ones_like(velocity), velocity, np.sign(velocity)]
    rows = np.concatenate([links, *(d[:, :, None] * np.eye(count) for d in drives)], axis=2)
    moving = np.abs(velocity) > MOVING
    fit = np.linalg.lstsq(rows[moving], effort[moving], rcond=1e-4)[0]
    left = np.sqrt(np.mean((effort - rows @ fit) ** 2, axis=0, where=moving))
    shares = np.median([fit[-count:], fit[-2 * count : -count], left] / arm.limits.effort, axis=1)
    print(f"| {name} | " + " | ".join(f"{100 * share:.2f}" for share in shares) + " |")


if __name__ == "__main__":
    print("| arm | Coulomb, % | viscous at 1 rad/s, % | unexplained, % |\n|---|---|---|---|")
    for folder, file in LOGS.items():
        real = Arm.from_file(DATA / folder / f"{folder}.urdf")
        print_sizes(folder, real, read_log(DATA / folder / file, real.joints))
    default = Arm.from_file(default_arm_path())
    motion = design_plan(default, Request(quick=True)).motion("excitation").sample()
    for profile in ("rigid", "worn"):
        twin = Twin(default, profile, seed=FIRST_REPORTED_SEED)
        print_sizes(f"`{profile}` twin", default, record(twin, *motion[:3]))
