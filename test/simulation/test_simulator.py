from dataclasses import replace

import numpy as np
import pytest

from simreal_ros.configuration import build_section
from simreal_ros.configuration.twin import TwinParameters
from simreal_ros.errors import InputError
from simreal_ros.model.arm import Arm
from simreal_ros.model.conventions import Conventions
from simreal_ros.model.corrector import Corrector
from simreal_ros.model.drive import Drive, Motor
from simreal_ros.model.folder import save_model
from simreal_ros.model.friction import drive_series
from simreal_ros.model.payload import carrying
from simreal_ros.simulation.configured import ConfiguredTwin
from simreal_ros.simulation.sampler import DrawnArm
from simreal_ros.simulation.simulator import Simulator
from simreal_ros.simulation.twin import Twin
from support.ensembles import linear_ensemble, plugged_in
from support.identified import identified, wheel_model
from support.twins import WHEEL, WHEEL_INERTIA, default_arm, mixed_arm, run

LAWS = {
    "stiction": {"load": 0.05, "stribeck": 0.5},
    "smooth": {"smoothing": 0.1, "power": 1.5, "asymmetry": 0.3},
    "Dahl": {"dahl_travel": 0.005, "load": 0.05, "stribeck": 0.5},
}


def unexplained_torque(model, arm, seconds=1.5):
    """The motors' torque less the model's inverse dynamics of the motion that it caused.

    Also the positions and velocities. Moments at which a motor may be stuck are left out.
    """
    start, rows = arm.truth().position, []
    inertia = model.arm.mass_matrix(start) + model.drive.armature_matrix
    for step in range(round(seconds * 1000)):
        wave = 0.15 * np.sin(np.array([5.0, 7.0, 9.0]) * step / 1000)
        truth = arm.truth()
        wanted = 200 * (start + wave - truth.position) - 20 * truth.velocity
        arm.step(model.arm.gravity_torque(truth.position) + inertia @ wanted)
        rows.append((truth.position, truth.velocity, truth.torque))
    position, velocity, torque = np.swapaxes(rows, 0, 1)
    acceleration = np.diff(velocity, axis=0, append=[arm.truth().velocity]) / 0.001
    states = zip(position, velocity, acceleration, strict=True)
    rigid = np.array([model.arm.inverse_dynamics(*state) for state in states])
    drives = drive_series(model.drive, np.full(len(rigid), 0.001), velocity, acceleration, rigid)
    speeds = [velocity[:, m.joint] + m.ratio * velocity[:, m.partner] for m in model.drive.motors]
    moving = np.abs(speeds).min(axis=0) > 0.05
    assert moving.mean() > 0.3
    return (torque - rigid - drives - model.drive.offset), moving, position, velocity


@pytest.mark.parametrize("law", LAWS)
def test_its_motion_obeys_the_models_inverse_dynamics_coupling_included(law):
    motor = Motor(0, armature=0.3, coulomb=2.0, viscous=1.0, **LAWS[law])
    motors = (*(replace(motor, joint=j) for j in range(3)), replace(motor, joint=2, ratio=-0.7))
    model = identified(mixed_arm())
    model = replace(model, drive=Drive(motors, np.array([0.5, -1.0, 0.3])))
    left, moving, *_ = unexplained_torque(model, Simulator(model))
    assert np.sqrt(np.mean(left[moving] ** 2)) < 0.04


def test_the_residual_acts_as_the_corrector_predicts(tmp_path):
    model = plugged_in(linear_ensemble(), tmp_path)
    start = [0.4, -0.3, 0.3]
    left, moving, *motion = unexplained_torque(model, Simulator(model, position=start))
    expected = Corrector(model).along(np.arange(len(left)) / 1000, *motion).correction
    assert np.abs(expected[moving]).mean() > 0.1
    assert np.abs(left - expected)[moving].mean() < 0.02
    left, moving, *_ = unexplained_torque(model, Simulator(model, position=start, residual=False))
    assert np.abs(left[moving]).mean() < 0.02


