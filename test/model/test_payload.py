import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simreal_ros import InputError, Payload
from simreal_ros.model.payload import carrying
from support.twins import mixed_arm


def test_parameters_follow_the_parallel_axis_theorem():
    body = Payload(2.0, np.array([0.0, 0.0, 0.1]), np.diag([0.01, 0.02, 0.025]))
    assert body.parameters == pytest.approx([2, 0, 0, 0.2, 0.03, 0, 0.04, 0, 0, 0.025])


@pytest.mark.parametrize("mass", [1.5, -0.5])
def test_a_carried_mass_adds_its_weight_through_the_jacobian(mass):
    arm, position = mixed_arm(), np.array([0.4, 0.2, -0.7])
    loaded = carrying(arm, np.r_[mass, np.zeros(9)])
    weight = -arm.tool_jacobian(position)[:3].T @ (mass * arm.gravity)
    assert loaded.gravity_torque(position) - arm.gravity_torque(position) == pytest.approx(weight)


@given(st.lists(st.floats(-5, 5), min_size=10, max_size=10))
def test_any_estimate_becomes_a_physical_body(parameters):
    body = Payload.nearest(np.array(parameters))
    smallest, middle, largest = np.linalg.eigvalsh(body.inertia)
    assert body.mass >= 0.0
    assert smallest >= -1e-9
    assert smallest + middle >= largest - 1e-9


def test_a_physical_estimate_is_left_as_it_is():
    body = Payload(2.0, np.array([0.02, -0.01, 0.06]), np.diag([0.004, 0.005, 0.003]))
    assert Payload.nearest(body.parameters).parameters == pytest.approx(body.parameters)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((-1.0,), "negative"),
        ((np.nan,), "finite"),
        ((1.0, np.zeros(2)), "centre of 3"),
        ((1.0, np.zeros(3), np.diag([1.0, 1.0, 3.0])), "triangle"),
    ],
)
def test_an_impossible_body_is_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        Payload(*arguments)
