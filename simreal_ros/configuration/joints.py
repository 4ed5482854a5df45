"""The model's joints as the user and the robot name and order them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from simreal_ros.configuration.robot import RobotParameters
from simreal_ros.errors import InputError, UnknownNameError
from simreal_ros.model.arm import Arm
from simreal_ros.model.arm_model import ArmModel
from simreal_ros.model.chain import arm_joints, driven_joints
from simreal_ros.model.description import parse_description


@dataclass(frozen=True)
class JointNames:
    """How the model's joints appear outside.

    Attributes:
        on_topics: Their names in messages and logs, in the model's order.
        command_order: `torque[command_order]` is in the order of the parameter `joints`.
    """

    on_topics: tuple[str, ...]
    command_order: list[int]

    @classmethod
    def of(cls, parameters: RobotParameters, arm: Arm) -> "JointNames":
        """The names and order that `joints` and `joint_prefix` give to this arm's joints."""
        given = list(parameters.joints or arm.joints)
        for name in given:
            if given.count(name) > 1:
                raise InputError(f"The joint {name!r} is listed twice in `joints`.")
        order = [arm.joints.index(name) for name in _in_model(given, parameters.joint_prefix, arm)]
        if sorted(order) != list(range(len(arm.joints))):
            missing = [name for index, name in enumerate(arm.joints) if index not in order]
            raise InputError(
                f"`joints` must name each of the model's joints once: {', '.join(arm.joints)}. "
                f"It lacks: {', '.join(missing) or 'none'}."
            )
        prefix = parameters.joint_prefix
        if not all(name.startswith(prefix) for name in given):
            given = [prefix + name for name in given]
        return cls(tuple(given[order.index(index)] for index in range(len(order))), order)

    @property
    def commanded(self) -> tuple[str, ...]:
        """The names on topics, in the command's order."""
        return tuple(self.on_topics[index] for index in self.command_order)

    def in_model_order(self, values: Sequence[float], name: str) -> tuple[float, ...]:
        """The per-joint parameter `name`, which the user wrote in the command's order."""
        count = len(self.on_topics)
        if len(values) <= 1:
            return tuple(values)
        if len(values) != count:
            raise InputError(
                f"{name} has {len(values)} values for {count} joints. Give one, or one for each."
            )
        return tuple(values[self.command_order.index(index)] for index in range(count))


def joint_names(parameters: RobotParameters, model: ArmModel) -> JointNames:
    """How the joints of `model` are named on topics and ordered in a command."""
    return JointNames.of(parameters, model.arm)


def chosen_joints(parameters: RobotParameters, urdf: str) -> list[str] | None:
    """The URDF's joints that the parameters select, or None for its main chain."""
    driven, prefix = driven_joints(parse_description(urdf)), parameters.joint_prefix
    given = list(parameters.joints)
    for names in _spellings(given, prefix):
        if names and set(names) <= set(driven):
            return names
    if given:  # with one known name the others are misspelt; with none, the prefix may differ
        return given if set(given) & set(driven) else None
    selected = [name for name in driven if name.startswith(prefix)]
    return _main_chain(urdf, selected) if prefix and selected else None


def _main_chain(urdf: str, candidates: list[str]) -> list[str]:
    """The arm among `candidates`, without the fingers that share its prefix."""
    robot = parse_description(urdf)
    for joint in robot.findall("joint"):
        if joint.get("name") not in candidates:
            joint.set("type", "fixed")
    return arm_joints(robot)


def _in_model(given: list[str], prefix: str, arm: Arm) -> list[str]:
    """The model's name for each of `given`, which may carry a prefix other than the URDF's."""
    for names in _spellings(given, prefix):
        if set(names) <= set(arm.joints):
            return names
    by_stem = dict(zip(_stems(arm.joints), arm.joints, strict=True))
    of_another_arm = set(given) & set(driven_joints(parse_description(arm.urdf)))
    if set(_stems(given)) == set(by_stem) and not of_another_arm:
        return [by_stem[stem] for stem in _stems(given)]
    unknown = [name for name in given if name not in arm.joints]
    worst = [name for name in unknown if name.removeprefix(prefix) not in arm.joints] or unknown
    raise UnknownNameError("joint", worst[0], arm.joints)


def _spellings(given: list[str], prefix: str) -> list[list[str]]:
    """The prefix may be in the URDF, in `joints`, in both or in neither."""
    return [[prefix + name for name in given], given, [name.removeprefix(prefix) for name in given]]


def _stems(names: Sequence[str]) -> list[str]:
    """`names` without the prefix that they share, up to its last underscore or slash."""
    shared = os.path.commonprefix(list(names))  # noqa: RUF071 - names, not paths
    cut = max(shared.rfind("_"), shared.rfind("/")) + 1
    return [name[cut:] for name in names]
