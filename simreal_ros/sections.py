"""The base of every group of parameters.

A parameter is declared once, as a field with its default, bounds and description. The nodes' ROS
parameters, `--config` and the reference page all come from these declarations.
"""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict

from simreal_ros.arrays import Vector, joint_vector

PER_JOINT = "per joint"

PerJoint = Annotated[tuple[float, ...], PER_JOINT]
"""No value (the default applies), one for all joints, or one for each joint."""


class Section(BaseModel):
    """An immutable group of validated parameters."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def per_joint(
    values: Sequence[float], default: Vector | float, joints: Sequence[str], name: str
) -> Vector:
    """The `PerJoint` parameter called `name`, with shape (joints,)."""
    if len(values) > 1:
        return joint_vector(values, joints, name)
    return np.full(len(joints), values[0] if values else default, dtype=np.float64)
