"""The position error of rollouts, against hand calculations and on real logs."""

from dataclasses import replace

import numpy as np
import pytest

from simreal_ros.calibration.rollout.gap import position_gap
from simreal_ros.logs import JointLog, read_log
from simreal_ros.model.arm_model import ArmModel
from support.identified import wheel_model
from support.twins import WHEEL_INERTIA


def spinning(seconds, speed=1.0, effort=0.2):
    """A wheel at a steady speed, whose friction takes all the effort."""
    time = np.arange(round(250 * seconds)) / 250
    sensed = np.random.default_rng(0).normal(effort, 1e-5, (len(time), 1))
    return JointLog(("spin",), time, speed * time[:, None], effort=sensed)


def test_a_wheel_without_its_friction_runs_ahead_by_half_a_t_squared():
    gap = position_gap([spinning(4.0)], wheel_model(viscous=0.2))
    expected = 0.2 / WHEEL_INERTIA * np.array([0.1, 0.5, 2.0]) ** 2 / 2
    assert gap.pooled["urdf"] == pytest.approx(expected, rel=0.03)
    assert gap.pooled["physics"].max() < 1e-4


def test_the_urdfs_own_damping_counts():
    model = wheel_model()
    urdf = model.arm.urdf.replace("<limit", '<dynamics damping="0.2"/><limit')
    gap = position_gap([spinning(4.0)], replace(model, arm=type(model.arm)(urdf)))
    assert gap.pooled["urdf"].max() < 1e-4 < gap.pooled["physics"].min()


def test_a_runaway_counts_as_half_a_turn():
    gap = position_gap([spinning(4.0, effort=1e4)], wheel_model())
    assert gap.pooled["urdf"] == pytest.approx(np.pi)


def test_a_short_log_has_fewer_horizons_and_a_still_one_none():
    assert position_gap([spinning(1.5)], wheel_model()).horizons == (0.1, 0.5)
    assert position_gap([spinning(4.0, speed=0.0)], wheel_model()) is None


@pytest.mark.parametrize("name", ["ur10", "tx40", "lwr4", "panda"])
def test_real_logs_roll_out(real_data, name):
    model = ArmModel.from_urdf(real_data / name / f"{name}.urdf")
    gap = position_gap([read_log(real_data / name / "test.csv", model.joints)], model)
    assert gap.horizons[:2] == (0.1, 0.5)
    assert 0.0 < gap.pooled["physics"][0] < gap.pooled["physics"][1] <= np.pi
