"""The model as one MJCF file that needs no other."""

import re
import textwrap
import xml.etree.ElementTree as ET
from collections.abc import Iterator

import numpy as np
import pinocchio as pin

from simreal_ros.arrays import Vector
from simreal_ros.model.arm import Arm
from simreal_ros.model.arm_model import ArmModel
from simreal_ros.model.description import parse_description
from simreal_ros.model.drive import Motor
from simreal_ros.model.home import home_pose, reach
from simreal_ros.model.skeleton import link_of, parent_joints
from simreal_ros.safety.envelope import Envelope
from simreal_ros.safety.settings import LimitSettings
from simreal_ros.simulation.export.document import Document, common_losses, numbers
from simreal_ros.simulation.export.equivalent import equivalent_motors
from simreal_ros.simulation.export.geoms import add_geoms, add_stick, pose_attributes
from simreal_ros.simulation.export.links import identified_links, placement_of

_TIMESTEP = 0.001  # s
_STICK_RADIUS = 0.035  # of the arm's reach
# MuJoCo refuses a moving body without mass.
_FEATHER = pin.Inertia(1e-9, np.zeros(3), 1e-12 * np.eye(3))
# With MuJoCo's default softness, a joint creeps under any load, and weak friction acts as damping.
_DRY_FRICTION = {"solreffriction": f"{2 * _TIMESTEP} 1", "solimpfriction": "0.9999 0.9999 0.001"}


def export_mjcf(model: ArmModel, limits: LimitSettings | None = None) -> Document:
    """Bodies, joints and one torque actuator for each joint, all under the URDF's names.

    The actuators saturate at the continuous torque of `limits`: by default 60 % of the URDF's.
    """
    envelope = Envelope.of(model, limits or LimitSettings())
    torque = np.minimum(envelope.continuous_torque, envelope.torque)
    arm, motors = model.arm, equivalent_motors(model)
    root = ET.Element("mujoco", model=arm.name or "arm")
    ET.SubElement(root, "compiler", angle="radian", inertiafromgeom="false", autolimits="true")
    options = {"timestep": numbers(_TIMESTEP), "gravity": numbers(arm.gravity)}
    ET.SubElement(root, "option", options, integrator="implicitfast")
    _add_defaults(root)
    left_out = _add_bodies(ET.SubElement(root, "worldbody"), arm, motors)
    _add_shared_motors(root, arm, motors)
    _add_actuators(root, model, torque)
    _add_home(root, model, torque)

    losses = (*left_out, *_losses(model, torque), *common_losses(model))
    ET.indent(root)
    return Document(_banner(losses) + ET.tostring(root, encoding="unicode") + "\n", losses)


def _add_defaults(root: ET.Element) -> None:
    defaults = ET.SubElement(root, "default")
    ET.SubElement(ET.SubElement(defaults, "default", {"class": "drive"}), "joint", _DRY_FRICTION)
    # Shapes drawn for a planner overlap at the joints, so they touch the world and not each other.
    for name, touches, group in (("visual", "0", "2"), ("collision", "1", "3")):
        kind = ET.SubElement(defaults, "default", {"class": name})
        ET.SubElement(kind, "geom", contype=touches, conaffinity="0", group=group)


def _add_bodies(world: ET.Element, arm: Arm, motors: list[Motor]) -> list[str]:
    """One body for each link. Returns what was left out of them."""
    robot = parse_description(arm.urdf)
    joints, inertias = parent_joints(robot), identified_links(arm)
    links = {link.attrib["name"]: link for link in robot.findall("link")}
    (base,) = links.keys() - joints.keys()
    bodies = {base: world if base == "world" else ET.SubElement(world, "body", name=base)}
    for name, joint in joints.items():
        parent, pose = bodies[link_of(joint, "parent")], pose_attributes(placement_of(joint))
        body = bodies[name] = ET.SubElement(parent, "body", {"name": _body_name(name), **pose})
        moves = joint.attrib["name"] in arm.joints
        if name in inertias and inertias[name].inertia.mass > 0.0:
            _add_inertial(body, inertias[name].inertia)
        elif moves:
            _add_inertial(body, _FEATHER)
        if moves:
            _add_joint(body, joint, arm, motors)
    ET.SubElement(bodies[arm.tool_frame], "site", name=arm.tool_frame)

    skipped = [name for name, link in links.items() if not add_geoms(bodies[name], link, robot)]
    for joint in joints.values():
        link = link_of(joint, "parent")
        if link in skipped or robot.find("link/*/geometry") is None:
            add_stick(bodies[link], placement_of(joint).translation, _STICK_RADIUS * reach(arm))
    locked = [
        joint.attrib["name"]
        for joint in joints.values()
        if joint.get("type") != "fixed" and joint.get("name") not in arm.joints
    ]
    sentences = (
        (skipped, "The meshes of {}. Capsules that touch nothing are drawn in their place."),
        (locked, "The joints {}, which were not calibrated. They are welded at zero."),
    )
    return [sentence.format(", ".join(names)) for names, sentence in sentences if names]


