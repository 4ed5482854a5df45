"""The parameters of the FollowJointTrajectory action server."""

from pydantic import Field

from simreal_ros.sections import Section


class ActionSettings(Section):
    """Tolerances for a goal that states none. They are checked at `telemetry_rate`."""

    path_tolerance: float = Field(
        default=0.0,
        ge=0.0,
        description="Largest error along the way, rad. 0: only `monitor.tracking_error` applies.",
    )
    goal_tolerance: float = Field(
        default=0.01, ge=0.0, description="Largest error at the end, rad. 0: any."
    )
    settling_time: float = Field(
        default=2.0,
        ge=0.0,
        description="How long the arm may take to come within that, once its reference has "
        "arrived, s.",
    )
    loop_timeout: float = Field(
        default=5.0,
        gt=0.0,
        description="A goal is aborted when the adaptation node is silent for this long, s.",
    )


class TrajectoryServerParameters(Section):
    """The action server learns the arm's joints from the adaptation node."""

    action: ActionSettings = ActionSettings()
