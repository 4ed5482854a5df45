import json
import subprocess
import sys

import numpy as np

from simreal_ros.cli import output
from simreal_ros.cli.main import COMMANDS
from support.cli import simreal


def test_help_lists_every_command_and_imports_no_library():
    command = [sys.executable, "-X", "importtime", "-m", "simreal_ros", "--help"]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(f"  {name} " in ran.stdout for name in COMMANDS)
    imported = {line.split("|")[-1].strip() for line in ran.stderr.splitlines()}
    assert "simreal_ros.cli.main" in imported
    assert not imported & {"numpy", "pydantic", "rclpy", "rich", "typer"}


def test_a_misspelt_command_gets_the_nearest_one():
    outcome = simreal("calibarte")
    assert (outcome.code, outcome.stdout) == (2, "")
    assert "Did you mean 'calibrate'?" in outcome.stderr


def test_json_is_strict(capsys):
    output.result_json({"a": np.array([1.0, np.nan]), "b": (np.float32(2), np.inf), "c": True})
    assert json.loads(capsys.readouterr().out) == {"a": [1, None], "b": [2, None], "c": True}


def test_names_stay_text(capsys):
    name = "[bold]joint\x1b[2J"
    output.table([name], [[name]])
    output.warn(name)
    output.result(name)
    printed = "".join(capsys.readouterr())
    assert printed.count("[bold]joint\\x1b[2J") == 4
    assert "\x1b" not in printed
