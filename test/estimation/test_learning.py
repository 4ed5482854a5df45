"""Learning on line, on logs whose torque is the model's plus an error that the test chooses."""

from dataclasses import replace

import numpy as np
import pytest
from learning import weigh_after_work
from real_pushes import score
from rig import Rig

from simreal_ros import ArmModel, ControlLoop, LoopSettings, Reason, State
from simreal_ros.estimation import last_layer
from simreal_ros.estimation.learned import INTERVAL_SIGMAS
from simreal_ros.loop.replay import replay
from support.exact_logs import MODEL, RATE, exact_log, held, pulses, swinging, tool_torque

BARE = ArmModel.uncalibrated(MODEL.arm)


def replayed(log, model=MODEL, **settings):
    return next(replay(ControlLoop(model, LoopSettings(**settings)), [log]))


def in_contact(result):
    return np.array([status.reason == Reason.CONTACT for status in result.statuses])


def with_cable(log):
    return replace(log, effort=log.effort + 0.25 * np.sin(3.0 * log.position + 1.0))


def test_the_last_layer_is_bayesian_regression():
    random, layer = np.random.default_rng(0), last_layer.LastLayer.of(1)
    layer.prior.memory[:] = np.inf
    features, errors = random.normal(size=(40, 1, len(layer.prior.scale))), random.normal(size=40)
    for row, error in zip(features, errors, strict=True):
        last_layer.learn(layer, row, np.zeros(1), np.array([error]), last_layer.NOISE_TIME / 2)
    phi = features[:, 0]
    covariance = np.linalg.inv(np.eye(phi.shape[1]) + phi.T @ phi / 2)
    np.testing.assert_allclose(layer.covariance[0], covariance, atol=1e-10)
    np.testing.assert_allclose(layer.weights[0], covariance @ phi.T @ errors / 2, atol=1e-10)


def test_an_error_of_the_model_is_learned_unless_that_is_switched_off():
    log = with_cable(exact_log(*swinging(15.0)))
    late = log.time > 5.0
    on, off = (replayed(log, learning={"enabled": enabled}) for enabled in (True, False))
    assert np.std(on.external_torque[late]) < 0.6 * np.std(off.external_torque[late])
    assert not in_contact(on).any()

    loop = ControlLoop(MODEL)
    next(replay(loop, [log]))
    loop.retune(LoopSettings(learning={"enabled": False}))
    state = log.time[-1] + 1 / RATE, log.position[-1], log.velocity[-1], log.effort[-1]
    plain = ControlLoop(MODEL, loop.settings)
    next(replay(plain, [log]))
    for each in (loop, plain):
        each.step(*state)
    assert loop.uncertainty().external_torque == pytest.approx(plain.uncertainty().external_torque)


@pytest.mark.parametrize("noise", [0.01, 0.4])
def test_the_interval_holds_nine_tenths_whether_the_model_claims_too_much_or_too_little(noise):
    log = exact_log(*swinging(12.0), noise=noise)
    shares = []
    for enabled in (False, True):
        result = replayed(log, learning={"enabled": enabled}, monitor={"contact_scale": 5.0})
        inside = np.abs(result.external_torque) <= INTERVAL_SIGMAS * result.stddev
        shares.append(inside[log.time > 5.0].mean())
    assert not 0.85 < shares[0] < 0.95
    assert shares[1] == pytest.approx(0.9, abs=0.02)


def test_a_push_on_a_moving_arm_teaches_nothing():
    log = exact_log(*swinging(10.0))
    torque = tool_torque(log, (0.0, 20.0, 0.0)) * pulses(log.time, [4.0], 3.0)
    result = replayed(replace(log, effort=log.effort - torque))
    late, after = (log.time > 6.0) & (log.time < 6.5), log.time > 7.5
    assert in_contact(result)[late].all()
    assert np.abs(result.external_torque - torque)[late].mean() < 0.1
    assert np.abs(result.external_torque[after]).mean() < 0.05


