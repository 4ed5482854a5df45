"""`simreal calibrate`."""

from collections.abc import Sequence
from dataclasses import replace
from enum import Enum
from functools import partial
from math import inf
from pathlib import Path
from typing import Annotated, Any

import typer

from simreal_ros.calibration.comparison import Comparison
from simreal_ros.calibration.ensemble import EnsembleOptions
from simreal_ros.calibration.identification.gains import KnownMass
from simreal_ros.calibration.pipeline import Calibration, calibrate
from simreal_ros.calibration.report import calibration_report
from simreal_ros.calibration.rollout.commands import reports_effort
from simreal_ros.calibration.traces import stated_arm
from simreal_ros.cli import output
from simreal_ros.cli.log_options import LeRobotUnitsOption, LogsArgument, TopicOption, read_logs
from simreal_ros.cli.options import (
    ConfigOption,
    JointsOption,
    NamespaceOption,
    ToolFrameOption,
    UrdfOption,
    XacroOption,
    parameters_from,
)
from simreal_ros.cli.servo_options import KdOption, KpOption, ServoDelayOption, servo_from
from simreal_ros.configuration import LoopParameters, RobotParameters, load_model
from simreal_ros.errors import InputError
from simreal_ros.estimation.sensitivity import Sensitivity
from simreal_ros.logs import JointLog, read_bag_description
from simreal_ros.model.arm_model import ArmModel
from simreal_ros.model.folder import check_destination, save_model
from simreal_ros.model.schema import REPORT_FILE
from simreal_ros.model.units import joint_unit


class Fit(str, Enum):
    """What the model is made to match."""

    EFFORT = "effort"
    ROLLOUT = "rollout"


def run(
    logs: LogsArgument,
    folder: Annotated[Path, typer.Option("--output", "-o", help="The model folder to write.")],
    urdf: UrdfOption = None,
    xacro: XacroOption = None,
    config: ConfigOption = None,
    model: Annotated[
        Path | None,
        typer.Option(help="A model folder to improve. The logs may then hold loads and contact."),
    ] = None,
    fit: Annotated[
        Fit | None,
        typer.Option(
            help="Match the reported effort, or the motion that the commands caused.  "
            "[default: rollout with --kp, and for logs of targets if they lack effort or "
            "command_interface is position; else effort]"
        ),
    ] = None,
    kp: KpOption = None,
    kd: KdOption = None,
    servo_delay: ServoDelayOption = None,
    gears: Annotated[
        bool, typer.Option(help="With --fit rollout: look for backlash and joint stiffness.")
    ] = True,
    residual: Annotated[bool, typer.Option(help="Train the learned corrector.")] = True,
    validate: Annotated[
        list[Path] | None, typer.Option(help="A log to evaluate but not fit. May be repeated.")
    ] = None,
    loaded: Annotated[
        list[Path] | None,
        typer.Option(
            help="A log with --mass on the tool, to find current-to-torque gains. With --fit "
            "rollout: one with an unknown payload, to find that."
        ),
    ] = None,
    mass: Annotated[float | None, typer.Option(help="The mass in the --loaded logs, kg.")] = None,
    center: Annotated[
        tuple[float, float, float] | None,
        typer.Option(metavar="X Y Z", help="Its centre in the tool frame, m. Default: fitted."),
    ] = None,
    false_alarms_per_hour: Annotated[
        float, typer.Option(help="Allowed rate of false out-of-distribution alarms.")
    ] = EnsembleOptions.false_alarms_per_hour,
    ensemble: Annotated[
        Path | None, typer.Option(help="Your own ONNX ensemble, in place of training one.")
    ] = None,
    seed: Annotated[int, typer.Option(help="Of the corrector's training.")] = 0,
    trust_logs: Annotated[
        bool, typer.Option("--trust-logs", help="Go on although a log seems implausible.")
    ] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a model folder once the new one is whole.")
    ] = False,
    joints: JointsOption = None,
    tool_frame: ToolFrameOption = None,
    topic: TopicOption = None,
    lerobot_units: LeRobotUnitsOption = None,
    namespace: NamespaceOption = None,
    as_json: output.JsonOption = False,
) -> None:
    """Identify an arm from logs of it in motion, and write a model folder with a report.

    The URDF comes from --urdf, from --config, or from the bag itself. With --model, logs of the
    arm at work improve that model, and the command exits with 1 rather than write a worse one.
    """
    fit = _checked_fit(fit, bool(model), bool(kp or kd), bool(loaded), mass, bool(center))
    if ensemble and not residual:
        raise InputError("--ensemble gives a corrector and --no-residual omits it. Choose one.")
    check_destination(folder, overwrite)
    parameters = parameters_from(
        config,
        urdf=urdf,
        model=model,
        xacro=xacro,
        joints=joints,
        tool_frame=tool_frame,
        namespace=namespace,
        mode="observe",
    )
    prior = load_model(parameters) if model else _prior(parameters, logs)
    servo = servo_from(kp, kd, servo_delay, parameters, prior)
    options = EnsembleOptions(false_alarms_per_hour, ensemble, seed)
    if residual:
        options.check(prior.joints)

    with output.progress() as progress:
        progress("reading", 0.0)
        fitted, checked, weighed = (
            read_logs(paths or [], parameters, prior, topic, lerobot_units)
            for paths in (logs, validate, loaded)
        )
        if model:
            method = partial(_improved, as_json=as_json)
        elif fit is Fit.ROLLOUT or (
            fit is None and all(_shows_servo(log, parameters) for log in fitted)
        ):
            # Imported here, like `improve`, so that the usual fit does not wait for them.
            from simreal_ros.calibration.rollout.fit import RolloutOptions, calibrate_by_rollouts

            how = RolloutOptions(servo, servo_delay, weighed, gears)
            method = partial(calibrate_by_rollouts, options=how)
        else:
            known = None if mass is None else KnownMass(weighed, mass, center)
            method = partial(calibrate, known_mass=known, needs_delay=parameters.takes_torque)
        calibration = method(
            fitted,
            prior,
            residual,
            progress,
            validation=checked,
            ensemble=options,
            trust_logs=trust_logs,
        )
        if not model:
            calibration = _compared(calibration, [folder, parameters.model])
        progress("writing the report", 0.0)
        report = calibration_report(calibration, [str(path) for path in logs])
        save_model(calibration.model, folder, report, overwrite)
    if as_json:
        output.result_json({"model": str(folder), **calibration.summary()})
        return
    if calibration.comparison:
        _show_comparison(calibration.comparison)
    else:
        _show(calibration)
    output.result(f"Wrote {folder}. Open {folder / REPORT_FILE}.")


