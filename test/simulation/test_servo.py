"""The twin's position servo, and logs recorded with it."""

import numpy as np
import pytest

from simreal_ros.errors import InputError
from simreal_ros.model.arm import Arm
from simreal_ros.model.conventions import Conventions
from simreal_ros.model.payload import Payload
from simreal_ros.simulation import record
from simreal_ros.simulation.twin import Twin
from support.twins import UR5, default_arm, mixed_arm, run, wheel


def bump(twin, time):
    size = np.where(twin.arm.prismatic, 0.03, 0.3)
    return twin.truth().position + 0.1 * size + np.outer(1.0 - np.cos(np.pi * time), size)


@pytest.mark.parametrize("profile", ["rigid", "worn"])
@pytest.mark.parametrize("make_arm", [default_arm, mixed_arm, lambda: Arm.from_file(UR5)])
def test_a_recording_follows_its_waypoints_with_an_unknown_payload(make_arm, profile):
    twin = Twin(make_arm(), profile, seed=5, rate=500)
    twin.set_payload(Payload.point(2.0))
    time = np.linspace(0.0, 2.0, 1001)
    path = bump(twin, time)
    log = record(twin, 7.0 + time[::50], path[::50])
    rows = np.round((log.time - log.time[0]) * 500).astype(int)
    assert log.command is None
    assert np.abs(log.position - path[rows]).max() < 3e-3


def test_recorded_effort_is_the_true_models_torque():
    twin = Twin(default_arm(), seed=6)
    time = np.linspace(0.0, 2.0, 101)
    log = record(twin, time, bump(twin, time))
    model, rows = twin.true_model(), np.r_[300:700:5, 1300:1700:5]
    ahead, here, behind = (log.position[rows + shift] for shift in (25, 0, -25))
    velocity, acceleration = (ahead - behind) / 0.05, (ahead - 2 * here + behind) / 0.025**2
    rigid = np.array(list(map(model.arm.inverse_dynamics, here, velocity, acceleration)))
    drive = model.drive.of_joints
    dry = (drive("coulomb") + drive("load") * np.abs(rigid)) * np.sign(velocity)
    torque = rigid + drive("armature") * acceleration + drive("viscous") * velocity + dry
    assert np.all(np.sqrt(np.mean((log.effort[rows] - torque) ** 2, axis=0)) < 1.5 * model.noise)


def test_logged_commands_lead_the_effort_by_the_delay():
    log = record(wheel({"viscous": 1.0}, delay=0.002), [0.0, 1.0], [[0.0], [1.0]], commands=True)
    assert log.effort[3:] == pytest.approx(log.command[:-3])
    assert np.ptp(log.command) > 1.0


@pytest.mark.parametrize("adds_gravity", [False, True])
def test_the_servo_catches_a_falling_arm_and_hands_it_back(adds_gravity):
    twin = Twin(default_arm(), conventions=Conventions(adds_gravity=adds_gravity))
    run(twin, 0.15, twin.command + np.array([0, 10, 0, 5, 0, 0, 0]))
    caught = twin.truth()
    twin.hold()
    run(twin, 1.5, np.full(7, 50.0))  # ignored
    held = twin.truth().position
    assert np.abs(caught.velocity).max() > 0.3
    assert held == pytest.approx(caught.position + 0.1 * caught.velocity, abs=3e-3)
    twin.release()
    assert not twin.servoing
    assert run(twin, 0.2)[0, -1] == pytest.approx(held, abs=2e-3)
    assert run(twin, 0.2, twin.command + np.eye(7)[0] * 10)[0, -1, 0] > held[0] + 0.02


@pytest.mark.parametrize(
    ("time", "position", "words"),
    [
        ([1.0, 1.0], [[0.0], [1.0]], "strictly increasing"),
        ([1.0], [[0.0, 1.0]], "shape"),
        ([1.0], [[np.nan]], "finite"),
        ([-1.0, 0.0], [[0.0], [1.0]], "no waypoint in the future"),
    ],
)
def test_a_bad_trajectory_is_refused_and_changes_nothing(time, position, words):
    twin = wheel()
    with pytest.raises(InputError, match=words):
        twin.follow(time, position)
    assert not twin.servoing
