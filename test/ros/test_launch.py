"""The launch files, under upstream's launch."""

import os
import re

import pytest
import yaml
from sensor_msgs.msg import JointState
from tf2_msgs.msg import TFMessage

from simreal_ros.msg import SafetyStatus
from simreal_ros.simulation import default_arm_path
from support.managed_robot import EFFORT, POSITION, SMALL_ARM, ManagedRobot, ros2_launch
from support.probe import LATCHED


@pytest.fixture
def rviz(tmp_path):
    """An environment whose rviz2 only prints its arguments, since tests have no screen."""
    prefix = tmp_path / "prefix"
    for path in ("share/ament_index/resource_index/packages/rviz2", "lib/rviz2/rviz2"):
        (prefix / path).parent.mkdir(parents=True)
        (prefix / path).write_text('#!/bin/sh\necho "rviz got $*"\n')
        (prefix / path).chmod(0o755)
    return {"AMENT_PREFIX_PATH": f"{prefix}:{os.environ['AMENT_PREFIX_PATH']}"}


def test_robot_launch_refuses_control_without_a_hand_over(processes):
    command = ros2_launch("robot.launch.py", f"urdf:={default_arm_path()}", "mode:=control")
    launch = processes.start(command)
    assert launch.wait() != 0
    assert "fallback.position_controller" in launch.output
    assert "process started" not in launch.output


def test_sim_launch_controls_the_twin_through_a_real_manager(probe, processes, tmp_path, rviz):
    robot, sim = ManagedRobot(probe, tmp_path, rate=200), f"/sim{probe.namespace}"
    robot.config.write_text("mode: control\ntwin: {lockstep: true}")
    safety = probe.listen(SafetyStatus, f"{sim}/simreal/safety", LATCHED)
    frames = probe.listen(TFMessage, f"{sim}/tf")
    arguments = [f"config:={robot.config}", f"urdf:={SMALL_ARM}", f"namespace:={probe.namespace}"]
    arguments += [f"controllers:={robot.controllers_file}", "rviz:=true"]
    launch = processes.start(ros2_launch("sim.launch.py", *arguments), env=rviz)
    probe.wait_until(lambda: frames and safety and safety[-1].state == SafetyStatus.NOMINAL)

    launch.ctrl_c()
    assert launch.wait() == 0
    activated = re.findall(r"Activating controllers: \[ (\w+) \]", launch.output)
    assert activated == [POSITION, "joint_state_broadcaster", EFFORT, POSITION]
    assert "at 200 Hz" in launch.output
    assert not re.search("ERROR|Traceback", launch.output)


def test_the_robot_alone_is_in_a_domain_of_its_own(probe, processes, tmp_path):
    robot = ManagedRobot(probe, tmp_path)
    del robot.parameters["twin.inactive_controllers"]  # it loads the effort controller unasked
    robot.config.write_text(yaml.safe_dump(robot.parameters))
    seen_here = probe.listen(JointState, "/joint_states")
    launch = processes.start(ros2_launch("twin.launch.py", f"config:={robot.config}"))
    launch.wait_for_output("The simulated robot is ready.")
    exports = re.search(r"export (.*)", launch.output)[1]
    terminal = dict(word.split("=") for word in exports.split())

    check = processes.simreal("check", "--config", robot.config, "--mode", "control", env=terminal)
    check.wait()
    assert re.search(r"ok +hand-over", check.output)
    assert re.search(rf"ok +controller +{EFFORT}", check.output)
    probe.spin_for(0.5)
    assert not seen_here
    launch.ctrl_c()
    assert launch.wait() == 0


@pytest.mark.parametrize("urdf", [f"urdf:={SMALL_ARM}", "markers:=true"])
def test_rviz_on_a_robot_gets_the_root_link_and_no_second_publisher(probe, processes, rviz, urdf):
    processes.node("twin", {"urdf": SMALL_ARM, "twin.rate": 100})  # it publishes the description
    config = processes.folder / "patient.yaml"
    config.write_text("state_timeout: 60.0")  # a busy computer pauses the twin
    arguments = urdf, f"config:={config}", f"namespace:={probe.namespace}", "rviz:=true"
    command = ros2_launch("robot.launch.py", *arguments)
    launch = processes.start(command, env=rviz | {"OVERRIDE_LAUNCH_PROCESS_OUTPUT": "screen"})
    launch.wait_for_output("rviz got")
    launch.wait_for_output("Loading the loop")
    assert re.search(r"rviz got.* -f base ", launch.output)
    assert "robot_state_publisher" not in launch.output
    launch.ctrl_c()
    assert launch.wait() == 0
    assert not re.search("ERROR|Traceback", launch.output)
