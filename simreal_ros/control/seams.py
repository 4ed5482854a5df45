"""The two places where variants plug in: the control law and the command interface.

reference -> control law -> inverse model -> limiter -> command interface
fallback ->
"""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from numpy.typing import ArrayLike

from simreal_ros.arrays import Mask, Matrix, Vector
from simreal_ros.control import interfaces, laws
from simreal_ros.control.inverse_model import Demand, FeedForward, InverseModel
from simreal_ros.control.limiter import Limiter
from simreal_ros.control.settings import LoopSettings
from simreal_ros.errors import RefusedError
from simreal_ros.estimation.torque_observer import TorqueObserver
from simreal_ros.kernels import column
from simreal_ros.model.arm_model import ArmModel
from simreal_ros.reference.generator import Playback, ReferenceGenerator, ReferenceJoint
from simreal_ros.reference.validation import checked_target
from simreal_ros.safety.alarms import Alarms
from simreal_ros.safety.clock import Clock
from simreal_ros.safety.envelope import Envelope
from simreal_ros.safety.fallback import Fallback
from simreal_ros.safety.guards.base import ArmSignals
from simreal_ros.safety.state_machine import STARTING_TIME
from simreal_ros.safety.state_validation import Sensed
from simreal_ros.safety.states import Status


class Ports(NamedTuple):
    """The loop's tables that a variant can read. They change in place; a law writes `demand`."""

    sensed: Sequence[Sensed]
    clock: Sequence[Clock]  # one row
    reference: Sequence[ReferenceJoint]
    arm: Sequence[ArmSignals]  # one row
    feed_forward: Sequence[FeedForward]  # one row
    demand: Sequence[Demand]
    playback: Sequence[Playback]  # one row
    observer: TorqueObserver  # as of the last tick
    inverse: InverseModel  # likewise


class Sources(NamedTuple):
    """What a command interface that looks ahead needs beside the `Ports`."""

    reference: ReferenceGenerator
    estimate: Vector  # the payload's ten parameters, then the changes of friction
    limiter: Limiter


class Wiring(NamedTuple):
    """What a control law is made from."""

    model: ArmModel
    settings: LoopSettings  # at the start
    ports: Ports
    reference: ReferenceGenerator
    alarms: Alarms


@dataclass(frozen=True)
class TransferGap:
    """The real arm beside the ideal one. Vectors have shape (joints,).

    The ideal arm obeys the real one's limits, and stays with it in a contact. So while it is
    `limited` or `touching`, the distance from the user's simulator may be greater than `gap`.
    """

    ideal_position: Vector  # rad
    gap: Vector  # ideal minus measured position, rad
    rms: Vector  # of `gap` over about the last 2 s
    limited: Mask  # a limit has held the joint back in the last second
    touching: bool


class ControlLaw(ABC):
    """From the reference and the measured state to each joint's `Demand`.

    A law must compile its kernels in its constructor, since the arm may move after that.
    """

    def __init__(self, wiring: Wiring) -> None:
        self.model, self.ports, self.reference = wiring.model, wiring.ports, wiring.reference

    def check(self, settings: LoopSettings, period: float) -> None:  # noqa: B027 - optional
        """Raise `InputError` if the law cannot work with `settings`; `period` as in `configure`."""

    def set_target(self, position: ArrayLike) -> None:
        """Take a streamed position, rad."""
        measured = column(self.ports.sensed, "position")
        self.reference.go_to(checked_target(position, measured, self.model.arm))

    def set_torque(self, torque: ArrayLike) -> None:  # noqa: ARG002 - for the law that takes one
        """Take a streamed torque, Nm."""
        raise RefusedError("A torque is taken only under `control_law: torque`.")

    def set_pose(self, position: Vector, rotation: Matrix | None) -> None:  # noqa: ARG002
        """Take a streamed pose of the tool in the root frame; None keeps the rotation."""
        raise RefusedError("A pose is taken only under `control_law: cartesian_impedance`.")

    def set_wrench(self, wrench: Vector) -> None:  # noqa: ARG002
        """Take a streamed wrench, N and Nm in the root's axes, shape (6,)."""
        raise RefusedError("A wrench is taken only under `control_law: cartesian_impedance`.")

    def cancel(self) -> None:  # noqa: B027 - optional
        """Drop whatever was streamed and does not end with the reference's motion."""

    def stay_displaced(self) -> None:  # noqa: B027 - optional
        """A load is about to be found gone. Do not snap back from where its absence put the arm."""

    def work_ahead(self) -> None:  # noqa: B027 - optional
        """After the command has gone out, do what the next `update` need not wait for."""

    def starting_time(self) -> float:
        """How long the payload is weighed at the start, s."""
        return STARTING_TIME

    def transfer_gap(self) -> TransferGap | None:
        """None for a law that imitates no ideal arm."""
        return None

    @abstractmethod
    def configure(self, settings: LoopSettings, envelope: Envelope, period: float) -> None:
        """Take over the gains, for states `period` s apart. That is 0 before the second state."""

    @abstractmethod
    def restart(self) -> None:
        """Forget what was integrated or filtered: the arm has changed hands."""

    @abstractmethod
    def update(self) -> int:
        """Fill `ports.demand` for the newest usable state. Returns the mask of its own alarms."""


class CommandInterface(ABC):
    """From a torque to the command that the robot takes. Vectors have shape (joints,).

    The torque is the limiter's or the fallback's: in Nm, within the torque and rate limits, and
    less what the robot adds by itself.
    """

    def __init__(self, model: ArmModel, settings: LoopSettings, ports: Ports) -> None:
        self.model, self.settings, self.ports = model, settings, ports

    def configure(self, settings: LoopSettings, envelope: Envelope) -> None:  # noqa: ARG002
        """Take over the settings. The rest of the tick has them already."""
        self.settings = settings

    def attach(self, sources: Sources) -> None:  # noqa: B027 - optional
        """Called once, before `configure`."""

    def amend(self) -> None:  # noqa: B027 - optional
        """Change the `Demand` that the law has just filled."""

    def fallback(self) -> Fallback:
        """What stops and holds the arm. It is asked for once, after `configure`."""
        return Fallback(self.model, self.settings.gains, self.settings.limits)

    def failure(self) -> Status | None:
        """A fault that only this interface can see, in the newest usable state."""
        return None

    @abstractmethod
    def command(self, torque: Vector) -> Vector:
        """A new array, which makes the robot apply `torque`."""

    @abstractmethod
    def torque(self, command: Vector) -> Vector:
        """The inverse, for going on from a command that someone else sent."""


def law_named(name: str, wiring: Wiring) -> ControlLaw:
    """The law that `control_law` calls `name`."""
    return pkgutil.resolve_name(f"{laws.__name__}.{laws.CONTROL_LAWS[name].location}")(wiring)


def chosen_interface(model: ArmModel, settings: LoopSettings, ports: Ports) -> CommandInterface:
    """The interface that `command_interface` names."""
    location = interfaces.COMMAND_INTERFACES[settings.command_interface].location
    return pkgutil.resolve_name(f"{interfaces.__name__}.{location}")(model, settings, ports)
