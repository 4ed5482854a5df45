"""The fit without effort, the speed of its gradients, and the gap that rollouts show.

    python benchmarks/rollouts.py torque worn servo payload gears speed [--seeds 5]
    python benchmarks/rollouts.py real currents

The first six use simulated twins, which play the quick excitation plan. The fit is given their
positions and commands, and neither effort nor velocity. For the real arms, see docs/data.md.
"""

import argparse
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from campaign import print_table
from real_arms import CUTOFFS, DATA
from rig import ARMS, FIRST_REPORTED_SEED, TWO_KILOGRAMS
from scipy.interpolate import CubicHermiteSpline

from simreal_ros.arrays import Matrix
from simreal_ros.calibration import calibrate
from simreal_ros.calibration.excitation import Request, design_plan
from simreal_ros.calibration.pipeline import Calibration
from simreal_ros.calibration.rollout import Servo
from simreal_ros.calibration.rollout.commands import commanded_parts
from simreal_ros.calibration.rollout.fit import RolloutOptions, calibrate_by_rollouts, pose_problem
from simreal_ros.calibration.rollout.gap import position_gap
from simreal_ros.calibration.rollout.mechanism import STEP
from simreal_ros.calibration.rollout.shooting import Shooting
from simreal_ros.calibration.rollout.solution import ITERATIONS
from simreal_ros.logs import JointLog, read_log
from simreal_ros.model.arm_model import ArmModel
from simreal_ros.model.home import home_pose
from simreal_ros.simulation import record
from simreal_ros.simulation.twin import Twin

TERMS = ("coulomb", "viscous", "armature")
SERVO_BANDWIDTH = 25.0  # rad/s
DRIVE_RATE = 4000.0  # Hz
Fitted = tuple[Twin, Calibration]


@cache
def plan(arm: str) -> tuple[ArmModel, tuple]:
    """The uncalibrated model, and the waypoints of its quick plan."""
    prior = ArmModel.from_urdf(ARMS[arm])
    return prior, design_plan(prior.arm, Request(quick=True)).motion("excitation").sample()[:3]


def commanded(twin: Twin, waypoints: tuple) -> JointLog:
    """Positions and torque commands."""
    return replace(record(twin, *waypoints, commands=True), effort=None, velocity=None)


