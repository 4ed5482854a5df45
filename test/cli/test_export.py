import mujoco
import pytest
import yaml

from simreal_ros.model.arm import Arm
from simreal_ros.model.folder import save_model
from simreal_ros.simulation import default_arm_path
from support.cli import simreal
from support.identified import identified
from support.twins import default_arm


@pytest.fixture(scope="module")
def model():
    return identified(default_arm())


@pytest.fixture(scope="module")
def folder(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "model"
    save_model(model, path)
    return path


def export(folder, kind, file, *options):
    return simreal("export", "--model", folder, "--format", kind, "-o", file, *options)


def test_the_urdf_reloads_and_the_command_says_what_is_missing(model, folder, tmp_path):
    outcome = export(folder, "urdf", tmp_path / "arm.urdf")
    assert outcome.code == 0
    assert "- Armature" in outcome.stdout
    reloaded = Arm.from_file(tmp_path / "arm.urdf")
    assert reloaded.link_parameters == pytest.approx(model.arm.link_parameters, abs=1e-8)
    assert reloaded.urdf[:300] == model.arm.urdf[:300]
    assert (tmp_path / "arm.urdf").read_text().startswith("<?xml")


def test_the_original_file_keeps_its_bytes(folder, tmp_path):
    mesh = '<visual><geometry><mesh filename="/opt/cell/base.stl"/></geometry></visual>'
    text = default_arm_path().read_text().replace("</link>", mesh + "</link>", 1)
    original = ("\ufeff" + text.replace("\n", "\r\n")).encode()
    (tmp_path / "own.urdf").write_bytes(original)
    assert export(folder, "urdf", tmp_path / "new.urdf", "--urdf", tmp_path / "own.urdf").code == 0
    written = (tmp_path / "new.urdf").read_bytes()
    assert written != original
    assert written.partition(b"<dynamics")[0] == original.partition(b"<dynamics")[0]


def test_the_configurations_limits_derate_the_mjcf(folder, tmp_path):
    values = {"/**": {"ros__parameters": {"limits.continuous_torque_share": 0.5}}}
    (config := tmp_path / "robot.yaml").write_text(yaml.safe_dump(values))
    outcome = export(folder, "mjcf", tmp_path / "arm.xml", "--config", config, "--json")
    assert "The command delay of 2.0 ms." in outcome.json["not_carried"]
    loaded = mujoco.MjModel.from_xml_path(str(tmp_path / "arm.xml"))
    assert loaded.actuator("joint1").forcerange.tolist() == [-60, 60]


def test_the_tilt_is_given_in_degrees(folder, tmp_path):
    assert export(folder, "ranges", tmp_path / "ranges.yaml", "--tilt", 18).code == 0
    ranges = yaml.safe_load((tmp_path / "ranges.yaml").read_text())
    assert (ranges["format_version"], ranges["gravity_tilt"]["high"]) == (1, 0.314159)


@pytest.mark.parametrize(
    ("kind", "name", "options", "cause"),
    [
        ("sdf", "out", [], "urdf"),
        ("urdf", "missing/out", [], "does not exist"),
        ("urdf", "out", ["--widen", 2], "only to --format ranges"),
        ("ranges", "out", ["--widen", -1], "widen is -1"),
        ("urdf", "out", ["--urdf", "nowhere.urdf"], "Cannot read"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(folder, tmp_path, kind, name, options, cause):
    outcome = export(folder, kind, tmp_path / name, *options)
    assert outcome.code == 2
    assert cause in outcome.stderr
    assert not list(tmp_path.iterdir())


def test_the_models_own_urdf_is_not_overwritten(folder):
    before = (folder / "robot.urdf").read_bytes()
    assert "also an input" in export(folder, "urdf", folder / "robot.urdf").stderr
    assert (folder / "robot.urdf").read_bytes() == before
