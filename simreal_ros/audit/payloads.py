"""Where the rated payload hangs."""

import xml.etree.ElementTree as ET
from collections.abc import Sequence

from simreal_ros.audit.formats.sidecar import Payload
from simreal_ros.audit.robot import Robot
from simreal_ros.errors import InputError, UnknownNameError
from simreal_ros.model.chain import arm_joints, tool_link


def placed(robot: Robot, payloads: Sequence[Payload]) -> list[Payload]:
    """The payloads, each on a link that exists; the arm's tool for those that name none."""
    result = [each.model_copy(update={"link": each.link or _tool(robot)}) for each in payloads]
    for payload in result:
        if payload.link not in robot.links:
            raise UnknownNameError("link for the payload:", payload.link or "", robot.links)
    return result


def _tool(robot: Robot) -> str:
    """The link that the other commands would choose, from the same tree written as a URDF."""
    remedy = "Name the link that carries it, with --tool-frame or as `link` in the sidecar."
    if not any(joint.scalar for joint in robot.joints.values()):
        raise InputError(f"There is no arm for the payload. {remedy}")
    followers = {each.follower: each.leader or "" for each in robot.couplings}
    tree = ET.Element("robot")
    for number, link in enumerate(robot.links.values()):
        ET.SubElement(tree, "link", name=link.name)
        if link.parent is None:
            continue
        moving = [joint.name for joint in link.joints if joint.scalar]
        name, kind = (moving[-1], "revolute") if moving else (f"fixed {number}", "fixed")
        element = ET.SubElement(tree, "joint", name=name, type=kind)
        ET.SubElement(element, "parent", link=link.parent)
        ET.SubElement(element, "child", link=link.name)
        if name in followers:
            ET.SubElement(element, "mimic", joint=followers[name])
    try:
        return tool_link(tree, arm_joints(tree)[-1])
    except (InputError, IndexError) as error:
        raise InputError(f"No single chain is plainly the payload's arm. {remedy}") from error
