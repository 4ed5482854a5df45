"""Motions that make an arm show its dynamics, and the plan file that holds them."""

from simreal_ros.calibration.excitation.design import design_plan
from simreal_ros.calibration.excitation.motion import Motion, Waypoints
from simreal_ros.calibration.excitation.plan import Plan, read_plan, write_plan
from simreal_ros.calibration.excitation.request import Request

__all__ = ["Motion", "Plan", "Request", "Waypoints", "design_plan", "read_plan", "write_plan"]
