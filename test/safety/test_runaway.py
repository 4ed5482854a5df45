"""The fallback's check of its own feedback, on a single mass with a PD that comes 5 ms late."""

from collections import deque

import numpy as np

from simreal_ros.safety.runaway import Runaway

DT, BANDWIDTH = 0.001, 10.0


def held(force, sign=1.0, speed=0.0):
    """The travel, and for each step whether the feedback was found guilty."""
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
