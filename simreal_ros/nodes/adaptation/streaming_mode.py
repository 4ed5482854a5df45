"""The loop in control mode under `command_interface: trajectory`.

The robot's trajectory controller keeps the arm throughout, and every horizon ends at rest. So there
is no hand-over and no watchdog, and whatever goes wrong here, sending nothing more is safe.
"""

import math
import time
from contextlib import suppress
from statistics import median
from typing import Any

from rclpy.node import Node

from simreal_ros.configuration.adaptation import AdaptationParameters
from simreal_ros.configuration.joints import joint_names
from simreal_ros.control.horizon.controller import TrajectoryController
from simreal_ros.control.horizon.horizon import PERIOD, Horizon
from simreal_ros.control.horizon.pacer import Pacer
from simreal_ros.errors import InputError, RefusedError
from simreal_ros.handover.rate_gate import RateGate
from simreal_ros.logs.assembler import ArmState
from simreal_ros.loop.control_loop import ControlLoop
from simreal_ros.nodes.adaptation.commanding_mode import CommandingMode
from simreal_ros.nodes.robot.horizons import ControllerParameters, ControllerState, HorizonOutput
from simreal_ros.nodes.robot.streams import StateFeed
from simreal_ros.nodes.runtime.clock import NANOSECONDS, Every
from simreal_ros.nodes.runtime.log import Log
from simreal_ros.nodes.runtime.safety_topic import SafetyTopic
from simreal_ros.safety.states import Reason, State, Status

_LOOP_PERIOD = 0.0043  # s to which faster states are thinned; no feedback of ours depends on them
_FIRST_INTERVALS = 9
_BACKLOG = 128  # states
_REPORT_PERIOD = 0.018  # s
_SAME_CLOCK = 0.1  # s by which the controller's stamps may differ from the joint states'
_LONGEST_EXIT = 3.0  # s of waiting for the arm to rest
_NO_OTHER_CONTROLLER = {"position_controller": "", "trajectory_controller": ""}


