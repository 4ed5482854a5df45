"""How close the exports and the corrected simulator come to seeded twins. All simulated.

python benchmarks/simulator.py [exports] [ranges] [rollouts] [policy] --seeds 5
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import mujoco
import numpy as np
import pinocchio as pin
import yaml
from rig import ARMS, FIRST_REPORTED_SEED, MOTIONS, Rig
from scipy.optimize import minimize

from simreal_ros.arrays import Matrix, Vector
from simreal_ros.calibration.identification.estimates import LINK_PARAMETERS
from simreal_ros.logs import JointLog
from simreal_ros.model.arm import Arm
from simreal_ros.model.arm_model import ArmModel
from simreal_ros.model.description import parse_description
from simreal_ros.model.drive import Drive, Motor
from simreal_ros.model.home import home_pose
from simreal_ros.simulation.environment import ArmEnv
from simreal_ros.simulation.export import export_mjcf, export_ranges, export_urdf
from simreal_ros.simulation.sampler import ArmSampler
from simreal_ros.simulation.simulator import Simulator
from simreal_ros.simulation.twin import Twin

HORIZON = 0.5  # s
POLICY_RATE = 100.0  # Hz


def as_described(arm: Arm, *, armature: bool) -> ArmModel:
    """The links, friction and damping of the URDF, with or without a guessed armature."""
    guess, robot = ArmModel.uncalibrated(arm), parse_description(arm.urdf)
    motors = []
    for motor, joint in zip(guess.drive.motors, arm.joints, strict=True):
        stated = robot.find(f"joint[@name='{joint}']/dynamics")
        values = {} if stated is None else stated.attrib
        friction = {"coulomb": values.get("friction", 0), "viscous": values.get("damping", 0)}
        own = {name: float(value) for name, value in friction.items()}
        motors.append(Motor(motor.joint, armature=armature * motor.armature, **own))
    return replace(guess, drive=Drive(tuple(motors), guess.drive.offset))


def simulators(rig: Rig) -> dict[str, ArmModel]:
    """The models that are compared."""
    return {
        "URDF": as_described(rig.arm, armature=False),
        "URDF, guessed armature": as_described(rig.arm, armature=True),
        "identified": replace(rig.model, corrector=None),
    } | ({"corrected": rig.model} if rig.model.corrector else {})


def exports(rigs: Sequence[Rig]) -> Iterator[str]:
    """The largest difference from the torque of the model's links, in 100 random states."""
    worst = np.zeros(2)
    for rig in rigs:
        arm, random = rig.model.arm.with_springs(None), np.random.default_rng(rig.seed)
        reloaded = Arm(export_urdf(rig.model).text, arm.joints)
        model = mujoco.MjModel.from_xml_string(export_mjcf(rig.model).text)
        data, torque = mujoco.MjData(model), np.zeros(model.nv)
        for position in arm.sample_positions(100):
            state = (position, *random.normal(0.0, [[2.0], [10.0]], (2, model.nv)))
            data.qpos, data.qvel = state[:2]
            mujoco.mj_forward(model, data)
            data.qacc = state[2]
            mujoco.mj_rne(model, data, 1, torque)
            errors = np.array([reloaded.inverse_dynamics(*state), torque])
            worst = np.maximum(worst, np.abs(errors - arm.inverse_dynamics(*state)).max(axis=1))
    yield f"largest torque difference: URDF {worst[0]:.1e} Nm, MJCF {worst[1]:.1e} Nm"


def ranges(rigs: Sequence[Rig]) -> Iterator[str]:
    """How often the exported ranges hold the truth, and how wide they are."""
    held: dict[str, list[bool]] = {}
    widths = []
    for rig in rigs:
        entries = yaml.safe_load(export_ranges(ArmSampler(rig.model)).text)
        for kind, interval, truth in _against_truth(entries, Twin(rig.arm, rig.profile, rig.seed)):
            held.setdefault(kind, []).append(interval["low"] <= truth <= interval["high"])
            if kind == "Coulomb and viscous":
                widths.append((interval["high"] - interval["low"]) / 2 / truth)
    for kind, hits in held.items():
        yield f"{kind:<28}{np.mean(hits):7.1%} of {len(hits)}"
    yield f"median half-width of Coulomb and viscous friction: {np.median(widths):.0%}"


