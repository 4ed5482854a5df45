"""The Cartesian impedance law: the tool is a spring and a damper about a pose, and adds a wrench.

`tool_spring.py` has the equations. The pose is streamed, or is that of the joints' reference.
`swaying.py` holds the arm during the start-up probe, and while a limp arm is being weighed.

A limp arm is driven by any error of its model that friction does not hold. So each joint keeps as
much friction as that error is expected to be, and nothing is learned from a hand.
"""

import math

import numpy as np

from simreal_ros.arrays import Matrix, Vector
from simreal_ros.control.laws.swaying import Swaying
from simreal_ros.control.seams import ControlLaw, Wiring
from simreal_ros.control.settings import LoopSettings
from simreal_ros.control.tool_gains import inverse_and_projector, stable_gains
from simreal_ros.control.tool_spring import Spring, Springs, SprungJoint, ToolAxis, pull
from simreal_ros.errors import InputError
from simreal_ros.estimation.torque_observer import LOAD
from simreal_ros.kernels import column, fill, plain, table
from simreal_ros.kernels.arguments import bound, bundled
from simreal_ros.model.tool_frame import ToolFrame, quaternion
from simreal_ros.reference.generator import Source
from simreal_ros.safety.envelope import Envelope, usable_bandwidth
from simreal_ros.safety.guards.impedance import Causes

_GAIN_PERIOD = 0.0195  # s
_LEAST_KEPT = 0.12  # of the friction
_PAYLOAD_SIGMAS = 2.0
_SWAYED_SIGMAS = 0.4  # the filter does not know that static friction averages out in a sway
_MARGIN = 0.1  # rad before a position limit; a tenth of that in m
_SPEED_SHARE = 0.7
_MOST_BIAS = 0.01  # of the drive's size
_WEIGHING_TIME = 2.2  # s from the first state, the probe included
_NOTABLE = 0.9  # of a gain
_STREAMED = Source.LAW.value


