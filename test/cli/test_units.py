"""An arm that only slides is never described in rotary units."""

import re

import numpy as np

from simreal_ros.logs import JointLog, write_csv
from simreal_ros.model.units import joint_unit
from support.cli import simreal
from support.recordings import sines
from support.urdf import joint, link, robot


def test_a_lift_is_reported_in_newtons_and_metres(tmp_path):
    urdf, log, model = tmp_path / "lift.urdf", tmp_path / "log.csv", tmp_path / "model"
    urdf.write_text(robot(link("a"), link("b", 2.0), joint("z", "prismatic", "a", "b", "0 0 1")))
    time = np.arange(0.0, 6.0, 0.008)
    position, velocity, acceleration = (0.3 * each[:, :1] for each in sines(time))
    force = 2.2 * 9.81 + 3.0 * acceleration + 4.0 * np.sign(velocity) + 5.0 * velocity
    write_csv(log, JointLog(("z",), time, position, effort=force))
    outcomes = [
        simreal("calibrate", log, "--urdf", urdf, "-o", model, "--no-residual"),
        simreal("evaluate", log, "--model", model),
        simreal("export", "--model", model, "--format", "urdf", "-o", tmp_path / "out.urdf"),
        simreal("replay", log, "--model", model, "-o", tmp_path / "out.csv"),
    ]
    assert [outcome.code for outcome in outcomes] == [0] * 4
    page = re.sub(r'src="[^"]*"', "", (model / "report.html").read_text())
    texts = [page, *(outcome.stdout for outcome in outcomes)]
    for text, unit in zip(texts, ["N s/m", "URDF, N", "URDF, mm", "(kg)", "N s/m"], strict=True):
        assert unit in text
        assert not re.findall(r"\b(Nm|m?rad)\b", text)


def test_an_arm_with_both_kinds_of_joint_gets_both_units():
    assert joint_unit("Nm", [False, False]) == "Nm"
    assert joint_unit("Nm", [False, True]) == "Nm or N"
