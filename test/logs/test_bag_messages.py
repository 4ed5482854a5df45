"""Joint states as drivers really publish them, and the commands that answer them."""

import numpy as np
import pytest

from simreal_ros.errors import InputError
from simreal_ros.logs import read_log
from support.bags import (
    JOINTS,
    PERIOD,
    assert_is_motion,
    float_array,
    joint_state,
    motion,
    states,
    write_mcap,
)

COUNT = 60
STAMPS, POSITION, VELOCITY, EFFORT = motion(COUNT)


@pytest.fixture
def read(tmp_path):
    def through_a_bag(records, joints=JOINTS, **options):
        return read_log(write_mcap(tmp_path / "a.mcap", records), joints, **options)

    return through_a_bag


def part(row, columns, topic="/joint_states"):
    names = [JOINTS[column] for column in columns]
    values = (field[row, columns] for field in (POSITION, VELOCITY, EFFORT))
    return topic, STAMPS[row], joint_state(STAMPS[row], names, *values)


def test_the_order_of_joints_may_change(read):
    orders = np.random.default_rng(0).permuted(np.tile([0, 1, 2], (COUNT, 1)), axis=1)
    assert_is_motion(read([part(row, order) for row, order in enumerate(orders)]), COUNT)


def test_columns_come_in_the_order_asked_for(read):
    np.testing.assert_array_equal(read(states(COUNT), JOINTS[::-1]).effort, EFFORT[:, ::-1])


@pytest.mark.parametrize("joints", [JOINTS, None])
def test_gripper_messages_in_between_are_ignored(read, joints):
    records = states(COUNT)
    for row in range(COUNT - 1, 0, -7):
        records.insert(row, ("/joint_states", STAMPS[row], joint_state(5, ["finger"], [0.01])))
    assert_is_motion(read(records, joints), COUNT)


def test_an_arm_that_starts_long_after_the_gripper_is_found(read):
    gripper = [("/joint_states", 1, joint_state(5, ["finger"], [0.01]))] * 2100
    assert_is_motion(read(gripper + states(COUNT)), COUNT)


@pytest.mark.parametrize("second_topic", ["/joint_states", "/wrist/joint_states"])
def test_two_publishers_are_joined_and_stay_in_step_after_a_loss(read, second_topic):
    records = []
    for row in range(COUNT):
        records += [part(row, [1, 0])] * (row != 20) + [part(row, [2], second_topic)]
    assert_is_motion(read(records), COUNT, np.arange(COUNT) != 20)


@pytest.mark.parametrize("missing", [(), [np.nan] * 3])
def test_velocity_and_effort_may_be_empty_or_nan(read, missing):
    rows = zip(STAMPS, POSITION, strict=True)
    log = read([("/joint_states", t, joint_state(t, JOINTS, q, missing, missing)) for t, q in rows])
    assert log.velocity is None
    assert log.effort is None
    np.testing.assert_array_equal(log.position, POSITION)


def test_malformed_messages_are_counted_and_left_out(read, caplog):
    records = states(COUNT)
    records[5][2].position[1] = np.nan
    records[9][2].effort = np.zeros(2)
    records[12] = ("/joint_states", STAMPS[12], b"\0\1\0\0garbage")
    assert_is_motion(read(records), COUNT, ~np.isin(np.arange(COUNT), [5, 9, 12]))
    assert "3 message(s) left out. The first: A joint state has the position nan" in caplog.text


@pytest.mark.parametrize("unstamped", [range(COUNT), [7, 8, 30]])
def test_zero_stamps_give_way_to_the_time_of_recording(read, caplog, unstamped):
    records = states(COUNT)
    for row in unstamped:
        records[row][2].header.stamp.sec = records[row][2].header.stamp.nanosec = 0
    np.testing.assert_allclose(np.diff(read(records).time), np.full(COUNT - 1, 0.002), atol=1e-6)
    assert f"{len(unstamped)} joint state(s) have no usable stamp" in caplog.text


@pytest.mark.parametrize("prefix", ["left_arm_", "fer_", ""])
def test_another_prefix_is_mapped_and_said(read, caplog, prefix):
    log = read(states(COUNT, names=[name.replace("arm_", prefix) for name in JOINTS]))
    assert log.joints == JOINTS
    assert_is_motion(log, COUNT)
    assert f"taking '{prefix}pan' for 'arm_pan'" in caplog.text


def test_two_arms_that_both_fit_are_not_guessed_between(read):
    names = [f"{side}_{name}" for side in ("left", "right") for name in JOINTS]
    with pytest.raises(InputError, match=r"more than one arm .* left_arm_pan, right_arm_pan"):
        read([("/joint_states", 1, joint_state(1, names, np.zeros(6)))])


def test_a_missing_joint_is_named_without_terminal_escapes(read):
    with pytest.raises(InputError, match="no position for arm_elbow") as raised:
        read(states(5, names=[*JOINTS[:2], "\x1b[2Jx"]))
    assert "\x1b" not in str(raised.value)


def test_the_fastest_topic_is_read_unless_another_is_asked_for(read):
    records = sorted(states(COUNT, "/arm/joint_states") + states(COUNT)[::10], key=lambda r: r[1])
    assert_is_motion(read(records), COUNT)
    assert_is_motion(read(records, topic="joint_states"), COUNT, slice(None, None, 10))
    with pytest.raises(InputError, match="It has them on: /arm/joint_states, /joint_states"):
        read(records, topic="other")


def test_equal_topics_are_not_guessed_between(read):
    with pytest.raises(InputError, match=r"several topics .* --topic"):
        read(states(9, "/left/joint_states") + states(9, "/right/joint_states"))


def test_only_torque_controllers_count_as_commands(read):
    records = states(COUNT)
    for row in range(10, COUNT, 2):
        for controller, value in (("effort", row), ("position", -1)):
            command = float_array([value] * 3)
            records.append(
                (f"/forward_{controller}_controller/commands", STAMPS[row] + PERIOD // 2, command)
            )
    command = read(records).command[:, 0]
    assert np.isnan(command[:10]).all()
    np.testing.assert_array_equal(command[10:], np.arange(10, COUNT) // 2 * 2)
