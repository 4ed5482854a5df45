"""How often a spoilt log is named for what it is, and a sound one is suspected.

python benchmarks/suspect_logs.py [--twins 10]
"""

import argparse
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from simreal_ros.calibration.plausibility import find_suspicions
from simreal_ros.logs import JointLog, read_log
from simreal_ros.model.arm import Arm
from simreal_ros.model.arm_model import ArmModel
from simreal_ros.model.payload import Payload
from simreal_ros.simulation import default_arm_path, record
from simreal_ros.simulation.twin import Twin

DATA = Path(os.environ.get("SIMREAL_DATA", Path(__file__).resolve().parents[2] / "shared/data"))
FIRST_SEED = 1000


def real_logs() -> Iterator[tuple[ArmModel, JointLog]]:
    """Every CSV log of the real arms."""
    for path in sorted(DATA.glob("*/*.csv")):
        model = ArmModel.from_urdf(path.with_name(f"{path.parent.name}.urdf"))
        yield model, read_log(path, model.joints)


def twin_logs(count: int) -> Iterator[tuple[ArmModel, JointLog]]:
    """Five seconds of motion on twins that carry up to 4 kg."""
    model, time = ArmModel.from_urdf(default_arm_path()), np.arange(0, 5, 0.02)
    middle = (model.arm.limits.lower + model.arm.limits.upper) / 2
    for seed in range(FIRST_SEED, FIRST_SEED + count):
        random = np.random.default_rng(seed)
        start = middle + random.uniform(-0.7, 0.7, len(middle))
        twin = Twin(model.arm, seed=seed, position=start)
        twin.set_payload(Payload.point(random.uniform(0, 4), (0.0, 0.0, 0.08)))
        swing = 1 - np.cos(time[:, None] * random.uniform(1, 2.5, len(middle)))
        yield model, record(twin, time, start - 0.3 * np.sign(start - middle) * swing)


def spoilt(model: ArmModel, log: JointLog) -> Iterator[tuple[str, str | None, JointLog]]:
    """What was done, the kind of suspicion that should name it, and the log."""
    wall = Arm(model.arm.urdf, gravity=(0.0, 9.81, 0.0))
    weight, sideways = (
        np.array([arm.gravity_torque(pose) for pose in log.position]) for arm in (model.arm, wall)
    )
    yield "sound", None, log
    yield "degrees", "degrees", replace(log, position=np.degrees(log.position), velocity=None)
    yield "amperes, 10 Nm/A", "effort_scale", replace(log, effort=log.effort / 10)
    yield "no gravity", "no_gravity", replace(log, effort=log.effort - weight)
    yield "on a wall", "mounting", replace(log, effort=log.effort - weight + sideways)
    for sign in 1 - 2 * np.eye(len(model.joints)):
        yield "one effort reversed", "effort_sign", replace(log, effort=log.effort * sign)


def main() -> None:
    """Print a table for the real arms and one for twins."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--twins", type=int, default=10)
    twins = twin_logs(parser.parse_args().twins)
    for title, logs in (("real arms", real_logs()), ("twins (simulated)", twins)):
        results: dict[str, Counter[str]] = {}
        for model, log in logs:
            for case, expected, changed in spoilt(model, log):
                kind = next((found.kind for found in find_suspicions(model, changed)), None)
                outcome = "right" if kind == expected else kind or "missed"
                results.setdefault(case, Counter())[outcome] += 1
        print(title)
        for case, outcomes in results.items():
            print(f"  {case:20} {outcomes['right']} of {outcomes.total()}  {dict(outcomes)}")


if __name__ == "__main__":
    main()
