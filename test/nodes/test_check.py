import json

from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

from simreal_ros.simulation import default_arm_path
from support.cli import simreal

JOINTS = [f"joint{number}" for number in range(1, 8)]


def test_check_judges_a_live_arm_and_sends_it_nothing(probe, processes, tmp_path):
    """The twin's controller has its joints in another order, and gives the URDF on its topic."""
    processes.node("twin", {"twin.rate": 200, "joints": JOINTS[::-1], "robot.effort_scale": -1})
    config = tmp_path / "robot.yaml"
    config.write_text("robot.effort_scale: -1\nstate_timeout: 60\nfallback.waive_hand_over: true")
    commands = probe.listen(Float64MultiArray, "forward_effort_controller/commands")
    states = probe.listen(JointState, "joint_states")
    probe.wait_until(lambda: states)

    options = ["--config", config, "--namespace", probe.namespace, "--duration", 1, "--json"]
    check = processes.simreal("check", *options, "--mode", "control")
    probe.while_waiting = lambda: None  # it is meant to exit with 1
    probe.wait_until(lambda: not check.running)
    output = check.output
    report = json.loads(output[output.index("{") : output.rindex("}") + 1])
    errors = [each["message"] for each in report["findings"] if each["severity"] == "error"]
    assert (check.wait(), report["observe_ready"], report["control_ready"]) == (1, True, False)
    assert (round(report["rate"]), report["controller_joints"]) == (200, JOINTS[::-1])
    assert len(errors) == 1
    assert "wrong joints" in errors[0]
    assert commands == []


def test_check_and_top_say_so_when_nobody_is_there():
    check = simreal("check", "--urdf", default_arm_path(), "-n", "empty", "--timeout", 0.1)
    assert check.code == 1
    assert "Nothing came on /empty/joint_states" in check.stdout
    top = simreal("top", "-n", "empty", "--timeout", 0.1)
    assert top.code == 1
    assert "No adaptation node spoke in /empty" in top.stderr


def test_a_bad_namespace_is_bad_input():
    assert simreal("top", "-n", "no spaces").code == 2
