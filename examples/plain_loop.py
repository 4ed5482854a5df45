"""`ControlLoop` without ROS: a simulated arm follows a path, picks up 2 kg, and is pushed.

    python examples/plain_loop.py

For your own robot, replace `twin.state()` and `twin.step()` with its driver's read and write.
"""

import numpy as np

from simreal_ros import ArmModel, ControlLoop, LoopSettings, Payload, Trajectory
from simreal_ros.simulation import default_arm_path
from simreal_ros.simulation.twin import Twin

model = ArmModel.from_urdf(default_arm_path())  # once calibrated: ArmModel.load(folder)
loop = ControlLoop(model, LoopSettings(mode="control"))
twin = Twin(model.arm, seed=0)


def run(seconds: float, label: str) -> None:
    """Close the loop at the twin's rate, then say how things stand."""
    for _ in range(round(seconds * twin.rate)):
        state = twin.state()
        twin.step(loop.step(state.time, state.position, state.velocity, state.effort))
    payload, error = loop.payload(), np.abs(loop.tracking().error).max()
    print(
        f"{label:10} {loop.status.state.name:8} error {1e3 * error:4.1f} mrad, "
        f"payload {payload.mass:5.2f} ± {payload.mass_stddev:.2f} kg. {loop.status.text}"
    )


print("Simulated arm, uncalibrated model")
run(1.5, "started")

time = np.linspace(0.0, 12.0, 601)
swing = 0.2 * (1.0 - np.cos(0.5 * np.pi * time))
loop.follow(Trajectory(time, twin.state().position + swing[:, None]))
run(4.0, "moving")

loop.expect_payload()
twin.set_payload(Payload.point(2.0, (0.0, 0.0, 0.05)))
run(5.0, "picked up")

twin.push((0.0, 40.0, 0.0), duration=0.3)
run(1.5, "pushed")

loop.reset()
run(0.5, "reset")
