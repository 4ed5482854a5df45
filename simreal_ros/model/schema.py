"""What `model.yaml` holds, and its conversion to and from an `ArmModel`."""

from dataclasses import asdict
from typing import Annotated, Any

import numpy as np
from pydantic import Field, model_validator

from simreal_ros.arrays import Matrix, joint_vector
from simreal_ros.errors import InputError
from simreal_ros.model.arm import Arm
from simreal_ros.model.arm_model import ArmModel
from simreal_ros.model.conventions import Conventions
from simreal_ros.model.drive import Drive, Motor
from simreal_ros.sections import Section

FORMAT_VERSION = 1
_THRESHOLDS = ("contact_threshold", "sustained_threshold")

Positive = Annotated[float, Field(gt=0.0)]
NonNegative = Annotated[float, Field(ge=0.0)]


class _Joint(Section):
    name: str
    link: Annotated[tuple[float, ...], Field(min_length=10, max_length=10)]
    offset: float
    noise: NonNegative


class _Motor(Section):
    joint: Annotated[int, Field(ge=0)]
    partner: Annotated[int, Field(ge=0)]
    ratio: float
    armature: NonNegative
    coulomb: NonNegative
    viscous: NonNegative
    load: NonNegative
    stribeck: NonNegative
    stribeck_speed: Positive
    power: NonNegative
    exponent: Positive
    asymmetry: float
    smoothing: Positive
    dahl_travel: NonNegative


class ModelFile(Section):
    """The keys of `model.yaml`. The long covariance is last, so a cut file never passes."""

    format_version: int
    calibrated: bool
    tool_frame: str
    robot: Conventions
    joints: tuple[_Joint, ...]
    motors: tuple[_Motor, ...]
    contact_threshold: tuple[Positive, ...] | None
    sustained_threshold: tuple[Positive, ...] | None = None
    delay: NonNegative | None
    lag: NonNegative
    cutoff: Positive | None
    absorbed_load: Annotated[tuple[float, ...], Field(min_length=10, max_length=10)] = (0.0,) * 10
    has_corrector: bool
    covariance: tuple[tuple[float, ...], ...]

    @model_validator(mode="after")
    def _parts_agree(self) -> "ModelFile":
        count = len(self.joints)
        if [motor.joint for motor in self.motors[:count]] != list(range(count)):
            raise ValueError("motors must start with one for each joint, in order")
        if any(max(motor.joint, motor.partner) >= count for motor in self.motors):
            raise ValueError(f"a motor names a joint beyond the {count} that are listed")
        if any(joint.link[0] < 0.0 for joint in self.joints):
            raise ValueError("a link has a negative mass")
        lengths = [len(row) for row in self.covariance]
        if len(lengths) < 14 * count or lengths != list(range(1, len(lengths) + 1)):
            raise ValueError(f"covariance must be a lower triangle of at least {14 * count} rows")
        if any(row[-1] < 0.0 for row in self.covariance):
            raise ValueError("covariance has a negative variance")
        return self

    @classmethod
    def of(cls, model: ArmModel) -> "ModelFile":
        """The entries that describe `model`."""
        columns = (model.arm.link_parameters, model.drive.offset, model.noise)
        thresholds = {name: getattr(model, name) for name in _THRESHOLDS}
        entries: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "calibrated": model.calibrated,
            "tool_frame": model.arm.tool_frame,
            "robot": model.conventions,
            "joints": [
                {"name": name, "link": link.tolist(), "offset": offset, "noise": noise}
                for name, link, offset, noise in zip(model.joints, *columns, strict=True)
            ],
            "motors": [asdict(motor) for motor in model.drive.motors],
            **{name: None if t is None else t.tolist() for name, t in thresholds.items()},
            "delay": model.delay,
            "lag": model.lag,
            "cutoff": model.cutoff,
            "absorbed_load": model.absorbed_load.tolist(),
            "has_corrector": model.corrector is not None,
            "covariance": [row[: i + 1] for i, row in enumerate(model.covariance.tolist())],
        }
        return cls.model_validate(entries)

    def model(self, urdf: str, corrector: bytes | None) -> ArmModel:
        """The model that these entries describe, given the folder's other files."""
        names = tuple(joint.name for joint in self.joints)
        arm = Arm(urdf, names, self.tool_frame, self.robot.gravity)
        if arm.joints != names:
            raise InputError(f"The joints must be in the URDF's order: {', '.join(arm.joints)}.")
        contact, sustained = (
            None if (values := getattr(self, name)) is None else joint_vector(values, names, name)
            for name in _THRESHOLDS
        )
        return ArmModel(
            arm.with_link_parameters(np.array([joint.link for joint in self.joints])),
            Drive(
                tuple(Motor(**motor.model_dump()) for motor in self.motors),
                np.array([joint.offset for joint in self.joints]),
            ),
            _symmetric(self.covariance),
            noise=np.array([joint.noise for joint in self.joints]),
            contact_threshold=contact,
            sustained_threshold=sustained,
            delay=self.delay,
            lag=self.lag,
            cutoff=self.cutoff,
            absorbed_load=np.array(self.absorbed_load),
            conventions=self.robot,
            corrector=corrector,
            calibrated=self.calibrated,
        )


def _symmetric(triangle: tuple[tuple[float, ...], ...]) -> Matrix:
    lower = np.zeros((len(triangle), len(triangle)))
    lower[np.tril_indices(len(triangle))] = np.concatenate(triangle)
    return np.asarray(lower + np.tril(lower, -1).T)
