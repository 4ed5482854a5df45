"""A model in the formats of other tools. Writing them needs no MuJoCo."""

from simreal_ros.simulation.export.document import Document
from simreal_ros.simulation.export.mjcf import export_mjcf
from simreal_ros.simulation.export.ranges import export_ranges
from simreal_ros.simulation.export.urdf import export_urdf

__all__ = ["Document", "export_mjcf", "export_ranges", "export_urdf"]