def test_a_push_that_creeps_up_is_found_as_early_as_without_learning():
    log = exact_log(*swinging(20.0))
    torque = tool_torque(log, (0.0, 0.5, 0.0)) * np.maximum(log.time - 2.0, 0.0)[:, None]
    log = replace(log, effort=log.effort - torque)
    on, off = (in_contact(replayed(log, learning={"enabled": each})) for each in (True, False))
    assert off.any()
    assert np.argmax(on) == pytest.approx(np.argmax(off), rel=0.01)


@pytest.mark.parametrize(("compliance", "found"), [(2e-4, True), (-2e-4, False)])
def test_at_rest_a_bare_urdf_tells_a_light_push_from_a_drive_that_strains(compliance, found):
    log, starts = exact_log(*held(9.0)), np.arange(2.0, 8.0, 0.8)
    torque = tool_torque(log, (0.0, 10.0, 0.0)) * pulses(log.time, starts, 0.5)
    log = replace(log, position=log.position + compliance * torque, effort=log.effort - torque)
    contact = in_contact(replayed(log, BARE))
    assert np.count_nonzero(contact[1:] & ~contact[:-1]) == found * len(starts)
    assert not in_contact(replayed(log, BARE, learning={"enabled": False})).any()


@pytest.mark.parametrize("since", [0.0, 1.92])
def test_a_joint_that_slid_one_way_and_then_strains_the_other_is_not_pushed(since):
    """A position controller that reverses winds its torque up against static friction."""
    log = exact_log(*held(4.0))
    torque, ramp = tool_torque(log, (0.0, 10.0, 0.0)), np.clip((log.time - 2.0) / 0.2, 0.0, 1.0)
    creep = 6e-4 * np.sign(torque) * np.interp(log.time, [since, 1.95], [0.0, 1.0])[:, None]
    strain = torque * ramp[:, None]
    log = replace(log, position=log.position + creep - 1e-5 * strain, effort=log.effort - strain)
    assert not in_contact(replayed(log, BARE)).any()


@pytest.mark.parametrize(("first", "length"), [(2.0, 0.6), (2.0, 1.4), (2.0, 3.0), (0.7, 1.0)])
def test_a_load_that_comes_and_goes_is_not_kept_as_payload(first, length):
    log, starts = exact_log(*held(14.0)), first + (length + 0.4) * np.arange(3)
    torque = tool_torque(log, (0.0, 0.0, -20.0)) * pulses(log.time, starts, length)
    result = replayed(replace(log, effort=log.effort - torque))
    contact = in_contact(result)
    assert all(contact[(log.time > t) & (log.time < t + 0.3)].any() for t in starts[1:])
    assert result.mass[-1] == pytest.approx(result.mass[round(0.6 * RATE)], abs=0.02)
    assert not contact[log.time > starts[-1] + length + 0.4].any()


def test_a_load_that_stays_on_a_resting_arm_is_weighed():
    log = exact_log(*held(6.0))
    torque = tool_torque(log, (0.0, 0.0, -2 * 9.81)) * (log.time > 2.0)[:, None]
    result = replayed(replace(log, effort=log.effort - torque))
    assert result.statuses[-1].state == State.NOMINAL
    assert result.mass[-1] == pytest.approx(2.0, abs=0.1)


def test_a_bare_urdf_learns_its_links_while_the_tool_is_stated_as_empty():
    error, _, stopped = weigh_after_work(Rig.bare(1), 12.0, learning=True)
    assert not stopped
    assert abs(error) < 0.08


def test_real_pushes_are_found_with_a_bare_urdf_and_leave_the_payload_alone(real_data):
    model = ArmModel.from_urdf(real_data / "panda" / "panda.urdf")
    result = score(model, real_data / "panda_touch" / "touch_b8.csv")
    assert (result.found, result.false_alarms) == (result.pushes, 0)
    assert abs(result.mass_change) < 0.05
