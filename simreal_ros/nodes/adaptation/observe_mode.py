"""The loop on ROS topics, in observe mode. `ControlMode` adds what control mode needs."""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from rclpy.node import Node
from std_srvs.srv import Trigger

from simreal_ros.arrays import Vector
from simreal_ros.configuration import joint_names
from simreal_ros.configuration.adaptation import AdaptationParameters
from simreal_ros.errors import InputError, SimrealError
from simreal_ros.estimation.sensitivity import servo_coarseness
from simreal_ros.logs.assembler import ArmState
from simreal_ros.loop.control_loop import ControlLoop
from simreal_ros.model.payload import Payload
from simreal_ros.nodes.adaptation import diagnostics, memory
from simreal_ros.nodes.adaptation.motion import Motion
from simreal_ros.nodes.adaptation.telemetry import Telemetry
from simreal_ros.nodes.adaptation.tick_statistics import TickStatistics
from simreal_ros.nodes.robot.controller_manager import ControllerManager
from simreal_ros.nodes.robot.stop import RobotStop
from simreal_ros.nodes.robot.streams import StateFeed
from simreal_ros.nodes.robot.targets import TargetFeed
from simreal_ros.nodes.runtime import topics
from simreal_ros.nodes.runtime.clock import IDLE_WAIT, AwakeClock, Every
from simreal_ros.nodes.runtime.incidents import Incidents
from simreal_ros.nodes.runtime.log import Log
from simreal_ros.nodes.runtime.safety_topic import REPEAT_PERIOD, SafetyTopic
from simreal_ros.safety.states import Reason, State, Status
from simreal_ros.srv import AllowContact, SetPayload

_CHORES_PERIOD = 0.02  # s
_SET_UP_TIME = 10.0  # s from the first joint state, in which controllers may still be loading
_DISCOVERY = 3.0  # s after the start from which an absence is worth a warning


