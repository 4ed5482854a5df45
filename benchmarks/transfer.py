"""How close to its simulator a policy stays on a twin, through simreal_ros and through plain PD.

A 50 Hz policy, or an operational-space controller, runs in closed loop in plain MuJoCo, and twice
on each twin. The gap is the RMS distance of the joint angles from MuJoCo's. Where the simulator
has no gravity, plain PD is given the model's gravity torque, which is the calibrated one.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from campaign import forked, options, print_table, seeds
from rig import Rig

from simreal_ros.arrays import Matrix, Vector
from simreal_ros.control.settings import LoopSettings
from simreal_ros.errors import InputError
from simreal_ros.loop.control_loop import ControlLoop
from simreal_ros.model.arm import Arm
from simreal_ros.model.home import home_pose
from simreal_ros.model.payload import Payload
from simreal_ros.simulation.closed_loop import start
from simreal_ros.simulation.profiles import draw_hardware, rated_torque
from simreal_ros.simulation.transfer import (
    Episode,
    Policy,
    Run,
    in_simulator,
    through_loop,
    through_pd,
)
from simreal_ros.simulation.twin import Twin

_MOVING, _RESTING = 4.0, 1.0  # s; a goal moves for so long, and rest is judged over so long
_DEPTH, _CLEARANCE = 0.02, 0.02  # m


@dataclass(frozen=True)
class Scenario:
    """One row of the results."""

    goals: str  # "smooth", "steps", "rest", "push" or "table"
    stiff: bool = False
    gravity: bool = False
    torque: bool = False
    payload: float = 0.0


SCENARIOS = {
    "soft, smooth": Scenario("smooth"),
    "soft, steps": Scenario("steps"),
    "soft, gravity, smooth": Scenario("smooth", gravity=True),
    "soft, gravity, steps": Scenario("steps", gravity=True),
    "stiff, smooth": Scenario("smooth", stiff=True),
    "stiff, steps": Scenario("steps", stiff=True),
    "15 N push": Scenario("push"),
    "operational space": Scenario("smooth", torque=True),
    "1.5 kg": Scenario("smooth", payload=1.5),
    "rest, soft": Scenario("rest"),
    "rest, operational space": Scenario("rest", torque=True),
    "table, soft": Scenario("table"),
    "table, stiff": Scenario("table", stiff=True),
}


def settings_of(rig: Rig, scenario: Scenario, simulator: str) -> LoopSettings:
    """The simulator has the armature that is usual for such drives, which no one twin has."""
    arm, rated = rig.arm, rated_torque(rig.arm)
    usual = [draw_hardware(arm, "rigid", seed) for seed in range(8)]
    armature, coulomb, viscous = (
        np.mean([each.of_joints(name) for each in usual], axis=0)
        for name in ("armature", "coulomb", "viscous")
    )
    rubbing = float(simulator == "with-friction")
    stiffness = np.interp(rated, (rated.min(), rated.max()), (50.0, 400.0))
    gains = (stiffness, stiffness / 10) if scenario.stiff else ([80.0], [4.0])
    return LoopSettings(
        mode="control",
        control_law="torque" if scenario.torque else "joint_impedance",
        impedance={}
        if scenario.torque
        else {"stiffness": list(gains[0]), "damping": list(gains[1])},
        ideal_arm={
            "gravity": scenario.gravity,
            "armature": [0.1] if simulator == "light" else list(armature),
            "friction": list(rubbing * coulomb),
            "damping": list(rubbing * viscous),
        },
    )


def goals_of(arm: Arm, kind: str, seed: int) -> Callable[[float], Vector]:
    """The pose that the policy is asked for at each time."""
    home, random = home_pose(arm), np.random.default_rng([seed, 14])
    frequency, amplitude, phase = random.uniform(
        [[0.15], [0.1], [0.0]], [[0.4], [0.3], [2 * np.pi]], (3, len(home))
    )
    steps, down = random.uniform(-0.08, 0.08, (8, len(home))), home.copy()
    depth = arm.tool_pose(home)[:3, 3] - [0.0, 0.0, _CLEARANCE + _DEPTH]
    for _ in range(5):
        down += np.linalg.pinv(arm.tool_jacobian(down)[:3]) @ (depth - arm.tool_pose(down)[:3, 3])

    def eased(share: float) -> float:
        return 0.5 - 0.5 * np.cos(np.pi * min(share, 1.0))

    def wave(time: float) -> Vector:
        return home + eased(time) * amplitude * np.sin(2 * np.pi * frequency * time + phase)

    return {
        "smooth": wave,
        "steps": lambda time: home + steps[int(time)],
        "rest": lambda time: home + eased(time) * steps[0],
        "push": lambda _: home,
        "table": lambda time: home + eased(time / 1.5) * (down - home),
    }[kind]


def joint_policy(arm: Arm, settings: LoopSettings, goal: Callable[[float], Vector]) -> Policy:
    """As a trained one does, it overshoots its goal, saturates, damps, and allows for the sag."""
    sag = settings.ideal_arm.gravity / np.array(settings.impedance.stiffness)

    def act(time: float, position: Vector, velocity: Vector) -> Vector:
        reach = 0.2 * np.tanh(1.25 * (goal(time) - position) / 0.2) - 0.03 * velocity
        return position + reach + sag * arm.gravity_torque(position)

    return act


def operational_space(arm: Arm, settings: LoopSettings, goal: Callable[[float], Vector]) -> Policy:
    """Khatib's law for the tool's position at 10 rad/s, with a posture in its null space."""
    armature = np.diag(np.resize(settings.ideal_arm.armature, len(arm.joints)))

    def act(time: float, position: Vector, velocity: Vector) -> Vector:
        mass, jacobian = arm.mass_matrix(position) + armature, arm.tool_jacobian(position)[:3]
        mobility = np.linalg.solve(mass, jacobian.T)
        inertia, wanted = np.linalg.inv(jacobian @ mobility), goal(time)
        error = arm.tool_pose(wanted)[:3, 3] - arm.tool_pose(position)[:3, 3]
        posture = mass @ (100.0 * (wanted - position) - 20.0 * velocity)
        task = 100.0 * error - 20.0 * jacobian @ velocity - mobility.T @ posture
        return posture + jacobian.T @ inertia @ task

    return act


def episode_of(rig: Rig, scenario: Scenario, settings: LoopSettings) -> Episode:
    """What happens in the simulator and on the twin alike."""
    arm, goal = rig.arm, goals_of(rig.arm, scenario.goals, rig.seed)
    policy = (operational_space if scenario.torque else joint_policy)(arm, settings, goal)
    episode = Episode(policy, 200.0 if scenario.torque else 50.0, _MOVING)
    if scenario.goals == "push":
        direction = np.random.default_rng([rig.seed, 15]).normal(size=3)
        return replace(
            episode, push=15.0 * direction / np.linalg.norm(direction), pushed=(0.5, 2.5)
        )
    if scenario.goals == "table":
        return replace(episode, table=arm.tool_pose(home_pose(arm))[2, 3] - _CLEARANCE)
    if scenario.goals == "rest":  # targets as they are: a policy's feedback would stir the arm
        still = policy if scenario.torque else lambda time, *_: goal(time)
        return replace(episode, policy=still, duration=1.5 * _MOVING)
    return episode


def trials(
    rig: Rig, names: Iterable[str], simulator: str = "frictionless"
) -> Iterator[tuple[str, dict[str, Any]]]:
    """The figures of each scenario on one twin, for the simulator, plain PD and the loop.

    Scenarios with the same settings go on from one start-up, each in its own copy of the process.
    """
    started: dict[Scenario, tuple[Twin, ControlLoop]] = {}
    for name in names:
        scenario = SCENARIOS[name]
        settings, setup = settings_of(rig, scenario, simulator), replace(scenario, goals="")
        if setup not in started:
            try:
                started[setup] = twin, loop = _twin(rig, setup), ControlLoop(rig.model, settings)
            except InputError as error:
                yield name, {"refused": str(error)}
                continue
            start(loop, twin)
        episode = episode_of(rig, scenario, settings)
        runs = {
            "simulator": in_simulator(rig.arm, settings, episode),
            "plain": through_pd(_twin(rig, setup), rig.model, settings, episode),
            "simreal": forked(partial(through_loop, *started[setup], episode)),
        }
        yield name, {way: _figures(run, runs["simulator"].position) for way, run in runs.items()}


def _twin(rig: Rig, scenario: Scenario) -> Twin:
    twin = Twin(rig.arm, rig.profile, rig.seed)
    twin.set_payload(Payload.point(scenario.payload, (0.0, 0.0, 0.05)))
    return twin


def _figures(run: Run, simulated: Matrix) -> dict[str, Any]:
    last = slice(-round(1000 * _RESTING), None)
    return {
        "gap": 1e3 * run.gap(simulated),
        "swing": 1e3 * float(np.ptp(run.position[last], axis=0).max()),
        "force": float(run.force[last].mean()),
        "ripple": float(run.force[last].std()),
        "stop": run.stop,
        "limited": run.limited,
    }


def _print(results: dict[str, list[dict[str, Any]]]) -> None:
    def spread(values: Vector, digits: int = 2) -> str:
        return f"{np.median(values):.{digits}f} ({values[np.abs(values).argmax()]:.{digits}f})"

    gaps, rests, tables = [], [], []
    for name, tried in results.items():
        for refusal in [each["refused"] for each in tried if "refused" in each][:1]:
            print(f"{name}: {sum('refused' in each for each in tried)} refused. {refusal}")
        if not (ran := [each for each in tried if "refused" not in each]):
            continue
        simulated, plain, ours = (
            {key: np.array([each[way][key] for each in ran]) for key in ran[0][way]}
            for way in ("simulator", "plain", "simreal")
        )
        stops, kind = sum(map(bool, ours["stop"])), SCENARIOS[name].goals
        if kind == "rest":
            rests.append([name, *(spread(run["swing"]) for run in (simulated, plain, ours)), stops])
        elif kind == "table":
            errors = (
                spread(100 * (run["force"] / simulated["force"] - 1), 0) for run in (plain, ours)
            )
            force = f"{np.median(simulated['force']):.1f}"
            tables.append([name, force, *errors, spread(ours["ripple"]), stops])
        else:
            ratio = spread(ours["gap"] / plain["gap"])
            held = int(ours["limited"].sum())
            gaps.append([name, spread(plain["gap"], 1), spread(ours["gap"], 1), ratio, stops, held])
    print_table(
        ["median (worst)", "plain, mrad", "simreal, mrad", "ratio", "stops", "limited"], gaps
    )
    print_table(["swing in the last second, mrad", "simulator", "plain", "simreal", "stops"], rests)
    print_table(["force", "simulator, N", "plain, %", "simreal, %", "ripple, N", "stops"], tables)


def main() -> None:
    """Run the campaign, or go on with it."""
    parser = options(__doc__, seeds=10)
    parser.add_argument("--profiles", nargs="+", default=["rigid", "worn", "direct"])
    parser.add_argument("--scenarios", nargs="+", default=list(SCENARIOS), choices=SCENARIOS)
    parser.add_argument("--bare", action="store_true", help="give the loop only the URDF")
    parser.add_argument(
        "--simulator", choices=["frictionless", "with-friction", "light"], default="frictionless"
    )
    parser.add_argument("--results", type=Path, help="a JSON file in which trials are reused")
    arguments = parser.parse_args()
    file, residual = arguments.results, not arguments.no_residual
    done = json.loads(file.read_text()) if file and file.exists() else {}
    results: dict[str, dict[str, list[dict[str, Any]]]] = {
        profile: {name: [] for name in arguments.scenarios} for profile in arguments.profiles
    }
    for seed, profile in product(seeds(arguments), arguments.profiles):
        which = seed, arguments.arm, profile
        kept = done.setdefault(str((*which, arguments.bare, residual, arguments.simulator)), {})
        if missing := [name for name in arguments.scenarios if name not in kept]:
            rig = (
                Rig.bare(*which)
                if arguments.bare
                else Rig.calibrated(*which, residual=residual, keep_in=arguments.keep_in)
            )
            kept.update(trials(rig, missing, arguments.simulator))
            if file:
                file.write_text(json.dumps(done))
        for name, figures in results[profile].items():
            figures.append(kept[name])
    for profile, figures_by_name in results.items():
        print(f"{profile} twins\n")
        _print(figures_by_name)


if __name__ == "__main__":
    main()
