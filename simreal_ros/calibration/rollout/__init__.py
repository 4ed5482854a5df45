"""Rollouts of a model with exact gradients, and the fit and the figures that are built on them."""

from simreal_ros.calibration.rollout.actuation import HeldSignal
from simreal_ros.calibration.rollout.derivatives import Derivatives, Gradient
from simreal_ros.calibration.rollout.mechanism import Gears, Mechanism, Rollout, Servo

__all__ = ["Derivatives", "Gears", "Gradient", "HeldSignal", "Mechanism", "Rollout", "Servo"]
