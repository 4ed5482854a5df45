"""Where the arm that ships with the package is."""

from pathlib import Path

from simreal_ros.share import share_path


def default_arm_path() -> Path:
    """The URDF of the default arm: seven joints, 0.84 m reach, rated for 3 kg."""
    return share_path("resource", "arm.urdf")
