"""What one tick costs, beside one `pin.rnea` call in the same run.

    python benchmarks/tick.py

A twin's states are recorded in closed loop, then given to a fresh loop, which so does exactly the
same work with no simulator between its ticks. Every guard is on, and the ensemble has five members.
"""

import argparse
import gc
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pinocchio as pin
from campaign import print_table
from rig import FIRST_REPORTED_SEED, TWO_KILOGRAMS, Rig, sines

from simreal_ros import ArmModel, ControlLoop, LoopSettings, Payload, State
from simreal_ros.arrays import Vector
from simreal_ros.calibration import calibrate
from simreal_ros.loop.tick import Tick
from simreal_ros.model.home import home_pose
from simreal_ros.simulation import record
from simreal_ros.simulation.closed_loop import run
from simreal_ros.simulation.twin import Twin

_START, _TICKS, _TURN = 1100, 30_000, 500  # states before the motion, in it, and in a row


def tick_times(rig: Rig, payload: Payload) -> Iterator[Vector]:
    """The durations of a loop's ticks along a trajectory, in s, a turn at a time."""
    model, settings = rig.model, LoopSettings(mode="control")
    twin = Twin(rig.arm, rig.profile, rig.seed)
    twin.set_payload(payload)
    motion = sines(twin.truth().position, _TICKS / twin.rate, rig.seed)
    states, loop = [], ControlLoop(model, settings)
    for index in range(_START + _TICKS):
        if index == _START:
            loop.follow(motion)
        states.append(twin.state()[:4])
        twin.step(loop.step(*states[-1]))

    loop = ControlLoop(model, settings)
    for state in states[:_START]:
        loop.step(*state)
    loop.follow(motion)
    for first in range(_START, len(states), _TURN):
        yield np.array([_timed(loop.step, *state) for state in states[first : first + _TURN]])
        if loop.status.state != State.NOMINAL:
            sys.exit(f"The loop did not stay NOMINAL: {loop.status.text}")


def rnea_times(model: ArmModel) -> Iterator[Vector]:
    """Likewise for `pin.rnea`, in tens so that reading the clock does not flatter the ratio."""
    arm, pose = model.arm.model, home_pose(model.arm)
    data, rnea = arm.createData(), pin.rnea

    def ten_calls() -> None:
        for _ in range(10):
            rnea(arm, data, pose, pose, pose)

    while True:
        yield np.array([_timed(ten_calls) / 10 for _ in range(_TURN // 10)])


def parts(rig: Rig) -> dict[str, float]:
    """The median time of each stage of a tick, in s, with a moving twin between the ticks."""
    loop, twin = rig.start()
    loop.follow(sines(loop.tracking().reference_position, 3.0, rig.seed))
    times: dict[str, list[float]] = {}
    tick: Tick = loop._tick  # noqa: SLF001
    stages = {
        "state validation, reference": (tick, "sense"),
        "control law": (tick.law, "update"),
        "Pinocchio, inverse model, limits": (tick, "drive"),
        "Pinocchio, observer, guards": (tick, "watch"),
        "the corrector, in every fourth tick": (tick, "_correct"),
        "the model's covariance, in every tenth tick": (tick.estimator, "assess"),
        "EKF, in the tick after that": (tick.estimator, "update"),
    }
    for name, (owner, method) in stages.items():
        setattr(owner, method, _logged(getattr(owner, method), times.setdefault(name, [])))
    run(loop, twin, 3.0)
    return {name: float(np.median(values)) for name, values in times.items()}


def chain(count: int, folder: Path) -> Rig:
    """A calibrated arm of `count` like joints, 0.9 m long."""
    length, mass = 0.9 / count, 14.0 / count
    links = "".join(
        f'<link name="link{k}"><inertial><origin xyz="0.01 0 {length / 2}"/><mass value="{mass}"/>'
        '<inertia ixx="0.004" iyy="0.004" izz="0.003" ixy="0" ixz="0" iyz="0"/></inertial></link>'
        for k in range(count + 1)
    )
    joints = "".join(
        f'<joint name="joint{k}" type="revolute"><origin xyz="0 0 {length}"/>'
        f'<parent link="link{k - 1}"/><child link="link{k}"/><axis xyz="0 {1 - k % 2} {k % 2}"/>'
        '<limit lower="-2" upper="2" effort="120" velocity="2.5"/></joint>'
        for k in range(1, count + 1)
    )
    path = folder / f"chain{count}.urdf"
    path.write_text(f'<robot name="chain">{links}{joints}</robot>')
    prior = ArmModel.from_urdf(path)
    twin = Twin(prior.arm, seed=FIRST_REPORTED_SEED)
    motions = [sines(twin.truth().position, 10.0, seed) for seed in range(3)]
    logs = [record(twin, motion.time, motion.position) for motion in motions]
    return Rig(prior.arm, "rigid", FIRST_REPORTED_SEED, calibrate(logs, prior).model)


def help_time() -> float:
    """The median time of `simreal --help`, in s."""
    command = [Path(sys.executable).with_name("simreal"), "--help"]
    return float(np.median([_timed(subprocess.check_output, command) for _ in range(9)]))


def _timed(function: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def _logged(function: Callable[..., object], times: list[float]) -> Callable[..., object]:
    def call(*arguments: object, **keywords: object) -> object:
        start = time.perf_counter()
        result = function(*arguments, **keywords)
        times.append(time.perf_counter() - start)
        return result

    return call


def main() -> None:
    """Print the times, and their ratios."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--keep-in", type=Path, help="a folder in which calibrations are reused")
    rig = Rig.calibrated(FIRST_REPORTED_SEED, keep_in=parser.parse_args().keep_in)
    model = rig.model
    with tempfile.TemporaryDirectory() as folder:
        runs = {
            "tick": tick_times(rig, TWO_KILOGRAMS),
            "tick, chain of 7": tick_times(chain(7, Path(folder)), Payload()),
            "tick, chain of 14": tick_times(chain(14, Path(folder)), Payload()),
            "`pin.rnea`": rnea_times(model),
        }
    gc.disable()  # as good as the node's frozen heap: a tick leaves no cycles
    turns = np.array([[np.resize(t, _TURN) for t in turn] for turn in zip(*runs.values())])  # noqa: B905
    median, p99 = 1e6 * np.percentile(turns, [50, 99], axis=(0, 2))
    print_table(["µs", "median", "p99"], zip(runs, median.round(2), p99.round(2), strict=True))
    print(f"tick / rnea {median[0] / median[3]:.1f} (target 25)")
    print(f"the same, by their means {np.divide(*turns.mean(axis=(0, 2))[[0, 3]]):.1f}")
    print(f"p99 / median {p99[0] / median[0]:.2f} (target 3)")
    print(f"14 joints / 7 {median[2] / median[1]:.2f} (target 2.5)")
    print(f"simreal --help {help_time():.2f} s (target 0.3)\n")
    print_table(["stage", "µs"], ((name, f"{1e6 * t:.1f}") for name, t in parts(rig).items()))


if __name__ == "__main__":
    main()
