import numpy as np
import pytest
from fault_trials import FAULTS, Scene, trial
from rig import TWO_KILOGRAMS, sines

from simreal_ros import ControlLoop, LoopSettings, Reason, RefusedError, State, Trajectory
from simreal_ros.loop.telemetry import Progress
from simreal_ros.simulation.closed_loop import run, ticks
from simreal_ros.simulation.twin import Twin


@pytest.mark.parametrize("name", FAULTS)
def test_each_fault_stops_an_arm_that_moves_with_a_payload(rig, name):
    outcome = trial(rig, name, moving=True, loaded=True)
    assert outcome.right_reason, outcome
    assert outcome.safe, outcome


def test_blind_braking_undoes_what_feedback_did_while_the_states_were_frozen(rig):
    scene = Scene(rig, moving=True, loaded=True)
    loop, twin = scene.loop, scene.twin
    FAULTS["states freeze"].begin(scene)
    frozen, arrival = twin.state(), None
    for _ in range(500):
        twin.step(scene.command(twin.state(), 0.0))
        arrival = twin.truth().position if arrival is None and loop.status.stopped else arrival
    assert np.abs(arrival - frozen.position).max() > 0.01
    assert np.abs(twin.truth().velocity).max() < 0.01


def test_frozen_states_are_not_believed_again_until_they_change(rig):
    scene = Scene(rig, moving=False, loaded=False)
    loop, twin = scene.loop, scene.twin
    FAULTS["states freeze"].begin(scene)
    for _ in range(1000):
        twin.step(scene.command(twin.state(), 0.0))
    assert np.abs(twin.truth().position - scene.home).max() < 0.05
    with pytest.raises(RefusedError, match="frozen"):
        loop.reset()
    run(loop, twin, 1.5)
    loop.reset()
    assert loop.status.state == State.NOMINAL


def test_friction_helps_a_weak_joint_to_stop_sooner_than_its_torque_alone_could(rig):
    scene = Scene(rig, moving=True, loaded=False)
    FAULTS["torque saturation"].begin(scene)
    unhelped = abs(scene.twin.truth().velocity[0]) / scene.loop.envelope.acceleration[0]
    scene.loop.stop()
    run(scene.loop, scene.twin, 0.75 * unhelped)
    assert np.abs(scene.twin.truth().velocity).max() < 0.01


def test_the_watchdogs_fallback_stops_the_arm_within_a_fifth_of_a_radian(rig):
    outcome = trial(rig, "loop dies", moving=True, loaded=True)
    assert outcome.stopping_distance + 1.0 * outcome.detection_time < 0.2


def test_hold_begins_and_ends_without_a_jerk_and_the_motion_does_not_resume(rig):
    scene = Scene(rig, moving=True, loaded=True)
    loop, twin, last = scene.loop, scene.twin, scene.twin.command
    loop.stop()
    with pytest.raises(RefusedError, match="not come to rest"):
        loop.reset()
    braking = list(ticks(loop, twin, 1.0))
    assert np.abs(braking[0] - last).max() < 1.0
    assert loop.tracking().progress == Progress.ABORTED
    with pytest.raises(RefusedError, match="reset first"):
        loop.set_target(scene.home)

    held = twin.truth().position
    loop.reset()
    assert np.abs(np.diff([braking[-1], *ticks(loop, twin, 2.0)], axis=0)).max() < 0.5
    assert loop.status.state == State.NOMINAL
    assert np.abs(twin.truth().position - held).max() < 1e-3


def test_an_unannounced_payload_does_not_lock_the_user_out(rig):
    loop, twin = rig.start()
    tool = twin.tool_position()
    twin.set_payload(TWO_KILOGRAMS)
    run(loop, twin, 2.0)
    assert np.linalg.norm(twin.tool_position() - tool) < 0.015
    with pytest.raises(RefusedError, match=r"contact.*joint\d is .* Nm \(limit .*expect_payload"):
        loop.reset()
    loop.expect_payload()
    run(loop, twin, 2.5)
    loop.reset()
    loop.follow(sines(loop.tracking().reference_position, 4.0, seed=0))
    run(loop, twin, 4.0)
    assert loop.status.state == State.NOMINAL
    assert loop.payload().mass == pytest.approx(2.0, abs=0.05)


@pytest.mark.parametrize("name", ["obstacle", "jam, contact monitor off"])
def test_the_fallback_stops_pushing_into_what_blocks_it(rig, name):
    scene = Scene(rig, moving=True, loaded=False, **FAULTS[name].settings)
    FAULTS[name].begin(scene)
    run(scene.loop, scene.twin, 3.0)
    truth = scene.twin.truth()
    weight = scene.twin.true_model().arm.gravity_torque(truth.position)
    assert abs(truth.torque - weight)[3] < 3.0  # about the joint's own stiction


def test_a_hold_does_not_wind_up_against_a_hand(rig):
    loop, twin = rig.start()
    loop.stop()
    run(loop, twin, 1.0)
    twin.push((0.0, 0.0, -30.0), 10.0)
    run(loop, twin, 1.0)
    yielded = twin.tool_position()
    run(loop, twin, 3.0)
    assert np.linalg.norm(twin.tool_position() - yielded) < 1e-4


