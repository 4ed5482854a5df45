"""A hold under a force that it did not expect."""

from collections import deque

import numpy as np
import pytest

from simreal_ros.model.home import home_pose
from simreal_ros.safety.fallback import Fallback
from simreal_ros.safety.runaway import Runaway
from simreal_ros.safety.settings import GainSettings, LimitSettings

DT, BANDWIDTH = 0.001, 10.0


def held(force, sign=1.0, speed=0.0):
    """One mass under a PD that is 5 ms late: its travel, and when the PD was found guilty."""
    runaway, late = Runaway(np.zeros(1)), deque([0.0] * 5)
    position, guilty = 0.0, []
    for time in np.arange(0.0, 1.0, DT):
        runaway.watch(DT, np.array([speed]), np.zeros(1), np.array([-position]), np.eye(1))
        late.append(-sign * (BANDWIDTH**2 * position + 2 * BANDWIDTH * speed) * ~runaway.loose[0])
        speed += DT * (force(time) + late.popleft())
        position += DT * speed
        guilty.append(runaway.confirmed[0])
    return abs(position), np.array(guilty)


def test_a_lasting_force_that_feigns_reversed_feedback_does_not_keep_it_off():
    def force(time):
        return np.interp(time, [0.0, 0.02, 0.05, 0.06], [8.0, 10.0, 30.0, 4.0])

    travel, guilty = held(force)
    assert guilty.any()
    assert not guilty[-1]
    assert travel < 0.1


def test_reversed_feedback_that_was_given_back_is_cut_for_good():
    _, guilty = held(lambda _: 0.5, sign=-2.0, speed=0.02)
    assert np.count_nonzero(np.diff(guilty)) == 3
    assert guilty[-1]


def test_a_hold_that_was_softened_bears_a_payload_before_it_gives_way(known_rig):
    model, rest, elbow = known_rig.model, np.zeros(7), 3
    home, limits = home_pose(model.arm), LimitSettings(rated_payload=6.0)
    pose = home + 0.5 * np.eye(7)[elbow]
    fallback = Fallback(model, GainSettings(bandwidth=20.0), limits)
    fallback.start(home, rest, None, np.zeros(10), swinging=True)
    for _ in range(50):
        fallback.step(DT, pose, rest)
    weight = 6.0 * 9.81 * abs(model.arm.tool_jacobian(pose)[2, elbow])
    assert fallback.error[elbow] < -0.15
    assert -fallback.feedback[elbow] == pytest.approx(weight, rel=0.15)
