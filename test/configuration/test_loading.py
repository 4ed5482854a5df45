import copy
import xml.etree.ElementTree as ET

import numpy as np
import pytest

from simreal_ros.cli.options import parameters_from
from simreal_ros.configuration import (
    LoopParameters,
    build_section,
    joint_names,
    load_model,
    loop_settings,
)
from simreal_ros.errors import InputError
from simreal_ros.model.folder import save_model
from simreal_ros.simulation import default_arm_path

JOINTS = [f"joint{number}" for number in range(1, 8)]
SHUFFLED = [JOINTS[index] for index in (2, 0, 1, 6, 3, 4, 5)]  # not its own inverse


def configured(values):
    parameters = build_section(LoopParameters, {"urdf": str(default_arm_path())} | values)
    return parameters, load_model(parameters)


def two_arms():
    robot = ET.fromstring('<robot name="two"><link name="floor"/></robot>')
    for prefix in ("left_", "right_"):
        for element in copy.deepcopy(ET.parse(default_arm_path()).getroot()):
            if element.tag in ("link", "joint"):
                element.set("name", prefix + element.get("name"))
                for end in element.iterfind("*[@link]"):
                    end.set("link", prefix + end.get("link"))
                robot.append(element)
        mount = ET.SubElement(robot, "joint", name=f"{prefix}mount", type="fixed")
        ET.SubElement(mount, "parent", link="floor")
        ET.SubElement(mount, "child", link=f"{prefix}base_link")
    return ET.tostring(robot, encoding="unicode")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("stored") / "model"
    robot = {"robot.adds_gravity": True, "robot.effort_scale": [1, 2, 3, 4, 5, 6, 7]}
    save_model(configured(robot)[1], path)
    return str(path)


def test_lists_and_commands_follow_the_users_joint_order():
    numbers = [int(name[-1]) for name in SHUFFLED]
    lists = {"limits.torque": numbers, "robot.effort_scale": numbers}
    parameters, model = configured({"joints": SHUFFLED} | lists)
    ascending = np.arange(1, 8)
    assert list(model.joints) == JOINTS
    assert list(model.effort_scale) == list(ascending)
    assert list(loop_settings(parameters, model).limits.torque) == list(ascending)
    assert list(ascending[joint_names(parameters, model).command_order]) == numbers


@pytest.mark.parametrize(
    "values",
    [
        {"joint_prefix": "left_"},
        {"joint_prefix": "left_", "joints": JOINTS},
        {"joint_prefix": "left_", "joints": [f"left_{name}" for name in JOINTS]},
        {"joints": [f"left_{name}" for name in JOINTS]},
    ],
)
@pytest.mark.parametrize("source", ["one arm", "two arms", "folder"])
def test_a_prefix_names_the_arm_on_topics(values, source, folder):
    extra = {"two arms": {"urdf": "", "robot_description": two_arms()}, "folder": {"model": folder}}
    parameters, model = configured(values | extra.get(source, {}))
    assert joint_names(parameters, model).on_topics == tuple(f"left_{name}" for name in JOINTS)
    assert model.joints[0] == ("left_joint1" if source == "two arms" else "joint1")


def test_a_folders_conventions_apply_unless_they_are_set(folder, caplog):
    assert configured({"model": folder})[1].conventions.adds_gravity
    agreeing = {"joints": SHUFFLED, "robot.effort_scale": [3, 1, 2, 7, 4, 5, 6]}
    agreeing |= {"robot.gravity": [0, 0, -9.80665], "robot.friction_cancelled": 0.5}
    model = configured({"model": folder} | agreeing)[1]
    assert (model.conventions.adds_gravity, model.conventions.friction_cancelled) == (True, 0.5)
    assert not caplog.text
    assert not configured({"model": folder, "robot.adds_gravity": False})[
        1
    ].conventions.adds_gravity
    assert "counts it twice" in caplog.text


def test_another_tool_frame_keeps_the_folders_inertias(folder):
    stored = configured({"model": folder})[1].arm
    moved = configured({"model": folder, "tool_frame": "link7"})[1].arm
    assert (stored.tool_frame, moved.tool_frame) == ("tool0", "link7")
    np.testing.assert_allclose(moved.link_parameters, stored.link_parameters, atol=1e-12)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"robot.effort_scale": 1}, "effort_scale is .* calibrated with"),
        ({"robot.effort_includes_gravity": False}, "is false, but .* with true"),
        ({"robot.gravity": [0, 0, 9.81]}, "gravity is .* calibrated with"),
        ({"joints": JOINTS[:6]}, "lacks: joint7"),
        ({"joints": [*JOINTS[:6], "jiont7"]}, "Did you mean 'joint7'"),
        ({"joints": [*JOINTS, "joint1"]}, "twice"),
        ({"robot.torque_rate_limit": [1, 2]}, "2 values for 7 joints"),
    ],
)
def test_what_contradicts_a_folder_is_refused(folder, values, cause):
    with pytest.raises(InputError, match=cause):
        configured({"model": folder} | values)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"urdf": ""}, "No arm is given"),
        ({"robot.effort_scale": 0}, "is 0 for joint1"),
        ({"robot.gravity": [0, 0, -9810]}, "its unit is"),
        ({"joints": ["elbow"]}, "Unknown joint 'elbow'"),
    ],
)
def test_an_unusable_arm_is_refused(values, cause):
    with pytest.raises(InputError, match=cause):
        configured(values)


def test_options_win_over_the_configuration(tmp_path):
    (tmp_path / "robot.yaml").write_text("model: old\nmode: control\ngains.damping: 1.5")
    found = parameters_from(tmp_path / "robot.yaml", urdf="a.urdf", joints="a, b", mode="observe")
    assert (found.model, found.urdf, found.joints) == ("", "a.urdf", ("a", "b"))
    assert (found.mode, found.gains.damping) == ("observe", 1.5)
