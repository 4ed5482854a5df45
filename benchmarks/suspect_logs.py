"""How often a cause that the log checker names is the right one, and how often it names none.

    python benchmarks/suspect_logs.py [--twins 10] [--tuning] [--verbose]

Sound logs are spoilt in known ways, and go through the reader's repairs and the checker. A cause is
right only if its joints are too. Some faults are of kinds that the checker does not know, and some
changes are no fault at all: whatever it names for those is wrong.

Without `--tuning`, the logs are the real arms' test logs and fresh twins.
"""

import argparse
import logging
import os
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import cycle, product
from pathlib import Path

import numpy as np
from campaign import print_table
from rig import ARMS, FIRST_REPORTED_SEED

from simreal_ros.arrays import Matrix
from simreal_ros.calibration.plausibility import find_suspicions
from simreal_ros.calibration.plausibility.repairs import find_repairs
from simreal_ros.logs import JointLog, read_log
from simreal_ros.logs.cleaning import Recording, cleaned
from simreal_ros.model.arm import Arm
from simreal_ros.model.arm_model import ArmModel
from simreal_ros.model.conventions import Conventions
from simreal_ros.model.payload import Payload, carrying
from simreal_ros.simulation import record
from simreal_ros.simulation.twin import Twin

DATA = Path(os.environ.get("SIMREAL_DATA", Path(__file__).resolve().parents[2] / "shared/data"))
GROUPS = ("all signal faults", "all physical faults", "all unknown faults", "all sound logs")
REAL_ARMS = ("gen3", "lwr4", "panda", "tiago", "tx40", "ur10")


@dataclass(frozen=True)
class Case:
    """A changed log, and the finding that is right for it. No `kind` means that none is."""

    title: str
    log: JointLog
    kind: str | None = None
    joints: tuple[int, ...] | None = None  # None: any
    conventions: Conventions | None = None


def real_model(arm: str) -> ArmModel:
    """The bare URDF of a real arm."""
    joints = [f"arm_{number}_joint" for number in range(1, 8)] if arm == "tiago" else None
    return ArmModel.from_urdf(DATA / arm / f"{arm}.urdf", joints)


def real_logs(tuning: bool) -> Iterator[tuple[ArmModel, JointLog]]:
    """A log of each real arm that has effort and moves."""
    for arm in REAL_ARMS:
        model = real_model(arm)
        path = min((DATA / arm).glob("train*.csv" if tuning else "test.csv"))
        yield model, read_log(path, model.joints)


def twin_logs(seeds: range) -> Iterator[tuple[ArmModel, JointLog]]:
    """Eight seconds of motion on twins of three arms, rigid and worn, that carry up to 3 kg."""
    time = np.arange(0, 8, 0.02)
    for seed, (profile, arm) in zip(seeds, cycle(product(("rigid", "worn"), ARMS))):
        model, random = ArmModel.from_urdf(ARMS[arm]), np.random.default_rng(seed)
        limits, count = model.arm.limits, len(model.joints)
        middle = (limits.lower + limits.upper) / 2
        start = middle + random.uniform(-0.9, 0.9, count)
        twin = Twin(model.arm, profile, seed, position=start)
        twin.set_payload(Payload.point(random.uniform(0, 3), (0.0, 0.0, 0.08)))
        swing = random.uniform(0.25, 0.6, count) * (
            1 - np.cos(time[:, None] * random.uniform(1, 2.5, count))
        )
        log = record(twin, time, start - np.sign(start - middle) * swing)
        yield model, replace(log, source=f"{arm} {profile} {seed}")


def mapped(log: JointLog, matrix: Matrix, fields: str = "position velocity") -> JointLog:
    """`log` with `matrix` applied to each sample of those `fields` that it has."""
    present = {name: getattr(log, name) for name in fields.split()}
    return replace(log, **{k: v @ matrix.T for k, v in present.items() if v is not None})


def weight_of(arm: Arm, log: JointLog) -> Matrix:
    """The torque of gravity at each sample."""
    return np.array([arm.gravity_torque(pose) for pose in log.position])


