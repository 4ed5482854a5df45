"""What the residual corrector gains, and how well its uncertainty is calibrated.

    python benchmarks/corrector.py twins [--twins 3] [--motion plan|quick|sines] [--profile worn]
    python benchmarks/corrector.py real
    python benchmarks/corrector.py speed

Twins are of the default arm. docs/results.md explains each figure.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pinocchio as pin
from corrector_motions import Path, Room, point_to_point, sines, streamed
from real_arms import CUTOFFS, DATA, Scored
from rig import FIRST_REPORTED_SEED
from scipy.stats import mannwhitneyu

from simreal_ros.arrays import Matrix, Vector
from simreal_ros.calibration import calibrate, evaluate, predict
from simreal_ros.calibration.ensemble import (
    EnsembleOptions,
    Residuals,
    assess_corrector,
    fit_corrector,
)
from simreal_ros.calibration.excitation import Request, design_plan
from simreal_ros.logs import JointLog, read_log
from simreal_ros.model.arm_model import ArmModel
from simreal_ros.model.corrector import Corrector
from simreal_ros.model.home import home_pose
from simreal_ros.model.uncertainty import DISAGREEMENT, SCORE
from simreal_ros.simulation import default_arm_path, record
from simreal_ros.simulation.twin import Twin

EACH_KIND = 600.0  # s; six kinds of ordinary work make an hour


def motions(prior: ArmModel, kind: str, seed: int) -> tuple[Path, Path]:
    """One to calibrate on, and another to test on."""
    if kind == "sines":
        ones, rng = np.ones(len(prior.joints)), np.random.default_rng(seed)
        room = Room(home_pose(prior.arm), 0.7 * ones, 1.2 * ones)
        return sines(room, 60, rng), sines(room, 30, rng)
    plan = design_plan(prior.arm, Request(quick=kind == "quick", seed=seed))
    excitation, validation = (plan.motion(name).sample() for name in ("excitation", "validation"))
    return Path(*excitation[:3]), Path(*validation[:3])


def residuals(model: ArmModel, log: JointLog) -> list[Residuals]:
    """Of the physics alone."""
    return [trace.residuals for trace in evaluate([log], replace(model, corrector=None)).traces]


def ordinary_work(room: Room, rng: np.random.Generator) -> Iterator[Path]:
    """Reference motions that must never raise an alarm."""
    yield sines(room, EACH_KIND, rng)
    yield point_to_point(room, EACH_KIND, rng)
    yield point_to_point(room, EACH_KIND, rng, rest=60.0)
    yield sines(room, EACH_KIND / 50, rng).faster(1 / 50)
    yield streamed(room, EACH_KIND, rng)
    yield point_to_point(room.stretched(1.2), EACH_KIND, rng)


def auroc(familiar: Vector, unfamiliar: Vector) -> float:
    """The chance that an unfamiliar sample outscores a familiar one."""
    return float(mannwhitneyu(unfamiliar, familiar).statistic / len(familiar) / len(unfamiliar))


def ood_figures(corrector: Corrector, room: Room, seed: int) -> dict[str, float]:
    """On reference motions in and beyond the `room` of the calibration."""
    rng = np.random.default_rng(seed)

    def ood(path: Path) -> Matrix:
        return corrector.along(*path).ood

    familiar = ood(sines(room, 120, rng))
    shift = 2 * room.reach * (np.arange(len(room.reach)) % 3 == 0)
    unfamiliar = {
        "unseen": ood(sines(replace(room, center=room.center + shift), 120, rng)),
        "2x": ood(sines(room, 120, rng).faster(2)),
    }
    figures = {"hour's peak score": max(ood(p)[:, SCORE].max() for p in ordinary_work(room, rng))}
    for name, other in unfamiliar.items():
        for signal, index in (("disagreement", DISAGREEMENT), ("score", SCORE)):
            figures[f"{name}: AUROC of {signal}"] = auroc(familiar[:, index], other[:, index])
        figures[f"{name}: share above 1"] = np.mean(other[:, SCORE] > 1.0)
        figures[f"{name}: share above hold"] = np.mean(other[:, SCORE] > corrector.hold_score)
    return figures


def twin_figures(prior: ArmModel, profile: str, kind: str, seed: int) -> dict[str, float]:
    """Calibrate one twin, and test it on another motion, again from cold."""
    paths = motions(prior, kind, seed)
    training, test = (record(Twin(prior.arm, profile, seed), *path) for path in paths)
    model = calibrate([training], prior).model
    held_out = residuals(model, test)
    found = assess_corrector(model, held_out)
    forgetful = fit_corrector(model, residuals(model, training), EnsembleOptions(context=False))
    return {
        "RMSE with / without": found.ratio,
        "the same, no context": assess_corrector(
            replace(model, corrector=forgetful), held_out
        ).ratio,
        "90 % interval covers": found.coverage,
        "calibration error": found.calibration_error,
        **ood_figures(Corrector(model), Room.of(paths[0]), seed),
    }


def twins(count: int, profile: str, kind: str) -> None:
    """Print each figure's median and range."""
    prior = ArmModel.from_urdf(default_arm_path())
    rows = [
        twin_figures(prior, profile, kind, FIRST_REPORTED_SEED + index) for index in range(count)
    ]
    print(f"{count} simulated {profile} twins, calibrated on: {kind}")
    for name in rows[0]:
        low, median, high = np.quantile([row[name] for row in rows], [0, 0.5, 1])
        print(f"{name:32} {median:.3f} ({low:.3f} to {high:.3f})")


