"""`simreal evaluate`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from simreal_ros.calibration.evaluation import Evaluation, evaluate
from simreal_ros.calibration.frozen import without_frozen_effort
from simreal_ros.calibration.report import evaluation_report
from simreal_ros.calibration.rollout import Servo
from simreal_ros.calibration.rollout.commands import with_commanded_effort
from simreal_ros.calibration.rollout.gap import Gap, position_gap
from simreal_ros.cli import output
from simreal_ros.cli.log_options import (
    LogsArgument,
    TopicOption,
    calibrated_model,
    check_output,
    input_files,
    read_logs,
)
from simreal_ros.cli.options import ConfigOption, ModelOption, NamespaceOption, parameters_from
from simreal_ros.cli.servo_options import KdOption, KpOption, ServoDelayOption, servo_from
from simreal_ros.errors import CheckFailedError, InputError
from simreal_ros.logs import JointLog
from simreal_ros.model.arm_model import ArmModel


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
    rollouts: Annotated[
        bool, typer.Option(help="Also measure the position error of open-loop rollouts.")
    ] = True,
    kp: KpOption = None,
    kd: KdOption = None,
    servo_delay: ServoDelayOption = None,
    topic: TopicOption = None,
    namespace: NamespaceOption = None,
    as_json: output.JsonOption = False,
) -> None:
    """Compare a model's torque and rollouts with logs, beside the URDF's."""
    parameters = parameters_from(config, model=model, namespace=namespace, mode="observe")
    if report:
        check_output(report, input_files(parameters, config, logs))
    arm = calibrated_model(parameters)
    servo = servo_from(kp, kd, servo_delay, parameters, arm)
    read = read_logs(logs, parameters, arm, topic)
    recorded = with_commanded_effort(read, arm, servo, servo_delay or 0.0)
    notes: list[str] = []
    recorded = [without_frozen_effort(log, notes) for log in recorded]  # for the rollouts too
    evaluation = evaluate(recorded, arm)
    evaluation = replace(evaluation, suspicions=(*notes, *evaluation.suspicions))
    gap = _gap(recorded, arm, servo) if rollouts else None
    if report:
        _write(report, evaluation_report(evaluation, [str(path) for path in logs], gap))
    changes = evaluation.changes
    if as_json:
        warnings, drift = [*evaluation.suspicions, *changes], gap.summary() if gap else None
        output.result_json(evaluation.summary() | {"rollout": drift, "warnings": warnings})
    else:
        _show(evaluation, gap)
    if strict and changes:
        raise CheckFailedError(" ".join(changes))
    for change in changes:
        output.warn(change)


def _gap(logs: Sequence[JointLog], model: ArmModel, servo: Servo | None) -> Gap | None:
    try:
        gap = position_gap(logs, model, servo)
    except Exception as error:  # noqa: BLE001 - the torque figures and --strict stand without it
        output.warn(f"The rollouts failed, so there is no position error: {error}")
        return None
    if gap is None:
        output.note("The arm does not move for long enough to roll the model out.")
    return gap


def _show(evaluation: Evaluation, gap: Gap | None) -> None:
    output.result(f"Torque over {evaluation.duration:.1f} s, below {evaluation.cutoff:.3g} Hz:")
    header, *rows = evaluation.table()
    output.table(header, rows)
    for line in evaluation.corrector.lines() if evaluation.corrector else ():
        output.result(line)
    if gap is not None:
        output.result(f"RMS position error of {gap.starts} rollouts under the recorded torque:")
        output.table(*gap.table())


def _write(path: Path, page: str) -> None:
    try:
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