def signal_cases(model: ArmModel, log: JointLog, joint: int) -> Iterator[Case]:
    """Faults that show without dynamics."""
    same, rows = np.eye(len(log.joints)), np.arange(len(log.time))
    velocity = np.gradient(log.position, log.time, axis=0) if log.velocity is None else log.velocity
    moving = replace(log, velocity=velocity)
    yield Case("degrees", mapped(log, np.degrees(same)), "degrees")
    yield Case("encoder counts", mapped(log, 652 * same), "position_unit")
    yield Case("velocity in deg/s", replace(log, velocity=np.degrees(velocity)), "velocity_unit")
    yield Case(
        "velocity without sign", replace(log, velocity=np.abs(velocity)), "velocity_unsigned"
    )
    yield Case("stamps stretched by 1.25", replace(moving, time=1.25 * log.time), "velocity")
    yield Case("effort without sign", replace(log, effort=np.abs(log.effort)), "effort_unsigned")
    yield Case("effort wraps", replace(log, effort=log.effort % 655.36), "effort_wraps")
    turned = log.position + 4 * np.pi * same[joint]
    if np.isfinite(model.arm.limits.upper[joint]):
        yield Case("whole turns of offset", replace(log, position=turned), "turns", (joint,))
    held = {k: getattr(moving, k)[rows - rows % 3] for k in ("position", "velocity", "effort")}
    yield Case("each sample three times", replace(log, **held), "repeats")
    foreign = (rows % 10 == 5)[:, None]
    lacking = {k: np.where(foreign, np.nan, getattr(moving, k)) for k in ("velocity", "effort")}
    doubled = replace(log, position=np.where(foreign, 0.0, log.position), **lacking)
    yield Case("a second publisher", doubled, "publisher")


def physical_cases(model: ArmModel, log: JointLog, random: np.random.Generator) -> Iterator[Case]:
    """Faults that only the dynamics show, and changes for which no fault may be named."""
    count, effort = len(log.joints), log.effort
    same, weight = np.eye(count), weight_of(model.arm, log)
    every, everything = tuple(range(count)), "position velocity effort"
    lift, elbow = sorted(np.argsort(-np.abs(weight).mean(axis=0))[:2].tolist())

    def with_effort(values: Matrix) -> JointLog:
        return replace(log, effort=values)

    amperes = effort / random.uniform(7, 14, count)
    yield Case("amperes", with_effort(amperes), "effort_scale", every)
    yield Case("mNm", with_effort(1000 * effort), "effort_scale", every)
    yield Case("no gravity", with_effort(effort - weight), "no_gravity")
    weightless = Conventions(effort_includes_gravity=False)
    yield Case("gravity counted twice", log, "double_gravity", conventions=weightless)
    # The payload's weight must turn too, so the log stays and the configuration is what is wrong.
    yield Case("wrong mounting", log, "mounting", conventions=Conventions(gravity=(0, 9.81, 0)))
    yield Case("all efforts reversed", with_effort(-effort), "effort_sign", every)
    for joint in random.choice(count, 2, replace=False):
        flipped = mapped(log, np.diag(1 - 2 * same[joint]), "effort")
        yield Case("one effort reversed", flipped, "effort_sign", (joint,))
    joint = random.integers(1, count - 1)
    mirrored = mapped(log, np.diag(1 - 2 * same[joint]), everything)
    yield Case("one joint reversed", mirrored, "joint_direction", (joint,))
    joint = random.integers(1, 4)
    shifted = replace(log, position=log.position + np.pi / 2 * same[joint])
    yield Case("a zero off by 90 degrees", shifted, "joint_zero", (joint,))
    for title, fields in (
        ("two joints exchanged", everything),
        ("two efforts exchanged", "effort"),
    ):
        pair = np.sort(random.choice(count, 2, replace=False))
        swap = same.copy()
        swap[pair] = same[pair[::-1]]
        yield Case(title, mapped(log, swap, fields), "order", tuple(pair))
    joint = random.integers(2, 4)
    linkage = same + random.choice([-1, 1]) * np.outer(same[joint], same[joint - 1])
    yield Case("coupled joints", mapped(log, linkage), "coupling", (joint - 1, joint))
    slowed = replace(log, time=log.time / 0.5, velocity=None)
    yield Case("stamps stretched by 2, no velocity", slowed, "clock")

    angle = log.position[:, lift]
    line = np.polyval(np.polyfit(angle, weight[:, lift], 1), angle)
    yield Case("sound, with a spring", with_effort(effort - 0.9 * np.outer(line, same[lift])))
    links = model.arm.link_parameters
    beyond = model.arm.model.jointPlacements[lift + 2].translation * links[lift + 1 :, 0].sum()
    links[lift, 1:4] -= 0.8 * (beyond + links[lift, 1:4])
    balanced = weight_of(model.arm.with_link_parameters(links), log)
    yield Case("sound, with a counterweight", with_effort(effort - weight + balanced))
    late = np.searchsorted(log.time, log.time - 0.3)
    yield Case("unknown: effort 0.3 s late", with_effort(effort[late]))
    cable = 0.4 * np.abs(weight[:, elbow]).max() * np.sin(5 * log.position[:, [0]]) * same[elbow]
    yield Case("unknown: a cable that pulls", with_effort(effort + cable))
    carried = weight_of(carrying(model.arm, Payload.point(2.0, (0, 0, 0.05)).parameters), log)
    later = (np.arange(len(effort)) > 0.6 * len(effort))[:, None]
    yield Case("unknown: 2 kg is picked up", with_effort(effort + later * (carried - weight)))
    both = replace(mirrored, effort=mirrored.effort / 10 * (1 - 2 * same[lift]))
    yield Case("unknown: three faults at once", mapped(both, same[::-1]))


