"""`simreal evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from simreal_ros.calibration.evaluation import Evaluation, evaluate
from simreal_ros.calibration.report import evaluation_report
from simreal_ros.cli import output
from simreal_ros.cli.log_options import (
    LogsArgument,
    TopicOption,
    calibrated_model,
    check_output,
    read_logs,
)
from simreal_ros.cli.options import ConfigOption, ModelOption, NamespaceOption, parameters_from
from simreal_ros.errors import CheckFailedError, InputError


def run(
    logs: LogsArgument,
    model: ModelOption = None,
    config: ConfigOption = None,
    report: Annotated[
        Path | None, typer.Option("--output", "-o", help="An HTML report to write.")
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit with 1 if the arm has changed since calibration.")
    ] = False,
    topic: TopicOption = None,
    namespace: NamespaceOption = None,
    as_json: output.JsonOption = False,
) -> None:
    """Compare a model's torque with that in logs, beside the URDF's and its own at calibration."""
    if report:
        check_output(report, logs)
    parameters = parameters_from(config, model=model, namespace=namespace, mode="observe")
    arm = calibrated_model(parameters)
    evaluation = evaluate(read_logs(logs, parameters, arm, topic), arm)
    if report:
        _write(report, evaluation_report(evaluation, [str(path) for path in logs]))
    changes = evaluation.changes
    if as_json:
        output.result_json(evaluation.summary() | {"warnings": [*evaluation.suspicions, *changes]})
    else:
        _show(evaluation)
    if strict and changes:
        raise CheckFailedError(" ".join(changes))
    for change in changes:
        output.warn(change)


def _show(evaluation: Evaluation) -> None:
    output.result(f"Torque over {evaluation.duration:.1f} s, below {evaluation.cutoff:.3g} Hz:")
    header, *rows = evaluation.table()
    output.table(header, rows)
    for line in evaluation.corrector.lines() if evaluation.corrector else ():
        output.result(line)


def _write(path: Path, page: str) -> None:
    try:
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
