import subprocess
import sys

import pytest

from simreal_ros.configuration import LoopParameters, build_section, read_parameters
from simreal_ros.configuration.catalog import NODE_SECTIONS
from simreal_ros.configuration.declarations import declarations
from simreal_ros.errors import InputError
from simreal_ros.share import share_path


@pytest.fixture
def write(tmp_path):
    def write(text):
        (tmp_path / "robot.yaml").write_text(text)
        return tmp_path / "robot.yaml"

    return write


def test_values_may_be_written_loosely():
    loose = {
        "gains.bandwidth": 30,
        "gains.damping": "1e0",
        "limits.torque": 5,
        "robot.gravity": [0, 0, -9.81],
        "joint_prefix": 2,
        "joints": "only",
        "monitor": None,
        "urdf": None,
        "use_sim_time": True,
        "telemetry_rate": 5,
        "format_version": 1,
    }
    strict = LoopParameters(
        gains={"bandwidth": 30.0, "damping": 1.0},
        limits={"torque": (5.0,)},
        robot={"gravity": (0.0, 0.0, -9.81)},
        joint_prefix="2",
        joints=("only",),
    )
    assert build_section(LoopParameters, loose) == strict


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"gains.bandwith": 1}, "nearest valid one is 'gains.bandwidth'"),
        ({"adds_gravity": True}, "nearest valid one is 'robot.adds_gravity'"),
        ({"watchdog.timout": 1}, "nearest valid one is 'watchdog.timeout'"),
        ({"gains": 3}, "is a group"),
        ({"gains.bandwidth": 500}, "gains.bandwidth cannot be 500.*1 to 200"),
        ({"gains.bandwidth": True}, "cannot be True"),
        ({"gains.damping": "0,9"}, "with a point"),
        ({"limits.torque": [1, float("nan")]}, "limits.torque cannot be"),
        ({"robot.gravity": [0, -9.81]}, "list of 3 numbers"),
        ({"mode": "contrl"}, "observe or control"),
        ({"mode": "control", "takes_torque": False}, "takes no torque"),
        ({"format_version": 2}, "format_version 2"),
    ],
)
def test_a_bad_parameter_is_refused_with_its_cause(values, cause):
    with pytest.raises(InputError, match=cause):
        build_section(LoopParameters, values)


TWO_ARMS = """
/**:
  ros__parameters: {gains: {bandwidth: 10, damping: 1}}
left:
  adaptation:
    ros__parameters: {gains.bandwidth: 20}
/right/*:
  ros__parameters: {gains.bandwidth: 30}
/**/watchdog:
  ros__parameters: {gains.damping: 2}
"""


@pytest.mark.parametrize(
    ("node", "namespace", "bandwidth", "damping"),
    [
        ("adaptation", "", 10, 1),
        ("adaptation", "left", 20, 1),
        ("watchdog", "/left", 10, 2),
        ("watchdog", "/right/", 30, 2),
    ],
)
def test_each_node_gets_its_own_sections(write, node, namespace, bandwidth, damping):
    values = read_parameters(write(TWO_ARMS), node, namespace)
    assert values == {"gains.bandwidth": bandwidth, "gains.damping": damping}


def test_a_namespace_is_needed_only_when_there_are_several(write):
    assert read_parameters(write("/left/adaptation: {ros__parameters: {a: 1}}")) == {"a": 1}
    with pytest.raises(InputError, match="several arms: /left, /right"):
        read_parameters(write(TWO_ARMS))


def test_paths_count_from_the_file_which_needs_no_ros_wrapping(write, tmp_path):
    (tmp_path / "arm.urdf").touch()
    assert read_parameters(write("urdf: arm.urdf")) == {"urdf": str(tmp_path / "arm.urdf")}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("/**:\n  ros_parameters: {mode: observe}", "two underscores"),
        ("/**:\n  ros__parameters: {}\n  robot: {adds_gravity: true}", "'robot' is outside"),
        ("/**:\n  ros__parameters: {}\nmode: control", "'mode' is outside"),
        ("gains.damping: 1\ngains: {damping: 2}", "'gains.damping' twice"),
    ],
)
def test_a_setting_that_would_be_lost_is_refused(write, text, cause):
    with pytest.raises(InputError, match=cause):
        read_parameters(write(text))


def test_a_key_without_a_value_does_not_pass_for_its_default(write):
    assert (
        build_section(LoopParameters, read_parameters(write("gains:\nurdf:"))) == LoopParameters()
    )
    with pytest.raises(InputError, match="adds_gravity needs a value"):
        build_section(LoopParameters, read_parameters(write("robot.adds_gravity:")))


def test_a_misspelt_node_is_pointed_out(write, caplog):
    read_parameters(write("adaptaton: {ros__parameters: {mode: control}}"))
    assert "Did you mean 'adaptation'" in caplog.text


@pytest.mark.parametrize("name", ["robot.yaml", "sim.yaml"])
def test_the_shipped_files_are_valid_and_leave_conventions_to_the_model(name):
    values = read_parameters(share_path("config", name))
    assert not build_section(NODE_SECTIONS["adaptation"], values).robot.model_fields_set


def test_every_parameter_is_described():
    for section in NODE_SECTIONS.values():
        assert [n for n, each in declarations(section).items() if not each.field.description] == []


def test_configuration_loads_no_compiler_and_no_network():
    code = "import sys, simreal_ros.configuration, simreal_ros.model.folder; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numba", "onnxruntime", "jax", "mujoco", "rclpy"} & set(modules)
