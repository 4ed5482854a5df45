"""A robot as its file describes it, whatever the format and however wrong. All units are SI."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
import pinocchio as pin

from simreal_ros.arrays import Matrix, Vector
from simreal_ros.audit.findings import Finding

LARGEST_VALUE = 1e15  # of a length, mass or inertia; far larger ones would overflow

JointKind = Literal["hinge", "slide", "ball", "planar", "free"]
ClosureKind = Literal["hinge", "ball", "weld"]


@dataclass
class Joint:
    """A moving joint. `axis` and `anchor` are in the frame of the link that it carries."""

    name: str
    kind: JointKind
    axis: Vector
    anchor: Vector = field(default_factory=lambda: np.zeros(3))
    reference: float = 0.0  # its position in the pose that the file draws
    limits: tuple[float, float] | None = None
    effort: float | None = None  # None: not limited
    speed: float | None = None
    friction: float = 0.0
    damping: float = 0.0
    armature: float | None = None  # None: the format has no place for it
    sprung: bool = False

    @property
    def scalar(self) -> bool:
        """Whether one number gives its position."""
        return self.kind in ("hinge", "slide")

    @property
    def travel(self) -> tuple[float, float]:
        """The limits in order, or infinite ones where they are absent or equal."""
        if self.limits is None or self.limits[0] == self.limits[1]:
            return -math.inf, math.inf
        return min(self.limits), max(self.limits)

    @property
    def effort_unit(self) -> str:
        """N or Nm."""
        return "N" if self.kind == "slide" else "Nm"

    def show(self, position: float) -> str:
        """A position as a person reads it."""
        if self.kind == "slide":
            return f"{round(1e3 * position, 1) + 0.0:.1f} mm"
        degrees = round(math.degrees(position), 1) + 0.0
        return f"{degrees if self.limits else math.fmod(degrees, 360.0):.1f} deg"


@dataclass
class Mesh:
    """A collision mesh, as the file names it. `path` is None if it was not found."""

    address: str
    path: Path | None
    scale: Vector = field(default_factory=lambda: np.ones(3))
    placement: pin.SE3 | None = None  # None: its extent is among the link's `corners` already


@dataclass
class Link:
    """A rigid part. `inertia` is about `center`, in whichever axes the file chose."""

    name: str
    parent: str | None
    placement: pin.SE3  # in the parent, with the joints at their references
    joints: list[Joint] = field(default_factory=list)
    mass: float = 0.0
    center: Vector = field(default_factory=lambda: np.zeros(3))
    inertia: Matrix = field(default_factory=lambda: np.zeros((3, 3)))
    mass_known: bool = True
    corners: list[Vector] = field(default_factory=list)  # of boxes around its collision shapes
    meshes: list[Mesh] = field(default_factory=list)


@dataclass
class Closure:
    """What closes a loop: it holds two frames together. A hinge turns about their z axes."""

    name: str
    kind: ClosureKind
    links: tuple[str, str]
    frames: tuple[pin.SE3, pin.SE3]
    stretch: Callable[[float], float] | None = None  # m at a force in N; None if rigid


@dataclass
class Coupling:
    """A gear or a mimic: the position of `follower` is a polynomial in that of `leader`."""

    follower: str
    leader: str | None  # None: the follower is held at the polynomial's constant
    coefficients: tuple[float, ...]  # from the constant up

    def position(self, leading: float) -> float:
        """The follower's, at this position of the leader."""
        return sum(factor * leading**power for power, factor in enumerate(self.coefficients))

    def slope(self, leading: float) -> float:
        """The derivative of `position`."""
        terms = enumerate(self.coefficients[1:])
        return sum((power + 1) * factor * leading**power for power, factor in terms)


@dataclass
class Robot:
    """`links` has parents before their children. An actuator is its gain on each joint."""

    dialect: Literal["urdf", "mjcf"]
    links: dict[str, Link]
    actuators: list[dict[str, float]] = field(default_factory=list)
    opaque_actuators: int = 0  # those that act on sites, bodies or spatial tendons
    couplings: list[Coupling] = field(default_factory=list)
    closures: list[Closure] = field(default_factory=list)
    gravity: Vector = field(default_factory=lambda: np.array([0.0, 0.0, -9.81]))
    faults: list[Finding] = field(default_factory=list)  # found while reading
    refusal: Finding | None = None  # the simulator's own complaint

    @property
    def root(self) -> str:
        """The link that carries all others."""
        return next(iter(self.links))

    @property
    def joints(self) -> dict[str, Joint]:
        """The moving joints, by name."""
        return {joint.name: joint for link in self.links.values() for joint in link.joints}

    @property
    def driven(self) -> set[str]:
        """The joints that an actuator acts on."""
        return {joint for actuator in self.actuators for joint in actuator}

    def lineage(self, link: str | None) -> Iterator[Link]:
        """`link` and its ancestors, up to the root."""
        while link is not None:
            yield self.links[link]
            link = self.links[link].parent

    def loop(self, closure: Closure) -> list[Joint]:
        """The joints that lie between a closure's two links."""
        first, second = ({link.name for link in self.lineage(end)} for end in closure.links)
        between = first ^ second
        return [j for link in self.links.values() if link.name in between for j in link.joints]


def box_corners(half_sizes: Vector, placement: pin.SE3) -> list[Vector]:
    """The eight corners of a box around the origin of `placement`."""
    signs = np.array(np.meshgrid((-1, 1), (-1, 1), (-1, 1))).reshape(3, -1).T
    return list((signs * half_sizes) @ placement.rotation.T + placement.translation)
