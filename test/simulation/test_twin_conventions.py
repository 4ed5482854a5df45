"""The twin imitates what real robots do to commands and reports."""

import numpy as np
import pytest

from simreal_ros.errors import InputError
from simreal_ros.model.conventions import Conventions
from simreal_ros.model.payload import Payload, carrying
from simreal_ros.simulation.twin import Twin
from support.twins import default_arm, run, wheel


def test_a_robot_that_adds_gravity_floats_with_its_load_and_rises_if_it_is_counted_twice():
    robot = Conventions(adds_gravity=True, compensated_mass=1.5, compensated_center=(0, 0, 0.05))
    twin = Twin(default_arm(), conventions=robot)
    home, height = twin.truth().position, twin.tool_position()[2]
    weight = carrying(twin.hardware.arm, Payload.point(1.5, (0, 0, 0.05)).parameters)
    effort = run(twin, 0.5, np.zeros(7))[2]
    assert twin.truth().position == pytest.approx(home, abs=1e-5)
    assert effort.mean(axis=0) == pytest.approx(weight.gravity_torque(home), abs=0.2)
    run(twin, 0.2, weight.gravity_torque(home))
    assert twin.tool_position()[2] > height + 0.05


def test_cancelled_friction_eases_the_command_but_stays_in_the_effort():
    twin = wheel({"coulomb": 2.0, "viscous": 20.0}, Conventions(friction_cancelled=0.75))
    _, speed, effort = run(twin, 1.5, 3.0)[:, -1, 0]
    assert 0.25 * (2.0 + 20.0 * speed) == pytest.approx(3.0, rel=1e-3)
    assert effort == pytest.approx(12.0, rel=1e-3)


def test_effort_is_reported_in_the_robots_own_unit_and_sign():
    twin = wheel(conventions=Conventions(effort_scale=(-4.0,)))
    assert run(twin, 0.01, 2.0)[2, -1, 0] == -0.5


def test_effort_without_gravity_shows_only_a_load_that_the_robot_was_not_told_of():
    robot = Conventions(effort_includes_gravity=False, compensated_mass=1.0)
    twin = Twin(default_arm(), conventions=robot)
    twin.set_payload(Payload.point(3.0))
    extra = twin.arm.tool_jacobian(twin.truth().position)[2] * 2.0 * 9.81
    assert run(twin, 0.2)[2].mean(axis=0) == pytest.approx(extra, abs=0.2)


def test_commands_that_change_too_fast_are_counted():
    twin = wheel(conventions=Conventions(torque_rate_limit=(1000.0,)))
    for torque in ([5.0], [6.0], None, [8.0]):
        twin.step(torque)
    assert twin.rate_violations == 0
    twin.step([6.9])
    assert twin.rate_violations == 1


def test_continuous_joints_wrap_at_pi_and_their_speed_does_not_jump():
    plain, wrapped = (run(wheel(wraps=wraps), 1.5, 5.0) for wraps in (False, True))
    assert plain[0].max() > 3 * np.pi
    assert np.abs(wrapped[0]).max() <= np.pi
    assert np.unwrap(wrapped[0], axis=0) == pytest.approx(plain[0])
    assert np.array_equal(wrapped[1], plain[1])


def test_two_different_gravities_are_refused():
    with pytest.raises(InputError, match="same gravity"):
        Twin(default_arm(), conventions=Conventions(gravity=(9.81, 0.0, 0.0)))
