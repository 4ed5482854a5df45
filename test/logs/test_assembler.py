"""What only live use of the assembler needs; bags exercise the rest."""

import math

import numpy as np
import pytest

from simreal_ros.errors import InputError
from simreal_ros.logs import JointAssembler


def test_only_continuous_joints_are_unwrapped():
    assembler = JointAssembler(["a", "b"], np.array([True, False]))
    for angle in np.arange(0, -20, -0.5):
        wrapped = math.remainder(angle, math.tau)
        sample = assembler.update(0, ["b", "a"], [wrapped, wrapped])
        assert sample.position == pytest.approx((angle, wrapped))
    assembler.reset()
    assert assembler.update(0, ["a", "b"], [1.0, 1.0]).position == (1.0, 1.0)


def test_publishers_with_their_own_stamps_give_a_state_when_both_have_spoken():
    assembler = JointAssembler(["a", "b"])
    for tick in range(5):
        assert assembler.update(2 * tick, ["b"], [tick], [0.0]) is None
        sample = assembler.update(2 * tick + 1, ["a"], [-tick], [], [3.0])
        assert sample[:3] == (2 * tick + 1, (-tick, tick), None)
        np.testing.assert_array_equal(sample.effort, [3.0, np.nan])


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ((["a", "b"], [1.0]), "2 names but 1 positions"),
        ((["a", "b"], [1.0, 1.0], [1.0]), "1 velocities"),
        ((["a", "b"], [1.0, math.inf]), "inf for b"),
        ((["a", "b", "a"], [1.0] * 3), "'a' twice"),
    ],
)
def test_a_malformed_message_names_its_fault(message, cause):
    with pytest.raises(InputError, match=cause):
        JointAssembler(["a", "b"]).update(0, *message)


def test_faults_of_other_joints_do_not_matter():
    assembler = JointAssembler(["a"])
    assert assembler.update(0, ["finger"], []) is None
    assert assembler.update(0, ["finger", "a"], [math.nan, 2.0]).position == (2.0,)


def test_another_prefix_is_explained_but_never_taken():
    assembler = JointAssembler(["panda_joint1", "panda_joint2"])
    assert assembler.update(0, ["fer_joint1", "fer_joint2"], [0.0, 0.0]) is None
    assert "If 'fer_joint1' is 'panda_joint1', set `joint_prefix`" in assembler.explain()
