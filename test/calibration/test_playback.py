import numpy as np
import pytest

from simreal_ros.calibration.playback import Playback, Stillness, approach

START, END = np.array([0.0, 1.0]), np.array([2.0, 0.5])
WAY = approach(START, END, np.array([0.5, 0.5]))


def verdict(clock):
    """When and how a motion ends, if the arm is at `clock(t)` along it at time t."""
    arm = Stillness()
    arm.see(0.0, START)
    playback = Playback(WAY, arm)
    for time in np.arange(0.0, 60.0, 0.01):
        arm.see(time, np.array([np.interp(clock(time), WAY.time, path) for path in WAY.position.T]))
        if playback.finished or playback.stalled:
            return time, "finished" if playback.finished else "stalled"
    return None


def test_the_approach_goes_from_rest_to_rest_within_its_speed():
    assert WAY.position[[0, -1]] == pytest.approx(np.array([START, END]))
    assert WAY.velocity[[0, -1]] == pytest.approx(0.0, abs=1e-12)
    assert np.abs(WAY.velocity).max() == pytest.approx(0.5, rel=1e-3)
    assert WAY.velocity == pytest.approx(np.gradient(WAY.position, WAY.time, axis=0), abs=1e-3)
    assert WAY.acceleration == pytest.approx(np.gradient(WAY.velocity, WAY.time, axis=0), abs=0.01)


@pytest.mark.parametrize("speed", [1.0, 0.5])
def test_a_motion_ends_when_the_arm_arrives_however_late(speed):
    time, how = verdict(lambda time: speed * time)
    assert how == "finished"
    assert time == pytest.approx(WAY.time[-1] / speed, abs=0.8)


@pytest.mark.parametrize("stops_at", [0.0, 3.0])
def test_an_arm_that_does_not_follow_is_noticed(stops_at):
    time, how = verdict(lambda time: min(time, stops_at))
    assert how == "stalled"
    assert time < stops_at + 3.1


def resting_before(travel):
    arm = Stillness()
    for time in (0.0, 1.0):
        arm.see(time, START)
    return arm, Playback(approach(START, START + travel, np.full(2, 0.5)), arm)


def test_time_that_passed_unseen_before_a_motion_does_not_count_towards_it():
    arm, playback = resting_before(0.03)
    arm.see(3.0, START)
    assert (playback.share, playback.finished) == (0.0, False)
    arm.see(3.5, START)
    assert playback.share == pytest.approx(0.5)


def test_a_short_approach_that_never_began_is_not_taken_for_done():
    arm, playback = resting_before(0.08)
    for time in np.arange(1.0, 5.0, 0.1):
        arm.see(time, START)
        assert not playback.finished
    assert playback.stalled
