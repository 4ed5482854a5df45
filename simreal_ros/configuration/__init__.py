"""Parameters, from their declaration and their YAML file to a model and the loop's settings."""

from simreal_ros.configuration.build import build_section
from simreal_ros.configuration.files import read_parameters
from simreal_ros.configuration.joints import JointNames, joint_names
from simreal_ros.configuration.loading import load_model, loop_settings
from simreal_ros.configuration.robot import LoopParameters, RobotParameters

__all__ = [
    "JointNames",
    "LoopParameters",
    "RobotParameters",
    "build_section",
    "joint_names",
    "load_model",
    "loop_settings",
    "read_parameters",
]
