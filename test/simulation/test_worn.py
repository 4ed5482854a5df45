"""Each effect of the profile `worn`, against a hand calculation."""

from dataclasses import fields

import numpy as np
import pytest

from simreal_ros.model.arm import Arm
from simreal_ros.model.payload import Payload
from simreal_ros.simulation import record
from simreal_ros.simulation.hardware import Drives, Hardware
from simreal_ros.simulation.profiles import EFFECTS, draw_hardware
from simreal_ros.simulation.twin import Twin
from support.twins import WHEEL, WHEEL_INERTIA, default_arm, run, wheel


def switched_on(effect, seed=0):
    """A wheel with nothing but one effect of the profile, and its drawn drive."""
    arm = Arm(WHEEL)
    twin = Twin(arm, seed=seed, effects=[effect], position=[0.0])
    return twin, {field.name: twin.hardware.of_joints(field.name)[0] for field in fields(Drives)}


def twist(twin):
    truth = twin.truth()
    return (truth.link_position - truth.position)[0]


def test_each_switch_changes_its_own_parameters_only():
    arm = default_arm()

    def values(**choice):
        hardware = draw_hardware(arm, seed=2, **choice)
        drives = {field.name: hardware.of_joints(field.name) for field in fields(Drives)}
        rest = {field.name: getattr(hardware, field.name) for field in fields(Hardware)[2:]}
        return drives | rest | {"links": hardware.arm.link_parameters}

    def changed(other):
        return [name for name, value in rigid.items() if not np.array_equal(value, other[name])]

    rigid = values()
    each = [changed(values(effects=[effect])) for effect in EFFECTS]
    assert all(each)
    assert sorted(name for names in each for name in names) == sorted(
        changed(values(profile="worn"))
    )


def test_backlash_lets_the_link_move_against_a_stuck_motor():
    twin, drive = switched_on("backlash")
    sides = []
    for torque in (0.2, -0.2):
        twin.disturbance[:] = torque
        run(twin, 1.0, 0.0)
        sides.append(twist(twin))
    assert sides[0] - sides[1] == pytest.approx(drive["backlash"], rel=0.02)
    assert abs(twin.truth().position[0]) < 0.1 * drive["backlash"]


def test_an_elastic_joint_twists_under_load_and_rings_at_its_resonance():
    twin = wheel({"compliance": 1e-3, "coulomb": 100.0, "armature": 0.2})
    twin.disturbance[:] = 2.0
    angles = np.array([(twin.step([0.0]), twist(twin))[1] for _ in range(5000)])
    crossings = np.flatnonzero(np.diff(np.sign(angles[:1000] - 2e-3)))
    assert angles[-1] == pytest.approx(2e-3, rel=1e-3)
    assert np.diff(crossings).mean() / 1000 == pytest.approx(
        np.pi * np.sqrt(WHEEL_INERTIA * 1e-3), rel=0.01
    )


@pytest.mark.parametrize("effect", ["cable", "ripple"])
def test_cable_torque_and_ripple_depend_on_the_angle(effect):
    drawn = switched_on(effect)[1]
    drive = {name: value for name, value in drawn.items() if name.startswith(effect)}
    twin = wheel(drive)
    run(twin, 0.2, 5.0)
    angle, speed, _ = run(twin, 1.0, 0.0)[:, 1:, 0]
    torque = WHEEL_INERTIA * np.diff(speed) * 1000
    phase = drawn.get(f"{effect}_phase", 0.0) + drive[f"{effect}_pitch"] * angle[:-1]
    sign = -1.0 if effect == "cable" else 1.0
    assert torque == pytest.approx(sign * drive[effect] * np.sin(phase), abs=1e-6)
    assert np.ptp(torque) > 0.5 * drive[effect] > 0.0


def test_a_cable_also_feels_the_joint_before():
    arm = default_arm()
    hardware = Hardware(arm, Drives(cable=1.0, cable_pitch=1.0, cable_coupling=0.5))
    pose = np.linspace(0.1, 0.7, 7)
    extra = Twin(arm, hardware, position=pose).state().effort - arm.gravity_torque(pose)
    assert extra == pytest.approx(np.sin(pose + 0.5 * np.r_[0.0, pose[:-1]]))


def test_torque_falls_with_speed_but_braking_torque_does_not():
    twin, drive = switched_on("torque_speed")
    _, speed, effort = run(twin, 0.6, 50.0)[:, :, 0]
    assert effort[speed < 0.4 * drive["no_load_speed"]].max() == pytest.approx(50.0, abs=0.2)
    left = 2.0 * (1.0 - speed[-1] / drive["no_load_speed"])
    assert effort[-50:].mean() == pytest.approx(50.0 * left, abs=0.3)
    assert left < 0.3
    assert run(twin, 0.025, -50.0)[2, -1, 0] == pytest.approx(-50.0, abs=0.2)


def test_friction_falls_as_the_motor_warms_and_returns_at_rest():
    twin = wheel({"viscous": 50.0, "warm_loss": 0.3, "warm_time": 1.0, "warm_speed": 0.1})
    speed = run(twin, 3.0, 50.0)[1, :, 0]
    assert speed[-1] == pytest.approx(1.0 / (1.0 - 0.3 * (1.0 - np.exp(-3.0))), rel=1e-3)
    run(twin, 6.0, 0.0)
    assert run(twin, 0.08, 50.0)[1, -1, 0] < 1.03


def test_sensor_bias_shifts_the_reported_effort_alone():
    twin, drive = switched_on("sensor_bias")
    assert abs(drive["effort_bias"]) > 0.01
    assert run(twin, 1.0, 0.0)[2].mean() == pytest.approx(drive["effort_bias"], abs=0.002)
    assert twin.truth().torque[0] == 0.0


def test_delayed_states_are_older_than_their_stamps():
    prompt, late = (run(wheel(state_delay=delay), 0.05, 1.0) for delay in (0.0, 0.003))
    assert np.array_equal(late[:, 3:], prompt[:, :-3])
    assert switched_on("state_delay")[0].hardware.state_delay == 0.001


def test_dropped_states_leave_gaps_in_a_log():
    log = record(switched_on("dropped_states")[0], [0.0, 10.0], [[0.0], [1.0]])
    assert 10_000 - len(log.time) == pytest.approx(50, abs=25)
    assert np.diff(log.time).max() >= 0.0019


def test_base_vibration_shakes_a_payload():
    twin = wheel(vibration=0.1, vibration_frequency=(0.0, 10.0, 0.0))
    twin.set_payload(Payload.point(2.0))
    acceleration = np.diff(run(twin, 0.5, 0.0)[1, :, 0]) * 1000
    expected = 2.0 * 0.1 * 0.5 / (WHEEL_INERTIA + 2.0 * 0.5**2)
    wave = -np.sin(2 * np.pi * 10.0 * np.arange(1, 500) / 1000)
    assert acceleration == pytest.approx(expected * wave, abs=1e-4)
