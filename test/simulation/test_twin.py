"""The rigid twin, against hand calculations and Pinocchio."""

import numpy as np
import pytest

from simreal_ros.errors import InputError
from simreal_ros.model.arm import Arm
from simreal_ros.model.home import home_pose
from simreal_ros.model.payload import Payload, carrying
from simreal_ros.simulation.hardware import Drives, Hardware
from simreal_ros.simulation.profiles import draw_hardware
from simreal_ros.simulation.twin import Twin
from support.twins import PANDA, UR5, WHEEL, WHEEL_INERTIA, default_arm, mixed_arm, run, wheel

ARMS = {
    "default": default_arm,
    "mixed": mixed_arm,
    "ur5": lambda: Arm.from_file(UR5),
    "panda": lambda: Arm.from_file(PANDA),
}


@pytest.mark.parametrize("name", ARMS)
def test_bodies_and_payload_obey_pinocchios_dynamics(name):
    arm = draw_hardware(ARMS[name](), seed=1).arm
    twin = Twin(arm, Hardware(arm, Drives(armature=0.2)))
    payload = Payload(1.5, np.array([0.02, -0.03, 0.05]), np.diag([0.01, 0.02, 0.025]))
    twin.set_payload(payload)
    run(twin, 0.1, twin.command + np.linspace(-2.0, 2.0, len(arm.joints)))
    before = twin.truth()
    assert twin.tool_position() == pytest.approx(arm.tool_pose(before.position)[:3, 3])
    twin.step()
    acceleration = (twin.truth().velocity - before.velocity) * twin.rate
    rigid = carrying(arm, payload.parameters).inverse_dynamics(*before[:2], acceleration)
    assert np.abs(before.velocity).max() > 0.1
    assert rigid + 0.2 * acceleration == pytest.approx(before.torque, abs=1e-5)


def test_links_are_10_to_20_percent_off_and_a_seed_repeats():
    arm = default_arm()
    masses = [draw_hardware(arm, seed=seed).arm.link_parameters[:, 0] for seed in range(5)]
    errors = np.array(masses) / arm.link_parameters[:, 0] - 1.0
    assert np.all((np.abs(errors) >= 0.1) & (np.abs(errors) <= 0.2))
    assert errors.min() < 0.0 < errors.max()
    first, again, other = (run(Twin(arm, "worn", seed), 0.05, np.ones(7)) for seed in (3, 3, 4))
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)


@pytest.mark.parametrize("profile", ["rigid", "worn"])
def test_brakes_hold_until_the_first_command_and_release_without_a_jolt(profile):
    twin = Twin(default_arm(), profile, effects=["elasticity"] if profile == "worn" else None)
    twin.set_payload(Payload.point(2.0))
    home = twin.truth().position
    effort = run(twin, 0.5)[2]
    weight = carrying(twin.hardware.arm, twin.payload.parameters).gravity_torque(home)
    assert np.array_equal(twin.truth().position, home)
    assert effort.mean(axis=0) == pytest.approx(weight, abs=0.01)
    assert effort.std(axis=0) == pytest.approx(twin.hardware.drives.effort_noise, rel=0.2)
    run(twin, 0.5, weight)
    assert twin.truth().position == pytest.approx(home, abs=1e-5)


@pytest.mark.parametrize("name", ARMS)
def test_home_pose_is_well_inside_the_limits_and_not_singular(name):
    arm = ARMS[name]()
    home = home_pose(arm)
    assert np.all((home > arm.limits.lower + 0.05) & (home < arm.limits.upper - 0.05))
    assert np.linalg.svd(arm.tool_jacobian(home), compute_uv=False)[-1] > 0.05


def test_a_joint_sticks_below_breakaway_and_slides_above_it():
    friction = {"coulomb": 1.0, "stribeck": 0.3, "stribeck_speed": 0.05, "viscous": 2.0}
    twin = wheel(friction)
    assert abs(run(twin, 2.0, 1.29)[0, -1, 0]) < 1e-6
    assert run(twin, 3.0, 1.4)[1, -1, 0] == pytest.approx((1.4 - 1.0) / 2.0, rel=1e-3)


def test_friction_grows_with_the_transmitted_torque():
    twin = wheel({"coulomb": 1.0, "load": 0.1, "viscous": 4.0})
    twin.disturbance[:] = -10.0
    assert run(twin, 2.0, 14.0)[1, -1, 0] == pytest.approx((14 - 10 - 1 - 0.1 * 10) / 4, rel=1e-3)


@pytest.mark.parametrize("rate", [250, 1000, 4000])
def test_torque_arrives_after_the_delay_with_a_first_order_lag(rate):
    twin = wheel(delay=0.008, lag=0.01, rate=rate)
    effort = run(twin, 0.06, 1.0)[2, :, 0]
    time = np.arange(1, len(effort) + 1) / rate
    assert effort == pytest.approx(1.0 - np.exp(-np.maximum(time - 0.008, 0.0) / 0.01), abs=1e-9)


def test_torque_saturates_and_the_last_command_stays():
    twin = wheel({"torque_limit": 5.0, "armature": 0.5})
    twin.step([100.0])
    _, velocity, effort = run(twin, 0.2)
    assert effort[-1, 0] == 5.0
    assert velocity[-1, 0] == pytest.approx(0.2 * 5.0 / (WHEEL_INERTIA + 0.5))


def test_positions_come_in_encoder_steps_and_velocity_from_their_differences():
    twin = Twin(Arm(WHEEL))
    position, velocity, _ = run(twin, 1.5, 3.0)[:, :, 0]
    steps = position / (2 * np.pi / 2**19)
    assert steps == pytest.approx(np.round(steps), abs=1e-6)
    assert velocity[-20:].mean() == pytest.approx(twin.truth().velocity[0], rel=0.02)
    assert 1e-3 < np.diff(velocity[-500:]).std() < 0.02


@pytest.mark.parametrize("torque", [[np.nan], [np.inf], [1.0, 2.0], []])
def test_a_bad_command_is_refused_and_the_last_one_stays(torque):
    twin = wheel()
    twin.step([1.0])
    with pytest.raises(InputError, match="torque command"):
        twin.step(torque)
    assert twin.step().effort[0] == 1.0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"profile": "wron"}, "Did you mean 'worn'"),
        ({"effects": ["backlsh"]}, "Did you mean 'backlash'"),
        ({"position": [0, 2.5, 0, 0, 0, 0, 0]}, "joint2 at 2.5"),
        ({"rate": 0}, "rate is 0"),
        ({"seed": -1}, "seed is -1"),
    ],
)
def test_bad_arguments_are_named(arguments, words):
    with pytest.raises(InputError, match=words):
        Twin(default_arm(), **arguments)


def test_massless_links_and_placeholder_limits_give_a_plausible_twin():
    urdf = default_arm().urdf.replace('<mass value="1.4"/>', '<mass value="0"/>')
    twin = Twin(Arm(urdf.replace('effort="15"', 'effort="1e6"')))
    twin.follow([1.0], [twin.truth().position + 0.3])
    run(twin, 1.5)
    assert twin.truth().position == pytest.approx(home_pose(twin.arm) + 0.3, abs=2e-3)
    assert twin.hardware.drives.coulomb[-1] < 1.0