def _checked_fit(
    fit: Fit | None, model: bool, gains: bool, loaded: bool, mass: float | None, center: bool
) -> Fit | None:
    """The fit that the options ask for, or None if the logs are to decide."""
    if fit is None and (gains or loaded or mass is not None or center):
        fit = Fit.ROLLOUT if gains else Fit.EFFORT
    if model and (fit is Fit.ROLLOUT or loaded or mass is not None or gains):
        raise InputError(
            "--model improves a model from logged effort, and finds the loads itself. Leave out "
            "--fit rollout, --kp, --loaded and --mass, or calibrate anew without --model."
        )
    if fit is Fit.ROLLOUT and (mass is not None or center):
        raise InputError("--fit rollout finds the payload itself. Leave out --mass and --center.")
    if fit is Fit.EFFORT and gains:
        raise InputError("--kp and --kd are for --fit rollout.")
    if fit is Fit.EFFORT and (loaded != (mass is not None) or (center and not loaded)):
        raise InputError("--loaded and --mass go together, and --center needs both.")
    return fit


def _shows_servo(log: JointLog, parameters: LoopParameters) -> bool:
    """Whether its targets are what to fit: there is nothing else, or control needs the servo."""
    wanted = parameters.interface.servoed or not reports_effort(log)
    return wanted and log.target is not None and log.command is None


def _prior(parameters: RobotParameters, logs: Sequence[Path]) -> ArmModel:
    if parameters.urdf or parameters.robot_description:
        return load_model(parameters.model_copy(update={"model": ""}))
    if parameters.model:
        previous = load_model(parameters)
        return ArmModel.uncalibrated(stated_arm(previous), previous.conventions)
    description = next(filter(None, map(read_bag_description, logs)), None)
    if description is None:
        raise InputError("No URDF is given, and the logs hold no robot description. Use --urdf.")
    return load_model(parameters.model_copy(update={"robot_description": description}))


def _improved(*arguments: Any, as_json: bool, **options: Any) -> Calibration:
    """`improve`, with the figures shown also if it refuses."""
    from simreal_ros.calibration.improvement import WorseModelError, improve

    try:
        return improve(*arguments, **options)
    except WorseModelError as error:
        if as_json:
            output.result_json({"model": None, "comparison": error.comparison.summary()})
        else:
            _show_comparison(error.comparison)
        raise


def _compared(calibration: Calibration, earlier: Sequence[Path | str]) -> Calibration:
    """`calibration`, knowing how well the first `earlier` model of its arm saw contact."""
    for folder in filter(None, earlier):
        try:
            model = ArmModel.load(Path(folder).expanduser())
        except InputError:
            continue  # There is none yet, or it is damaged and about to be replaced.
        if model.calibrated and model.joints == calibration.model.joints:
            force = Sensitivity.of(model).moving
            known = replace(
                calibration.model, earlier_stopping_force=force if force < inf else None
            )
            worse = [w for w in Sensitivity.of(known).warnings() if w not in calibration.warnings]
            for warning in worse:
                output.warn(warning)
            return replace(calibration, model=known, warnings=(*calibration.warnings, *worse))
    return calibration


def _show_comparison(comparison: Comparison) -> None:
    for line in comparison.lines():
        output.result(line)
    output.table(*comparison.joint_table())
    output.table(*comparison.table())


def _show(calibration: Calibration) -> None:
    shown = calibration.validation or calibration.held_out
    where = "the validation logs" if calibration.validation else "motion held out of the fit"
    output.result(f"Torque on {where}, below {shown.cutoff:.3g} Hz:")
    header, *rows = shown.table(changes=False)
    output.table(header, rows)
    for line in calibration.corrector.lines() if calibration.corrector else ():
        output.result(line)
    output.result(calibration.sensitivity.text)
    if response := calibration.response:
        output.result(f"Delay {1e3 * response.delay:.1f} ms, lag {1e3 * response.lag:.1f} ms.")
    if calibration.rollout:
        output.result(" ".join(calibration.rollout.lines()))
        output.table(*calibration.rollout.table(calibration.model.arm.prismatic))
        if calibration.rollout.servos:
            output.table(*calibration.rollout.servo_table(calibration.model.arm.prismatic))
    if gains := calibration.gains:
        values = ", ".join(f"{value:.4g}" for value in gains.value)
        unit = joint_unit("Nm", calibration.model.arm.prismatic)
        output.result(f"{unit} for each unit of effort, from base to tip: [{values}].")
        output.result("The model holds them: remove robot.effort_scale from the configuration.")
