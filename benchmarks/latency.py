"""The adaptation node over DDS at 1 kHz, beside a bare rclpy echo node in the same run.

    python benchmarks/latency.py --seconds 600 --plot docs/images/latency.png

The two take turns, four seconds and one, so that they meet the same computer and never each
other. The arm is scripted (no simulator competes for the CPU) and every output topic has a
subscriber. The model is a calibrated default twin with its ensemble, unless --model names one.
The arm ignores its commands, so under any --law but `tracking` it stands still.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
from child_nodes import cpu_seconds, megabytes, node, running
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import WrenchStamped
from rclpy.serialization import serialize_message

from simreal_ros.control.laws import CONTROL_LAWS
from simreal_ros.model.folder import load_model
from simreal_ros.msg import (
    FrictionEstimate,
    PayloadEstimate,
    SafetyStatus,
    TrajectoryStatus,
    Uncertainty,
)
from simreal_ros.nodes.clients.bench import private_ros
from simreal_ros.nodes.clients.round_trips import PARAMETERS, RoundTripMeter, RoundTrips
from simreal_ros.nodes.clients.scripted_arm import RATE, ScriptedArm
from simreal_ros.nodes.runtime import topics
from simreal_ros.nodes.runtime.spinning import take

HERE = Path(__file__).parent
TURN, ECHO_TURN = 4.0, 1.0  # s
INTAKE = 1.0  # s in which a trajectory must have been checked
LONG_TRAJECTORIES = (1_000, 10_000, 60_000)  # points
SOFT_GAINS = {"impedance.stiffness": [80.0], "impedance.damping": [4.0]}
OUTPUTS = {
    topics.PAYLOAD: PayloadEstimate,
    topics.FRICTION: FrictionEstimate,
    topics.UNCERTAINTY: Uncertainty,
    topics.EXTERNAL_WRENCH: WrenchStamped,
    topics.DIAGNOSTICS: DiagnosticArray,
}


def soak(
    meters: dict[str, RoundTripMeter], processes: dict[str, subprocess.Popen], seconds: float
) -> dict[str, RoundTrips]:
    """Time both nodes in turns, and print the figures."""
    latencies = {name: [] for name in meters}
    cpu, memory = dict.fromkeys(meters, 0.0), []
    for _ in range(max(round(seconds / TURN), 1)):
        for name, duration in (("loop", TURN), ("echo", ECHO_TURN)):
            before = cpu_seconds(processes[name])
            latencies[name].append(meters[name].measure(RATE, duration).latency)
            cpu[name] += cpu_seconds(processes[name]) - before
        memory.append(megabytes(processes["loop"]))
    trips = {name: RoundTrips(RATE, np.concatenate(parts)) for name, parts in latencies.items()}

    print("\n| | states | median, us | p99, us | longest, us | late or missed | CPU, cores |")
    print("|---|---|---|---|---|---|---|")
    for name, each in trips.items():
        spread = " | ".join(f"{1e6 * each.percentile(percent):.0f}" for percent in (50, 99, 100))
        load = cpu[name] * RATE / len(each.latency)
        print(f"| {name} | {len(each.latency)} | {spread} | {each.late_share:.3%} | {load:.2f} |")
    loop, echo = trips["loop"], trips["echo"]
    print(
        f"\nloop / echo: median {loop.percentile(50) / echo.percentile(50):.2f} (target 1.2), "
        f"p99 {loop.percentile(99) / echo.percentile(99):.2f} (2.5), late or missed "
        f"{100 * (loop.late_share - echo.late_share):+.2f} points (0.5)"
    )
    minute = memory[min(round(60 / TURN), len(memory)) - 1]
    print(f"memory: {minute:.1f} MB after the first minute, {memory[-1]:.1f} MB at the end")
    print(f"tick as the node reports it: {1e6 * meters['loop'].loop.tick_time:.0f} us")
    return trips


def long_trajectories(meter: RoundTripMeter, arm: ScriptedArm) -> None:
    """Replace the running trajectory by long ones, and print the longest delay that follows.

    Each figure is the median of five tries. The first row shows the computer's own pauses.
    """
    fates = meter.listener.create_subscription(
        TrajectoryStatus, topics.TRAJECTORY_STATUS, lambda _: None, topics.latched(10)
    )

    def longest_delay(data: bytes) -> float:
        while take(fates):
            pass
        if data:
            meter.send(data)
        longest = meter.measure(RATE, INTAKE).percentile(100)
        heard = [fate.state for fate in iter(lambda: take(fates), None)]
        if data and TrajectoryStatus.RUNNING not in heard:
            sys.exit(f"A trajectory of {len(data)} bytes was not running after {INTAKE} s.")
        return longest

    print("\n| trajectory, points | MB | longest delay of a command, us |")
    print("|---|---|---|")
    for points in (0, *LONG_TRAJECTORIES):
        data = serialize_message(arm.trajectory(60.0, points)) if points else b""
        longest = np.median([longest_delay(data) for _ in range(5)])
        print(f"| {points} | {len(data) / 1e6:.1f} | {1e6 * longest:.0f} |")


def plot(trips: dict[str, RoundTrips], path: Path) -> None:
    """A histogram of both nodes' latencies."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 3.4), layout="constrained")
    axes = figure.subplots()
    bins = np.arange(0, 1521, 20)
    labels = {"echo": "bare rclpy echo", "loop": "adaptation node"}
    for (name, label), color in zip(labels.items(), ("0.5", "tab:blue"), strict=True):
        each = trips[name]
        micros = np.minimum(1e6 * each.latency[np.isfinite(each.latency)], bins[-2])
        median, p99 = 1e6 * each.percentile(50), 1e6 * each.percentile(99)
        text = f"{label}: median {median:.0f} µs, p99 {p99:.0f} µs"
        weights = np.full(len(micros), 1 / len(micros))
        axes.hist(micros, bins, weights=weights, color=color, alpha=0.6, label=text)
    axes.axvline(1e6 / RATE, color="black", linestyle=":", label="one period")
    axes.set(yscale="log", xlim=(0, bins[-1]), ylim=(None, 3), ylabel="share of commands")
    axes.set_xlabel("joint state to command over DDS, µs (the last bar holds all that are later)")
    axes.legend(loc="upper right", framealpha=1.0)
    figure.savefig(path, dpi=130)


