"""What the arm does when the loop's process is killed, paused or interrupted at 1 rad/s with 2 kg.

    python benchmarks/signals.py

Twin, loop and watchdog are three processes on DDS, and the loop has only the URDF. The twin runs in
real time. With --lockstep it waits for each command, and 20 ms for one that does not come, which
keeps a busy computer out of the figures.
"""

import argparse
import signal
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from child_nodes import node, running
from rclpy.node import Node
from rig import FIRST_REPORTED_SEED
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

from simreal_ros.msg import SafetyStatus
from simreal_ros.nodes.clients.bench import private_ros
from simreal_ros.nodes.runtime import topics
from simreal_ros.nodes.runtime.clock import NANOSECONDS, stamp_nanoseconds
from simreal_ros.nodes.runtime.spinning import take
from simreal_ros.nodes.runtime.waypoints import trajectory_message
from simreal_ros.safety.fallback import REST_SPEED
from simreal_ros.simulation import default_arm_path

REACH, DURATION = 0.8, 1.2  # rad and s: a cubic whose peak speed is 1 rad/s
WATCHED = 1.5  # s after the signal


class Witness:
    """Collects joint states and safety reports, waking seldom so as not to compete for the CPU."""

    def __init__(self, namespace: str) -> None:
        self.node = Node("witness", namespace=namespace)
        self.states: list[JointState] = []
        self.reports: list[SafetyStatus] = []
        self.motion = self.node.create_publisher(JointTrajectory, topics.JOINT_TRAJECTORY, 1)
        subscribe = self.node.create_subscription
        self._sources = [
            (subscribe(JointState, "joint_states", print, topics.best_effort(1000)), self.states),
            (subscribe(SafetyStatus, topics.SAFETY, print, topics.latched(10)), self.reports),
        ]

    def wait_until(self, condition: Callable[[], object], stop_expected: bool = False) -> None:
        """Collect until `condition()` holds."""
        deadline = time.monotonic() + 300.0
        while not condition():
            if not stop_expected and self.reports and self.reports[-1].state >= SafetyStatus.HOLD:
                raise SystemExit(f"A fallback came before the signal: {self.reports[-1].text}")
            if time.monotonic() > deadline:
                raise SystemExit("The nodes do not answer.")
            time.sleep(0.005)
            for subscription, messages in self._sources:
                while message := take(subscription):
                    messages.append(message)


def seconds(message: JointState | SafetyStatus) -> float:
    """Its stamp."""
    return stamp_nanoseconds(message.header.stamp) / NANOSECONDS


def trial(number: signal.Signals, seed: int, lockstep: bool) -> tuple[float, float, float]:
    """From the signal: s until HOLD, the furthest that a joint travels in rad, s until rest."""
    namespace = f"/{number.name}_{seed}"
    values = {"urdf": str(default_arm_path()), "mode": "control", "watchdog.required": True}
    values |= {"twin.seed": seed, "twin.payload_mass": 2.0, "incidents.megabytes": 0.0}
    if lockstep:
        values |= {"twin.lockstep": True, "state_timeout": 10.0}
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        witness = Witness(namespace)
        stack.callback(witness.node.destroy_node)
        loop, *_ = (
            stack.enter_context(running(node(name, namespace, values, folder)))
            for name in ("adaptation", "watchdog", "twin")
        )
        states, reports = witness.states, witness.reports
        witness.wait_until(lambda: reports and reports[-1].state == SafetyStatus.NOMINAL and states)
        goal = np.array([states[-1].position]) + REACH * (-1) ** seed
        message = trajectory_message(states[-1].name, [DURATION], goal, 0 * goal, 0 * goal)
        message.points[0].accelerations = []
        witness.motion.publish(message)
        witness.wait_until(lambda: np.median(np.abs(states[-1].velocity)) > 0.99)
        loop.send_signal(number)
        first = len(states) - 1
        signalled = seconds(states[first])
        witness.wait_until(lambda: seconds(states[-1]) > signalled + WATCHED, stop_expected=True)
    held = next(report for report in reports if report.state == SafetyStatus.HOLD)
    position = np.array([state.position for state in states[first:]])
    # Over 20 ms, since a single state's velocity is noisier than the speed of rest.
    speed = np.abs(position[20:] - position[:-20]).max(axis=1) / 0.02
    rest = seconds(states[first + 20 + np.flatnonzero(speed > REST_SPEED)[-1]])
    return seconds(held) - signalled, np.abs(position - position[0]).max(), rest - signalled


def main() -> None:
    """Print the worst figures for each signal."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--twins", type=int, default=5)
    parser.add_argument("--lockstep", action="store_true")
    options = parser.parse_args()
    print("| signal | HOLD after, ms | furthest joint, rad | at rest after, s |\n|---|---|---|---|")
    with private_ros():
        for number in (signal.SIGKILL, signal.SIGSTOP, signal.SIGINT):
            seeds = range(FIRST_REPORTED_SEED, FIRST_REPORTED_SEED + options.twins)
            hold, travel, rest = np.max([trial(number, s, options.lockstep) for s in seeds], axis=0)
            print(f"| {number.name} | {1e3 * hold:.0f} | {travel:.3f} | {rest:.2f} |", flush=True)


if __name__ == "__main__":
    main()