class CartesianImpedance(ControlLaw):
    """Takes a pose and a wrench, and also trajectories and joint targets."""

    def __init__(self, wiring: Wiring) -> None:
        super().__init__(wiring)
        ports, count = self.ports, len(self.model.joints)
        self._holding, self._alarms = Swaying(wiring), wiring.alarms
        self._tool = ToolFrame(self.model.arm, column(ports.sensed, "position"))
        self._wanted = [column(ports.reference, f) for f in ("position", "velocity")]
        self._coming = np.zeros(count)
        self._wanted_tool, self._aimed = ToolFrame(self.model.arm, self._coming), False
        self._axes, self._joints = table(ToolAxis, 6), table(SprungJoint, count)
        self._tables = tables = Springs(
            ports, self._axes, self._joints, table(Spring, 1), np.eye(7)[6], np.eye(7)[6],
            np.zeros((count, 6)), np.zeros((count, count)), np.zeros(6), np.zeros(6),
        )  # fmt: skip
        self._spring = plain(tables.spring[0])
        # Views of one field each: a record is slow to read, and slower to write.
        self._driving, self._probing, self._weighing, self._pressed, self._touching = (
            column(ports.arm, field).data
            for field in ("driving", "probing", "weighing", "pressed", "touching")
        )
        self._source = column(ports.playback, "source")
        self._dt, self._period = (column(ports.clock, field) for field in ("dt", "period"))
        self._wrench, self._pressing = column(self._axes, "wanted_wrench"), False
        self._gain_age, self._was_soft = math.inf, False
        self._lowered = 0  # the mask of the alarms that the newest gains have raised
        self._jacobian = jacobian = self._tool.jacobian()
        self._pull = bound(pull, bundled(tables), later=[self._tool.placement, jacobian, False])

    def check(self, settings: LoopSettings, period: float) -> None:  # noqa: ARG002
        """Refuse to leave an arm limp whose weight is only roughly known."""
        if not (self.model.calibrated or any(settings.impedance.cartesian_stiffness[:3])):
            raise InputError(
                "Hand guiding needs a calibrated model, or the arm would sink or rise by itself. "
                "Calibrate it, or give impedance.cartesian_stiffness values above 0."
            )

    def configure(self, settings: LoopSettings, envelope: Envelope, period: float) -> None:
        """Head for the gains of `settings`, and take over the limits."""
        self._holding.configure(settings, envelope, period)
        given, arm = settings.impedance, self.model.arm
        self._stiffness = np.array(given.cartesian_stiffness)
        self._damping = np.array(given.cartesian_damping) if given.cartesian_damping else None
        self._limp, self._can_drift = not self._stiffness.all(), not self._stiffness[:3].all()
        self._gain_age = math.inf
        self._bandwidth = bandwidth = usable_bandwidth(settings.gains.bandwidth, self.model, period)
        inertia = envelope.least_inertia * envelope.feedback_share
        margin = np.minimum(
            np.where(arm.prismatic, _MARGIN / 10, _MARGIN), (envelope.upper - envelope.lower) / 4
        )
        fill(
            self._joints,
            lower=envelope.lower + margin,
            upper=envelope.upper - margin,
            speed_limit=_SPEED_SHARE * envelope.velocity,
            inertia=inertia,
            most_bias=_MOST_BIAS * envelope.size,
        )
        self._dithers = given.dither and not self._stiffness[:3].any()
        lightest = inertia.min()
        posture = min(given.posture_stiffness, lightest * bandwidth**2 / 2)
        posture *= self._stiffness[:3].any()
        fill(
            self._tables.spring,
            limp=self._limp,
            bandwidth=bandwidth,
            posture_stiffness=posture,
            posture_damping=max(math.sqrt(posture * lightest), lightest),
        )

    def starting_time(self) -> float:
        """An arm that can drift needs time to sway."""
        return _WEIGHING_TIME if self._can_drift else super().starting_time()

    def restart(self) -> None:
        """Put the target on the tool. A wrench that waits for the probe's end is kept."""
        self._holding.restart()
        self._spring["started"], self._gain_age, self._aimed = False, math.inf, False
        if not (self._probing[0] and self._driving[0]):
            self.cancel()

    def set_pose(self, position: Vector, rotation: Matrix | None) -> None:
        """See `ControlLoop.set_pose`."""
        goal = self._tables.goal
        if self._source[0] != _STREAMED:
            self._aim_at_reference(0.0)
            self.reference.follow_law()
        goal[:3] = position
        if rotation is not None:
            goal[3:] = quaternion(rotation)

    def set_wrench(self, wrench: Vector) -> None:
        """See `ControlLoop.set_wrench`."""
        self._wrench[:], self._pressing = wrench, bool(wrench.any())

    def cancel(self) -> None:
        """Drop the wrench."""
        self.set_wrench(np.zeros(6))

    def update(self) -> int:
        """Pull the tool towards its target."""
        self._jacobian, weighing = self._tool.jacobian(), self._weighing[0]
        ours = self._driving[0] and not self._probing[0]
        soft = bool(ours and not (weighing and self._drifting))
        if not self._aimed and self._source[0] != _STREAMED:
            self._aim_at_reference(0.0)
        if soft and not self._was_soft:
            self._refresh_gains()
        self._pull(self._tool.placement, self._jacobian, soft)
        if not soft:
            if self._was_soft:
                self._holding.restart()
            self._holding.sway(self._dt[0], wanted=bool(ours and not self._pressed[0]))
            self._holding.update()
        self._was_soft = soft
        unfelt = self._pressing or (self._limp and not weighing)
        self._touching[0] = (soft and unfelt) or self._pressed[0]
        alarms, self._lowered = self._lowered, 0
        return alarms

    def work_ahead(self) -> None:
        """Suit the gains to the pose, and find the reference's pose at the next state."""
        self._gain_age += self._dt[0]
        if self._was_soft and self._gain_age > _GAIN_PERIOD:
            self._refresh_gains()
        self._aimed = bool(self._source[0] != _STREAMED)
        if self._aimed:
            self._aim_at_reference(self._period[0])

    @property
    def _drifting(self) -> bool:
        return self._can_drift and not self._pressing

    def _aim_at_reference(self, lead: float) -> None:
        self._coming[:] = self._wanted[0] + lead * self._wanted[1]
        self._wanted_tool.jacobian()
        self._tables.goal[:] = self._wanted_tool.placement

    def _refresh_gains(self) -> None:
        jacobian, drifting = self._jacobian, self._drifting
        inverse, tables, self._gain_age = self.ports.inverse, self._tables, 0.0
        gains = stable_gains(
            self._stiffness, self._damping, self._wrench, jacobian, inverse.mass + inverse.armature,
            column(inverse.axes, "feedback_scale"), self._bandwidth,
        )  # fmt: skip
        fill(self._axes, wanted_stiffness=gains.stiffness, damping=gains.damping)
        tables.inverse[:], tables.projector[:] = inverse_and_projector(jacobian)
        self._spring["dithering"] = self._dithers and drifting
        unsure = drifting or not self.model.calibrated
        fill(self._joints, kept_friction=self._holding_share() if unsure else _LEAST_KEPT)
        self._lowered = self._tell(Causes.STIFFNESS_LOWERED, self._stiffness, gains.stiffness)
        if self._damping is not None:
            self._lowered |= self._tell(Causes.DAMPING_LOWERED, self._damping, gains.damping)

    def _holding_share(self) -> Vector:
        """The share of each joint's dry friction that it takes to hold the model's error."""
        observer, count = self.ports.observer, len(self._joints)
        variance = self.model.noise**2 + column(observer.joints, "model_variance")
        sigmas = _SWAYED_SIGMAS if self._holding.has_swayed else _PAYLOAD_SIGMAS
        variance += sigmas**2 * column(observer.joints, "trusted_variance")
        coulomb, load = (column(observer.drives.motors, f)[:count] for f in ("coulomb", "load"))
        friction = coulomb + load * np.abs(observer.signals[:, LOAD]) + 1e-9
        return np.asarray(np.clip(np.sqrt(variance) / friction, _LEAST_KEPT, 1.0))

    def _tell(self, cause: Causes, given: Vector, used: Vector) -> int:
        lowered = np.flatnonzero(used < _NOTABLE * given)
        if not len(lowered):
            return 0
        alarm = self._alarms[cause]
        alarm.value, alarm.limit = given[lowered[0]], used[lowered[0]]
        return self._alarms.mask(cause)
