"""Commented configuration files: ours, and the one for ros2_control that goes with it."""

import json
import textwrap
from collections import ChainMap
from collections.abc import Mapping, Sequence
from typing import Any

from simreal_ros.configuration.build import FORMAT_VERSION
from simreal_ros.configuration.catalog import NODE_SECTIONS
from simreal_ros.configuration.declarations import declarations
from simreal_ros.operation.presets import Preset

POSITION_CONTROLLER = "joint_trajectory_controller"

_WIDTH = 100
_INDENT = "    "
_CHAPTERS = {
    "The arm": ("mode", "model", "urdf", "joints", "joint_prefix", "tool_frame"),
    "Its driver": ("state_topic", "command_topic", "takes_torque"),
    "What the robot does by itself": (
        "robot.adds_gravity",
        "robot.friction_cancelled",
        "robot.effort_includes_gravity",
        "robot.effort_scale",
        "robot.torque_rate_limit",
        "robot.gravity",
        "robot.compensated_mass",
        "robot.compensated_center",
    ),
    "How the robot itself can stop": (
        "fallback.position_controller",
        "fallback.trajectory_controller",
        "fallback.stop_service",
    ),
    "Recording for calibration, and rehearsing on the twin": ("recorder.controller", "twin.rate"),
    "Tuning; these can change while it runs": (
        "gains.bandwidth",
        "reference.bandwidth",
        "limits.velocity",
        "limits.rated_payload",
        "monitor.contact_scale",
    ),
}
# For a commented line whose default is empty, and so would not show what to write.
_EXAMPLES = {
    "model": "model",
    "urdf": "arm.urdf",
    "joints": ("joint1", "joint2"),
    "joint_prefix": "left_",
    "tool_frame": "tool0",
    "robot.effort_scale": 1.0,
    "robot.torque_rate_limit": 1000.0,
    "fallback.position_controller": POSITION_CONTROLLER,
    "fallback.trajectory_controller": POSITION_CONTROLLER,
    "fallback.stop_service": "my_robot/stop",
    "recorder.controller": POSITION_CONTROLLER,
    "limits.velocity": 1.0,
}

_CONTROLLERS = """\
# ros2_control's side, for {title}.
# Add to your robot's own controller file whatever it lacks of this.

/**/controller_manager:
  ros__parameters:
    update_rate: {rate}  # Hz
    joint_state_broadcaster:
      type: joint_state_broadcaster/JointStateBroadcaster
    {position}:
      type: joint_trajectory_controller/JointTrajectoryController
{effort_entry}
# It plays the excitation plan, and holds the arm whenever simreal_ros does not.
/**/{position}:
  ros__parameters:
    joints: {joints}
    command_interfaces: [position]
    state_interfaces: [position, velocity]
"""
_EFFORT_ENTRY = """\
    {effort}:
      type: forward_command_controller/ForwardCommandController
      fallback_controllers: [{position}]
"""
_EFFORT_SECTION = """
# Spawn this one with --inactive: simreal_ros switches to it, and back before it exits.
# Commands carry no names: this order must be that of `joints` in simreal_ros's configuration.
/**/{effort}:
  ros__parameters:
    joints: {joints}
    interface_name: effort
"""


def configuration_text(heading: str, values: Mapping[str, Any], notes: Mapping[str, str]) -> str:
    """A parameter file with `values`, and with the other main parameters commented out."""
    declared = ChainMap(*map(declarations, NODE_SECTIONS.values()))
    lines = [*_comment(heading, ""), "", "/**:", "  ros__parameters:"]
    lines.append(f"{_INDENT}format_version: {FORMAT_VERSION}")
    for chapter, names in _CHAPTERS.items():
        lines += ["", f"{_INDENT}## {chapter} ".ljust(_WIDTH, "#")]
        for name in names:
            about = f"{declared[name].field.description} {notes.get(name, '')}"
            value = values.get(name, _EXAMPLES.get(name, declared[name].default))
            switch = "" if name in values else "# "
            lines += ["", *_comment(about, _INDENT), f"{_INDENT}{switch}{name}: {_literal(value)}"]
    return "\n".join(lines) + "\n"


def controllers_text(preset: Preset, joints: Sequence[str], effort_controller: str) -> str:
    """The parameters of the controller manager and of the controllers that simreal_ros uses."""
    fields = {
        "title": preset.title,
        "rate": preset.rate,
        "joints": _literal(tuple(joints)),
        "position": POSITION_CONTROLLER,
        "effort": effort_controller,
    }
    if preset.takes_torque:
        entry = _EFFORT_ENTRY.format(**fields)
        return (_CONTROLLERS + _EFFORT_SECTION).format(effort_entry=entry, **fields)
    return _CONTROLLERS.format(effort_entry="", **fields)


def _comment(text: str, indent: str) -> list[str]:
    start = f"{indent}## "
    return [
        line
        for paragraph in text.splitlines()
        for line in textwrap.wrap(
            paragraph, _WIDTH, initial_indent=start, subsequent_indent=start, break_on_hyphens=False
        )
    ]


def _literal(value: Any) -> str:
    """JSON is YAML, and its quotes keep any name from a URDF a name."""
    return json.dumps(value, ensure_ascii=False)
