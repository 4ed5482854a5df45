"""`simreal init`: a commented, working configuration for an arm."""

from pathlib import Path
from typing import Annotated, Any

import typer

from simreal_ros.cli import output
from simreal_ros.cli.options import JointsOption, ToolFrameOption, joint_list
from simreal_ros.configuration import build_section, joint_names, load_model
from simreal_ros.configuration.adaptation import AdaptationParameters
from simreal_ros.errors import InputError
from simreal_ros.model.travel import doubtful_travel
from simreal_ros.operation.presets import PRESETS, Preset, find_preset, likely_preset
from simreal_ros.operation.scaffold import POSITION_CONTROLLER, configuration_text, controllers_text

_HEADING = (
    "simreal_ros configuration for {title}. The preset has not been tried on hardware: read the "
    "notes below, and run `simreal check --config` with this file.\n"
    "A line with one # is a parameter that you can switch on. All are in docs/parameters.md."
)


def run(
    urdf: Annotated[Path, typer.Option("--urdf", help="The arm's URDF or xacro file.")],
    preset: Annotated[
        str | None, typer.Option(help=f"One of {', '.join(PRESETS)}; or fr3, panda, ur5e, ...")
    ] = None,
    path: Annotated[
        Path, typer.Option("--output", "-o", help="The file to write.", show_default=True)
    ] = Path("robot.yaml"),
    joints: JointsOption = None,
    joint_prefix: Annotated[
        str | None, typer.Option(help="What this arm's joint names begin with on topics.")
    ] = None,
    tool_frame: ToolFrameOption = None,
    gravity: Annotated[
        str | None,
        typer.Option(help="In the URDF's root frame, m/s^2; 0,0,9.81 for an arm on the ceiling."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace files that exist.")] = False,
    json: output.JsonOption = False,
) -> None:
    """Write a commented configuration, and beside it the one for ros2_control."""
    chosen = find_preset(preset or "generic")
    options = {
        "joints": joints and joint_list(joints),
        "joint_prefix": joint_prefix,
        "tool_frame": tool_frame,
        "robot.gravity": gravity and gravity.strip("[]").replace(",", " ").split(),
    }
    values = _preset_values(chosen, urdf) | {key: each for key, each in options.items() if each}
    parameters = build_section(AdaptationParameters, values)
    model = load_model(parameters)
    names = joint_names(parameters, model).commanded
    values |= {"joints": names, "tool_frame": model.arm.tool_frame}
    values["robot.gravity"] = parameters.robot.gravity

    controllers = path.parent / f"{path.stem}_controllers.yaml"
    files = {
        path: configuration_text(_HEADING.format(title=chosen.title), values, chosen.notes),
        controllers: controllers_text(chosen, names, parameters.effort_controller),
    }
    doubts = doubtful_travel(model.arm)
    _write(files, force)
    for doubt in doubts.values():
        output.warn(doubt)
    if preset is None and (likely := likely_preset(model.arm)):
        output.warn(
            f"This looks like a {PRESETS[likely].title}. Unless it is a simulation, use --preset "
            f"{likely}: the generic preset assumes that the robot adds no gravity to a command."
        )
    summary = {
        "config": path,
        "controllers": controllers,
        "joints": names,
        "tool_frame": model.arm.tool_frame,
        "takes_torque": chosen.takes_torque,
    }
    if json:
        output.result_json(summary)
    else:
        _print(summary, chosen)


def _preset_values(preset: Preset, urdf: Path) -> dict[str, Any]:
    values = {"mode": "observe", "urdf": str(urdf.absolute()), **preset.parameters}
    values |= {"recorder.controller": POSITION_CONTROLLER, "twin.rate": float(preset.rate)}
    if preset.takes_torque:
        values["command_topic"] = AdaptationParameters().command_topic
        values["fallback.position_controller"] = POSITION_CONTROLLER
    return values


def _write(files: dict[Path, str], force: bool) -> None:
    for path, text in files.items():
        if path.is_dir():
            raise InputError(f"{path} is a folder. Give -o a file name, such as robot.yaml.")
        if path.exists() and not force and path.read_bytes() != text.encode():
            raise InputError(f"{path} exists. Choose another name with -o, or add --force.")
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


def _print(summary: dict[str, Any], preset: Preset) -> None:
    output.result(f"Wrote {summary['config']}, and {summary['controllers']} for ros2_control.")
    output.result(f"  preset  {preset.title}")
    output.result(f"  joints  {', '.join(summary['joints'])}")
    output.result(f"  tool    {summary['tool_frame']}")
    output.result(f"  modes   {'observe, control' if preset.takes_torque else 'observe only'}")
    for name, note in preset.notes.items():
        output.result(f"  check   {name}: {note}")
    output.result(
        f"Next, with the robot's driver running: simreal check --config {summary['config']}"
    )
