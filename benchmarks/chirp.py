"""How well the guide's chirp in control mode measures the delay, on simulated arms.

    python benchmarks/chirp.py

Each `worn` twin behaves as a preset says. Its first model comes from the quick plan without torque
commands. The chirp is played with the twin's own delay, and again with 20 ms more.
"""

import numpy as np
from campaign import print_table
from rig import FIRST_REPORTED_SEED

from simreal_ros import ArmModel, ControlLoop, LoopSettings, State, Trajectory
from simreal_ros.bringup.description import CHIRP_BANDWIDTH
from simreal_ros.calibration import calibrate
from simreal_ros.calibration.delay import command_response
from simreal_ros.calibration.excitation import Motion, Request, design_plan
from simreal_ros.logs.log import JointLog
from simreal_ros.model.arm import Arm
from simreal_ros.operation.presets import PRESETS
from simreal_ros.simulation import default_arm_path, record
from simreal_ros.simulation.closed_loop import start, ticks
from simreal_ros.simulation.twin import Twin

_SEEDS = range(FIRST_REPORTED_SEED, FIRST_REPORTED_SEED + 2)
_EXTRA = (0.0, 0.02)  # s


def error_of(model: ArmModel, twin: Twin, chirp: Motion, extra: float) -> str:
    """Measured minus true delay and lag in ms, or why there is no such figure."""
    twin.faults.delay(extra)
    loop = ControlLoop(model, LoopSettings(mode="control", gains={"bandwidth": CHIRP_BANDWIDTH}))
    start(loop, twin)
    if loop.status.stopped:
        return f"Stopped at the start. {loop.status.text}"
    loop.follow(Trajectory(*chirp.sample()))
    commands = (torque for torque in ticks(loop, twin, chirp.duration) if torque is not None)
    rows = [(*twin.state()[:4], torque.copy()) for torque in commands]
    log = JointLog(twin.joints, *map(np.array, zip(*rows, strict=True)))
    found, own = command_response(model, [log]), twin.hardware
    if found is None or loop.status.state != State.NOMINAL:
        return f"No delay was found. {loop.status.text}"
    true = own.delay + own.lag + own.state_delay + extra
    return f"{1e3 * (found.delay + found.lag - true):+.1f}"


def main() -> None:
    """Print each twin's error."""
    arm = Arm.from_file(default_arm_path())
    plan, rows = design_plan(arm, Request(quick=True)), []
    for name in ("generic", "ur", "franka"):
        preset = PRESETS[name]
        robot = {"rate": preset.driver.rate, "conventions": preset.conventions}
        for seed in _SEEDS:
            log = record(Twin(arm, "worn", seed, **robot), *plan.motion("excitation").sample()[:3])
            prior = ArmModel.uncalibrated(arm, preset.conventions)
            model = calibrate([log], prior, residual=False, needs_delay=False).model
            errors = (
                error_of(model, Twin(arm, "worn", seed, **robot), plan.motion("chirp"), extra)
                for extra in _EXTRA
            )
            rows.append([name, seed, *errors])
    print("Simulated: error of delay and lag together, ms\n")
    print_table(["preset", "seed", "own delay", "20 ms more"], rows)


if __name__ == "__main__":
    main()
