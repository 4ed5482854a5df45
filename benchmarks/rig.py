"""A simulated arm with its own calibration, and the motions that benchmarks and tests give it."""

import sysconfig
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from simreal_ros.arrays import Vector
from simreal_ros.calibration import calibrate
from simreal_ros.calibration.excitation import Plan, Request, design_plan
from simreal_ros.control.settings import LoopSettings
from simreal_ros.loop.control_loop import ControlLoop
from simreal_ros.model.arm import Arm
from simreal_ros.model.arm_model import ArmModel
from simreal_ros.model.folder import save_model
from simreal_ros.model.payload import Payload
from simreal_ros.reference import minimum_jerk
from simreal_ros.reference.trajectory import Trajectory
from simreal_ros.safety.state_machine import STARTING_TIME
from simreal_ros.safety.states import State
from simreal_ros.simulation import default_arm_path, record
from simreal_ros.simulation.closed_loop import run
from simreal_ros.simulation.twin import Twin

ROBOTS = Path(sysconfig.get_path("purelib"), "cmeel.prefix/share/example-robot-data/robots")
ARMS = {
    "default": default_arm_path(),
    "ur5": ROBOTS / "ur_description/urdf/ur5_robot.urdf",
    "panda": ROBOTS / "panda_description/urdf/panda.urdf",
}
FIRST_REPORTED_SEED = 5000  # lower ones are for tuning and tests, or were seen in development
TWO_KILOGRAMS = Payload(2.0, np.array([0.02, -0.01, 0.06]), np.diag([0.004, 0.005, 0.003]))
_REACH = 0.4  # rad each side of the start
_RATE = 100.0  # Hz, of waypoints


@dataclass(frozen=True)
class Rig:
    """One seeded twin's hardware, and the model that the loop has of it."""

    arm: Arm
    profile: str
    seed: int
    model: ArmModel

    @classmethod
    def bare(cls, seed: int, arm: str = "default", profile: str = "rigid") -> "Rig":
        """With nothing but the URDF."""
        return cls(_prior(arm).arm, profile, seed, _prior(arm))

    @classmethod
    def calibrated(
        cls,
        seed: int,
        arm: str = "default",
        profile: str = "rigid",
        *,
        residual: bool = True,
        keep_in: Path | None = None,
    ) -> "Rig":
        """Calibrated on the quick excitation plan. `keep_in` is a folder of models to reuse."""
        prior = _prior(arm)
        folder = keep_in and keep_in / f"{arm}-{profile}-{seed}{'' if residual else '-physics'}"
        if folder and folder.exists():
            return cls(prior.arm, profile, seed, ArmModel.load(folder))
        twin = Twin(prior.arm, profile, seed)
        motions = (
            excitation_plan(arm).motion(name).sample() for name in ("excitation", "validation")
        )
        logs = [record(twin, *motion[:3], commands=True) for motion in motions]
        model = calibrate(logs, prior, residual).model
        if folder:
            folder.parent.mkdir(parents=True, exist_ok=True)
            save_model(model, folder)
        return cls(prior.arm, profile, seed, model)

    def start(self, payload: Payload | None = None, **settings: Any) -> tuple[ControlLoop, Twin]:
        """A loop in control of a fresh twin, just past STARTING."""
        twin = Twin(self.arm, self.profile, self.seed)
        twin.set_payload(payload or Payload())
        loop = ControlLoop(self.model, LoopSettings(mode="control", **settings))
        run(loop, twin, STARTING_TIME + 0.1)
        while loop.status.state == State.STARTING:  # the probe may take longer
            run(loop, twin, 0.1)
        return loop, twin


def sines(start: Vector, duration: float, seed: int) -> Trajectory:
    """Each joint at its own 0.2 to 0.5 Hz and 0.2 to 0.4 rad, faded in and out over 1 s."""
    random, time = np.random.default_rng([seed, 1]), _times(duration)
    frequency, amplitude, phase = random.uniform(
        [[0.2], [_REACH / 2], [0.0]], [[0.5], [_REACH], [2 * np.pi]], (3, len(start))
    )
    fade = minimum_jerk.progress(time[:, None]) * minimum_jerk.progress(duration - time[:, None])
    wave = np.sin(2 * np.pi * frequency * time[:, None] + phase)
    return Trajectory(time, start + amplitude * fade * wave)


def point_to_point(start: Vector, duration: float, seed: int) -> Trajectory:
    """Minimum-jerk moves of 1.2 s between poses within 0.4 rad, 0.8 s apart, the last one back."""
    random, time = np.random.default_rng([seed, 2]), _times(duration)
    offsets = random.uniform(-_REACH, _REACH, (int(duration // 2) + 1, len(start)))
    offsets[0] = offsets[-1] = 0.0
    moves = enumerate(np.diff(offsets, axis=0))
    return Trajectory(
        time,
        start
        + sum(step * minimum_jerk.progress((time[:, None] - 2 * k) / 1.2) for k, step in moves),
    )


MOTIONS = {"sines": sines, "point to point": point_to_point}


def _times(duration: float) -> Vector:
    return np.arange(round(duration * _RATE) + 1) / _RATE


@cache
def _prior(arm: str) -> ArmModel:
    return ArmModel.from_urdf(ARMS[arm])


@cache
def excitation_plan(arm: str) -> Plan:
    """The quick plan for one of `ARMS`."""
    return design_plan(_prior(arm).arm, Request(quick=True))
