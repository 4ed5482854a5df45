"""Reading a robot description: URDF or xacro in, checked URDF text out."""

import xml.etree.ElementTree as ET
from pathlib import Path

from simreal_ros.errors import InputError


def read_description(path: str | Path) -> str:
    """The URDF text of a URDF or xacro file."""
    path = Path(path)
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"Cannot read the robot description {path}: {error}") from error
    if path.suffix == ".xacro" or "<xacro:" in text:
        import xacro

        try:
            text = xacro.process_file(str(path)).toxml()
        except Exception as error:
            raise InputError(f"xacro cannot expand {path}: {error}") from error
    parse_description(text, str(path))
    return text


def parse_description(urdf: str, source: str = "The robot description") -> ET.Element:
    """The `<robot>` element of URDF text."""
    try:
        robot = ET.fromstring(urdf.lstrip())
    except ET.ParseError as error:
        raise InputError(f"{source} is not valid XML: {error}.") from error
    if robot.tag != "robot":
        raise InputError(f"{source} is not a URDF: its root is <{robot.tag}>, not <robot>.")
    return robot
