"""What is known of common arms, from their drivers' sources and manuals. None was tried."""

import re
from dataclasses import dataclass, field
from typing import Any

from simreal_ros.errors import UnknownNameError
from simreal_ros.model.arm import Arm
from simreal_ros.model.conventions import Conventions


@dataclass(frozen=True)
class Preset:
    """The parameters that differ from arm to arm.

    Attributes:
        title: The arms that it is for.
        conventions: What the robot does by itself.
        rate: Of its controller manager, Hz.
        notes: What to check, by the name of the parameter that it concerns.
        takes_torque: Whether it has a torque interface under ros2_control.
        state_topic: Its joint states at full rate.
        looks_like: A pattern for the name of such a robot, or of its first joint, in a URDF.
    """

    title: str
    conventions: Conventions = field(default_factory=Conventions)
    rate: int = 1000
    notes: dict[str, str] = field(default_factory=dict)
    takes_torque: bool = True
    state_topic: str = "joint_states"
    looks_like: str | None = None

    @property
    def parameters(self) -> dict[str, Any]:
        """By dotted name. The conventions that are dangerous to get wrong are always stated."""
        stated = {"adds_gravity", "friction_cancelled", "effort_includes_gravity"}
        conventions = self.conventions.model_dump(
            include=stated | self.conventions.model_fields_set
        )
        return {
            "state_topic": self.state_topic,
            "takes_torque": self.takes_torque,
            **{f"robot.{key}": value for key, value in conventions.items()},
        }


PRESETS = {
    "generic": Preset(
        "an arm that applies torque as sent and reports it in Nm",
        notes={
            "robot.adds_gravity": "Look this up in the robot's manual: gravity counted twice "
            "throws the arm upward, and gravity left out drops it.",
        },
    ),
    "franka": Preset(
        "Franka FR3 or Panda",
        Conventions(adds_gravity=True, friction_cancelled=1.0, torque_rate_limit=(990.0,)),
        state_topic="franka/joint_states",
        notes={
            "state_topic": "This is the 1 kHz topic. `joint_states` is a 30 Hz merge.",
            "robot.torque_rate_limit": "The robot stops with an error above 1000 Nm/s.",
            "robot.compensated_mass": "Give the end effector and load that Desk was told of, "
            "as far as the URDF does not have them.",
        },
        looks_like="panda|fr3|fer|franka",
    ),
    "ur": Preset(
        "Universal Robots e-series, with a driver that reports torque",
        Conventions(adds_gravity=True, friction_cancelled=0.8, effort_includes_gravity=False),
        rate=500,
        notes={
            "takes_torque": "It needs PolyScope 5.23 or 10.11, and does nothing in URSim.",
            "robot.effort_includes_gravity": "Start the driver with use_currents_as_efforts:=false."
            " If it can only report motor current, use the preset `ur-current`.",
            "robot.compensated_mass": "Give the payload that the teach pendant was told of.",
        },
        looks_like=r"ur\d*e?",
    ),
    "ur-current": Preset(
        "Universal Robots, with a driver that reports motor current",
        Conventions(adds_gravity=True, friction_cancelled=0.8),
        rate=500,
        takes_torque=False,
        notes={
            "takes_torque": "Software that can only report current has no torque interface.",
            "robot.effort_scale": "Effort is in amperes: set each joint's Nm/A here before use. "
            "`simreal check` measures it for the joints that carry weight.",
        },
    ),
    "kinova": Preset(
        "Kinova Gen3",
        Conventions(effort_scale=(-1.0,)),
        takes_torque=False,
        notes={
            "takes_torque": "ros2_kortex has no torque interface.",
            "robot.effort_scale": "Kinova's own example reverses the sign of the torque.",
        },
        looks_like="gen3|kinova|kortex",
    ),
    "iiwa": Preset(
        "KUKA LBR iiwa",
        Conventions(adds_gravity=True),
        rate=100,
        takes_torque=False,
        notes={
            "takes_torque": "It takes torque only as an overlay, in a message of its own.",
            "robot.effort_includes_gravity": "The robot low-passes effort at 10 Hz, so fast "
            "motion looks like contact sooner than on other arms.",
        },
        looks_like=r"iiwa\d*|lbr",
    ),
}

_OTHER_NAMES = {
    "franka": r"franka.*|fr3.*|fer|panda",
    "ur": r"ur\d*-?e?(-?series)?|universal-?robots?",
    "kinova": r"kinova.*|gen3|kortex",
    "iiwa": r"(kuka|lbr)(-?iiwa.*)?|iiwa.*",
}


def find_preset(name: str) -> Preset:
    """The preset for a name such as `franka`, `FR3`, `ur5e` or `kuka_iiwa`."""
    spelt = re.sub(r"[\s_]+", "-", name.strip().lower())
    for key, preset in PRESETS.items():
        if re.fullmatch(_OTHER_NAMES.get(key, key), spelt):
            return preset
    raise UnknownNameError("preset", name, PRESETS)


def likely_preset(arm: Arm) -> str | None:
    """The preset that a URDF's names suggest. A simulation of that arm may behave otherwise."""
    words = re.split(r"[^a-z0-9]+", f"{arm.name} {arm.joints[0]}".lower())
    for key, preset in PRESETS.items():
        if preset.looks_like and any(re.fullmatch(preset.looks_like, word) for word in words):
            return key
    return None
