"""Geometry to be drawn, in the terms of an rviz marker."""

from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from simreal_ros.arrays import Matrix, Vector
from simreal_ros.operation.overview import HIGH, RAISED

Colour = tuple[float, float, float, float]

GREEN: Colour = (0.2, 0.75, 0.35, 1.0)
AMBER: Colour = (1.0, 0.7, 0.1, 1.0)
RED: Colour = (0.95, 0.2, 0.2, 1.0)
BLUE: Colour = (0.3, 0.6, 1.0, 1.0)
MAGENTA: Colour = (0.95, 0.35, 0.9, 1.0)
GREY: Colour = (0.65, 0.65, 0.65, 1.0)
WHITE: Colour = (1.0, 1.0, 1.0, 1.0)


class Kind(IntEnum):
    """The values are the marker's types."""

    ARROW = 0
    SPHERE = 2
    CYLINDER = 3
    LINE_STRIP = 4
    TEXT = 9


@dataclass(frozen=True)
class Shape:
    """One marker in the URDF's root frame; `group` is its namespace, which rviz can hide.

    `size` is in m and means what the marker's scale does: the three diameters of a body; shaft,
    head and head length of an arrow; a line's width; a space's width, unused, and text height.
    """

    group: str
    kind: Kind
    size: tuple[float, float, float]
    colour: Colour
    position: Vector = field(default_factory=lambda: np.zeros(3))
    rotation: Matrix = field(default_factory=lambda: np.eye(3))
    points: Matrix = field(default_factory=lambda: np.zeros((0, 3)))
    text: str = ""

    @property
    def finite(self) -> bool:
        """Whether rviz would accept its numbers."""
        parts = (self.size, self.colour, self.position, self.rotation, self.points)
        return all(np.isfinite(part).all() for part in parts)


def label(group: str, text: str, position: Vector, height: float, colour: Colour = WHITE) -> Shape:
    """Text that faces the viewer. rviz's font is ASCII, and its own spaces are far too wide."""
    text = text.encode("ascii", "replace").decode()
    return Shape(group, Kind.TEXT, (0.4 * height, height, height), colour, position, text=text)


def level_colour(share: float) -> Colour:
    """Green, through amber, to red as a share of a limit grows; grey if it is not known."""
    if not np.isfinite(share):
        return GREY
    levels = (RAISED / 2, RAISED, HIGH)
    red, green, blue, alpha = (
        float(np.interp(share, levels, part)) for part in zip(GREEN, AMBER, RED, strict=True)
    )
    return red, green, blue, alpha


def faded(colour: Colour, alpha: float) -> Colour:
    """`colour`, seen through."""
    return (*colour[:3], alpha)
