"""The loop's estimates as topics, one message at a time, after the command has gone."""

from collections.abc import Callable
from typing import Any

import numpy as np
from geometry_msgs.msg import Point, Vector3, Wrench, WrenchStamped
from rclpy.node import Node
from std_msgs.msg import Header

from simreal_ros.arrays import Vector
from simreal_ros.configuration.adaptation import AdaptationParameters
from simreal_ros.control.loop import ControlLoop
from simreal_ros.msg import FrictionEstimate, LoopStatus, PayloadEstimate, Uncertainty
from simreal_ros.nodes import topics
from simreal_ros.nodes.clock import NANOSECONDS, stamp_message
from simreal_ros.nodes.tick_statistics import TickStatistics


class Telemetry:
    """Publishes each topic in turn, so that no tick pays for more than one."""

    def __init__(
        self,
        node: Node,
        parameters: AdaptationParameters,
        names: tuple[str, ...],
        loop: ControlLoop,
        statistics: TickStatistics,
    ) -> None:
        self._loop, self._statistics = loop, statistics
        self._model, self._names, self._mode = loop.model, list(names), parameters.mode
        sources: list[tuple[type, str, Callable[[Header], Any]]] = [
            (LoopStatus, topics.LOOP, self._loop_status),
            (PayloadEstimate, topics.PAYLOAD, self._payload),
            (Uncertainty, topics.UNCERTAINTY, self._uncertainty),
            (FrictionEstimate, topics.FRICTION, self._friction),
            (WrenchStamped, topics.EXTERNAL_WRENCH, self._wrench),
        ]
        self._topics = [
            (node.create_publisher(kind, name, topics.reliable(10)), build)
            for kind, name, build in sources
        ]
        self._interval = round(NANOSECONDS / parameters.telemetry_rate / len(sources))
        self._turn = 0
        self._due = 0  # ns

    def publish_next(self, stamp: int) -> bool:
        """Publish one message, if it is time by the newest state's `stamp`; say if it was."""
        behind = stamp - self._due
        if -self._interval <= behind < 0:
            return False
        if not 0 <= behind < self._interval * len(self._topics):
            self._due = stamp - self._interval * (len(self._topics) - 1)
        self._due += self._interval
        publisher, build = self._topics[self._turn]
        self._turn = (self._turn + 1) % len(self._topics)
        if publisher.get_subscription_count():
            publisher.publish(build(Header(stamp=stamp_message(stamp))))
        return True

    def _payload(self, header: Header) -> PayloadEstimate:
        report = self._loop.payload()
        header.frame_id = self._model.arm.tool_frame
        return PayloadEstimate(
            header=header,
            mass=float(report.mass),
            mass_stddev=float(report.mass_stddev),
            center_of_mass=_xyz(Point, report.body.center),
            center_of_mass_stddev=_xyz(Vector3, report.center_stddev),
            inertia=np.ravel(report.body.inertia),
            observable=report.observable.tolist(),
            weighing=bool(report.weighing),
        )

    def _friction(self, header: Header) -> FrictionEstimate:
        report = self._loop.friction()
        return FrictionEstimate(
            header=header,
            joint_names=self._names,
            coulomb=report.coulomb.tolist(),
            coulomb_stddev=report.coulomb_stddev.tolist(),
            viscous=report.viscous.tolist(),
            viscous_stddev=report.viscous_stddev.tolist(),
            observable=report.observable.tolist(),
        )

    def _uncertainty(self, header: Header) -> Uncertainty:
        report = self._loop.uncertainty()
        return Uncertainty(
            header=header,
            disagreement=float(report.disagreement),
            disagreement_threshold=float(report.disagreement_threshold),
            distance=float(report.distance),
            score=float(report.score),
            caution_score=float(report.caution_score),
            hold_score=float(report.hold_score),
            joint_names=self._names,
            stddev=report.stddev.tolist(),
            correction=report.correction.tolist(),
            external_torque=report.external_torque.tolist(),
            contact_threshold=report.contact_threshold.tolist(),
        )

    def _wrench(self, header: Header) -> WrenchStamped:
        wrench = self._loop.loads().external_wrench
        header.frame_id = self._model.arm.tool_frame
        force, torque = _xyz(Vector3, wrench[:3]), _xyz(Vector3, wrench[3:])
        return WrenchStamped(header=header, wrench=Wrench(force=force, torque=torque))

    def _loop_status(self, header: Header) -> LoopStatus:
        tracking, loads, doubt = self._loop.tracking(), self._loop.loads(), self._loop.uncertainty()
        statistics, error = self._statistics, tracking.error.tolist()
        return LoopStatus(
            header=header,
            mode=self._mode,
            engaged=self._mode == "control" and bool(self._loop.engaged),
            calibrated=self._model.calibrated,
            rate=statistics.rate,
            tick_time=statistics.tick_time,
            tick_time_max=statistics.tick_time_max,
            states=statistics.states,
            missed_states=statistics.missed_states,
            rejected_states=statistics.rejected_states,
            tracking_error=max(map(abs, error)),
            speed_scale=float(tracking.speed_scale),
            trajectory_time=float(tracking.trajectory_time),
            joint_names=self._names,
            position=tracking.position.tolist(),
            velocity=tracking.velocity.tolist(),
            reference_position=tracking.reference_position.tolist(),
            reference_velocity=tracking.reference_velocity.tolist(),
            position_error=error,
            load=loads.torque_share.tolist(),
            heat=loads.heat.tolist(),
            time_left=loads.time_left.tolist(),
            doubt=(doubt.stddev / doubt.contact_threshold).tolist(),
        )


def _xyz(kind: type, vector: Vector) -> Any:
    x, y, z = vector.tolist()
    return kind(x=x, y=y, z=z)