def _against_truth(entries: dict, twin: Twin) -> Iterator[tuple[str, dict, float]]:
    true, values = twin.true_model(), {}
    bodies = zip(true.joints, true.arm.link_parameters, true.drive.motors, strict=True)
    for joint, link, motor in bodies:
        values |= {
            f"{joint}/{name}": value for name, value in zip(LINK_PARAMETERS, link, strict=True)
        }
        values[f"{joint}/armature"] = motor.armature
        own = entries["joints"][joint]
        yield from (
            ("Coulomb and viscous", own[t], getattr(motor, t)) for t in ("coulomb", "viscous")
        )
        for term in own.keys() & {"load", "stribeck", "stribeck_speed"}:
            yield "further friction terms", own[term], getattr(motor, term)
        yield "link masses", own["link"]["mass"], pin.Inertia.FromDynamicParameters(link).mass
    for base in entries["identifiable"]:
        truth = sum(factor * values[name] for name, factor in base["sum_of"].items())
        yield "base parameters", base["range"], truth
    # A log shows the way there and back, and so does a controller's loop.
    yield "delay and lag", entries["delay"], twin.hardware.delay + twin.hardware.state_delay
    yield "delay and lag", entries["lag"], true.lag


def rollouts(rigs: Sequence[Rig]) -> Iterator[str]:
    """Open-loop replay from the twin's true state, on motion that calibration has not seen."""
    for signal in ("command", "effort"):
        errors: dict[str, list[float]] = {}
        for rig in rigs:
            logs = [_true_log(rig, motion) for motion in MOTIONS]
            for name, model in simulators(rig).items():
                ends = [error for log in logs for error in _replay(model, log, signal)]
                errors.setdefault(name, []).append(_rms(np.array(ends)))
        yield f"driven by the {signal}: median (worst) over twins"
        for name, values in errors.items():
            ratios = [np.divide(values, errors[base]) for base in list(errors)[:2]]
            shares = "".join(f"{np.median(r):8.3f} ({r.max():.3f})" for r in ratios)
            yield f"  {name:<24}{1e3 * np.median(values):7.1f} mrad; over each URDF:{shares}"


def _true_log(rig: Rig, motion: str, duration: float = 4.0) -> JointLog:
    twin = Twin(rig.arm, rig.profile, rig.seed)
    path = MOTIONS[motion](home_pose(rig.arm), duration, rig.seed)
    twin.follow(path.time, path.position)
    rows = []
    for _ in range(round(duration * twin.rate)):
        truth, effort = twin.truth(), twin.state().effort
        twin.step()
        rows.append((truth.position, truth.velocity, effort, twin.command))
    return JointLog(twin.joints, np.arange(len(rows)) / twin.rate, *np.swapaxes(rows, 0, 1))


