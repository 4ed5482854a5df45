"""What the laws that imitate the ideal arm have in common; `following.py` has the equations."""

import math
from abc import abstractmethod

import numpy as np
import pinocchio as pin

from simreal_ros.arrays import Matrix, Vector
from simreal_ros.control.following import Actuator, Following, Stream, follow
from simreal_ros.control.ideal_motion import ideal_joints
from simreal_ros.control.imitability import Imitability
from simreal_ros.control.laws.tracking import Tracking
from simreal_ros.control.seams import ControlLaw, TransferGap, Wiring
from simreal_ros.control.settings import LoopSettings
from simreal_ros.estimation.touch import Touch
from simreal_ros.kernels import column, fill, table
from simreal_ros.kernels.arguments import bound, bundled
from simreal_ros.model.ideal_arm import IdealArm
from simreal_ros.reference.generator import ReferenceJoint
from simreal_ros.safety.envelope import Envelope
from simreal_ros.safety.guards.imitation import Causes

_LIMIT_MEMORY = 1.0  # s


class Imitating(ControlLaw):
    """Makes the real arm do what the ideal one would. A subclass says what drives that."""

    def __init__(self, wiring: Wiring) -> None:
        super().__init__(wiring)
        model, count = self.model, len(self.model.joints)
        self.ideal = ideal = IdealArm.of(model, wiring.settings.ideal_arm)
        self.imitability = Imitability(model, ideal)
        self.actuators, self.stream = table(Actuator, count), table(Stream, 1)
        self._joints, self._touch = ideal_joints(ideal), Touch.of(count)
        tracked = table(ReferenceJoint, count)
        self._tracking = Tracking(wiring._replace(ports=self.ports._replace(reference=tracked)))
        fill(self.actuators, free_for=math.inf)

        self._first_alarm = wiring.alarms.mask(next(iter(Causes))).bit_length() - 1
        self._ideal_bodies = ideal.arm.model, ideal.arm.model.createData()
        self._real_bodies = model.arm.model, model.arm.model.createData()
        self._coming = [column(self.actuators, f"coming_{f}") for f in ("position", "velocity")]
        self._position = column(self.ports.sensed, "position")
        tables = Following(
            self.ports, self._joints, self.actuators, self.stream, self._touch, tracked,
            wiring.alarms.rows[self._first_alarm :], *np.zeros((2, count, count)),
        )  # fmt: skip
        self.work_ahead()
        self._follow = bound(follow, bundled(tables), later=self._dynamics)

    @abstractmethod
    def gains(self, settings: LoopSettings) -> tuple[Vector, Vector]:
        """The PD's stiffness and damping, which also hold the arm while nothing is streamed."""

    def check(self, settings: LoopSettings, period: float) -> None:
        """Refuse an ideal arm that cannot be imitated stably, and name the nearest that can."""
        self.imitability.require(*self.gains(settings), period)

    def configure(self, settings: LoopSettings, envelope: Envelope, period: float) -> None:
        """Head for the gains of `settings`, and take over the limits."""
        self._tracking.configure(settings, envelope, period)
        stiffness, damping = self.gains(settings)
        fill(
            self.actuators,
            wanted_stiffness=stiffness,
            wanted_damping=damping,
            least_inertia=envelope.least_inertia,
        )
        fill(
            self._joints,
            lower=envelope.lower,
            upper=envelope.upper,
            speed_limit=envelope.velocity,
            braking=envelope.acceleration,
            torque_limit=envelope.torque,
        )
        fill(self.stream, longest_period=self.imitability.longest_period(stiffness, damping))
        fill(self._touch.gate, filter_time=self.imitability.feeling_time(period))

    def restart(self) -> None:
        """Put the ideal arm where the real one is."""
        self._tracking.restart()
        fill(self.stream, started=False)
        self._coming[0][:] = self._position

    def update(self) -> int:
        """Move the ideal arm, and track it."""
        alarms = self._follow(*self._dynamics)
        self._tracking.update()
        return alarms << self._first_alarm

    def work_ahead(self) -> None:
        """The arguments of `follow`. Pinocchio drops axes of length one.

        The ideal arm's next state is known already, and the torque that it feels is of this one.
        """
        count, tool = len(self._position), self.model.arm.tool_id
        self._dynamics: tuple[Matrix, Vector, Matrix] = (
            pin.crba(*self._ideal_bodies, self._coming[0]).reshape(count, count),
            pin.nonLinearEffects(*self._ideal_bodies, *self._coming),
            pin.computeFrameJacobian(*self._real_bodies, self._position, tool).reshape(6, count),
        )

    def transfer_gap(self) -> TransferGap:
        """The real arm beside the ideal one."""
        position = column(self._joints, "position").copy()
        return TransferGap(
            ideal_position=position,
            gap=position - self._position,
            rms=np.sqrt(column(self.actuators, "mean_square_gap")),
            limited=column(self.actuators, "free_for") < _LIMIT_MEMORY,
            touching=bool(self._touch.gate[0].open),
        )
