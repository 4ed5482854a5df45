"""What the configuration and the options mean for the logs that commands read and write."""

import numpy as np
import pytest

from simreal_ros.cli.log_options import read_logs
from simreal_ros.cli.options import parameters_from
from support import bags
from support.cli import simreal
from support.recordings import ARM, PRIOR, URDF


@pytest.fixture
def urdf(tmp_path):
    (tmp_path / "arm.urdf").write_text(URDF)
    return tmp_path / "arm.urdf"


def commanded_bag(path, topic, values):
    states = bags.states(20, names=ARM.joints)
    commands = [(topic, time + 1000, bags.float_array(values)) for _, time, _ in states]
    return bags.write_mcap(path, sorted(states + commands, key=lambda record: record[1]))


@pytest.mark.parametrize(
    ("topic", "field"),
    [
        ("/forward_effort_controller/commands", "command"),
        ("/left/mine/commands", "command"),
        ("/forward_position_controller/commands", "target"),
    ],
)
def test_commands_are_read_from_the_configured_topic_in_the_order_of_joints(tmp_path, topic, field):
    bag = commanded_bag(tmp_path / "bag.mcap", topic, [30.0, 10.0, 20.0])
    parameters = parameters_from(joints="elbow,pan,lift", command_topic="mine/commands")
    (log,) = read_logs([bag], parameters, PRIOR, None)
    assert log.joints == ("pan", "lift", "elbow")
    np.testing.assert_array_equal(getattr(log, field), [[10.0, 20.0, 30.0]] * 20)


def test_a_bag_without_known_commands_lists_its_array_topics(tmp_path, urdf):
    bag = commanded_bag(tmp_path / "bag.mcap", "/mine/commands", [1.0, 2.0, 3.0])
    options = ("--fit", "rollout", "--no-residual", "-o", tmp_path / "model")
    outcome = simreal("calibrate", bag, "--urdf", urdf, *options)
    assert outcome.code == 2
    assert "`command_topic`" in outcome.stderr
    assert "/mine/commands" in outcome.stderr


def test_a_file_of_the_bag_is_not_overwritten(tmp_path, urdf):
    bag = bags.write_rosbag2(tmp_path / "bag", bags.states(20, names=ARM.joints))
    for file in bag.iterdir():
        assert "also an input" in simreal("replay", bag, "--urdf", urdf, "-o", file).stderr


def test_replay_reads_the_configured_state_topic(tmp_path, urdf):
    bag = bags.write_mcap(tmp_path / "bag.mcap", bags.states(20, names=ARM.joints))
    config = tmp_path / "robot.yaml"
    config.write_text("/**:\n  ros__parameters: {state_topic: /left/joint_states}\n")
    outcome = simreal("replay", bag, "--urdf", urdf, "--config", config, "-o", tmp_path / "out.csv")
    assert outcome.code == 2
    assert "no joint states on '/left/joint_states'" in outcome.stderr


def test_joint_names_may_have_spaces(tmp_path, urdf):
    urdf.write_text(URDF.replace('"pan"', '"Rev 1"').replace('"lift"', '"Rev 2"'))
    options = ("--urdf", urdf, "--joints", "Rev 2, Rev 1", "-o", tmp_path / "robot.yaml", "--json")
    assert simreal("init", *options).json["joints"] == ["Rev 2", "Rev 1"]
    assert parameters_from(joints="Rev 2,Rev 1").joints == ("Rev 2", "Rev 1")
    assert parameters_from(joints="pan lift").joints == ("pan", "lift")
