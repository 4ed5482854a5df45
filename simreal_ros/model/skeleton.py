"""The part of a URDF that dynamics needs, checked, so that each fault is named here.

urdfdom prints its complaints and raises without them, or drops a faulty inertia and carries on.
It only ever sees this skeleton, which also frees the arm from meshes, materials and plug-ins.
"""

import math
import xml.etree.ElementTree as ET
from collections import Counter
from collections.abc import Collection

from simreal_ros.errors import InputError, UnknownNameError

DRIVEN_TYPES = ("revolute", "continuous", "prismatic")
MOST_LINKS = 2000

_JOINT_TYPES = (*DRIVEN_TYPES, "fixed", "floating", "planar")
_MOMENTS = ("ixx", "ixy", "ixz", "iyy", "iyz", "izz")


def link_of(joint: ET.Element, end: str) -> str:
    """The name of a joint's `parent` or `child` link."""
    element = joint.find(end)
    return "" if element is None else element.get("link", "")


def parent_joints(robot: ET.Element) -> dict[str, ET.Element]:
    """For every link but the root, the joint that carries it, parents before their children.

    Raises:
        InputError: The links and joints do not form one tree.
    """
    links = _names(robot, "link")
    _names(robot, "joint")
    if not links:
        raise InputError(
            "The URDF has no <link>. If it only defines a macro, use a file that calls it."
        )
    carried_by: dict[str, ET.Element] = {}
    below: dict[str, list[ET.Element]] = {link: [] for link in links}
    for joint in robot.findall("joint"):
        _check_joint(joint, below)
        child = link_of(joint, "child")
        if carried_by.setdefault(child, joint) is not joint:
            raise InputError(
                f"The link {child!r} is the child of both {carried_by[child].get('name')!r} and "
                f"{joint.get('name')!r}. A URDF cannot have a closed loop."
            )
        below[link_of(joint, "parent")].append(joint)
    reached = [link for link in links if link not in carried_by]
    if len(reached) > 1:
        raise InputError(f"No joint connects the URDF's links {reached[0]!r} and {reached[1]!r}.")
    for link in reached:
        reached += [link_of(joint, "child") for joint in below[link]]
    if stranded := sorted(set(links) - set(reached)):
        raise InputError(f"The URDF's joints form a loop near the link {stranded[0]!r}.")
    return {link: carried_by[link] for link in reached[1:]}


def skeleton(robot: ET.Element, moving: Collection[str]) -> str:
    """URDF text with inertias and joints only, and all joints but `moving` fixed at zero.

    Continuous joints become revolute, which keeps one coordinate for each.
    """
    result = ET.Element("robot", name=robot.get("name") or "robot")
    for link in robot.findall("link"):
        body = ET.SubElement(result, "link", name=link.attrib["name"])
        if (inertial := link.find("inertial")) is not None:
            body.append(_inertial(inertial, f"link {link.get('name')!r}"))
    for joint in parent_joints(robot).values():
        name = joint.attrib["name"]
        copy = ET.SubElement(result, "joint", name=name, type="fixed")
        ET.SubElement(copy, "parent", link=link_of(joint, "parent"))
        ET.SubElement(copy, "child", link=link_of(joint, "child"))
        copy.append(_origin(joint, f"joint {name!r}"))
        if name in moving:
            copy.set("type", "prismatic" if joint.get("type") == "prismatic" else "revolute")
            copy.extend([_axis(joint, f"joint {name!r}"), _limit(joint, f"joint {name!r}")])
    return ET.tostring(result, encoding="unicode")


def _names(robot: ET.Element, tag: str) -> list[str]:
    names = [element.get("name", "") for element in robot.findall(tag)]
    if len(names) > MOST_LINKS:
        raise InputError(f"The URDF has {len(names)} {tag}s; the limit is {MOST_LINKS}.")
    for name, count in Counter(names).items():
        if not name:
            raise InputError(f"The URDF's <{tag}> number {names.index(name) + 1} has no name.")
        if not name.isprintable():
            raise InputError(f"The URDF's {tag} {name!a} has control characters in its name.")
        if count > 1:
            raise InputError(f"The URDF has {count} {tag}s named {name!r}.")
    return names


