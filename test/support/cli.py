"""Runs `simreal` inside the test's process, which saves importing everything again."""

import gc
import io
import json
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

from simreal_ros.cli.main import dispatch


class Outcome(NamedTuple):
    code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


def simreal(*arguments):
    """What `simreal *arguments` exits with and prints. An uncaught exception fails the test."""
    with redirect_stdout(io.StringIO()) as stdout, redirect_stderr(io.StringIO()) as stderr:
        code = dispatch([str(argument) for argument in arguments])
    gc.unfreeze()  # a command expects to be the last thing in its process
    return Outcome(code, stdout.getvalue(), stderr.getvalue())
