"""The parameters of the visualizer node."""

from pydantic import Field

from simreal_ros.configuration.robot import RobotParameters
from simreal_ros.sections import Section


class MarkerSettings(Section):
    """How the arm's state is drawn in rviz."""

    rate: float = Field(default=10.0, ge=0.5, le=60.0, description="Pictures in a second.")
    force_scale: float = Field(
        default=0.01, gt=0.0, description="Length of the external force's arrow, m/N."
    )
    frame_prefix: str = Field(
        default="", description="The `frame_prefix` of the arm's robot_state_publisher."
    )


class VisualizerParameters(RobotParameters):
    """The arm, for its kinematics, and the markers' settings."""

    markers: MarkerSettings = MarkerSettings()