def _check_joint(joint: ET.Element, links: Collection[str]) -> None:
    name = joint.get("name")
    if joint.get("type") not in _JOINT_TYPES:
        raise UnknownNameError(f"type of the joint {name!r}:", joint.get("type", ""), _JOINT_TYPES)
    for end in ("parent", "child"):
        if not link_of(joint, end):
            raise InputError(f'The joint {name!r} has no <{end} link="...">.')
        if link_of(joint, end) not in links:
            raise UnknownNameError(f"{end} link of the joint {name!r}:", link_of(joint, end), links)


def numbers(
    element: ET.Element | None, key: str, default: tuple[float, ...], owner: str
) -> tuple[float, ...]:
    """An attribute's numbers, as many as in `default`; `owner` names the element in errors."""
    if element is None or key not in element.attrib:
        return default
    text = element.attrib[key]
    try:
        values = tuple(map(float, text.split()))
    except ValueError:
        values = ()
    unlimited = element.tag == "limit"
    if len(values) == len(default) and all(
        math.isfinite(value) or (unlimited and math.isinf(value)) for value in values
    ):
        return values
    expected = "a finite number" if len(default) == 1 else "three finite numbers between spaces"
    hint = ", with a decimal point and no comma" if "," in text else ""
    raise InputError(
        f"The {owner} has <{element.tag} {key}={text[:80]!r}>. It must be {expected}{hint}."
    )


def _text(values: tuple[float, ...]) -> str:
    return " ".join(map(repr, values))


def _origin(parent: ET.Element, owner: str) -> ET.Element:
    origin, zero = parent.find("origin"), (0.0, 0.0, 0.0)
    return ET.Element("origin", {k: _text(numbers(origin, k, zero, owner)) for k in ("xyz", "rpy")})


def _inertial(inertial: ET.Element, owner: str) -> ET.Element:
    (mass,) = numbers(inertial.find("mass"), "value", (math.nan,), owner)
    if math.isnan(mass) and len(inertial):
        raise InputError(f'The {owner} has an <inertial> without <mass value="...">.')
    if mass < 0.0:
        raise InputError(f"The {owner} has a mass of {mass} kg; it cannot be negative.")
    result = ET.Element("inertial")
    result.append(_origin(inertial, owner))
    ET.SubElement(result, "mass", value=repr(0.0 if math.isnan(mass) else mass))
    tensor = inertial.find("inertia")
    ET.SubElement(
        result, "inertia", {k: _text(numbers(tensor, k, (0.0,), owner)) for k in _MOMENTS}
    )
    return result


def _axis(joint: ET.Element, owner: str) -> ET.Element:
    axis = numbers(joint.find("axis"), "xyz", (1.0, 0.0, 0.0), owner)
    length = math.hypot(*axis)
    if length < 1e-9:
        raise InputError(f"The {owner} has an axis of zero length.")
    return ET.Element("axis", xyz=_text(tuple(part / length for part in axis)))


def _limit(joint: ET.Element, owner: str) -> ET.Element:
    limit, continuous = joint.find("limit"), joint.get("type") == "continuous"
    if limit is None and not continuous:
        raise InputError(f"The {owner} is {joint.get('type')} and needs a <limit>.")
    keys = ("lower", "upper", "effort", "velocity")
    values = {key: numbers(limit, key, (0.0,), owner)[0] for key in keys}
    if values["lower"] > values["upper"] and not continuous:
        raise InputError(
            f"The {owner} has a lower limit of {values['lower']}, above {values['upper']}."
        )
    # Zero stands for no limit; urdfdom takes neither infinity nor, for these two, a negative.
    if continuous or math.isinf(values["lower"]) or math.isinf(values["upper"]):
        values.update(lower=0.0, upper=0.0)
    values.update({key: 0.0 for key in keys[2:] if not 0.0 < values[key] < math.inf})
    return ET.Element("limit", {key: repr(value) for key, value in values.items()})