def _body_name(link: str) -> str:
    return "world_link" if link == "world" else link  # MuJoCo keeps that name for itself


def _add_inertial(body: ET.Element, inertia: pin.Inertia) -> None:
    moments, axes = np.linalg.eigh(inertia.inertia)
    pose = pose_attributes(pin.SE3(axes * np.sign(np.linalg.det(axes)), inertia.lever))
    sizes = {"mass": numbers(inertia.mass), "diaginertia": numbers(moments)}
    ET.SubElement(body, "inertial", {"pos": "0 0 0", **pose, **sizes})


def _add_joint(body: ET.Element, joint: ET.Element, arm: Arm, motors: list[Motor]) -> None:
    index = arm.joints.index(joint.attrib["name"])
    stated = joint.find("axis")
    axis = "1 0 0" if stated is None else stated.get("xyz", "1 0 0")
    attributes = {
        "name": arm.joints[index],
        "class": "drive",
        "type": "slide" if arm.prismatic[index] else "hinge",
        "axis": numbers(np.array(axis.split(), float)),
    }
    if np.isfinite(bounds := [arm.limits.lower[index], arm.limits.upper[index]]).all():
        attributes["range"] = numbers(bounds)
    own = {} if motors[index].ratio else _drive(motors[index])
    ET.SubElement(body, "joint", attributes | own)


def _drive(motor: Motor) -> dict[str, str]:
    values = {"armature": motor.armature, "frictionloss": motor.coulomb, "damping": motor.viscous}
    return {name: numbers(value) for name, value in values.items()}


def _add_shared_motors(root: ET.Element, arm: Arm, motors: list[Motor]) -> None:
    """A motor that turns with two joints is a tendon."""
    if shared := {index: motor for index, motor in enumerate(motors) if motor.ratio}:
        tendons = ET.SubElement(root, "tendon")
        for index, motor in shared.items():
            attributes = {"name": f"motor{index + 1}", **_drive(motor), **_DRY_FRICTION}
            tendon = ET.SubElement(tendons, "fixed", attributes)
            for joint, ratio in ((motor.joint, 1.0), (motor.partner, motor.ratio)):
                ET.SubElement(tendon, "joint", joint=arm.joints[joint], coef=numbers(ratio))


def _add_actuators(root: ET.Element, model: ArmModel, torque: Vector) -> None:
    actuators = ET.SubElement(root, "actuator")
    lag = {"dyntype": "filterexact", "dynprm": numbers(model.lag)} if model.lag else {}
    for joint, limit in zip(model.joints, torque, strict=True):
        actuator = ET.SubElement(actuators, "general", {"name": joint, "joint": joint, **lag})
        if np.isfinite(limit):
            actuator.attrib |= dict.fromkeys(("ctrlrange", "forcerange"), numbers([-limit, limit]))


def _add_home(root: ET.Element, model: ArmModel, torque: Vector) -> None:
    """A keyframe in which the actuators carry the arm."""
    pose = home_pose(model.arm)
    holding = numbers(model.arm.gravity_torque(pose).clip(-torque, torque))
    state = {"qpos": numbers(pose), "ctrl": holding} | ({"act": holding} if model.lag else {})
    ET.SubElement(ET.SubElement(root, "keyframe"), "key", {"name": "home", **state})


def _losses(model: ArmModel, torque: Vector) -> Iterator[str]:
    yield "Peak torque: the actuators saturate at the continuous torque."
    if unlimited := [model.joints[joint] for joint in np.flatnonzero(np.isinf(torque))]:
        yield f"A torque limit for {', '.join(unlimited)}: the URDF states none."
    yield "Speed limits, and collisions of the arm with itself."


def _banner(losses: tuple[str, ...]) -> str:
    items = [
        textwrap.fill(loss, 96, initial_indent="  * ", subsequent_indent="    ") for loss in losses
    ]
    text = "\n".join(["Written by simreal export. This file does not carry:", *items])
    return f"<!-- {re.sub('-(?=-)', '- ', text)}\n-->\n"