def real() -> None:
    """Print the figures on each real arm's test.csv."""
    print("| arm | RMSE with / without | 90 % interval covers | outside the trusted region |")
    for name, cutoff in CUTOFFS.items():
        prior = ArmModel.from_urdf(DATA / name / f"{name}.urdf")
        paths = sorted((DATA / name).glob("train*.csv"))
        model = calibrate([read_log(path, prior.joints) for path in paths], prior).model
        log = read_log(DATA / name / "test.csv", prior.joints)
        test = Scored(log, prior.arm, cutoff)
        without, corrected = (
            test.rmse(test.resampled(predict(model, log, residual).effort))
            for residual in (False, True)
        )
        found = assess_corrector(model, residuals(model, log))
        shares = f"{found.coverage:.1%} | {found.unfamiliar:.1%}"
        print(f"| {name} | {corrected / without:.3f} | {shares} |", flush=True)


def speed() -> None:
    """Print the time to train on 5 minutes of a worn twin, and the cost of a step."""
    prior = ArmModel.from_urdf(default_arm_path())
    room = Room.of(motions(prior, "sines", FIRST_REPORTED_SEED)[0])
    path = sines(room, 300, np.random.default_rng(FIRST_REPORTED_SEED))
    log = record(Twin(prior.arm, "worn", FIRST_REPORTED_SEED), *path)
    model = calibrate([log], prior, residual=False).model
    left, start = residuals(model, log), time.process_time()
    corrector = Corrector(replace(model, corrector=fit_corrector(model, left)))
    print(f"training and calibrating on 300 s: {time.process_time() - start:.1f} CPU s")

    arm, data = model.arm.model, model.arm.model.createData()
    position, velocity, plan = path.position[500], path.velocity[500], [x[:32] for x in path]
    costs = median_costs(
        rnea=lambda: pin.rnea(arm, data, position, velocity, velocity),
        step=lambda: corrector.step(0.001, position, velocity),
        survey=lambda: corrector.survey(*plan),
    )
    for name, cost in costs.items():
        print(f"{name}: {1e6 * cost:.1f} us, {cost / costs['rnea']:.1f} times pin.rnea")


def median_costs(**calls: Callable[[], object]) -> dict[str, float]:
    """In s. The calls take turns, so that they share the computer's moods."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(200):
        for name, call in calls.items():
            start = time.perf_counter()
            for _ in range(10):
                call()
            times[name].append((time.perf_counter() - start) / 10)
    return {name: float(np.median(values)) for name, values in times.items()}


def main() -> None:
    """Run one part."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["twins", "real", "speed"])
    parser.add_argument("--twins", type=int, default=3)
    parser.add_argument("--motion", choices=["plan", "quick", "sines"], default="plan")
    parser.add_argument("--profile", choices=["worn", "rigid"], default="worn")
    options = parser.parse_args()
    if options.part == "twins":
        twins(options.twins, options.profile, options.motion)
    elif options.part == "speed":
        speed()
    elif DATA.is_dir():
        real()
    else:
        parser.error(f"No recordings in {DATA}: set SIMREAL_DATA (see docs/data.md).")


if __name__ == "__main__":
    main()
