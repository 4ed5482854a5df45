"""From identified bodies back to the URDF's links.

Fixed and locked joints weld several links into one body, and torque shows only their sum. So all
links of a body are changed alike: their masses are scaled by one factor, and their matter is moved
by the one affine map that takes the stated centre and second moment to the identified ones. The
sum is then exact, each link is still a distribution of mass, and a bare frame stays bare.
"""

import xml.etree.ElementTree as ET
from typing import NamedTuple

import numpy as np
import pinocchio as pin

from simreal_ros.arrays import Matrix
from simreal_ros.errors import InputError
from simreal_ros.model.arm import Arm
from simreal_ros.model.description import parse_description
from simreal_ros.model.skeleton import link_of, skeleton

MOMENTS = {"ixx": (0, 0), "ixy": (0, 1), "ixz": (0, 2), "iyy": (1, 1), "iyz": (1, 2), "izz": (2, 2)}

_THINNEST_STATED = 1e-3  # m; a stated point or plane is given this extent, so that it can stretch
_THINNEST = 1e-5  # m
_FLATTEST = 1e-7  # of the widest spread; keeps the triangle inequality strict after rounding
_ROUNDING = 1e-9  # m^2


class Link(NamedTuple):
    """A link's `inertia` in its own frame, and the `axes` in which its URDF states the tensor."""

    inertia: pin.Inertia
    axes: Matrix


def identified_links(arm: Arm) -> dict[str, Link]:
    """The moving links that have a mass or gain one, such that they add up to `arm`'s bodies."""
    robot = ET.fromstring(skeleton(parse_description(arm.urdf), arm.joints))
    stated = {link.attrib["name"]: _stated(link) for link in robot.findall("link")}
    children = {joint.get("name"): link_of(joint, "child") for joint in robot.findall("joint")}
    frames = [frame for frame in arm.model.frames if frame.type == pin.FrameType.BODY]
    result = {}
    for index, joint in enumerate(arm.joints, start=1):
        placements = {frame.name: frame.placement for frame in frames if frame.parentJoint == index}
        parts = {
            name: placement.act(_at_least(stated[name].inertia, _THINNEST_STATED))
            for name, placement in placements.items()
            if stated[name].inertia.mass > 0.0
        }
        body = _checked_body(arm.model.inertias[index], joint)
        for name, part in _reshaped(parts or {children[joint]: body}, body).items():
            inertia = placements[name].actInv(_at_least(part, _THINNEST))
            result[name] = Link(inertia, stated[name].axes)
    return result


def placement_of(element: ET.Element) -> pin.SE3:
    """The `<origin>` of a joint, an inertial or a shape."""
    origin = element.find("origin")
    xyz, rpy = (
        np.array(("0 0 0" if origin is None else origin.get(key, "0 0 0")).split(), float).reshape(
            3
        )
        for key in ("xyz", "rpy")
    )
    return pin.SE3(pin.rpy.rpyToMatrix(rpy), xyz)


def _stated(link: ET.Element) -> Link:
    inertial, mass, moments = map(link.find, ("inertial", "inertial/mass", "inertial/inertia"))
    if inertial is None or mass is None or moments is None:
        return Link(pin.Inertia.Zero(), np.eye(3))
    tensor, origin = np.zeros((3, 3)), placement_of(inertial)
    for name, (row, column) in MOMENTS.items():
        tensor[row, column] = tensor[column, row] = float(moments.attrib[name])
    inertia = origin.act(pin.Inertia(float(mass.attrib["value"]), np.zeros(3), tensor))
    return Link(inertia, np.array(origin.rotation))


def _checked_body(body: pin.Inertia, joint: str) -> pin.Inertia:
    if body.mass > 0.0 and np.linalg.eigvalsh(_spread(body))[0] < -_ROUNDING:
        raise InputError(
            f"The links that {joint} moves have an inertia that no real body has. "
            "Calibrate the arm first, or mend the URDF: `simreal audit` names the link."
        )
    return _at_least(body, _THINNEST)


def _reshaped(parts: dict[str, pin.Inertia], body: pin.Inertia) -> dict[str, pin.Inertia]:
    if body.mass == 0.0:
        return dict.fromkeys(parts, body)
    whole = sum(parts.values(), pin.Inertia.Zero())
    stretch = _power(_spread(body), 0.5) @ _power(_spread(whole), -0.5)
    return {
        name: _body(
            part.mass * body.mass / whole.mass,
            body.lever + stretch @ (part.lever - whole.lever),
            stretch @ _spread(part) @ stretch.T,
        )
        for name, part in parts.items()
    }


def _at_least(body: pin.Inertia, extent: float) -> pin.Inertia:
    if body.mass == 0.0:
        return body
    values, axes = np.linalg.eigh(_spread(body))
    least = max(extent**2, _FLATTEST * values[-1])
    return _body(body.mass, body.lever, (axes * np.maximum(values, least)) @ axes.T)


def _spread(body: pin.Inertia) -> Matrix:
    """The covariance of the body's matter, m^2."""
    return (np.trace(body.inertia) / 2 * np.eye(3) - body.inertia) / body.mass


def _body(mass: float, center: Matrix, spread: Matrix) -> pin.Inertia:
    return pin.Inertia(mass, center, mass * (np.trace(spread) * np.eye(3) - spread))


def _power(spread: Matrix, exponent: float) -> Matrix:
    values, axes = np.linalg.eigh(spread)
    return (axes * values**exponent) @ axes.T
