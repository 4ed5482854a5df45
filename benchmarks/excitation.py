"""How long a plan takes to design, and how its conditioning compares with random motion.

    python benchmarks/excitation.py

The random trajectories have the optimised cycle's duration and limits. Each is a Fourier series of
five harmonics with random coefficients, the usual family for excitation, and is made as large as
the limits allow: each joint by itself up to its range, speed and acceleration, then all together
until the arm is clear of itself and the floor and within its torque.

Two harder comparisons follow: the same series without that shrinking, so that they may collide, and
the plan's own random roaming, which steers round obstacles and takes each joint across its range.
"""

import sysconfig
import time
from pathlib import Path

import numpy as np
from rig import FIRST_REPORTED_SEED

from simreal_ros.calibration.excitation import Request, design_plan, patterns
from simreal_ros.calibration.excitation.feasibility import Feasibility
from simreal_ros.calibration.excitation.information import BaseRegressor
from simreal_ros.calibration.excitation.motion import Segment
from simreal_ros.calibration.excitation.request import Bounds
from simreal_ros.model.arm_model import ArmModel
from simreal_ros.safety.settings import LimitSettings
from simreal_ros.simulation import default_arm_path

ROBOTS = Path(sysconfig.get_path("purelib"), "cmeel.prefix/share/example-robot-data/robots")
ARMS = {
    "default": default_arm_path(),
    "UR5": ROBOTS / "ur_description/urdf/ur5_robot.urdf",
    "Panda": ROBOTS / "panda_description/urdf/panda.urdf",
}
DRAWS = 21
HARMONICS = 5


def random_trajectory(bounds: Bounds, like: Segment, random: np.random.Generator) -> Segment:
    """A random Fourier series from rest to rest, as long as `like`, that fills the joint limits."""
    orders = np.arange(1, HARMONICS + 1)
    phase = np.outer(np.linspace(0.0, 2 * np.pi, len(like.points)), orders)
    sines, cosines = random.uniform(-1, 1, (2, HARMONICS, len(bounds.start))) / orders[:, None]
    sines -= np.outer(orders, orders @ sines) / (orders @ orders)  # no speed at the ends
    shape = np.sin(phase) @ sines + (np.cos(phase) - 1.0) @ cosines
    path = Segment("random", like.step, shape).sample(50.0)
    used = [
        path.position.max(axis=0) / (bounds.upper - bounds.start),
        path.position.min(axis=0) / (bounds.lower - bounds.start),
        np.abs(path.velocity).max(axis=0) / bounds.velocity,
        np.abs(path.acceleration).max(axis=0) / bounds.acceleration,
    ]
    points = bounds.start + 0.999 * shape / np.max(used, axis=0)
    return Segment("random", like.step, points)


def compare(name: str, urdf: Path) -> None:
    """Print one arm's row."""
    model, request = ArmModel.from_urdf(urdf), Request(seed=FIRST_REPORTED_SEED)
    began = time.process_time()
    plan = design_plan(model, request, folder=urdf.parent)
    seconds = time.process_time() - began

    regressor = BaseRegressor(model.arm)
    limits = Feasibility(model, request, LimitSettings(), urdf.parent)
    cycle = next(each for each in plan.motion("excitation").segments if each.name == "cycle")
    random = np.random.default_rng(FIRST_REPORTED_SEED)
    largest = [random_trajectory(limits.bounds, cycle, random) for _ in range(DRAWS)]

    def median_condition(segments: list[Segment]) -> float:
        paths = (np.array(segment.sample(50.0)[1:]) for segment in segments)
        return float(np.median([regressor.condition(path) for path in paths]))

    ours = median_condition([cycle])
    feasible = median_condition([limits.fitted(segment) for segment in largest])
    reckless = median_condition(largest)
    roaming = median_condition(
        [patterns.roam(limits, cycle.duration, (0.3, 1.0), random) for _ in range(DRAWS)]
    )
    others = (f"{each:.0f} ({each / ours:.1f}x)" for each in (feasible, reckless, roaming))
    print(
        f"| {name} | {seconds:.0f} | {plan.motion('excitation').duration:.0f} | {ours:.0f} "
        f"| {' | '.join(others)} |"
    )


if __name__ == "__main__":
    print("| arm | design, CPU s | motion, s | optimised | random | unshrunk | roam |")
    print("|---|---|---|---|---|---|---|")
    for arm_name, arm_urdf in ARMS.items():
        compare(arm_name, arm_urdf)