def targeted(twin: Twin, waypoints: tuple, servo: Servo, period: float, late: float) -> JointLog:
    """Positions and targets every `period` s, of a PD loop that gets each target `late` s on."""
    stamps = np.arange(*waypoints[0][[0, -1]], period)
    targets, positions = CubicHermiteSpline(*waypoints)(stamps), []
    steps, waiting = round(period * twin.rate), round(late * twin.rate)
    for step in range(steps * len(stamps)):
        if step % steps == 0:
            positions.append(twin.state().position)
        now, target = twin.truth(), targets[max(step - waiting, 0) // steps]
        twin.step(servo.stiffness * (target - now.position) - servo.damping * now.velocity)
    return JointLog(twin.joints, stamps, np.array(positions), target=targets)


def fitted(prior: ArmModel, log: JointLog, **choices: object) -> Calibration:
    """As `simreal calibrate --fit rollout --no-residual`."""
    return calibrate_by_rollouts([log], prior, residual=False, options=RolloutOptions(**choices))


def recovery(title: str, fits: Sequence[Fitted]) -> None:
    """Errors of what the fit calls determined, and how often its intervals hold the truth."""
    rows = []
    for term in TERMS:
        pairs = [
            (estimate, twin.hardware.of_joints(term)[twin.joints.index(estimate.subject)])
            for twin, result in fits
            for estimate in result.estimates
            if estimate.name == term and estimate.subject in twin.joints
        ]
        errors = [100 * abs(found.value / true - 1) for found, true in pairs if found.determined]
        held = np.mean([found.low <= true <= found.high for found, true in pairs])
        rows.append((term, f"{len(errors)} of {len(pairs)}", _spread(errors, "%"), f"{held:.0%}"))
    timing = [
        (found.model.delay - true.delay - true.state_delay, found.model.lag - true.lag)
        for true, found in ((twin.hardware, result) for twin, result in fits)
    ]
    for name, errors in (("delay", [1, 0]), ("lag", [0, 1]), ("delay and lag", [1, 1])):
        rows.append((name, "", _spread(1e3 * np.abs(np.dot(timing, errors)), "ms"), ""))
    joints = [joint for _, result in fits for joint in result.rollout.joints.values()]
    shown = sum(bool(joint.stiffness or joint.backlash) for joint in joints)
    print(f"{title}, {len(fits)} simulated twins. Gears shown on {shown} of {len(joints)} joints.")
    print_table(("parameter", "determined", "median (worst) error", "interval holds"), rows)


def torque(arm: str, numbers: range, profile: str = "rigid") -> None:
    """From torque commands."""
    prior, waypoints = plan(arm)
    twins = (Twin(prior.arm, profile, seed) for seed in numbers)
    recovery(profile, [(twin, fitted(prior, commanded(twin, waypoints))) for twin in twins])


def worn(arm: str, numbers: range) -> None:
    """The same on arms with effects that the model lacks."""
    torque(arm, numbers, "worn")


def servo(arm: str, numbers: range) -> None:
    """From position targets, with the twin's delay outside the servo's loop and inside it."""
    prior, waypoints = plan(arm)
    inertia = np.diag(prior.arm.mass_matrix(home_pose(prior.arm)) + prior.drive.armature_matrix)
    gains = Servo(inertia * SERVO_BANDWIDTH**2, 1.4 * inertia * SERVO_BANDWIDTH)
    fits: dict[str, list[Fitted]] = {}
    for seed in numbers:
        start = waypoints[1][0]
        twin = Twin(prior.arm, "rigid", seed, position=start)
        bus = twin.hardware.delay + twin.hardware.lag
        prompt = replace(twin.hardware, delay=0.0, lag=0.0)
        drive = Twin(prior.arm, prompt, seed, DRIVE_RATE, position=start)
        with_bus = Twin(prior.arm, replace(prompt, delay=bus), seed)  # what that log shows
        loops = (
            (
                "in the drive",
                with_bus,
                targeted(drive, waypoints, gains, 0.008, bus),
                1 / DRIVE_RATE,
            ),
            ("over the bus", twin, targeted(twin, waypoints, gains, 0.001, 0.0), bus + 0.0005),
        )
        for where, true, log, delay in loops:
            for how, given in (("given", delay), ("fitted", None)):
                result = fitted(prior, log, servo=gains, servo_delay=given, gears=False)
                fits.setdefault(f"Loop {where}, its delay {how}", []).append((true, result))
    for title, results in fits.items():
        recovery(title, results)


def payload(arm: str, numbers: range) -> None:
    """From one run without and one with 2 kg."""
    prior, waypoints = plan(arm)
    rows = []
    for seed in numbers:
        twin = Twin(prior.arm, "rigid", seed)
        empty = commanded(twin, waypoints)
        twin.set_payload(TWO_KILOGRAMS)
        found = fitted(prior, empty, loaded=[commanded(twin, waypoints)], gears=False).rollout
        off = np.linalg.norm(found.payload_center - TWO_KILOGRAMS.center)
        rows.append((seed, found.payload_mass.text(1e3), f"{1e3 * off:.2f}"))
    print_table(("simulated twin", "mass of 2000 g", "error of its centre, mm"), rows)


def gears(arm: str, numbers: range) -> None:
    """On twins whose only flaws are backlash and elasticity."""
    prior, waypoints = plan(arm)
    twins = [Twin(prior.arm, "worn", seed, effects=("backlash", "elasticity")) for seed in numbers]
    fits = [(twin, fitted(prior, commanded(twin, waypoints))) for twin in twins]
    recovery("flexible", fits)
    joints = [joint for _, result in fits for joint in result.rollout.joints.values()]
    drives, rows = [twin.hardware.drives for twin in twins], []
    for term, truths in (
        ("stiffness", np.ravel([1 / each.compliance for each in drives])),
        ("backlash", np.ravel([each.backlash for each in drives])),
    ):
        pairs = zip((getattr(joint, term) for joint in joints), truths, strict=True)
        errors = [100 * abs(found.value / true - 1) for found, true in pairs if found]
        rows.append((term, f"{len(errors)} of {len(joints)}", _spread(errors, "%")))
    print_table(("parameter", "shown", "median (worst) error"), rows)


class Differenced(Shooting):
    """The same fit, with one further rollout of a window for each column of its Jacobian.

    Forward differences; the nudged mechanisms are built once for each iteration, and a window's
    input is worked out again only where the timing changes.
    """

    def jacobian(self, index: int) -> Matrix:
        """As `Shooting.jacobian`."""
        window, rollout, values = self.windows[index], self.best.rollouts[index], self.best.values
        if index == 0:
            self._nudges = 1e-6 * np.maximum(np.abs(values), 1e-2)
            moved = values + np.diag(self._nudges)
            self._moved = [
                (self.unknowns.mechanism(v, False), self.unknowns.timing(v)) for v in moved
            ]
        start, timing = rollout.states[0], self.unknowns.timing(values)
        torque = cache(lambda when: window.part.torque(window.start, STEP, window.steps, when)[0])
        nudges = np.r_[np.full(len(start), 1e-8), self._nudges]
        runs = [(rollout.mechanism, start + 1e-8 * unit, timing) for unit in np.eye(len(start))]
        runs += [(mechanism, start, when) for mechanism, when in self._moved]
        changes = [
            window.sampling @ (mechanism.roll_out(state, torque(when)).position - rollout.position)
            for mechanism, state, when in runs
        ]
        return np.reshape(changes, (len(runs), -1)).T / nudges


def speed(arm: str, numbers: range) -> None:
    """CPU time of the Gauss-Newton fit, from the same first guess, on the first twin."""
    prior, waypoints = plan(arm)
    twin = Twin(prior.arm, "rigid", numbers[0])
    parts, began = commanded_parts([commanded(twin, waypoints)], prior), time.process_time()
    problem, _ = pose_problem(parts, prior, RolloutOptions())
    unknowns, rows = problem.unknowns(), []
    print(f"The first guess took {time.process_time() - began:.1f} CPU s.")
    print(f"{len(problem.windows)} windows, {len(unknowns.start)} unknowns, simulated.")
    for name, method in (("exact", Shooting), ("finite differences", Differenced)):
        began = time.process_time()
        fit = method(unknowns, problem.windows, unknowns.before, unknowns.start)
        fit.solve(ITERATIONS)
        spent, drive = time.process_time() - began, unknowns.model(fit.best.values).drive
        worst = max(
            np.abs(drive.of_joints(t) / twin.hardware.of_joints(t) - 1).max() for t in TERMS
        )
        rows.append((name, f"{spent:.1f}", fit.iterations, f"{worst:.2%}"))
    print_table(("gradients", "CPU s", "iterations", "worst friction or armature"), rows)


def real(*_: object) -> None:
    """What `simreal evaluate` gives on each real arm's held-out log."""
    header = ("arm", "after", "URDF", "identified", "with corrector", "corrected / URDF")
    print("RMS position error in mrad: over all joints (over the first three).")
    print_table(header, [row for name in CUTOFFS for row in _real_gap(name)])


def currents(*_: object) -> None:
    """Both fits on the real arms that report motor torque, which stands in for their commands."""
    rows = []
    for name in ("ur10", "tx40"):
        prior, (training,), held_out = _real_logs(name)
        sent = replace(training, command=training.effort, effort=None)
        results = (
            calibrate([training], prior, residual=False, validation=[held_out]),
            calibrate_by_rollouts([sent], prior, residual=False, validation=[held_out]),
        )
        errors = [result.validation.summary() for result in results]
        figures = (errors[0]["rmse_urdf"], *(error["rmse_physics"] for error in errors))
        rows.append([name, *(f"{figure:.2f}" for figure in figures)])
    print_table(("held-out torque RMSE, Nm", "URDF", "--fit effort", "--fit rollout"), rows)


def _real_logs(name: str) -> tuple[ArmModel, list[JointLog], JointLog]:
    prior = ArmModel.from_urdf(DATA / name / f"{name}.urdf")
    training = [read_log(path, prior.joints) for path in sorted((DATA / name).glob("train*.csv"))]
    return prior, training, read_log(DATA / name / "test.csv", prior.joints)


def _real_gap(name: str) -> Iterator[list[str]]:
    prior, training, held_out = _real_logs(name)
    gap = position_gap([held_out], calibrate(training, prior).model)
    for row, horizon in enumerate(gap.horizons):
        errors = 1e3 * np.array([error[row] for error in gap.errors.values()])
        whole, base = (np.sqrt(np.mean(part**2, axis=1)) for part in (errors, errors[:, :3]))
        cells = [f"{a:.1f} ({b:.1f})" for a, b in zip(whole, base, strict=True)]
        ratio = f"{whole[-1] / whole[0]:.3f} ({base[-1] / base[0]:.3f})"
        yield [name, f"{horizon:g} s", *cells, ratio]


def _spread(errors: Sequence[float], unit: str) -> str:
    return f"{np.median(errors):.2f} {unit} ({max(errors):.2f})" if len(errors) else ""


CAMPAIGNS = {
    run.__name__: run for run in (torque, worn, servo, payload, gears, speed, real, currents)
}


def main() -> None:
    """Run the chosen campaigns."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("campaigns", nargs="+", choices=CAMPAIGNS)
    parser.add_argument("--seeds", type=int, default=5, help="How many twins.")
    parser.add_argument("--first-seed", type=int, default=FIRST_REPORTED_SEED)
    parser.add_argument("--arm", choices=ARMS, default="default")
    options = parser.parse_args()
    if {"real", "currents"} & set(options.campaigns) and not DATA.is_dir():
        parser.error(f"No recordings in {DATA}: set SIMREAL_DATA (see docs/data.md).")
    for name in options.campaigns:
        CAMPAIGNS[name](options.arm, range(options.first_seed, options.first_seed + options.seeds))


if __name__ == "__main__":
    main()
