"""One self-contained HTML page about a calibration, or about a model and later logs."""

from simreal_ros.calibration.report.page import calibration_report, evaluation_report

__all__ = ["calibration_report", "evaluation_report"]
