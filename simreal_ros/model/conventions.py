"""What a robot does to a torque command, and what its reported effort means."""

from pydantic import Field

from simreal_ros.model.arm import STANDARD_GRAVITY
from simreal_ros.sections import PerJoint, Section


class Conventions(Section):
    """The parameters under `robot`. The defaults describe an arm that does nothing by itself."""

    adds_gravity: bool = Field(
        default=False, description="The robot adds its own gravity torque to every command."
    )
    friction_cancelled: float = Field(
        default=0.0,
        ge=0.0,
        le=1.0,
        description="Share of the friction in its reported effort that the robot cancels itself.",
    )
    effort_includes_gravity: bool = Field(
        default=True, description="Reported effort contains the torque that carries the arm."
    )
    effort_scale: PerJoint = Field(
        default=(),
        description="Nm for each unit of reported effort; negative reverses the sign. Default: 1.",
    )
    torque_rate_limit: PerJoint = Field(
        default=(),
        description="Fastest change of the command, Nm/s. Default: 1000, or more for large joints.",
    )
    gravity: tuple[float, float, float] = Field(
        default=STANDARD_GRAVITY, description="Gravity in the frame of the URDF's root, m/s^2."
    )
    compensated_mass: float = Field(
        default=0.0, ge=0.0, description="A load that the robot's own gravity term includes, kg."
    )
    compensated_center: tuple[float, float, float] = Field(
        default=(0.0, 0.0, 0.0), description="Centre of mass of that load in the tool frame, m."
    )
