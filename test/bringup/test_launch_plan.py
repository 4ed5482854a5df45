import os
import subprocess
import sys
from pathlib import Path

import pytest

import simreal_ros
from simreal_ros.bringup.description import describe
from simreal_ros.bringup.launch_plan import plan_launch
from simreal_ros.errors import InputError
from simreal_ros.simulation import default_arm_path


@pytest.fixture(autouse=True)
def active_environment(monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


def test_launch_gets_the_system_that_up_would_start(monkeypatch):
    monkeypatch.chdir(default_arm_path().parent)
    options = {"namespace": "left", "simulated": True, "markers": True}
    plan = plan_launch(
        config=None,
        overrides={"mode": "control"},
        files={"urdf": default_arm_path().name},
        **options,
    )
    system = describe(None, {"mode": "control", "urdf": default_arm_path()}, **options)
    assert plan.nodes == list(system.nodes)
    assert (plan.namespace, plan.environment) == ("/sim/left", system.environment)
    assert "<robot" in plan.urdf


def test_a_python_without_our_libraries_can_launch_and_is_told_of_a_refusal():
    script = (
        "from simreal_ros.bringup.launch_plan import plan_launch;"
        "plan_launch(config=None, overrides={'mode': 'control'},"
        f"files={{'urdf': {str(default_arm_path())!r}}})"
    )
    outcome = subprocess.run(
        [sys.executable, "-S", "-c", script],
        cwd=Path(simreal_ros.__file__).parents[1],
        capture_output=True,
        text=True,
        check=False,
    )
    assert "InputError: Control mode is refused without a hand-over" in outcome.stderr


def test_an_environment_that_is_not_active_is_named_as_the_cause(monkeypatch, tmp_path):
    bare = tmp_path / "python3"
    bare.write_text(f'#!/bin/sh\nexec {sys.executable} -S "$@"\n')
    bare.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    with pytest.raises(InputError, match="Activate the environment"):
        plan_launch(config=None, overrides={}, files={}, simulated=True)