def _replay(model: ArmModel, log: JointLog, signal: str) -> Iterator[Vector]:
    torque, steps = getattr(log, signal), round(HORIZON * 1000)
    if signal == "effort":  # It has been through the delay and the lag, and shows one state later.
        model, torque = replace(model, delay=0.0, lag=0.0), np.roll(torque, -1, axis=0)
    for start in range(steps // 2, len(torque) - steps, steps):
        arm = Simulator(model, 1000.0, log.position[start], log.velocity[start], torque[start - 1])
        for command in torque[start : start + steps]:
            arm.step(command)
        yield arm.truth().position - log.position[start + steps]


class OnTwin(ArmEnv):
    """The same task on the arm that was calibrated."""

    def __init__(self, rig: Rig, duration: float) -> None:
        super().__init__(rig.model, rate=POLICY_RATE, duration=duration)
        self._rig = rig

    def new_arm(self, position: Vector, rate: float, _: np.random.Generator) -> Twin:
        """The twin."""
        return Twin(self._rig.arm, self._rig.profile, self._rig.seed, rate, position=position)


def policy(rigs: Sequence[Rig]) -> Iterator[str]:
    """PD with gravity, tuned in each simulator on three episodes, and tried on three others."""
    results: dict[str, list[tuple[float, float]]] = {}
    for rig in rigs:
        for name, model in simulators(rig).items():
            if name != "identified" or not rig.model.corrector:
                tuned = _tuned(model)
                worlds = (ArmEnv(model, rate=POLICY_RATE, duration=3.0), OnTwin(rig, 3.0))
                errors = [
                    _rms([_episode(w, tuned, rig.seed + k)[0] for k in range(3)]) for w in worlds
                ]
                results.setdefault(name, []).append((errors[0], errors[1]))
    for name, pairs in results.items():
        predicted, found = 1e3 * np.transpose(pairs)
        off = found / predicted - 1.0
        yield (
            f"{name:<24}predicted {np.median(predicted):6.2f} mrad, on the twin "
            f"{np.median(found):6.2f}: {', '.join(f'{each:+.0%}' for each in off)}"
        )


Policy = Callable[[Vector], Vector]


def _tuned(model: ArmModel) -> Policy:
    arm = model.arm
    inertia = arm.mass_matrix(home_pose(arm)) + model.drive.armature_matrix

    def with_gains(logarithms: Vector) -> Policy:
        stiffness, damping = np.exp(logarithms)

        def act(observation: Vector) -> Vector:
            position, velocity, goal, speed = observation.astype(float).reshape(4, -1)
            wanted = stiffness * (goal - position) + damping * (speed - velocity)
            return (arm.gravity_torque(position) + inertia @ wanted) / arm.limits.effort

        return act

    # The best gains on one arm are at the edge of stability, so the corrected simulator is used
    # as it is meant to be: with a new arm for each episode. A URDF has no ranges to draw from.
    env = ArmEnv(model, model.calibrated, rate=POLICY_RATE, duration=1.5)

    def cost(logarithms: Vector) -> float:
        """As in most rewards, a rough command costs too: it is the sign of ringing."""
        return max(np.prod(_episode(env, with_gains(logarithms), seed)) for seed in range(3))

    simplex = np.log([[400.0, 30.0], [1200.0, 30.0], [800.0, 60.0]])
    options = {"initial_simplex": simplex, "maxfev": 12}
    return with_gains(minimize(cost, simplex[0], method="Nelder-Mead", options=options).x)


def _episode(env: ArmEnv, act: Policy, seed: int) -> tuple[float, float]:
    """RMS over a whole episode: the distance from the goal in rad, and the action's steps."""
    (observation, _), errors, actions, over = env.reset(seed=seed), [], [], False
    while not over:
        actions.append(act(observation))
        observation, _, _, over, info = env.step(actions[-1])
        errors.append(info["error"])
    return _rms(errors), _rms(np.diff(actions, axis=0))


def _rms(values: Matrix | list) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


MEASURES = {measure.__name__: measure for measure in (exports, ranges, rollouts, policy)}


def main() -> None:
    """Print the chosen measures for each profile."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measures", nargs="*", help=f"Of {', '.join(MEASURES)}. Default: all.")
    parser.add_argument("--seeds", type=int, default=5, help="How many twins of each profile.")
    parser.add_argument("--first-seed", type=int, default=FIRST_REPORTED_SEED)
    parser.add_argument("--profiles", nargs="+", default=["rigid", "worn"])
    parser.add_argument("--arm", choices=ARMS, default="default")
    parser.add_argument("--no-residual", action="store_true", help="Calibrate without a corrector.")
    parser.add_argument("--keep-in", type=Path, help="A folder of calibrated models to reuse.")
    options = parser.parse_args()
    if unknown := set(options.measures) - MEASURES.keys():
        parser.error(f"unknown measure: {', '.join(unknown)}")
    recipe = {"residual": not options.no_residual, "keep_in": options.keep_in}
    for profile in options.profiles:
        seeds = range(options.first_seed, options.first_seed + options.seeds)
        rigs = [Rig.calibrated(seed, options.arm, profile, **recipe) for seed in seeds]
        for name in options.measures or MEASURES:
            print(f"{name}, {len(rigs)} {profile} twins (simulated)")
            for line in MEASURES[name](rigs):
                print(f"  {line}", flush=True)


if __name__ == "__main__":
    main()
