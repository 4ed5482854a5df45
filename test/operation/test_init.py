import re
from pathlib import Path

import pytest
import yaml

from simreal_ros.configuration import build_section, load_model, read_parameters
from simreal_ros.configuration.adaptation import AdaptationParameters
from simreal_ros.errors import InputError
from simreal_ros.operation.presets import PRESETS, find_preset
from simreal_ros.operation.reference import generated_files
from simreal_ros.simulation import default_arm_path
from support.cli import simreal


@pytest.fixture
def config(tmp_path):
    return tmp_path / "robot.yaml"


def init(config, *options, urdf=None):
    return simreal("init", "--urdf", urdf or default_arm_path(), "-o", config, *options)


def loaded(config, **overrides):
    return build_section(AdaptationParameters, read_parameters(config) | overrides)


@pytest.mark.parametrize("preset", PRESETS)
def test_each_preset_observes_with_its_conventions_and_controls_only_if_it_can(config, preset):
    assert init(config, "--preset", preset).code == 0
    assert loaded(config).mode == "observe"
    conventions = load_model(loaded(config)).conventions
    assert conventions.model_dump() == PRESETS[preset].conventions.model_dump()
    controllers = config.with_name("robot_controllers.yaml").read_text()
    if preset in ("generic", "franka", "ur"):
        assert loaded(config, mode="control").mode == "control"
        assert "interface_name: effort" in controllers
    else:
        assert "effort" not in controllers
        with pytest.raises(InputError, match="takes no torque"):
            loaded(config, mode="control")


@pytest.mark.parametrize(
    ("preset", "names"),
    [
        ("franka", ["FR3", "panda", "franka_fr3"]),
        ("ur", ["UR", "ur5e", "ur10", "ur-e-series"]),
        ("ur-current", ["ur_current"]),
        ("kinova", ["gen3", "kinova_gen3"]),
        ("iiwa", ["kuka", "kuka-iiwa", "iiwa14"]),
    ],
)
def test_presets_answer_to_their_arms_names(preset, names):
    assert all(find_preset(name) is PRESETS[preset] for name in names)


def test_both_files_agree_on_joint_order_and_controller_names(config):
    order = ",".join(f"joint{number}" for number in range(7, 0, -1))
    summary = init(config, "--joints", order, "--joint-prefix", "left_", "--json").json
    parameters, sections = loaded(config), yaml.safe_load(Path(summary["controllers"]).read_text())
    assert parameters.joints == tuple(f"left_joint{number}" for number in range(7, 0, -1))
    for name in (parameters.effort_controller, parameters.fallback.position_controller):
        assert tuple(sections[f"/**/{name}"]["ros__parameters"]["joints"]) == parameters.joints
        assert name in sections["/**/controller_manager"]["ros__parameters"]


def test_every_commented_parameter_can_be_switched_on(config):
    init(config, "--gravity", "0,0,9.81")
    text, count = re.subn(r"(?m)^    # ", "    ", config.read_text())
    config.write_text(text)
    assert count > 10
    assert loaded(config).robot.gravity == (0.0, 0.0, 9.81)


def test_unmodified_ros_reads_both_files(config):
    import rclpy

    init(config, "--preset", "franka")
    files = config, config.with_name("robot_controllers.yaml")
    context = rclpy.Context()
    context.init(["--ros-args", *(part for file in files for part in ("--params-file", str(file)))])
    options = {"context": context, "automatically_declare_parameters_from_overrides": True}
    node = rclpy.create_node("forward_effort_controller", **options)
    found = [node.get_parameter(name).value for name in ("robot.adds_gravity", "interface_name")]
    node.destroy_node()
    context.shutdown()
    assert found == [True, "effort"]


def test_odd_names_stay_names_and_a_known_arm_is_pointed_out(config, tmp_path):
    odd = tmp_path / "odd.urdf"
    odd.write_text(default_arm_path().read_text().replace('"joint1"', '"panda: [1] #é"'))
    assert "--preset franka" in init(config, urdf=odd).stderr
    assert loaded(config).joints[0] == "panda: [1] #é"


def test_an_edited_file_is_replaced_only_on_request(config):
    config.write_text("mine")
    assert (init(config).code, config.read_text()) == (2, "mine")
    assert init(config, "--force").code == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["--preset", "frnka"], "Did you mean 'franka'"), (["--gravity", "down"], "robot.gravity")],
)
def test_bad_options_write_nothing(config, options, cause):
    outcome = init(config, *options)
    assert (outcome.code, config.exists()) == (2, False)
    assert cause in outcome.stderr


def test_the_generated_files_are_current():
    for path, text in generated_files().items():
        found = (Path(__file__).parents[2] / path).read_text(encoding="utf-8")
        assert found == text, "Run: python -m simreal_ros.operation.reference"
