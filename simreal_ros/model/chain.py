"""Which joints of a URDF are the arm, and which link is its tool."""

import xml.etree.ElementTree as ET

from simreal_ros.errors import InputError

DRIVEN_TYPES = ("revolute", "continuous", "prismatic")
_TOOL_ENDINGS = ("tool0", "flange", "tcp", "ee_link", "tool")
_LONGEST_APPENDAGE = 2  # joints in a wheel, a caster or a pan-tilt head
_LONGEST_FINGER = 4


def driven_joints(robot: ET.Element) -> list[str]:
    """Joints that can take a torque of their own."""
    return [
        joint.attrib["name"]
        for joint in robot.findall("joint")
        if joint.get("type") in DRIVEN_TYPES and joint.find("mimic") is None
    ]


def arm_joints(robot: ET.Element) -> list[str]:
    """The serial chain that is plainly the arm, without wheels, heads and fingers."""
    mimicked = {mimic.get("joint") for mimic in robot.iterfind("joint/mimic")}
    candidates = set(driven_joints(robot))
    joints = robot.findall("joint")
    children = {_link(joint, "child") for joint in joints}
    root = next(
        link.attrib["name"] for link in robot.findall("link") if link.get("name") not in children
    )

    def chains(link: str) -> list[list[str]]:
        found: list[list[str]] = []
        for joint in joints:
            if _link(joint, "parent") == link:
                own = [joint.attrib["name"]] if joint.get("name") in candidates else []
                found += [own + rest for rest in chains(_link(joint, "child"))]
        return found or [[]]

    longest, *others = sorted(chains(root), key=len, reverse=True)
    for other in others:
        shared = len(set(longest) & set(other))
        ours, theirs = len(longest) - shared, len(other) - shared
        if theirs == 0 or ours == 0:
            continue
        if shared >= max(3, ours) and ours <= _LONGEST_FINGER:
            longest = longest[:shared]
        elif theirs > _LONGEST_APPENDAGE or theirs == ours:
            raise InputError(
                f"The URDF has more than one arm: {', '.join(longest)} and {', '.join(other)}. "
                "Name the joints of the one to use (the parameter `joints`, or --joints)."
            )
    while longest and longest[-1] in mimicked:
        longest.pop()
    return longest


def tool_link(links: list[str]) -> str:
    """The likeliest tool among the links fixed to the last joint, given from base to tip."""
    for ending in _TOOL_ENDINGS:
        for link in links:
            if link.lower().endswith(ending):
                return link
    return links[-1]


def _link(joint: ET.Element, end: str) -> str:
    element = joint.find(end)
    return "" if element is None else element.get("link", "")
