"""Chooses the command, and turns errors into one message and an exit code.

A command is the typer-annotated function `run` of the module with its name. Only the chosen module
is imported, so that `simreal --help` answers at once.
"""

import gc
import importlib
import os
import re
import sys
from collections.abc import Sequence

from simreal_ros.cli.ending import ending_at_once, unwinding_on_signals
from simreal_ros.errors import InputError, SimrealError, UnknownNameError

COMMANDS = {
    "demo": "Show the whole story on a simulated arm, over real ROS 2 nodes.",
    "init": "Write a commented, working configuration for an arm.",
    "check": "Test a live arm before flight. Sends nothing.",
    "up": "Start the nodes, where launch_ros is not installed.",
    "top": "Watch the running nodes in the terminal.",
    "stop": "Brake the arm and hold it.",
    "reset": "Go on after HOLD or FAULT.",
    "expect-payload": "Announce that the arm is about to pick up or put down a load.",
    "excite": "Design an excitation trajectory.",
    "calibrate": "Identify an arm from logs, and write a model folder with a report.",
    "predict": "Predict the joint torques along a log.",
    "simulate": "Play a log's targets or commands on the corrected simulator.",
    "evaluate": "Measure the gap between a model and logs.",
    "replay": "Run the online estimator and monitors over a log.",
    "probe": "Measure a surface from a log of pressing and sliding.",
    "match": "Take the gains and the arm of a simulator into a configuration.",
    "export": "Write the model for other tools.",
    "audit": "Check a URDF, xacro or MJCF file.",
    "bench": "Measure what rate this computer can hold.",
}

CHECK_FAILED = 1
BAD_INPUT = 2
BROKEN_PIPE = 141


def main() -> None:
    """The entry point of `simreal`."""
    # Matrices here are small: more threads only spin, which can triple the time of a command.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with unwinding_on_signals():
        sys.exit(dispatch(sys.argv[1:]))


def dispatch(arguments: Sequence[str]) -> int:
    """Run `simreal` with these arguments, and return its exit code."""
    if not arguments:
        sys.stderr.write(_usage())
        return BAD_INPUT
    name, *options = arguments
    if name in ("-h", "--help", "--version"):
        sys.stdout.write(_version() if name == "--version" else _usage())
        return 0

    from simreal_ros.cli import output

    try:
        with output.showing_warnings():
            return _run(name, options)
    except SimrealError as error:
        output.error(str(error))
        return BAD_INPUT if isinstance(error, InputError) else CHECK_FAILED
    except BrokenPipeError:
        # The reader, such as `head`, has gone: keep Python's last flush from failing as well.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BROKEN_PIPE
    except OSError as error:
        output.error(f"{error.filename}: {error.strerror}." if error.filename else str(error))
        return BAD_INPUT


def _run(name: str, options: list[str]) -> int:
    import typer

    if name not in COMMANDS:
        raise UnknownNameError("command", name, COMMANDS)
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    gc.disable()  # Imports make many objects and no garbage.
    try:
        with ending_at_once():
            command = importlib.import_module(f"simreal_ros.cli.{name.replace('-', '_')}").run
    finally:
        gc.freeze()  # Nor need the exit visit them, which would take a fifth of a second.
        gc.enable()
    app.command(context_settings={"help_option_names": ["-h", "--help"]})(command)
    parser = typer.main.get_command(app)
    flags = {flag for parameter in parser.params for flag in parameter.opts}
    if "--xacro" in flags and "--param" not in flags:  # where a bare one could be meant for either
        options = _with_xacro_flags(options)
    try:
        parser.main(options, prog_name=f"simreal {name}")
    except SystemExit as ending:  # How typer always ends, after success too.
        return int(ending.code or 0)
    return 0


def _with_xacro_flags(options: list[str]) -> list[str]:
    """A bare `name:=value`, as xacro itself takes it, stands for `--xacro name:=value`."""
    return [
        f"--xacro={word}" if re.match(r"\w[\w.-]*:=", word) and before != "--xacro" else word
        for before, word in zip(["", *options], options, strict=False)
    ]


def _usage() -> str:
    commands = "".join(f"  {name:<16}{summary}\n" for name, summary in COMMANDS.items())
    return (
        "Usage: simreal COMMAND [OPTIONS]\n\n"
        "  Close the sim-to-real gap on robot arms.\n\n"
        f"Commands:\n{commands}\n"
        "`simreal COMMAND --help` describes one. Exit codes: 0 success, 1 a check failed, "
        "2 bad input.\n"
    )


def _version() -> str:
    import xml.etree.ElementTree as ET

    from simreal_ros.share import share_path

    return f"simreal {ET.parse(share_path('package.xml')).findtext('version')}\n"