class _Heard(logging.Handler):
    """What the reader says of its repairs."""

    def __init__(self) -> None:
        super().__init__()
        self.text = ""

    def emit(self, record: logging.LogRecord) -> None:
        self.text += record.getMessage()


def findings(model: ArmModel, log: JointLog) -> list[tuple[str, tuple[str, ...], str]]:
    """The kind, joints and text of all that the reader and the checker say of `log`."""
    absent = np.full_like(log.position, np.nan)
    velocity = absent if log.velocity is None else log.velocity
    table = np.column_stack([log.time, log.position, velocity, log.effort, absent, absent])
    heard, logger = _Heard(), logging.getLogger("simreal_ros.logs")
    logger.addHandler(heard)
    table = np.vstack(list(cleaned(Recording(log.source, log.joints, [table]))))
    logger.removeHandler(heard)
    position, velocity, effort, *_ = np.split(table[:, 1:], 5, axis=1)
    log = JointLog(
        log.joints,
        table[:, 0],
        position,
        log.velocity if log.velocity is None else velocity,
        effort,
    )
    found = [*find_repairs(model.arm, log).notes, *find_suspicions(model, log)]
    dropped = [("publisher", log.joints, heard.text)] * ("second publisher" in heard.text)
    return dropped + [(each.kind, each.joints, each.text) for each in found]


def outcome(model: ArmModel, case: Case, verbose: bool) -> str:
    """`right`, `wrong`, `unexplained` or `silent`. One wrong cause among several makes it wrong."""
    if robot := case.conventions:
        arm = Arm(model.arm.urdf, model.joints, gravity=robot.gravity)
        model = ArmModel.uncalibrated(arm, robot)
    found = findings(model, case.log)
    joints = case.joints and tuple(model.joints[joint] for joint in case.joints)
    # Values beyond the limits are a fact that names no cause.
    causes = [each for each in found if each[0] != "unexplained" and not each[0].endswith("_limit")]
    if causes:
        right = all(kind == case.kind and joints in (None, named) for kind, named, _ in causes)
        result = "right" if right else "wrong"
    else:
        result = "unexplained" if found else "silent"
    if verbose and result == "wrong":
        print(f"{case.log.source}, {case.title} {joints or ''}:", *(text for *_, text in found))
    return result


def cases(model: ArmModel, log: JointLog) -> Iterator[tuple[str, Case]]:
    """Every case of one sound log, with its group."""
    random = np.random.default_rng(zlib.crc32(log.position[-1].tobytes()))
    signal, physical, unknown, sound = GROUPS
    yield sound, Case("sound", log)
    for case in signal_cases(model, log, int(random.integers(len(log.joints)))):
        yield signal, case
    for case in physical_cases(model, log, random):
        yield physical if case.kind else sound if case.title.startswith("sound") else unknown, case


def main() -> None:
    """Print a table for the real arms and one for twins."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--twins", type=int, default=10)
    parser.add_argument("--tuning", action="store_true", help="training logs, and seeds from 0")
    parser.add_argument("--verbose", action="store_true", help="print each wrong finding")
    arguments = parser.parse_args()
    first = 0 if arguments.tuning else FIRST_REPORTED_SEED
    sets = {
        "Twins (simulated)": twin_logs(range(first, first + arguments.twins)),
        "Real arms": real_logs(arguments.tuning),
    }
    outcomes = ("right", "wrong", "unexplained", "silent")
    for title, logs in sets.items():
        results: dict[str, Counter[str]] = defaultdict(Counter)
        for model, log in logs:
            for group, case in cases(model, log):
                result = outcome(model, case, arguments.verbose)
                results[case.title][result] += 1
                results[group][result] += 1
        total = sum((results[name] for name in GROUPS), Counter[str]())
        rows = [[name, *(counts[key] for key in outcomes)] for name, counts in results.items()]
        rows.sort(key=lambda row: row[0] in GROUPS)
        print_table([title, *outcomes], rows)
        print(
            f"Right in {total['right']} of {total['right'] + total['wrong']} named causes.\n",
            flush=True,
        )


if __name__ == "__main__":
    main()
