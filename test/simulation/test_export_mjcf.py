import mujoco
import numpy as np
import pytest

from simreal_ros.errors import InputError
from simreal_ros.model.arm import Arm
from simreal_ros.model.arm_model import ArmModel
from simreal_ros.model.drive import Motor
from simreal_ros.safety.settings import LimitSettings
from simreal_ros.simulation.export import export_mjcf
from support import urdf
from support.identified import identified, random_states, wheel_model
from support.twins import PANDA, UR5, WHEEL_INERTIA, default_arm, mixed_arm

MODELS = {
    "default": lambda: identified(default_arm()),
    "mixed, coupled": lambda: identified(mixed_arm(), Motor(2, 0, -0.5, 0.3, 1.0, 2.0)),
    "ur5": lambda: identified(Arm.from_file(UR5)),
    "panda": lambda: identified(Arm.from_file(PANDA)),
    "massless link": lambda: ArmModel.uncalibrated(
        Arm(urdf.serial(2).replace(urdf.link("link1", 1.0), urdf.link("link1")))
    ),
}


def load(model, limits=None):
    loaded = mujoco.MjModel.from_xml_string(export_mjcf(model, limits).text)
    return loaded, mujoco.MjData(loaded)


@pytest.mark.parametrize("name", MODELS)
def test_it_loads_alone_with_the_models_names_torques_and_tool(name):
    model = MODELS[name]()
    arm, (loaded, data) = model.arm, load(model)
    assert tuple(loaded.joint(j).name for j in range(loaded.njnt)) == model.joints
    assert tuple(loaded.actuator(j).name for j in range(loaded.nu)) == model.joints
    for position, velocity, acceleration in random_states(arm):
        data.qpos, data.qvel, torque = position, velocity, np.zeros(loaded.nv)
        mujoco.mj_forward(loaded, data)
        mujoco.mj_mulM(loaded, data, torque, acceleration)
        expected = arm.inverse_dynamics(position, velocity, acceleration)
        expected += model.drive.armature_matrix @ acceleration
        assert torque + data.qfrc_bias == pytest.approx(expected, abs=1e-5)
        assert data.site(arm.tool_frame).xpos == pytest.approx(arm.tool_pose(position)[:3, 3])
        assert data.ncon == 0


def test_the_actuator_lags_and_saturates_at_the_derated_limit():
    for limits, most in ((None, 30.0), (LimitSettings(continuous_torque_share=0.4), 20.0)):
        loaded, data = load(wheel_model(lag=0.01), limits)
        data.ctrl = 50.0
        mujoco.mj_step(loaded, data, 10)
        mujoco.mj_forward(loaded, data)
        assert data.actuator_force[0] == pytest.approx(most * (1 - np.exp(-1)))


def test_friction_holds_below_its_level_and_drags_above_it():
    loaded, data = load(wheel_model(armature=0.5, coulomb=2.0, viscous=1.0))
    data.ctrl = 1.9
    mujoco.mj_step(loaded, data, 1000)
    assert abs(data.qpos[0]) < 1e-5
    data.ctrl = 5.0
    mujoco.mj_step(loaded, data, 1000)
    assert data.qvel[0] == pytest.approx(3.0 * -np.expm1(-1 / (0.5 + WHEEL_INERTIA)), rel=0.01)


def test_the_home_keyframe_stands_still():
    loaded, data = load(identified(Arm.from_file(PANDA)))
    mujoco.mj_resetDataKeyframe(loaded, data, loaded.key("home").id)
    mujoco.mj_step(loaded, data, 300)
    assert data.qpos == pytest.approx(loaded.key("home").qpos, abs=1e-5)


def test_the_file_says_what_it_left_out():
    document = export_mjcf(identified(Arm.from_file(PANDA)))
    comment = " ".join(document.text.partition("-->")[0].split())
    assert all(loss in comment for loss in document.not_carried)
    for part in ("meshes of panda_link0", "panda_finger_joint1", "delay of 2.0 ms"):
        assert part in comment


def test_names_that_xml_treats_specially_survive():
    locked = urdf.joint("a--&gt;b", "revolute", "link1", "x"), urdf.link("x", 0.1)
    text = urdf.serial(1, *locked).replace('"j1"', '"j&lt;1&amp;"')
    assert load(identified(Arm(text, ["j<1&"])))[0].joint(0).name == "j<1&"


def test_a_malformed_shape_is_named():
    shape = '<link name="link1"><visual><geometry><box size="1 2"/></geometry></visual>'
    with pytest.raises(InputError, match="visual box of the link 'link1'"):
        export_mjcf(identified(Arm(urdf.serial(1).replace('<link name="link1">', shape))))
