"""`simreal audit`, and its sidecar."""

import math
import re
from pathlib import Path

import pytest

from simreal_ros.errors import InputError
from support.cli import simreal
from support.linkages import audit_text, found, only
from support.urdf import joint, link, serial

EXAMPLES = Path(__file__).parents[2] / "examples/audit"
PRESS = EXAMPLES / "toggle_press.urdf.xacro"
BEAM = {"length": 0.3, "load": 50, "material": "steel", "radial_clearance": 2e-4}
LOOP = {"first": {"link": "link0"}, "second": {"link": "link2"}}


def test_the_json_has_its_fixed_form_and_errors_exit_with_1():
    outcome = simreal("audit", PRESS, "--json")
    assert (outcome.code, list(outcome.json)) == (1, ["findings"])
    findings = outcome.json["findings"]
    assert all(list(each) == ["severity", "subject", "message"] for each in findings)
    assert (findings[0]["severity"], findings[0]["subject"]) == ("error", "rod")
    assert re.search(r"diameter of 1\.25\. Rule: .*1\.5.* Fix: .*12 mm", findings[0]["message"])
    # The rod leans by asin(0.1 sin(80 deg) / 0.2), and is in line with the crank at zero.
    for text in (
        "runs from 60.5 to 92.5 deg",
        "toggle point at drive = 0.0",
        "Dowel",
        "Tool access",
    ):
        assert text in outcome.stdout


def test_warnings_fail_only_when_strict_and_the_plot_is_written(tmp_path):
    outcome = simreal("audit", EXAMPLES / "four_bar.xml", "--plot", tmp_path / "stroke.svg")
    assert outcome.code == 0
    assert "warning: soft-closure" in outcome.stdout
    assert "toggle" in (tmp_path / "stroke.svg").read_text()
    assert simreal("audit", EXAMPLES / "four_bar.xml", "--strict").code == 1


def test_mjcf_is_known_by_its_content_and_may_include_files(tmp_path):
    (tmp_path / "parts.xml").write_text((EXAMPLES / "four_bar.xml").read_text())
    (tmp_path / "scene.mjcf").write_text('<mujoco><include file="parts.xml"/></mujoco>')
    assert "mobility 1" in simreal("audit", tmp_path / "scene.mjcf").stdout


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "No such file"),
        ("", "empty"),
        ("<robot><link", "not valid XML"),
        ("<sdf/>", "SDF"),
        ("<mujoco><nonsense/></mujoco>", "nonsense"),
        (serial(1, link("stray")), "stray"),
    ],
)
def test_an_unreadable_file_exits_with_2(tmp_path, text, cause):
    if text is not None:
        (tmp_path / "robot.xml").write_text(text)
    outcome = simreal("audit", tmp_path / "robot.xml", "--json")
    assert (outcome.code, outcome.stdout) == (2, "")
    assert cause in outcome.stderr


@pytest.mark.parametrize(
    ("section", "second_moment", "divisor", "severity"),
    [
        ({"width": 0.01, "height": 0.04}, 0.01 * 0.04**3 / 12, 3, "note"),
        ({"width": 0.04, "height": 0.01}, 0.04 * 0.01**3 / 12, 3, "error"),
        ({"diameter": 0.025, "wall": 0.005}, math.pi * (0.025**4 - 0.015**4) / 64, 3, "error"),
        ({"second_moment": 2e-9, "support": "both_ends"}, 2e-9, 48, "note"),
    ],
)
def test_a_beam_bends_as_the_tables_say(tmp_path, section, second_moment, divisor, severity):
    finding = only(
        audit_text(tmp_path, serial(2), {"beams": {"link1": BEAM | section}}), "deflection"
    )
    millimetres = 1e3 * 50 * 0.3**3 / (divisor * 200e9 * second_moment)
    assert f"is {millimetres:.3g} mm" in finding.observed
    assert (finding.severity, finding.subject) == (severity, "link1")


def test_a_pin_of_exactly_one_and_a_half_diameters_passes(tmp_path):
    pins = {"j1": {"length": 0.009, "diameter": 0.006}, "j2": {"length": 0.0089, "diameter": 0.006}}
    assert found(audit_text(tmp_path, serial(2), {"pins": pins}), "error") == {("pin-ratio", "j2")}


def test_only_the_findings_that_the_sidecar_excuses_are_dropped(tmp_path):
    accept = [{"check": "effort-limit", "subject": "j2", "reason": "Chosen later."}]
    text = serial(3).replace('effort="50"', 'effort="0"')
    result = audit_text(tmp_path, text, {"passive": ["j1"], "accept": accept})
    assert found(result, "error") == {("effort-limit", "j3")}
    assert "accepted: Chosen later." in only(result, "effort-limit", "j2").message


def test_with_two_arms_the_payload_needs_a_place(tmp_path):
    text = serial(1, link("other", 1.0), joint("k1", "revolute", "link0", "other"))
    with pytest.raises(InputError, match="--tool-frame"):
        audit_text(tmp_path, text, payload=1.0)
    payloads = [{"mass": 1, "link": "other", "xyz": [0.4, 0, 0]}]
    result = audit_text(tmp_path, text, {"payloads": payloads, "gravity": [0, 0, -10]})
    assert "up to 5 Nm" in only(result, "gravity", "k1").observed
    assert "up to 1 Nm" in only(result, "gravity", "j1").observed


@pytest.mark.parametrize(
    ("extras", "cause"),
    [
        ({"format_version": 2}, "format_version 2"),
        ({"format_version": None}, "needs the line"),
        ({"pin": {}}, "Did you mean 'pins'"),
        ({"passive": ["j11"]}, "Did you mean 'j1'"),
        ({"pins": {"j1": {"length": 0.01}}}, "pins.j1.diameter is missing"),
        ({"pins": {"j1": {"length": "0,01", "diameter": 0.1}}}, "decimal point"),
        ({"pins": {"j1": {"length": 0.01, "diameter": 0}}}, "pins.j1.diameter cannot be 0"),
        ({"beams": {"link1": BEAM}}, "width and height"),
        ({"loops": {"pin": LOOP}}, "actuators"),
        ({"payloads": [{"mass": 1, "link": "hand"}]}, "'hand'"),
    ],
)
def test_a_faulty_sidecar_is_refused_with_the_cause(tmp_path, extras, cause):
    with pytest.raises(InputError, match=cause):
        audit_text(tmp_path, serial(2), extras)
