"""A simulated arm to stand for the real one. It needs the extra `sim`."""

from simreal_ros.simulation.default_arm import default_arm_path
from simreal_ros.simulation.recording import record

__all__ = ["default_arm_path", "record"]
