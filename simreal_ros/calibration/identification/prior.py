"""What is believed before the data: the URDF, and how wrong each kind of figure in it may be."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pinocchio as pin
from scipy.linalg import block_diag

from simreal_ros.arrays import Matrix, Vector
from simreal_ros.model.arm_model import ArmModel
from simreal_ros.model.prior import torque_scale
from simreal_ros.model.springs import Springs

WIDTHS = ("mass", "center", "inertia", "tool", "armature", "friction", "offset", "spring")
"""The kinds of error whose size is learned from the data, as factors on the figures below."""

_MASS_ERROR = 0.15
_CENTER_ERROR = 0.01  # m
_INERTIA_ERROR = 0.3
_TOOL_MASS = 0.02  # of the arm's: a gripper that the URDF lacks, or has and the arm does not
_TOOL_SIZE = 0.1  # m
_COUNTERWEIGHT_REACH = 0.2  # m
_SMALLEST_RADIUS = 0.03  # m

# The spread of a drive's coefficient as a share of the joint's torque scale, and its kind of error.
_DRIVE_ERRORS = {
    "armature": (0.01, "armature"),
    "coulomb": (0.03, "friction"),
    "viscous": (0.03, "friction"),
    "stribeck": (0.015, "friction"),
    "power": (0.03, "friction"),
    "asymmetry": (0.005, "friction"),
    "offset": (0.005, "offset"),
    **dict.fromkeys(Springs._fields, (0.1, "spring")),
}


@dataclass(frozen=True)
class Prior:
    """A Gaussian belief about links and drives.

    Attributes:
        model: The uncalibrated model, which is its centre.
        scale: The size of each drive, Nm.
        link_errors: For each kind of error, a covariance of the links' parameters.
        widths: The factor on each kind of error.
        load: Centre and spread of load-dependent friction, Nm/Nm.
        counterweights: The links that may carry a body as heavy as all that their joint moves.
    """

    model: ArmModel
    scale: Vector
    link_errors: dict[str, Matrix]
    widths: dict[str, float] = field(default_factory=lambda: dict.fromkeys(WIDTHS, 1.0))
    load: tuple[float, float] = (0.0, 0.1)
    counterweights: frozenset[int] = frozenset()

    @classmethod
    def around(cls, model: ArmModel) -> "Prior":
        """The belief that `model` is roughly right."""
        bodies = list(model.arm.model.inertias)[1:]
        total = sum(body.mass for body in bodies) or float(len(bodies))
        errors = [_link_errors(body, 0.02 * total) for body in bodies]
        link_errors = {kind: block_diag(*(link[kind] for link in errors)) for kind in errors[0]}
        link_errors["tool"] = np.zeros_like(link_errors["mass"])
        link_errors["tool"][-10:, -10:] = _tool_error(model, _TOOL_MASS * total)
        return cls(model, torque_scale(model.arm), link_errors)

    @property
    def link_covariance(self) -> Matrix:
        """Shape (10 joints, 10 joints)."""
        parts = [self.widths[kind] ** 2 * part for kind, part in self.link_errors.items()]
        covariance: Matrix = np.sum(parts, axis=0)
        for link in self.counterweights:
            own = np.arange(10 * link, 10 * link + 10)
            covariance[own, own] += self.counterweight_spread(link) ** 2
        return covariance

    @cached_property
    def link_precision(self) -> Matrix:
        """The inverse of `link_covariance`."""
        return np.asarray(np.linalg.inv(self.link_covariance))

    def counterweight_spread(self, link: int) -> Vector:
        """The size of the ten parameters of a counterweight on `link`."""
        return body_spread(self.model.arm.link_parameters[link:, 0].sum(), _COUNTERWEIGHT_REACH)

    def coefficient(self, motor: int, joint: int, term: str) -> tuple[float, float]:
        """Centre and spread of one coefficient of a motor on `joint`."""
        if term == "load":
            return self.load
        share, kind = _DRIVE_ERRORS[term]
        own = motor == joint and kind in ("armature", "friction")
        center = getattr(self.model.drive.motors[joint], term) if own else 0.0
        return center, float(share * self.scale[joint] * self.widths[kind])


def body_spread(mass: float, reach: float) -> Vector:
    """The size of the ten parameters of a body of about `mass` kg within about `reach` m."""
    return mass * np.array([1.0, *[reach] * 3, *[reach**2] * 6])


def _link_errors(body: pin.Inertia, lightest: float) -> dict[str, Matrix]:
    """Errors about a body's own centre of mass, carried to its ten parameters."""
    mass = max(body.mass, lightest)
    size = max(np.trace(body.inertia) / 3, mass * _SMALLEST_RADIUS**2)

    def parameters(shift: Vector) -> Vector:
        return np.array(pin.Inertia(mass, body.lever + shift, body.inertia).toDynamicParameters())

    whole = parameters(np.zeros(3)) * (_MASS_ERROR if body.mass >= lightest else 1.0)
    shifts = np.array([parameters(s) - parameters(-s) for s in _CENTER_ERROR / 2 * np.eye(3)])
    moments = _INERTIA_ERROR * size * np.array([0, 0, 0, 0, 1, 0.3, 1, 0.3, 0.3, 1])
    return {
        "mass": np.outer(whole, whole),
        "center": shifts.T @ shifts,
        "inertia": np.diag(moments**2),
    }


def _tool_error(model: ArmModel, mass: float) -> Matrix:
    """A body of unknown size and either sign near the tool frame."""
    tool = model.arm.model.frames[model.arm.tool_id].placement
    point = np.array(pin.Inertia(mass, tool.translation, np.zeros((3, 3))).toDynamicParameters())
    spread = mass * np.r_[0.0, [_TOOL_SIZE] * 3, [_TOOL_SIZE**2] * 6]
    return np.asarray(np.outer(point, point) + np.diag(spread**2))
