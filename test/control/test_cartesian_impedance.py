"""The Cartesian impedance law on a twin, and its parts against independent calculations."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from rig import Rig
from scipy.spatial.transform import Rotation
from touching_trials import HAND_GUIDING, wipe

from simreal_ros import InputError, LoopSettings, RefusedError, State
from simreal_ros.control.tool_commands import checked_pose, checked_wrench
from simreal_ros.control.tool_gains import stable_gains
from simreal_ros.kernels.poses import difference, displace
from simreal_ros.reference.straight import straight_move
from simreal_ros.simulation.closed_loop import run, ticks

LAW = {"control_law": "cartesian_impedance"}


def test_it_reaches_a_pose_as_nearly_as_friction_allows(known_rig):
    loop, twin = known_rig.start(
        **LAW, impedance={"cartesian_stiffness": [1500, 300, 1000, 50, 50, 50]}
    )
    pose = loop.tool_pose()
    turned = Rotation.from_rotvec([0.0, 0.3, 0.0]) * Rotation.from_matrix(pose[:3, :3])
    goal = pose[:3, 3] + [-0.05, 0.05, -0.1]
    loop.set_pose(goal, turned.as_quat())
    run(loop, twin, 1.5)
    stiffness, friction = np.array([1500, 300, 1000]), [8.0, 3.0, 5.0]  # N that the joints can hold
    assert np.all(np.abs(stiffness * (twin.tool_position() - goal)) < friction)
    assert (Rotation.from_matrix(loop.tool_pose()[:3, :3]) * turned.inv()).magnitude() < 1.5 / 50
    assert loop.status.state == State.NOMINAL


def test_each_axis_has_its_own_stiffness(known_rig):
    stiffness = [1500, 300, 1000, 50, 50, 50]
    loop, twin = known_rig.start(**LAW, impedance={"cartesian_stiffness": stiffness})
    start = twin.tool_position()
    twin.push((0.0, 15.0, 20.0), 1.2, ramp=0.2)
    run(loop, twin, 1.15)
    np.testing.assert_allclose(twin.tool_position() - start, [0.0, 0.05, 0.02], 0.2, 0.002)
    assert loop.status.state == State.NOMINAL


def test_a_trajectory_can_follow_a_stream(known_rig):
    loop, twin = known_rig.start(**LAW)
    home = loop.tool_pose()[:3, 3]
    loop.set_pose(home + np.array([0.0, 0.1, 0.0]))
    run(loop, twin, 1.0)
    loop.follow(straight_move(known_rig.arm, loop.tracking().reference_position, home, 1.0))
    run(loop, twin, 1.3)
    np.testing.assert_allclose(twin.tool_position(), home, atol=0.008)


def test_a_pose_out_of_reach_only_stretches_the_arm(known_rig):
    loop, twin = known_rig.start(**LAW)
    loop.set_pose([1.3, 0.0, 0.5])
    run(loop, twin, 5.5)  # at the singularity, it rings for some seconds
    assert not loop.status.stopped
    assert twin.tool_position()[0] > 0.7
    assert np.abs(twin.truth().velocity).max() < 0.02


def test_a_wrench_that_meets_nothing_moves_slowly_until_it_is_cancelled(known_rig):
    loop, twin = known_rig.start(
        **LAW, impedance={"cartesian_stiffness": [500, 500, 0, 30, 30, 30]}
    )
    start = twin.tool_position()
    loop.set_wrench([0.0, 0.0, -25.0])
    run(loop, twin, 1.5)
    assert 0.025 < start[2] - twin.tool_position()[2] < 0.055
    loop.cancel()
    run(loop, twin, 0.5)
    assert np.abs(twin.truth().velocity).max() < 0.01


@pytest.mark.parametrize("stiffness", [1e3, 1e5])
def test_wiping_keeps_its_force_and_teaches_nothing(known_rig, stiffness):
    result = wipe(known_rig, stiffness, duration=2.0)
    assert not result.stopped
    assert result.mean == pytest.approx(15.0, abs=1.5)
    assert result.least > 5.0
    assert abs(result.empty_mass) < 0.05


def test_a_hand_cannot_lead_a_joint_into_its_limit(known_rig):
    loop, twin = known_rig.start(**LAW, impedance=HAND_GUIDING)
    twin.disturbance[5] = 1.5
    furthest = max(twin.truth().position[5] for _ in ticks(loop, twin, 2.5))
    assert known_rig.arm.limits.upper[5] - 0.15 < furthest < known_rig.arm.limits.upper[5] - 0.03
    assert not loop.status.stopped


def test_the_hand_guiding_example_is_light_and_stays(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples/contact/hand_guiding.py"))
    printed = capsys.readouterr().out
    mass, led, drift = (float(printed.split(w)[1].split()[0]) for w in ("ghed", "d it", "drifted"))
    assert mass == pytest.approx(1.0, abs=0.1)
    assert led > 30.0
    assert drift < 2.0


def test_gains_that_would_oscillate_are_lowered_with_a_notice(known_rig):
    loop, twin = known_rig.start(**LAW, impedance={"cartesian_stiffness": [1e6] * 6})
    twin.push((10.0, 10.0, 10.0), 0.1)
    run(loop, twin, 0.7)
    assert loop.status.state == State.NOMINAL
    assert np.abs(twin.truth().velocity).max() < 0.05
    assert any("cartesian_stiffness of 1e+06" in notice for notice in loop.notices)


def test_lowered_gains_keep_every_mode_within_the_bandwidth(known_rig):
    for position in [np.zeros(7), *known_rig.arm.sample_positions(10)]:
        jacobian = known_rig.arm.tool_jacobian(position)
        mass = known_rig.arm.mass_matrix(position) + known_rig.model.drive.armature_matrix
        gains = stable_gains(np.full(6, 1e5), None, np.zeros(6), jacobian, mass, np.ones(7), 40.0)
        modes = np.linalg.eigvals(np.linalg.solve(mass, jacobian.T * gains.stiffness @ jacobian))
        assert 20.0**2 < modes.real.max() <= 40.0**2 * 1.001


def test_pose_differences_agree_with_scipy():
    first, second = Rotation.from_rotvec([[0.3, -2.0, 1.0], [2.5, 0.4, -0.7]])
    start, end, step = (
        np.r_[1, 2, 3, first.as_quat()],
        np.r_[0, 0, 1, -second.as_quat()],
        np.ones(6),
    )
    difference(end, start, step)
    np.testing.assert_allclose(step, np.r_[-1, -2, -2, (second * first.inv()).as_rotvec()])
    displace(start, step)
    assert (Rotation.from_quat(start[3:]) * second.inv()).magnitude() < 1e-9


def test_bad_settings_and_streams_are_refused(known_rig):
    for values in ([1.0] * 3, [], [-1.0] * 6):
        with pytest.raises(InputError, match="cartesian_stiffness"):
            LoopSettings(impedance={"cartesian_stiffness": values})
    with pytest.raises(InputError, match="calibrated"):
        Rig.bare(0).start(**LAW, impedance=HAND_GUIDING)
    with pytest.raises(RefusedError, match="cartesian_impedance"):
        known_rig.start()[0].set_pose([0.4, 0.0, 0.4])
    here = [0.4, 0.0, 0.4]
    for pose, cause in (
        (([400.0, 0.0, 400.0], None), "metres"),
        (([0.4, np.nan, 0.4], None), "finite"),
        ((here, [0.0] * 4), "length"),
        ((here, -np.eye(3)), "not a rotation"),
    ):
        with pytest.raises(InputError, match=cause):
            checked_pose(*pose, known_rig.arm)
    with pytest.raises(InputError, match="allow_contact"):
        checked_wrench([0.0, 0.0, 31.0], None, 30.0)
