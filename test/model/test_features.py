import numpy as np
import pytest

from simreal_ros.model import features as f
from support.ensembles import sines


def features_of(time, position, velocity, continuous=False, **limits):
    count = position.shape[1]
    history = f.new_history(np.full(count, continuous), **limits)
    return f.features_along(history, time, position, velocity)


def one_joint(position, rate=1000, **options):
    position = np.asarray(position)[:, None]
    time = np.arange(len(position)) / rate
    return features_of(time, position, np.gradient(position, axis=0) * rate, **options)[:, :, 0]


def test_features_do_not_depend_on_the_future():
    time, position, velocity = sines(0, 2)
    early = features_of(time[:100], position[:100], velocity[:100])
    assert np.array_equal(features_of(time, position, velocity)[:100], early)


@pytest.mark.parametrize("rate", [30, 200])
def test_features_are_the_same_at_any_rate_to_within_one_sample(rate):
    slow = features_of(*sines(0, 5, rate))
    fast = features_of(*sines(0, 5, 6000))[:: 6000 // rate]
    one_sample_of_pause = 1 / rate / 0.1
    assert np.quantile(np.abs(slow - fast)[rate:], 0.99, axis=0).max() < one_sample_of_pause
    assert np.abs(slow - fast)[rate:].mean(axis=0).max() < 0.5 / rate


def test_acceleration_is_the_slope_of_velocity_up_to_its_limit():
    ramp = 1.5 * (np.arange(500) / 1000) ** 2
    assert one_joint(ramp)[400, f.ACCELERATION] == pytest.approx(3.0, rel=1e-3)
    assert one_joint(ramp, max_acceleration=2.0)[400, f.ACCELERATION] == 2.0


def test_the_context_remembers_from_which_side_a_pose_was_reached():
    from_below = one_joint(np.minimum(np.linspace(-0.3, 0.3, 2000), 0.0))[-1]
    from_above = one_joint(np.maximum(np.linspace(0.3, -0.3, 2000), 0.0))[-1]
    assert from_below[[f.BACKLASH, f.HYSTERESIS]] == pytest.approx(1.0, abs=1e-3)
    assert from_above[[f.BACKLASH, f.HYSTERESIS]] == pytest.approx(-1.0, abs=1e-3)
    assert np.array_equal(from_below[: f.BACKLASH], from_above[: f.BACKLASH])


def test_a_reversal_is_not_stillness_but_a_rest_is_even_with_noise():
    time = np.arange(3000) / 1000
    assert not one_joint(0.3 * np.sin(2 * time))[:, f.STILLNESS].any()
    noise = 0.01 * np.random.default_rng(0).normal(size=(3000, 1))
    resting = features_of(time, np.zeros((3000, 1)), noise + (time[:, None] < 1))[:, f.STILLNESS]
    assert resting[1300:].min() > 0.9


def test_warmth_follows_speed_with_a_time_constant_of_two_minutes():
    warmth = one_joint(0.5 * np.arange(1201) / 10, rate=10)[-1, f.WARMTH]
    assert warmth == pytest.approx(0.5 * (1 - np.exp(-1)), rel=1e-4)


def test_a_continuous_joint_looks_the_same_after_whole_turns():
    angle = np.linspace(0.0, 1.0, 100)
    turned = one_joint(angle + 6 * np.pi, continuous=True)
    assert turned == pytest.approx(one_joint(angle, continuous=True), abs=1e-5)


def test_a_sample_that_is_not_finite_leaves_no_trace():
    time, position, velocity = sines(0, 2)
    clean = features_of(time, position, velocity)
    velocity[50, 1] = np.inf
    spoilt = features_of(time, position, velocity)
    assert np.isnan(spoilt[50, :, 1]).all()
    assert spoilt[-1] == pytest.approx(clean[-1], abs=1e-3)


def test_no_feature_decays_into_denormal_numbers_at_rest():
    sizes = np.abs(one_joint(np.minimum(np.arange(5000) / 1000, 0.1)))
    assert sizes[sizes > 0].min() > 1e-12
