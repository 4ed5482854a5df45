"""The options that describe a position servo."""

import math
from typing import Annotated

import typer

from simreal_ros.calibration.rollout import Servo
from simreal_ros.configuration import RobotParameters, joint_names
from simreal_ros.errors import InputError
from simreal_ros.model.arm_model import ArmModel
from simreal_ros.sections import per_joint

KpOption = Annotated[
    str | None,
    typer.Option(
        "--kp",
        metavar="A,B,...",
        help="For logs of position commands: the servo's stiffness, Nm/rad, for all or each joint.",
    ),
]
KdOption = Annotated[
    str | None, typer.Option("--kd", metavar="A,B,...", help="Its damping, Nm s/rad.")
]


def servo_from(
    kp: str | None, kd: str | None, parameters: RobotParameters, model: ArmModel
) -> Servo | None:
    """The gains, which are given in the order of `joints`, in the model's order."""
    if kp is None and kd is None:
        return None
    if kp is None or kd is None:
        raise InputError("--kp and --kd go together. For a servo without damping, give --kd 0.")
    names = joint_names(parameters, model)
    stiffness, damping = (
        per_joint(names.in_model_order(_gains(text, option), option), 0.0, model.joints, option)
        for text, option in ((kp, "--kp"), (kd, "--kd"))
    )
    if not stiffness.all():
        raise InputError("--kp must be above 0 for every joint.")
    return Servo(stiffness, damping)


def _gains(text: str, option: str) -> list[float]:
    try:
        values = [float(part) for part in text.strip("[] ").split(",")]
    except ValueError:
        raise InputError(f"{option} is {text!r}; it must be numbers between commas.") from None
    if not all(0.0 <= value < math.inf for value in values):
        raise InputError(f"{option} is {text!r}; gains must be finite and not negative.")
    return values
