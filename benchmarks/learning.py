"""What learning on line gains, on recordings of real arms and on twins.

    python benchmarks/learning.py real|pushes [--keep-in DIR] [ARM ...]
    python benchmarks/learning.py tare [--first-seed N] [--seeds N] [--profile NAME]

`real` replays each contact-free test log, on its calibrated model and on the bare URDF, with
learning on and off. `pushes` does so with simulated pushes on the tool added to the effort. `tare`
weighs 2 kg on twins with a bare URDF, after a minute's work with the tool stated as empty.
"""

import argparse
from itertools import groupby
from pathlib import Path

import numpy as np
from campaign import print_table
from contact import calibrated, described, detected, pushes, statuses
from real_arms import DATA, SCORED
from rig import FIRST_REPORTED_SEED, TWO_KILOGRAMS, Rig, point_to_point, sines

from simreal_ros import ArmModel, ControlLoop, LoopSettings, Payload, Reason
from simreal_ros.estimation.learned import INTERVAL_SIGMAS
from simreal_ros.logs import JointLog, read_log
from simreal_ros.loop.replay import Replayed, replay
from simreal_ros.safety.state_machine import STARTING_TIME
from simreal_ros.simulation.closed_loop import run

FORCES = (4, 8, 16, 32, 64)  # N
TITLES = (
    "external torque, off, Nm", "on / off", "90 % interval, off", "on", "false stops, off", "on",
    "empty tool, sigmas, off", "on",
)  # fmt: skip
_SETTLING = 5.0  # s that the interval gets
_OFF_AND_ON = [LoopSettings(learning={"enabled": enabled}) for enabled in (False, True)]


def figures(model: ArmModel, log: JointLog) -> list[str]:
    """The cells under `TITLES`."""
    runs = [next(replay(ControlLoop(model, each), [log])) for each in _OFF_AND_ON]
    time = log.time - log.time[0]
    off, on = (np.sqrt(np.mean(r.external_torque[time > STARTING_TIME] ** 2)) for r in runs)
    inside = [np.abs(r.external_torque) <= INTERVAL_SIGMAS * r.stddev for r in runs]
    late = time > _SETTLING
    return [
        f"{off:.3f}",
        f"{on / off:.3f}",
        *(f"{each[late].mean():.1%}" if late.any() else "too short" for each in inside),
        *(str(_stops(each)) for each in runs),
        *(f"{each.mass[-1] / each.mass_stddev[-1]:.1f}" for each in runs),
    ]


def pushes_found(model: ArmModel, log: JointLog) -> list[str]:
    """The number of pushes, and how many are found at each of `FORCES`, learning off and on."""
    stopped = [[status.stopped for status in statuses(model, log, each)] for each in _OFF_AND_ON]
    windows, torque = pushes(model, log, np.any(stopped, axis=0), seed=0)
    counts = [
        [str(detected(model, log, windows, force * torque, each).sum()) for each in _OFF_AND_ON]
        for force in FORCES
    ]
    return [str(len(windows)), *map(" / ".join, counts)]


def _stops(result: Replayed) -> int:
    reasons = (status.reason if status.stopped else None for status in result.statuses)
    return sum(reason in (Reason.CONTACT, Reason.DISAGREEMENT) for reason, _ in groupby(reasons))


def weigh_after_work(rig: Rig, work: float, *, learning: bool) -> tuple[float, float, bool]:
    """The mass's error and standard deviation in kg, and whether the arm was stopped."""
    loop, twin = rig.start(learning={"enabled": learning})
    home = loop.tracking().reference_position
    loop.set_payload(Payload())
    for motion in (sines, point_to_point):
        if not loop.status.stopped:
            loop.follow(motion(home, work / 2, rig.seed + 1))
            run(loop, twin, work / 2 + 0.1)
    if not loop.status.stopped:
        loop.follow(sines(home, 8.0, rig.seed))
        run(loop, twin, 2.0)
        loop.expect_payload()
        run(loop, twin, 0.3)
        twin.set_payload(TWO_KILOGRAMS)
        run(loop, twin, 4.0)
    found = loop.payload()
    return found.mass - TWO_KILOGRAMS.mass, found.mass_stddev, loop.status.stopped


def main() -> None:
    """Print one table."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study", choices=["real", "pushes", "tare"])
    parser.add_argument("arms", nargs="*", default=list(SCORED))
    parser.add_argument("--keep-in", type=Path, help="a folder in which calibrations are reused")
    parser.add_argument("--first-seed", type=int, default=FIRST_REPORTED_SEED)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--profile", default="rigid")
    parser.add_argument("--off", action="store_true", help="`tare` without learning")
    options = parser.parse_intermixed_args()
    rows = []
    if options.study == "tare":
        for seed in range(options.first_seed, options.first_seed + options.seeds):
            rig = Rig.bare(seed, profile=options.profile)
            error, stddev, stopped = weigh_after_work(rig, 60.0, learning=not options.off)
            rows.append([seed, f"{1e3 * error:.0f}", f"{1e3 * stddev:.0f}", stopped])
        print_table(["simulated twin", "mass error, g", "standard deviation, g", "stopped"], rows)
        return
    if not DATA.is_dir():
        parser.error(f"No recordings in {DATA}: set SIMREAL_DATA (see docs/data.md).")
    cells, titles = figures, TITLES
    if options.study == "pushes":
        cells, titles = pushes_found, ("pushes", *(f"{force} N, off / on" for force in FORCES))
    for name in options.arms:
        models = {"calibrated": calibrated(name, options.keep_in), "bare URDF": described(name)}
        log = read_log(DATA / name / "test.csv", described(name).joints)
        rows += [[name, kind, *cells(model, log)] for kind, model in models.items()]
    print_table(["arm", "model", *titles], rows)


if __name__ == "__main__":
    main()
