"""Identification on simulated arms: what comes back, how honest the intervals are, and the cost.

    python benchmarks/identification.py recovery [--twins 20]
    python benchmarks/identification.py speed

Both use `rigid` twins of the default arm, playing the quick excitation plan.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from rig import FIRST_REPORTED_SEED

from simreal_ros.arrays import Vector
from simreal_ros.calibration import calibrate
from simreal_ros.calibration.excitation import Request, design_plan
from simreal_ros.calibration.identification.estimates import LINK_PARAMETERS, Estimate
from simreal_ros.logs import JointLog, write_csv
from simreal_ros.logs.samples import select
from simreal_ros.model.arm_model import ArmModel
from simreal_ros.simulation import default_arm_path, record
from simreal_ros.simulation.twin import Twin


def true_value(estimate: Estimate, truth: ArmModel, pose: Vector) -> float:
    """The twin's own figure; 0 for a term or a shared motor that it lacks."""
    if estimate.subject not in truth.joints:
        return 0.0
    joint = truth.joints.index(estimate.subject)
    if estimate.name in LINK_PARAMETERS:
        return truth.arm.link_parameters[joint, LINK_PARAMETERS.index(estimate.name)]
    if estimate.name == "inertia":
        return (truth.arm.mass_matrix(pose) + truth.drive.armature_matrix)[joint, joint]
    if estimate.name == "offset":
        return truth.drive.offset[joint]
    return getattr(truth.drive.motors[joint], estimate.name)


def recovery(prior: ArmModel, waypoints: tuple, twins: int) -> None:
    """Errors of the parameters that the data determined, and coverage of all intervals."""
    errors, covered, timing = defaultdict(list), defaultdict(list), []
    for seed in range(FIRST_REPORTED_SEED, FIRST_REPORTED_SEED + twins):
        twin = Twin(prior.arm, "rigid", seed)
        log, truth = record(twin, *waypoints, commands=True), twin.true_model()
        result = calibrate([log], prior, residual=False)
        timing.append([result.model.delay - truth.delay, result.model.lag - truth.lag])
        for estimate in result.estimates:
            true = true_value(estimate, truth, log.position.mean(axis=0))
            name = "links" if estimate.name in LINK_PARAMETERS else estimate.name
            covered[name].append(estimate.low <= true <= estimate.high)
            if true and estimate.determined and name != "links":
                errors[name].append(100 * abs(estimate.value / true - 1))
    print("| parameter | intervals | covered, % | determined | median error, % | worst, % |")
    for name, hits in covered.items():
        found = errors[name]
        sizes = f"{len(found)} | {np.median(found):.2f} | {max(found):.2f}" if found else " | | "
        print(f"| {name} | {len(hits)} | {100 * np.mean(hits):.0f} | {sizes} |")
    print(f"All intervals: {100 * np.concatenate(list(covered.values())).mean():.1f} % covered.")
    print("Worst error of delay and lag, ms:", (1e3 * np.abs(timing).max(axis=0)).round(3))


def speed(prior: ArmModel, waypoints: tuple) -> None:
    """CPU time and peak memory of the whole command, from CSV to report."""
    lap = record(Twin(prior.arm, "rigid", FIRST_REPORTED_SEED), *waypoints)
    calibrate([lap], prior, residual=False)  # fills the kernels' cache
    for seconds in (60, 600):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "log.csv")
            write_csv(path, repeated(lap, 1000 * seconds))
            arguments = [path, "--urdf", default_arm_path(), "-o", Path(folder, "model")]
            command = [Path(sys.executable).with_name("simreal"), "calibrate", "--no-residual"]
            child = subprocess.Popen([*command, *arguments], stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(child.pid, 0)
        if status:
            sys.exit("simreal calibrate failed.")
        cpu, memory = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20
        print(f"{seconds} s at 1 kHz: {cpu:.1f} CPU s, {memory:.2f} GB", flush=True)


def repeated(lap: JointLog, samples: int) -> JointLog:
    """`lap`, which starts and ends at rest in one pose, over and over."""
    return replace(select(lap, np.arange(samples) % len(lap.time)), time=np.arange(samples) / 1e3)


def main() -> None:
    """Run the chosen campaign."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("campaign", choices=("recovery", "speed"))
    parser.add_argument("--twins", type=int, default=20)
    options = parser.parse_args()
    prior = ArmModel.from_urdf(default_arm_path())
    plan = design_plan(prior.arm, Request(quick=True, seed=FIRST_REPORTED_SEED))
    waypoints = tuple(plan.motion("excitation").sample()[:3])
    if options.campaign == "speed":
        speed(prior, waypoints)
    else:
        recovery(prior, waypoints, options.twins)


if __name__ == "__main__":
    main()