class ObserveMode:
    """Feeds the loop and publishes what it finds. Call `update` after each spin.

    Attributes:
        refusal: Why it has begun to leave by itself: a means of stopping the arm cannot work.
    """

    _REFUSAL = "A fallback could not stop the arm."

    def __init__(
        self,
        node: Node,
        parameters: AdaptationParameters,
        loop: ControlLoop,
        safety: SafetyTopic,
        log: Log,
    ) -> None:
        self._parameters, self._loop, self._safety, self._log = parameters, loop, safety, log
        model = loop.model
        self._names = joint_names(parameters, model)
        names, fallback = self._names.on_topics, parameters.fallback
        self._clock = AwakeClock()
        self._watch, self._chores = Every(IDLE_WAIT), Every(_CHORES_PERIOD)
        self._repeat, self._diagnose = Every(REPEAT_PERIOD), Every(diagnostics.PERIOD)
        self._state_at: float | None = None  # when the last new state came
        self._stamp: int | None = None  # of the last state that the loop was given
        self._coasted_at = 0.0
        self._began = 0.0  # the present tick, by `perf_counter`; a pause in it moves that on
        self._seen_status = loop.status
        self._leaving = False

        controls = parameters.commands_arm
        parks = controls or fallback.switch_on_hold
        self._switches = parks and bool(fallback.position_controller)
        self._switch = None
        if controls or self._switches or fallback.trajectory_controller:
            self._switch = ControllerManager.if_available(
                node, parameters, self._names.commanded, self._clock, log, required=self._switches
            )
        self._robot = RobotStop(
            node, fallback, names, loop.envelope, self._switch, self._clock, log
        )
        if parameters.interface.servoed:
            log.info(servo_coarseness(model, parameters.monitor.contact_scale))
        self._unready = self._set_up_obstacle()
        self._ready_by = _SET_UP_TIME
        self._listed = False  # whether the controller manager has ever answered
        self.refusal: InputError | None = None
        self._incidents = Incidents(parameters.incidents, names, log.info)
        self._memory = memory.Memory(node, parameters.memory, loop, log)
        self._remember = Every(memory.PERIOD)
        self._statistics = TickStatistics()
        self._telemetry = Telemetry(node, parameters, names, loop, self._statistics)
        self._diagnostics = diagnostics.Diagnostics(node, names, loop, self._statistics)
        self._feed = self._subscribe(node)
        self._targets = None
        if parameters.interface.servoed and model.servo and not controls:
            topic = parameters.command_topic
            self._targets = TargetFeed(node, topic, self._names, loop.observe_target, log)
        self._motion = Motion(node, loop, self._feed, names, self._hindrance, log)
        node.create_service(Trigger, topics.STOP, _answering(self._stop))
        node.create_service(Trigger, topics.RESET, _answering(self._reset))
        node.create_service(Trigger, topics.EXPECT_PAYLOAD, _answering(self._expect_payload))
        node.create_service(SetPayload, topics.SET_PAYLOAD, _answering(self._set_payload))
        node.create_service(AllowContact, topics.ALLOW_CONTACT, _answering(self._allow_contact))

    @property
    def idle_wait(self) -> float:
        """How long to wait for a message before the next `update`, s."""
        return IDLE_WAIT

    @property
    def finished(self) -> bool:
        """Whether, after `leave`, it can be dropped."""
        return self._leaving and not self._robot.busy and not (self._switch and self._switch.busy)

    def leave(self, cause: str) -> None:  # noqa: ARG002
        """Begin to end. The arm is not ours, so it is not stopped."""
        self._leaving = True

    def close(self) -> None:
        """Once `finished`, wait for the files that are being written."""
        self._memory.finish()
        self._incidents.finish()

    def fail(self, error: Exception) -> None:
        """An error in our own code has come through."""
        status = Status(State.FAULT, Reason.INTERNAL, f"Monitoring has failed: {error!r}.")
        self._safety.show(status, self._feed.stamp)
        self._robot.stop(None)
        self._leaving = True

    def update(self) -> bool:
        """Do one short job that can wait for the command. Returns whether more is waiting."""
        self._clock.update()
        now, stamp = self._clock.now, self._stamp
        if self._watch.due(now):
            self._keep_watch(now)
        if self._loop.status is not self._seen_status:
            self._on_status()
        elif self._chores.due(now):
            self._do_chores(now)
        elif stamp is not None and self._telemetry.due(stamp):
            self._telemetry.publish_next(stamp)
        elif self._motion.pending:
            return self._motion.work()
        return self._motion.pending or (stamp is not None and self._telemetry.due(stamp))

    def _subscribe(self, node: Node) -> StateFeed:
        return StateFeed(
            node,
            self._parameters.state_topic,
            self._names.on_topics,
            self._loop.model.arm.continuous,
            self._on_state,
            self._on_malformed,
            for_control=self._parameters.commands_arm,
        )

    def _keep_watch(self, now: float) -> None:
        """The time-outs on which the arm's safety depends."""
        self._check_freshness(now)
        self._robot.poll()
        if self._switch:
            self._switch.poll()
            if self._switch.listing and not self._listed:
                # DDS can find a controller's topic before its manager, which alone knows its state.
                self._listed, self._ready_by = True, now + _SET_UP_TIME
                self._unready = self._set_up_obstacle()
        if self._unready and not self._leaving:
            self._verify_set_up(now)

    def _verify_set_up(self, now: float) -> None:
        self._unready = self._set_up_obstacle()
        if self._feed.newest is None:
            self._ready_by = now + _SET_UP_TIME
        elif self._unready and now > self._ready_by:
            self.refusal = InputError(f"{self._REFUSAL} {self._unready}")
            self.leave("The set-up was refused.")

    def _set_up_obstacle(self) -> str:
        """Why the robot's own means could not stop or hold the arm; empty if they can."""
        switch = self._switch if self._switches else None
        return self._robot.obstacle(in_charge=True) or (switch.unfit_to_hold() if switch else "")

    def _do_chores(self, now: float) -> None:
        self._motion.report_ending()
        while self._loop.notices:
            self._log.warning(self._loop.notices.popleft())
        if not (status := self._status()):
            return
        self._show(status)
        if self._repeat.due(now):
            self._safety.repeat(self._feed.stamp)
        elif self._statistics.window_complete:
            self._statistics.summarise()
        elif self._diagnostics.unfinished:
            self._diagnostics.go_on(status, self._feed.stamp)
        elif self._diagnose.due(now):
            problems = self._problems() if now > _DISCOVERY else []
            for problem in problems:
                self._log.warning(problem, subject=problem)
            self._diagnostics.begin(problems)
        elif self._remember.due(now):
            self._memory.save()

    def _on_state(self, state: ArmState) -> None:
        self._began = time.perf_counter()
        if state.stamp != self._stamp:
            self._state_at, self._stamp = self._clock.now, state.stamp
        if self._targets:
            self._targets.catch_up()
        self._step(state)
        self._statistics.add(state.time, time.perf_counter() - self._began)

    def _step(self, state: ArmState) -> None:
        self._send(self._loop.step(state.time, state.position, state.velocity, state.effort))
        if self._loop.status is not self._seen_status:  # the next of a burst may end it again
            self._on_status()

    def _on_malformed(self, cause: str) -> None:
        self._statistics.rejected_states += 1
        self._send(self._loop.reject_state(cause))

    def _check_freshness(self, now: float) -> None:
        if self._state_at is not None and now - self._state_at > self._parameters.state_timeout:
            self._coast(now - max(self._state_at, self._coasted_at))
            self._coasted_at = now

    def _coast(self, elapsed: float) -> None:
        self._send(self._loop.coast(elapsed))

    def _send(self, torque: Vector | None) -> None:
        """There is no publisher of commands here, so none can ever be sent."""

    def _status(self) -> Status | None:
        """What to show; None while that is not known."""
        if self._loop.status.stopped:
            return self._loop.status
        waiting = self._unready if self._feed.newest else self._feed.explain()
        return Status(State.STARTING, text=waiting) if waiting else self._loop.status

    def _show(self, status: Status) -> None:
        self._safety.show(status, self._feed.stamp)

    def _on_status(self) -> None:
        before, self._seen_status = self._seen_status, self._loop.status
        if shown := self._status():
            self._show(shown)
        if self._seen_status.stopped and self._seen_status.state > before.state:
            self._motion.abort(self._seen_status.text)
            self._on_fallback(self._seen_status)

    def _on_fallback(self, status: Status) -> None:
        self._stop_robot(status)
        if not self._leaving:
            self._incidents.save(self._loop.history().log, status.reason.value)

    def _stop_robot(self, status: Status) -> None:
        self._robot.stop(self._feed.newest if status.state == State.HOLD else None)
        if self._switch and self._switches:
            if cause := self._switch.unfit_to_hold():
                self._log.error(f"The controllers were not switched. {cause}")
            else:
                self._switch.request(self._switch.position)

    def _problems(self) -> list[str]:
        problems = list(filter(None, [self._set_up_obstacle(), self._robot.drawback()]))
        heard = self._targets and self._targets.heard
        if self._parameters.commands_arm or heard or self._has_effort:
            return problems
        if self._targets:
            problems.append(
                f"No target has come on {self._parameters.command_topic}, so the servos' error "
                "shows neither payload nor contact. Check command_topic, and that a forward "
                "controller has the arm: the targets of a trajectory controller are not read."
            )
        elif self._feed.newest:
            servos = "For position servos, calibrate them and set `command_interface: position`."
            problems.append(f"{self._missing_effort} {servos}")
        return problems

    @property
    def _missing_effort(self) -> str:
        return (
            f"{self._feed.topic} lacks the effort of one or more joints, so neither payload nor "
            "contact can be seen. Have the driver report it."
        )

    @property
    def _has_effort(self) -> bool:
        effort = self._feed.newest.effort if self._feed.newest else None
        return effort is not None and any(effort) and math.isfinite(sum(effort))

    def _hindrance(self) -> str:
        """Why the arm cannot be moved now, beside the loop's own reasons."""
        return ""

    def _stop(self, _: Trigger.Request) -> str:
        self._loop.stop(Reason.OPERATOR, "Stopped by simreal/stop. Call simreal/reset to go on.")
        return "Stopping."

    def _reset(self, _: Trigger.Request) -> str:
        self._loop.reset()
        return "Reset."

    def _expect_payload(self, _: Trigger.Request) -> str:
        self._loop.expect_payload()
        return "A change of weight is now expected."

    def _allow_contact(self, request: AllowContact.Request) -> str:
        self._loop.allow_contact(request.force, request.duration or None, request.stop_at_touch)
        return f"The tool may meet {self._loop.contact().allowed_force:g} N."

    def _set_payload(self, request: SetPayload.Request) -> str:
        point = request.center_of_mass
        center, inertia = np.array([point.x, point.y, point.z]), np.reshape(request.inertia, (3, 3))
        self._loop.set_payload(Payload(request.mass, center, inertia))
        return f"The payload is {request.mass:g} kg."


def _answering(action: Callable[[Any], str]) -> Callable[[Any, Any], Any]:
    """A service callback that answers with the action's text, or with why it was refused."""

    def callback(request: Any, response: Any) -> Any:
        try:
            response.success, response.message = True, action(request)
        except SimrealError as error:
            response.success, response.message = False, str(error)
        return response

    return callback