class StreamingMode(CommandingMode):
    """Gives the loop every state that has waited, and then sends at most one horizon."""

    _REFUSAL = "Control through command_interface trajectory is refused."

    def __init__(
        self,
        node: Node,
        parameters: AdaptationParameters,
        loop: ControlLoop,
        safety: SafetyTopic,
        log: Log,
    ) -> None:
        name, joints = parameters.streamed_controller, joint_names(parameters, loop.model).on_topics
        self._output = HorizonOutput(node, name, joints)
        self._controller = ControllerParameters(node, name, joints)
        # Waking for each message of a 1 kHz topic would take most of our time. So these topics
        # belong to a node that is never spun, and are read when a horizon is due.
        self._listener = Node(
            f"_{node.get_name()}_listener",
            namespace=node.get_namespace(),
            use_global_arguments=False,
            enable_rosout=False,
            start_parameter_services=False,
        )
        topic = node.resolve_topic_name(f"{name}/controller_state")
        self._reports = ControllerState.if_available(self._listener, topic, joints)
        self._pacer = Pacer(time.monotonic, self._read_states, self._next_horizon, self._publish)
        self._judged: tuple[dict[str, Any] | None, float] = None, math.nan
        self._unfit = f"Waiting for the parameters of {self._controller.name}."
        self._clock_offset: float | None = None
        self._stepped_at, self._leaves_by = -math.inf, math.inf
        self._intervals: list[float] = []
        self._shortest_step = 0.0
        self._failed = False
        self._report = Every(_REPORT_PERIOD)
        loop.engaged = False
        # A brake of the robot's own kind would replace our horizon, and its holding torque.
        fallback = parameters.fallback.model_copy(update=_NO_OTHER_CONTROLLER)
        parameters = parameters.model_copy(update={"fallback": fallback})
        super().__init__(node, parameters, loop, safety, log)
        self._gate = RateGate(self._feed.topic, parameters.interface)

    @property
    def idle_wait(self) -> float:
        """Until the next horizon is due, s."""
        return PERIOD if self._failed else self._pacer.wait

    @property
    def finished(self) -> bool:
        """Whether, after `leave`, the arm has come to rest or is left to its last horizon."""
        if not super().finished:
            return False
        moving = self._loop.engaged and not (self._failed or self._loop.at_rest)
        return not (moving and self._clock.now < self._leaves_by)

    def leave(self, cause: str) -> None:
        """Stop the arm. The controller goes on holding it."""
        if not self._leaving:
            self._leaving, self._leaves_by = True, self._clock.now + _LONGEST_EXIT
            self._loop.stop(Reason.OPERATOR, cause)

    def close(self) -> None:
        """Once `finished`, release what the node does not own."""
        self._listener.destroy_node()
        super().close()

    def fail(self, error: Exception) -> None:
        """An error in our own code has come through: the last horizon stops the arm."""
        self._failed = self._leaving = True
        status = Status(State.HOLD, Reason.INTERNAL, f"The node has failed with {error!r}.")
        self._safety.show(status, self._feed.stamp)
        with suppress(Exception):  # it may be the very thing that is broken
            self._loop.stop(status.reason, status.text)
        self._robot.stop(None)

    def update(self) -> bool:
        """Send a horizon if one is due, and do one short job. Returns whether more is waiting."""
        self._clock.update()
        if self._failed:
            self._robot.poll()
            return False
        self._pacer.update()
        return super().update()

    def _subscribe(self, node: Node) -> StateFeed:
        return StateFeed(
            self._listener,
            node.resolve_topic_name(self._parameters.state_topic),
            self._names.on_topics,
            self._loop.model.arm.continuous,
            self._on_state,
            self._on_malformed,
            for_control=False,
            depth=_BACKLOG,
        )

    def _on_state(self, state: ArmState) -> None:
        interval = state.time - (self._feed.previous or state).time
        self._gate.see(interval, self._clock.now)
        if len(self._intervals) < _FIRST_INTERVALS:
            self._intervals += [interval] * (interval > 0.0)
            period = median(self._intervals or [_LOOP_PERIOD])
            self._shortest_step = (_LOOP_PERIOD // period - 0.5) * period
        if not (self._failed or 0.0 < state.time - self._stepped_at < self._shortest_step):
            self._stepped_at = state.time
            super()._on_state(state)

    def _read_states(self) -> float:
        self._feed.poll()
        return self._stepped_at

    def _next_horizon(self) -> Horizon | None:
        streaming, feed = self._loop.streaming, self._feed
        report = self._reports and self._report.due(self._stepped_at) and self._reports.newest()
        if report:
            self._clock_offset = (report.stamp - feed.stamp) / NANOSECONDS
            if abs(self._clock_offset) < _SAME_CLOCK:
                streaming.observe(feed.seconds(report.stamp), *report[1:])
        self._pacer.shelf_life = streaming.shelf_life
        return streaming.horizon() if self._loop.engaged else None

    def _publish(self, horizon: Horizon) -> None:
        stamp = 0 if horizon.start is None else self._feed.stamp_of(horizon.start)
        self._output.send(horizon, stamp)

    def _keep_watch(self, now: float) -> None:
        self._controller.poll(now)
        self._judge_controller()
        super()._keep_watch(now)
        loop = self._loop
        if loop.engaged:
            if cause := self._unfit or self._inactive():
                loop.stop(Reason.CONTROLLER, f"{cause} Afterwards, call simreal/reset.")
                loop.engaged = not self._inactive()
            self._stop_if_states_are_slow()
        elif self._gate.open and not (self._leaving or self._unready):
            loop.engaged = not self._controller_obstacle()

    def _judge_controller(self) -> None:
        values, limit = self._controller.values, self._loop.settings.monitor.tracking_error
        if values is None or (values is self._judged[0] and limit == self._judged[1]):
            return
        self._judged, name = (values, limit), self._controller.name
        try:
            controller = TrajectoryController.from_parameters(
                name, values, self._names.on_topics, limit, self._parameters.takes_torque
            )
        except InputError as error:
            self._unfit = str(error)
            return
        self._unfit = ""
        self._loop.streaming.connect(controller)
        self._log.info(f"{name} {controller.describe()}")

    def _inactive(self) -> str:
        """Why the controller would drop a horizon, if a controller manager is known to say so."""
        listing = self._switch.listing if self._switch else None
        name = self._controller.name.rpartition("/")[2]
        return listing.unusable(name, active=True) if listing else ""

    def _controller_obstacle(self) -> str:
        if cause := self._inactive() or self._unfit:
            return cause
        if self._switch and self._switch.reachable and not self._switch.listing:
            return "Waiting for the controller manager's list of controllers."
        if not self._output.listeners:
            return f"Nothing listens on {self._output.topic}."
        if not (self._reports and self._reports.offered):
            return ""
        if self._clock_offset is None:
            return f"Waiting for {self._reports.topic}, which an active controller publishes."
        if abs(self._clock_offset) >= _SAME_CLOCK:
            return (
                f"The controller's clock is {self._clock_offset:+.3f} s from the stamps of the "
                "joint states, by which horizons are timed. Set state_topic to the topic of the "
                "joint_state_broadcaster."
            )
        return ""

    def _set_up_obstacle(self) -> str:
        return self._controller_obstacle() or self._robot.obstacle(in_charge=False)

    def _status(self) -> Status | None:
        status = self._gate.refusal or super()._status()
        if status and not (status.stopped or self._output.count or self._unready):
            return Status(State.STARTING, text=status.text)
        return status

    def _show(self, status: Status) -> None:
        expected = self._leaving and status.state == State.HOLD
        self._safety.show(status, self._feed.stamp, expected=expected)

    def _stop_robot(self, status: Status) -> None:
        # A stop service ends a UR's program, and with it the controller that is to hold the arm.
        passed_on = self._leaving or not self._output.count or self._inactive()
        if (status.state == State.FAULT and self._output.count) or not passed_on:
            self._robot.stop(None)

    def _problems(self) -> list[str]:
        problems = list(filter(None, [self._inactive() or self._unfit or self._unready]))
        controller = self._loop.streaming.controller
        if controller and not controller.takes_effort:
            if not self._reports:
                problems.append(
                    "control_msgs is not installed, so the robot's speed scaling is not followed."
                )
            if self._feed.newest and not self._has_effort:
                problems.append(self._missing_effort)
        return problems

    @property
    def _has_commanded(self) -> bool:
        return self._output.count > 0

    def _check_reset(self) -> None:
        if cause := self._inactive() or self._unfit:
            raise RefusedError(f"The cause lasts: {cause}")
