"""docs/your-arm.md, command by command, as a user with a terminal would follow it."""

import re
import shlex
import shutil
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter

from simreal_ros.calibration.excitation import read_plan
from simreal_ros.logs import read_log
from simreal_ros.msg import RecordingStatus
from simreal_ros.nodes.runtime import topics
from support.cli import simreal
from support.managed_robot import POSITION, SMALL_ARM, ros2_launch
from support.probe import LATCHED
from support.twins import ROBOTS

CHECKOUT = Path(__file__).parents[2]
LONG = 1200.0  # s, for a recording or a calibration on a busy computer
UR_CONTROLLER = "scaled_joint_trajectory_controller"
REHEARSAL = "rehearsing.md", "## Only the robot", "## With our nodes"


def code_in(page, start, end, language):
    text = (CHECKOUT / "docs" / page).read_text()
    text = text[text.index(start) : text.index(end)]
    return "".join(re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL))


def commands_in(*section):
    return [shlex.split(line, comments=True) for line in code_in(*section, "sh").splitlines()]


class User:
    """Types each command, and does what the guide says to do while it runs."""

    def __init__(self, processes, folder):
        self._processes, self.folder, self._environment = processes, folder, {}
        self.running, self.said = None, {}

    def start(self, words):
        program = [sys.executable, "-m", "simreal_ros"] if words[0] == "simreal" else words[:1]
        return self._processes.start(
            [*program, *words[1:]], words[1], self._environment, typed=True
        )

    def run(self, words):
        process = self.start(words)
        assert process.wait(LONG) == 0, process.output
        self.said[words[1]] = process.output

    def ctrl_c(self):
        if process := self.running:
            self.running = None
            process.ctrl_c()
            assert process.wait() == 0, process.output
            assert "error" not in process.output.lower()

    def follow(self, words):
        if words[1] not in ("top", "expect-payload", "stop", "reset"):
            self.ctrl_c()
        getattr(self, f"_{words[1]}", self.run)(words)

    def _init(self, words):
        shutil.copy(ROBOTS / "ur_description/urdf/ur10_robot.urdf", self.folder / words[3])
        self.run(words)
        with (self.folder / "robot.yaml").open("a") as config:
            config.write(code_in(*REHEARSAL, "yaml"))  # for a slow computer
        self._launch_robot()

    def _launch_robot(self):
        (launch,) = commands_in(*REHEARSAL)
        self.robot = self._processes.start(ros2_launch(*launch[3:]), "robot")
        self.robot.wait_for_output("The simulated robot is ready")
        export = re.search(r"export (.*)", self.robot.output)[1]
        self._environment = dict(each.split("=") for each in shlex.split(export))
        for printed in re.findall(r"^ros2 .*", self.said["init"], re.MULTILINE):
            self.run(shlex.split(printed))

    def _up(self, words):
        self.running = process = self.start(words)
        if "--plan" not in words:
            self._await("NOMINAL")
            return
        self._await("Ready to play")
        process.press_enter()
        dry_run = "recorder.speed:=0.2" in words  # a tenth of it is as long as half a recording
        self._await("10 % played" if dry_run else "Done.")

    def _await(self, text, after=0):
        process, deadline = self.running, time.monotonic() + LONG
        while text not in (said := process.output)[after:]:
            hopeful = process.running and "[ERROR]" not in said and time.monotonic() < deadline
            assert hopeful, f"{text!r} never appeared in:\n{said}"
            time.sleep(0.05)

    def _top(self, words):
        self.run([*words, "--once"])

    def _calibrate(self, words):
        self.run(words)
        config = self.folder / "robot.yaml"
        config.write_text(config.read_text().replace("# model:", "model:"))

    def _stop(self, words):
        self.run(words)
        self._await("HOLD (operator)")

    def _reset(self, words):
        """The stop has ended the UR's program, and with it the controller."""
        self._await("is inactive")
        self.run(["ros2", "run", "controller_manager", "spawner", UR_CONTROLLER])
        before = len(self.running.output)
        self.run(words)
        self._await("NOMINAL", after=before)


@pytest.mark.timeout(3600)
def test_the_guide_leads_from_init_to_control_and_ctrl_c(processes):
    user = User(processes, processes.folder)
    for words in commands_in("your-arm.md", "## 1.", "## MoveIt"):
        user.follow(words)
    assert "--mode control" in " ".join(user.running.command)
    assert f"{UR_CONTROLLER} commands position" in user.running.output
    user.ctrl_c()
    user.run(["simreal", "check", "--config", "robot.yaml", "--mode", "control"])

    assert f"{UR_CONTROLLER} has the arm" in " ".join(user.said["check"].split())
    assert "Delay" in user.said["calibrate"]
    assert "warning" not in user.said["calibrate"]
    user.robot.ctrl_c()
    assert user.robot.wait() == 0


@pytest.fixture(scope="module")
def default_plan(tmp_path_factory):
    path = tmp_path_factory.mktemp("plan") / "plan.yaml"
    assert simreal("excite", "--urdf", SMALL_ARM, "-o", path).code == 0
    return path


@pytest.mark.timeout(7200)
@pytest.mark.parametrize("rate", [250, 500])
def test_the_default_plan_is_recorded_to_its_end(
    control, default_plan, request, record_property, tmp_path, rate
):
    """It is about a megabyte long, and the controller's topic would lose it."""
    ours = control({"recorder.controller": POSITION, "twin.speed": 3.0}, rate=rate)
    probe, plan, done = ours.probe, read_plan(default_plan), []
    ours.robot.stop_listening()
    statuses = probe.listen(RecordingStatus, topics.RECORDING, LATCHED)
    ours.start("observe", "--plan", default_plan)
    wanted = plan.motion("excitation").sample().position
    for number in range(request.config.getoption("recordings")):
        bag = tmp_path / f"bag_{number}"
        output = Parameter("recorder.output", value=str(bag)).to_parameter_msg()
        probe.call(SetParameters, "recorder/set_parameters", parameters=[output])
        probe.wait_until(lambda: probe.spin_for(0.2) or ours.call(topics.START_RECORDING).success)
        last = probe.wait_until(
            lambda bag=bag: (
                statuses[-1].bag == str(bag)
                and statuses[-1].state >= RecordingStatus.DONE
                and statuses[-1]
            ),
            "the end",
            LONG,
        )
        assert last.state == RecordingStatus.DONE, last.text
        position = read_log(bag, plan.joints).position
        assert np.all(position.max(axis=0) > wanted.max(axis=0) - 0.02)
        assert np.all(position.min(axis=0) < wanted.min(axis=0) + 0.02)
        done.append(last)
    record_property("waypoints", len(wanted))
    record_property("recorded to the end", len(done))
    record_property("joint states, recorded and lost", [(s.recorded, s.lost) for s in done])
