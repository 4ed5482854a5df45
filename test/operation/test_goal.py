import math

import pytest

from simreal_ros.configuration.trajectory_server import ActionSettings
from simreal_ros.operation.goal import Code, Goal, Request, Sample, Tolerance

JOINTS = ("a", "b")


def running(defaults=None, **fields):
    """A goal of 2 s that the loop accepted at 10 s."""
    goal = Goal(Request(JOINTS, 2.0, **fields), defaults or ActionSettings())
    goal.validate(JOINTS, 10.0)
    goal.accepted(10.0, 2.0)
    return goal


def tell(goal, stamp, position=0.0, velocity=0.0, along=None):
    along = min(stamp - 10.0, 2.0) if along is None else along
    goal.update(Sample(stamp, along, {"a": (0.0, 0.0), "b": (position, velocity)}))
    return goal.outcome and goal.outcome.code


def test_success_needs_the_reference_and_then_the_arm_to_arrive():
    goal = running()
    assert tell(goal, 11.0) is None
    goal.arrived(12.0)
    assert tell(goal, 11.95) is None  # overtaken by the news of the arrival
    assert tell(goal, 12.05, position=0.02) is None
    assert tell(goal, 12.5, position=-0.009) is Code.SUCCESSFUL
    assert tell(goal, 20.0, position=1.0) is Code.SUCCESSFUL


@pytest.mark.parametrize(
    ("stated", "default", "errors", "violated"),
    [
        (Tolerance("b", 0.01), 0.0, (-0.011, 0.0), True),
        (Tolerance("b", 0.01), 0.001, (0.009, 9.0), False),
        (Tolerance("b", 0.0, 0.1), 0.0, (9.0, 0.11), True),
        (Tolerance("b", 0.0), 0.01, (0.011, 0.0), True),
        (Tolerance("b", -1.0), 0.01, (9.0, 0.0), False),
        (Tolerance("a", 0.01), 0.0, (9.0, 0.0), False),
        (Tolerance("b", 0.01), 0.0, (math.nan, 0.0), True),
    ],
)
def test_path_tolerances_mean_what_the_action_says(stated, default, errors, violated):
    goal = running(ActionSettings(path_tolerance=default), path_tolerance=[stated])
    assert (tell(goal, 11.0, *errors) is Code.PATH_TOLERANCE_VIOLATED) == violated
    assert not violated or (goal.outcome.stop and " of b " in goal.outcome.text)


@pytest.mark.parametrize(("allowed", "deadline"), [(0.0, 14.0), (0.5, 12.5), (9.0, 21.0)])
def test_an_arm_that_does_not_settle_fails_at_the_deadline(allowed, deadline):
    goal = running(goal_tolerance=[Tolerance("b", 0.001)], goal_time_tolerance=allowed)
    goal.arrived(12.0)
    assert tell(goal, deadline - 0.01, position=0.002) is None
    assert tell(goal, deadline + 0.01, position=0.002) is Code.GOAL_TOLERANCE_VIOLATED


def test_slowed_motion_fails_only_against_a_stated_time_tolerance():
    assert tell(running(), 13.0, along=1.5) is None
    assert tell(running(goal_time_tolerance=0.5), 13.0, along=2.0) is None
    goal = running(goal_time_tolerance=0.5)
    assert tell(goal, 13.0, along=1.5) is Code.GOAL_TOLERANCE_VIOLATED
    assert goal.outcome.stop


def test_a_later_start_moves_the_deadline():
    goal = running(start=15.0, goal_time_tolerance=0.5, path_tolerance=[Tolerance("b", 0.1)])
    assert tell(goal, 14.0, position=1.0) is None
    assert tell(goal, 16.0, along=1.0) is None


def test_hold_aborts_unless_it_was_before_the_goal():
    goal = running()
    goal.stopped(9.0, "old")
    assert goal.under_way
    goal.stopped(11.0, "HOLD (contact)")
    assert goal.outcome[:2] == (Code.PATH_TOLERANCE_VIOLATED, "HOLD (contact)")


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"joints": ("a", "c")}, Code.INVALID_JOINTS),
        ({"joints": ("a",)}, Code.INVALID_JOINTS),
        ({"goal_tolerance": [Tolerance("c", 0.1)]}, Code.INVALID_JOINTS),
        ({"path_tolerance": [Tolerance("a", math.nan)]}, Code.INVALID_GOAL),
        ({"start": 7.9}, Code.OLD_HEADER_TIMESTAMP),
    ],
)
def test_a_bad_goal_gets_its_own_code(fields, code):
    goal = Goal(Request(**{"joints": JOINTS, "duration": 2.0} | fields), ActionSettings())
    goal.validate(JOINTS, 10.0)
    assert goal.outcome.code is code
    assert not goal.outcome.stop
