"""Whether torque would reach the right joints, and the robot could take the arm back."""

from simreal_ros.configuration import joint_names, loop_settings
from simreal_ros.configuration.adaptation import AdaptationParameters
from simreal_ros.errors import InputError
from simreal_ros.logs.names import listing
from simreal_ros.model.arm_model import ArmModel
from simreal_ros.operation.preflight.evidence import Controller, Evidence
from simreal_ros.operation.preflight.report import Report
from simreal_ros.operation.presets import PRESETS, likely_preset
from simreal_ros.safety.envelope import Envelope


def check_control(
    report: Report, parameters: AdaptationParameters, model: ArmModel, evidence: Evidence
) -> None:
    """Add the findings on the way from the loop to the arm."""
    envelope = Envelope.of(model, loop_settings(parameters, model).limits)
    for name in ("fallback.trajectory_controller", "fallback.stop_service"):
        if name in evidence.absent:
            report.refuse("fallback", f"{name} names {evidence.absent[name]}, which is not there.")
    if not parameters.takes_torque:
        report.refuse_control("torque", "This arm takes none (`takes_torque` is false).")
        return
    try:
        envelope.require_torque_limits(model.joints)
    except InputError as error:
        report.refuse_control("limits", str(error))
    _check_controllers(report, joint_names(parameters, model).commanded, evidence)
    _check_hand_over(report, parameters, evidence)
    _state_assumptions(report, model)


def _check_controllers(report: Report, ours: tuple[str, ...], evidence: Evidence) -> None:
    topic = evidence.command_topic
    stating = [controller for controller in evidence.controllers if controller.joints]
    report.figures["controller_joints"] = stating[0].joints if stating else None
    for controller in stating:
        _check_order(report, ours, controller)
    if not evidence.controllers:
        report.refuse_control(
            "controller",
            f"Nothing listens on {topic}. Spawn the effort controller with --inactive, or set "
            "`command_topic`.",
        )
    elif not stating:
        nodes = listing([controller.node for controller in evidence.controllers])
        report.warn(
            "controller",
            f"{nodes} listens on {topic}, but does not say its `joints`. Make sure yourself that "
            f"its order is {listing(ours)}.",
        )
    if evidence.commanders:
        nodes = listing(evidence.commanders)
        report.refuse_control("controller", f"{nodes} already publishes on {topic}. Stop it first.")


def _check_order(report: Report, ours: tuple[str, ...], controller: Controller) -> None:
    node, theirs, interface = controller
    if interface not in ("", "effort"):
        report.refuse_control("controller", f"{node} would take our torque as {interface!r}.")
    elif theirs == ours:
        report.ok("controller", f"{node} has the same joint order as `joints`.")
    else:
        report.refuse_control(
            "controller",
            f"Torque would go to the wrong joints: the joint order of {node} is "
            f"[{listing(theirs)}], and `joints` is [{listing(ours)}]. Make them the same.",
        )


def _check_hand_over(report: Report, parameters: AdaptationParameters, evidence: Evidence) -> None:
    fallback = parameters.fallback
    needed = ("fallback.controller_manager", "fallback.position_controller")
    missing = [f"{evidence.absent[name]} ({name})" for name in needed if name in evidence.absent]
    danger = "When simreal_ros exits, the robot would apply the last torque for ever."
    if missing:
        report.refuse_control("hand-over", f"Not running: {', '.join(missing)}.")
    elif fallback.position_controller:
        report.ok("hand-over", f"{fallback.position_controller} is there to take the arm back.")
    elif fallback.waive_hand_over:
        report.warn("hand-over", f"It is waived. {danger}")
    else:
        report.refuse_control("hand-over", f"Set fallback.position_controller. {danger}")


def _state_assumptions(report: Report, model: ArmModel) -> None:
    """Only a command could show who adds gravity, so a person has to know."""
    if model.conventions.adds_gravity:
        assumed = "adds gravity to a command. If it does not, the arm falls."
    else:
        assumed = "adds no gravity to a command. If it does, the arm is thrown upward."
    likely = PRESETS[likely_preset(model.arm) or "generic"]
    if likely.conventions.adds_gravity and not model.conventions.adds_gravity:
        assumed += " The URDF's names suggest a robot that does."
    report.warn("gravity", f"Listening cannot confirm robot.adds_gravity: that the robot {assumed}")
    if not model.calibrated:
        report.warn("model", "A bare URDF: alarms are less sensitive until you calibrate.")