def calibrated_model(folder: Path) -> Path:
    """Made in another process, so that this one stays small and has no threads of JAX's."""
    arguments = f"rig.FIRST_REPORTED_SEED, keep_in=pathlib.Path({str(folder)!r})"
    program = f"import pathlib, rig; rig.Rig.calibrated({arguments})"
    subprocess.run([sys.executable, "-c", program], cwd=HERE, check=True)
    return next(folder.iterdir())


def main() -> None:
    """Run the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=600.0, help="of the loop's turns")
    parser.add_argument("--model", type=Path)
    parser.add_argument("--law", choices=CONTROL_LAWS, default="tracking")
    parser.add_argument("--watchdog", action="store_true", help="run it beside the loop")
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        path = options.model or calibrated_model(folder / "models")
        model, values = load_model(path), PARAMETERS | {"model": str(path.resolve())}
        values |= {"control_law": options.law, **SOFT_GAINS}
        moves = options.law == "tracking"
        print(f"{len(model.joints)} joints, corrector: {model.corrector is not None}")
        arms = {name: ScriptedArm(model, model.joints) for name in ("loop", "echo")}
        stack.enter_context(private_ros())
        meters = {
            name: stack.enter_context(closing(RoundTripMeter(f"/{name}", arm)))
            for name, arm in arms.items()
        }
        for topic, kind in OUTPUTS.items():
            meters["loop"].listener.create_subscription(kind, topic, print, topics.reliable())

        with running(
            node("adaptation", "/loop", values, folder)
        ) as first:  # fills the kernels' cache
            meters["loop"].wait_for_command(lambda: first.poll() is None)
        meters["loop"].measure(RATE, 0.2)
        began = time.monotonic()
        loop = stack.enter_context(running(node("adaptation", "/loop", values, folder)))
        meters["loop"].wait_for_command(lambda: loop.poll() is None)
        print(f"from start to first command, cache warm: {time.monotonic() - began:.1f} s")
        echo = stack.enter_context(
            running([HERE / "echo_node.py", "--ros-args", "-r", "__ns:=/echo"])
        )
        if options.watchdog:
            stack.enter_context(running(node("watchdog", "/loop", values, folder)))
        meters["echo"].wait_for_command(lambda: echo.poll() is None)
        if moves:
            duration = options.seconds + 2 * TURN + 5 * INTAKE
            meters["loop"].start_motion(duration, lambda: loop.poll() is None)
        else:
            meters["loop"].measure(RATE, TURN)  # past STARTING

        trips = soak(meters, {"loop": loop, "echo": echo}, options.seconds)
        if options.plot:
            plot(trips, options.plot)
        if meters["loop"].safety.state != SafetyStatus.NOMINAL:
            sys.exit(f"The loop did not stay NOMINAL: {meters['loop'].safety.text}")
        if moves:
            long_trajectories(meters["loop"], arms["loop"])


if __name__ == "__main__":
    main()
