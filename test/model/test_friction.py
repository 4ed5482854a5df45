import numpy as np
import pytest

from simreal_ros.model.drive import Drive, Motor
from simreal_ros.model.friction import drive_series


def series(motors, velocity, dt=0.01, acceleration=0.0, load=0.0):
    velocity = np.array(velocity, dtype=float)
    steps = np.r_[0.0, np.full(len(velocity) - 1, dt)]
    drive = Drive(motors, np.zeros(velocity.shape[1]))
    return drive_series(drive, steps, velocity, 0 * velocity + acceleration, 0 * velocity + load)


def test_every_term_matches_a_hand_calculation():
    motor = Motor(
        0, coulomb=2, viscous=3, load=0.1, stribeck=1, stribeck_speed=4, power=5, asymmetry=0.5
    )
    odd = 2 + 0.1 * 10 + np.exp(-1) + 3 * 4 + 5 * 2
    assert series((motor,), [[4], [-4], [0]], load=-10)[:, 0] == pytest.approx(
        [2 + odd, 2 - odd, 0]
    )


@pytest.mark.parametrize("steps", [5, 500])
def test_hysteresis_depends_on_travel_and_not_on_the_rate(steps):
    motor = Motor(0, coulomb=1.0, dahl_travel=0.02)
    torque = series((motor,), [[1.0]] + [[-1.0]] * steps + [[0.0]], dt=0.02 / steps)
    assert torque[-2:, 0] == pytest.approx(2 * np.exp(-1) - 1)


def test_a_shared_motor_acts_on_both_joints_as_its_armature_matrix_says():
    motors = (Motor(0, armature=1.0), Motor(1, armature=2.0), Motor(1, 0, -0.5, armature=4.0))
    assert Drive(motors, np.zeros(2)).armature_matrix.tolist() == [[2.0, -2.0], [-2.0, 6.0]]
    assert series(motors, [[0, 0]], acceleration=np.array([1.0, 0.0])).tolist() == [[2.0, -2.0]]