def test_heat_warns_then_slows_then_stops_at_the_calculated_time(rig):
    share, time_constant = 0.1, 20.0
    limits = {"continuous_torque_share": share, "thermal_time_constant": time_constant}
    loop, twin = rig.start(limits=limits)
    load = np.max((twin.command / (share * rig.arm.limits.effort)) ** 2)
    states = [loop.status.state]
    while not loop.status.stopped:
        run(loop, twin, 0.01)
        states.append(loop.status.state)
        assert twin.time < 20.0
    assert list(dict.fromkeys(states)) == [State.NOMINAL, State.CAUTIOUS, State.HOLD]
    assert twin.time == pytest.approx(time_constant * np.log((load - 0.3) / (load - 1)), rel=0.1)
    assert "too hot in" in loop.notices[0]
    run(loop, twin, 1.0)
    with pytest.raises(RefusedError, match="thermal"):
        loop.reset()


def test_friction_that_creeps_up_unnoticed_by_the_contact_monitor_trips_its_own_guard(rig):
    loop, twin = rig.start(monitor={"friction_ratio": 1.5})
    time = np.arange(0.0, 40.0, 0.02)
    swing = np.outer(0.4 * (1 - np.cos(2 * time)), np.arange(7) == 0)
    loop.follow(Trajectory(time, loop.tracking().reference_position + swing))
    while not loop.status.stopped:
        twin.faults.bind(0, 0.15 * twin.time)
        run(loop, twin, 0.1)
        assert twin.time < 40.0
    assert loop.status.reason == Reason.STALL
    assert "Friction of joint1 has climbed" in loop.status.text


def test_growing_oscillation_trips_with_the_contact_monitor_off(rig):
    scene = Scene(rig, moving=True, loaded=False, monitor={"contact_scale": 100.0})
    scene.twin.faults.delay(0.015)
    run(scene.loop, scene.twin, 4.0)
    assert "oscillates" in scene.loop.status.text
    assert scene.loop.at_rest


@pytest.mark.parametrize("stage", ["drive", "watch", "work_ahead"])
def test_a_failure_inside_the_loop_still_brakes_the_arm(rig, monkeypatch, stage):
    scene = Scene(rig, moving=True, loaded=True)
    monkeypatch.setattr(f"simreal_ros.loop.tick.Tick.{stage}", lambda *_: 1 / 0)
    start = scene.twin.truth().position
    run(scene.loop, scene.twin, 1.0)
    assert scene.loop.status.reason == Reason.INTERNAL
    assert "ZeroDivisionError" in scene.loop.status.text
    assert np.abs(scene.twin.truth().position - start).max() < 0.15
    assert np.abs(scene.twin.truth().velocity).max() < 0.02


def test_the_history_is_the_last_ten_seconds(rig):
    loop, twin = rig.start()
    run(loop, twin, 13.0)
    state = twin.state()
    loop.step(*state[:4])
    log = loop.history().log()
    assert (log.time[0], log.time[-1]) == pytest.approx((state.time - 10.0, state.time), abs=0.002)
    np.testing.assert_array_equal(log.effort[-1], state.effort)


def test_a_joint_that_was_overpowered_does_not_travel_all_the_way_back(rig):
    loop, twin = rig.start(limits={"torque": (5.0, *rig.arm.limits.effort[1:])})
    loop.stop()
    run(loop, twin, 1.0)
    start, lever = twin.truth().position[0], twin.true_model().arm.tool_jacobian
    twin.push(60.0 * lever(twin.truth().position)[:3, 0], 0.5)
    path = np.array([twin.truth().position[0] - start for _ in ticks(loop, twin, 3.0)])
    assert path.max() > 0.2
    assert path.max() - path[-1] < 0.05


@pytest.mark.parametrize("direction", np.vstack([np.eye(3), -np.eye(3)]).tolist())
def test_a_push_is_felt_before_the_arm_has_ever_moved(rig, direction):
    loop, twin = rig.start(TWO_KILOGRAMS)
    twin.push(20.0 * np.array(direction), 0.5)
    run(loop, twin, 0.05)
    assert loop.status.reason == Reason.CONTACT


def test_a_touch_just_after_a_pick_up_does_not_drop_the_load(rig):
    loop, twin = rig.start()
    loop.expect_payload()
    twin.set_payload(TWO_KILOGRAMS)
    run(loop, twin, 0.4)
    height = twin.tool_position()[2]
    twin.push((0.0, 40.0, 0.0), 0.1)
    run(loop, twin, 2.0)
    assert loop.status.reason == Reason.CONTACT
    assert twin.tool_position()[2] == pytest.approx(height, abs=0.01)


def test_braking_stays_gentle_when_states_without_velocity_come_back(rig):
    scene = Scene(rig, moving=True, loaded=True)
    loop, twin, speeds = scene.loop, scene.twin, []
    for tick in range(400):
        state = twin.state()
        twin.step(loop.step(state.time, state.position * (np.nan if tick < 30 else 1.0)))
        speeds.append(twin.truth().velocity * scene.heading)
    assert loop.status.reason == Reason.BAD_STATE
    assert np.min(speeds) > -0.15


@pytest.mark.parametrize("first", range(0, 60, 10))
def test_states_that_are_lost_while_connecting_raise_no_alarm(rig, first):
    loop, twin = ControlLoop(rig.model, LoopSettings(mode="control")), Twin(rig.arm, seed=rig.seed)
    for tick in range(first + 300):
        state, seen = twin.state(), tick == first or tick >= first + 47
        twin.step(loop.step(*state[:4]) if seen else None)
    assert loop.status.state == State.STARTING
