"""The pre-flight test: from a few seconds of listening to a verdict on each mode."""

from simreal_ros.configuration.adaptation import AdaptationParameters
from simreal_ros.model.arm_model import ArmModel
from simreal_ros.operation.preflight.control import check_control
from simreal_ros.operation.preflight.effort import check_effort
from simreal_ros.operation.preflight.evidence import Evidence
from simreal_ros.operation.preflight.report import Report
from simreal_ros.operation.preflight.stream import check_stream


def preflight(parameters: AdaptationParameters, model: ArmModel, evidence: Evidence) -> Report:
    """Judge what was heard of a live arm against its configuration."""
    report = Report()
    log = check_stream(report, parameters, model, evidence)
    if log is not None:
        check_effort(report, model, log)
    check_control(report, parameters, model, evidence)
    return report