def test_with_a_twins_true_parameters_it_moves_as_that_twin_does():
    twin = Twin(default_arm(), seed=2)
    simulator = Simulator(twin.true_model())
    start, holding = twin.truth().position, twin.command
    for step in range(500):
        torque = holding + 0.08 * twin.arm.limits.effort * np.sin(step / 40)
        twin.step(torque)
        simulator.step(torque)
    assert np.abs(twin.truth().position - start).mean() > 0.01
    assert simulator.truth().position == pytest.approx(twin.truth().position, abs=2e-4)


def test_a_command_acts_after_the_delay_through_the_lag_up_to_the_limit():
    model = wheel_model(delay=0.004, lag=0.01)
    effort = run(Simulator(model, drawn=DrawnArm(model, np.array([8.0]))), 0.014, 30.0)[2, :, 0]
    assert not effort[:4].any()
    assert effort[-1] == pytest.approx(8.0 * (1 - np.exp(-1)))


def test_stiction_holds_until_breakaway():
    model = wheel_model(coulomb=2.0, stribeck=1.0)
    assert abs(run(Simulator(model, position=[0]), 0.5, 2.9)[0, -1, 0]) < 1e-5
    assert run(Simulator(model, position=[0]), 0.5, 3.1)[0, -1, 0] > 0.02


@pytest.mark.parametrize("shape", [{"dahl_travel": 1e-4}, {"smoothing": 0.011}, {"power": 5.0}])
def test_stiff_friction_brings_a_feather_to_rest_without_chatter(shape):
    feather = Arm(WHEEL.replace(f'"{WHEEL_INERTIA}"', '"1e-5"'))
    model = replace(wheel_model(coulomb=1.0, **shape), arm=feather)
    velocity = run(Simulator(model, position=[0], velocity=[2.0]), 0.3, 0.0)[1]
    assert np.abs(velocity[-50:]).max() < 0.01  # An explicit step would leap by 100 rad/s.


@pytest.mark.parametrize("shape", [{}, {"dahl_travel": 0.05}])
def test_a_moving_start_carries_on_without_a_jolt(shape):
    model = wheel_model(offset=0.5, delay=0.005, lag=0.005, coulomb=2.0, viscous=1.0, **shape)
    simulator = Simulator(model, position=[0], velocity=[1.5], command=[4.0])
    assert simulator.state().velocity == pytest.approx([1.5])
    assert run(simulator, 0.1, 4.0)[1] == pytest.approx(1.5, abs=1e-6)


def test_a_robot_that_adds_gravity_floats_with_its_absorbed_load_counted_once():
    robot = Conventions(adds_gravity=True, compensated_mass=2.0)
    model = identified(default_arm(), conventions=robot)
    load = model.compensated_load
    model = replace(model, arm=carrying(model.arm, load), absorbed_load=load)
    simulator = Simulator(model)
    start = simulator.truth().position
    position, _, effort = run(simulator, 0.2, np.zeros(7))
    assert position[-1] == pytest.approx(start, abs=1e-6)
    assert effort[-1] == pytest.approx(model.arm.gravity_torque(start), abs=1e-4)


def test_a_bad_start_is_refused():
    with pytest.raises(InputError, match="start velocity is nan"):
        Simulator(wheel_model(), velocity=[np.nan])
    with pytest.raises(InputError, match="needs a start `velocity`"):
        Simulator(wheel_model(), command=[1.0])


def test_the_twin_nodes_parameters_choose_between_the_model_and_a_seeded_arm(tmp_path):
    model = identified(default_arm())
    save_model(model, tmp_path / "model")

    def links(values):
        twin = ConfiguredTwin(build_section(TwinParameters, values)).build()
        return twin.hardware.arm.link_parameters

    folder = {"model": str(tmp_path / "model")}
    seeded = links({})
    assert links(folder) == pytest.approx(model.arm.link_parameters)
    assert links(folder | {"twin.seed": 0}) == pytest.approx(seeded)
    assert links(folder | {"twin.profile": "rigid"}) == pytest.approx(seeded)
    assert seeded != pytest.approx(model.arm.link_parameters)
    with pytest.raises(InputError, match="no model folder is given"):
        links({"twin.profile": "model"})
