"""The loop on a real arm, with its watchdog in control mode.

ros2 launch simreal_ros robot.launch.py config:=robot.yaml
"""

from launch import LaunchDescription
from simreal_ros.bringup.launching import launch_description


def generate_launch_description() -> LaunchDescription:
    """`--show-args` lists the arguments."""
    return launch_description("waive_hand_over")
