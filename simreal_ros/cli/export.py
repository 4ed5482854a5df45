"""`simreal export`."""

import math
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from simreal_ros.cli import output
from simreal_ros.cli.log_options import calibrated_model, check_output, input_files
from simreal_ros.cli.options import ConfigOption, ModelOption, NamespaceOption, parameters_from
from simreal_ros.configuration import loop_settings
from simreal_ros.errors import InputError
from simreal_ros.model.description import read_description
from simreal_ros.simulation.export import export_mjcf, export_ranges, export_urdf
from simreal_ros.simulation.sampler import LEVELLED_TILT, ArmSampler


class Format(str, Enum):
    """What `export` can write."""

    URDF = "urdf"
    MJCF = "mjcf"
    RANGES = "ranges"


def run(
    kind: Annotated[Format, typer.Option("--format", case_sensitive=False, help="What to write.")],
    file: Annotated[Path, typer.Option("--output", "-o", help="The file to write.")],
    model: ModelOption = None,
    config: ConfigOption = None,
    urdf: Annotated[
        Path | None,
        typer.Option(help="urdf: edit a copy of this file, which keeps its absolute mesh paths."),
    ] = None,
    widen: Annotated[
        float | None, typer.Option(help="ranges: multiply their widths.  [default: 1]")
    ] = None,
    tilt: Annotated[
        float | None,
        typer.Option(help="ranges: how far the base may lean, degrees.  [default: 0.5]"),
    ] = None,
    namespace: NamespaceOption = None,
    as_json: output.JsonOption = False,
) -> None:
    """Write the model for other tools, and say what the format could not carry.

    urdf is your own file with identified inertias, friction and damping. mjcf adds armature, lag
    and torque limits, derated as the configuration's `limits` say. ranges is a YAML file for
    domain randomisation.
    """
    given = {"--urdf": (urdf, "urdf"), "--widen": (widen, "ranges"), "--tilt": (tilt, "ranges")}
    for option, (value, owner) in given.items():
        if value is not None and kind.value != owner:
            raise InputError(f"{option} applies only to --format {owner}.")
    parameters = parameters_from(config, model=model, namespace=namespace, mode="observe")
    identified = calibrated_model(parameters)
    check_output(file, input_files(parameters, config) + ([urdf] if urdf else []))
    limits = loop_settings(parameters, identified).limits

    if kind is Format.URDF:
        document = export_urdf(identified, _as_written(urdf) if urdf else None)
    elif kind is Format.MJCF:
        document = export_mjcf(identified, limits)
    else:
        angle = LEVELLED_TILT if tilt is None else math.radians(tilt)
        factor = 1.0 if widen is None else widen
        document = export_ranges(ArmSampler(identified, limits, widen=factor, tilt=angle))
    document.write(file)

    if as_json:
        result = {"output": str(file), "format": kind.value, "not_carried": document.not_carried}
        output.result_json(result)
    else:
        output.result(f"Wrote {file}. The format could not carry:")
        for loss in document.not_carried:
            output.result(f"- {loss}")


def _as_written(path: Path) -> str:
    """The file's own text, unless it is xacro or not UTF-8, and has to be converted."""
    converted = read_description(path)
    text = path.read_bytes().decode(errors="replace")
    same = converted.partition("<robot")[2] in text.replace("\r\n", "\n")
    return text if same else converted
