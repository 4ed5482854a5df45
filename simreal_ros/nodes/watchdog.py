"""The watchdog: a process of its own that brakes and holds the arm when the loop falls silent.

It shares no compiled kernel, network or estimator with the loop. See docs/watchdog.md.
"""

from threading import Event

import numpy as np
from rclpy.node import Node
from rclpy.serialization import deserialize_message
from rclpy.service import Service
from std_msgs.msg import Float64MultiArray
from std_srvs.srv import Trigger

from simreal_ros.arrays import Vector
from simreal_ros.configuration import joint_names, load_model, loop_settings
from simreal_ros.configuration.watchdog import WatchdogParameters
from simreal_ros.errors import InputError
from simreal_ros.model.arm_model import ArmModel
from simreal_ros.msg import Heartbeat
from simreal_ros.nodes import topics
from simreal_ros.nodes.arm_link import ArmState, CommandOutput, StateFeed
from simreal_ros.nodes.brake import Brake
from simreal_ros.nodes.clock import IDLE_WAIT, AwakeClock, Every, stamp_nanoseconds
from simreal_ros.nodes.controller_switch import ControllerSwitch
from simreal_ros.nodes.description import with_description
from simreal_ros.nodes.heartbeat import (
    DEAD_AFTER,
    LONGEST_BRAKING,
    PATIENCE,
    UNATTENDED,
    HeartbeatLink,
    describe_setup,
)
from simreal_ros.nodes.incidents import Incidents
from simreal_ros.nodes.log import Log
from simreal_ros.nodes.parameters import declare
from simreal_ros.nodes.realtime import prepare_process
from simreal_ros.nodes.recent_states import RecentStates
from simreal_ros.nodes.robot_stop import RobotStop
from simreal_ros.nodes.safety_topic import REPEAT_PERIOD, SafetyTopic, status_from
from simreal_ros.nodes.silence import Silence
from simreal_ros.nodes.spinning import executing, interruptible, run_node, take
from simreal_ros.safety.envelope import Envelope
from simreal_ros.safety.states import Reason, State, Status

_REMEDY = "With the adaptation node running, call simreal/reset."


class Watchdog:
    """Guards, or holds the arm. Call `update` after each spin, until `finished`."""

    def __init__(
        self, node: Node, parameters: WatchdogParameters, model: ArmModel, log: Log
    ) -> None:
        names = joint_names(parameters, model)
        envelope = Envelope.of(model, loop_settings(parameters, model).limits)
        self._node, self._parameters, self._names, self._log = node, parameters, names, log
        self._clock = clock = AwakeClock()
        self._brake = Brake(model, parameters)
        self._silence = Silence(parameters.watchdog.timeout)
        self._recent = RecentStates(names.on_topics)
        self._incidents = Incidents(parameters.incidents, names.on_topics, log.info)
        self._robot = RobotStop(node, parameters.fallback, names.on_topics, envelope, clock, log)
        self._switch = None
        if parameters.fallback.position_controller:
            self._switch = ControllerSwitch(node, parameters, clock, log)
        self._safety = SafetyTopic(node, log)
        self._services: list[Service] = []
        self._chores, self._repeat = Every(IDLE_WAIT), Every(REPEAT_PERIOD)

        self._status: Status | None = None  # None while it only guards
        self._takeovers = 0
        self._held_for = 0.0  # s on the states' clock
        self._switched = False
        self._payload: Vector = np.zeros(10)
        self._loop_command: bytes | None = None  # None until it is armed
        self._state_at = self._command_at = self._coasted_at = 0.0
        self._leaving_since: float | None = None

        self._output = CommandOutput(node, parameters.command_topic, names)
        self._commands = node.create_subscription(
            Float64MultiArray, self._output.topic, self._on_command, topics.best_effort(), raw=True
        )
        self._feed = StateFeed(
            node,
            parameters.state_topic,
            names.on_topics,
            model.arm.continuous,
            self._on_state,
            lambda cause: log.warning(cause, subject="state"),
            for_control=True,
        )
        self._link = HeartbeatLink(
            node,
            topics.WATCHDOG_HEARTBEAT,
            topics.LOOP_HEARTBEAT,
            describe_setup(model, names, self._output),
            self._output,
            clock,
            self._on_loop,
        )

    @property
    def finished(self) -> bool:
        """Whether, after `leave`, the arm no longer needs this process."""
        if self._leaving_since is None or self._robot.busy:
            return False
        now = self._clock.now
        if now - self._state_at > PATIENCE and now - self._leaving_since > PATIENCE:
            return True
        if self._status:
            return self._parked if self._switch else self._stopped
        loop = self._link.peer
        if loop and self._link.peer_alive and self._loop_command:
            return loop.at_rest and now - self._leaving_since > PATIENCE
        return self._loop_command is None

    def leave(self) -> None:
        """Begin to exit."""
        if self._leaving_since is None:
            self._leaving_since = self._clock.now
            self._log.info("Exiting, once the arm is stopped and in other hands.")
            self._send_heartbeat()

    def close(self) -> None:
        """Give the arm up for good."""
        if self._status and not self._parked and not self._loop_present:
            self._log.warning(UNATTENDED)
        self._status = None
        self._send_heartbeat()
        self._incidents.finish()

    def update(self) -> None:
        """Do what does not wait for a message."""
        self._clock.update()
        now = self._clock.now
        if not self._chores.due(now):
            return
        timeout = self._parameters.state_timeout
        if now - self._state_at > timeout:
            if self._status:
                self._coast(f"No joint state for {timeout:g} s.")
            elif self._loop_command and now - self._command_at > timeout + DEAD_AFTER:
                self._take_over("Joint states and commands have both stopped.", 0.0)
        if self._status:
            self._hand_on()
            if not self._loop_present and self._repeat.due(now):
                self._safety.repeat(self._feed.stamp)
        self._stand_in(wanted=self._status is not None and not self._loop_present)
        self._robot.poll()
        if self._link.due:
            self._send_heartbeat()

    @property
    def _loop_present(self) -> bool:
        return self._link.peer_alive and not self._link.peer.leaving

    @property
    def _stopped(self) -> bool:
        return self._brake.at_rest or self._held_for > LONGEST_BRAKING

    @property
    def _faulted(self) -> bool:
        return self._status is not None and self._status.state == State.FAULT

    @property
    def _parked(self) -> bool:
        return self._switch is not None and self._switch.active == self._switch.position

    def _on_command(self, data: bytes) -> None:
        # Beside no loop and in observe mode, the commands are another program's business.
        if not self._status and (self._parameters.mode == "control" or self._link.peer):
            self._loop_command, self._command_at = data, self._clock.now
            self._silence.end()

    def _on_state(self, state: ArmState) -> None:
        if not (dt := self._brake.see(state)):
            return
        self._clock.update()
        self._state_at = self._clock.now
        if self._status:
            self._hold(dt)
        elif self._loop_command and self._silence.add(dt, self._clock.now):
            if data := take(self._commands):
                self._on_command(data)
            else:
                silent = 1e3 * self._silence.length
                self._take_over(f"The loop sent no command for {silent:.0f} ms.", dt)
        self._recent.add(state)

    def _on_loop(self, loop: Heartbeat, previous: Heartbeat | None) -> None:
        if not self._link.peer_agrees:
            self._refuse(loop)
            return
        restarted = previous is not None and previous.session != loop.session
        if self._status:
            if loop.takeover == self._takeovers and self._may_release():
                self._release()
        elif restarted and self._loop_command:
            self._take_over("Another adaptation node has started.")
        else:
            self._payload = np.array(loop.payload)
            if loop.leaving and not loop.commanding and self._loop_command:
                dt = 0.0 if stamp_nanoseconds(loop.stamp) >= self._feed.stamp else None
                self._take_over("The adaptation node has stopped the arm and left.", dt)
        if previous is None or restarted or previous.query != loop.query:
            self._send_heartbeat()

    def _refuse(self, loop: Heartbeat) -> None:
        text = (
            "The watchdog and the adaptation node need the same parameters. The watchdog has "
            f"{self._link.setup}; the adaptation node has {loop.setup}."
        )
        if not self._status:
            raise InputError(text)
        self._log.warning(text, subject="setup")

    def _take_over(self, cause: str, dt: float | None = None) -> None:
        """Command first. `dt` is 0 if the loop has answered the newest state."""
        if self._brake.state is None:
            return
        before = status_from(self._link.peer.status) if self._link.peer else Status(State.NOMINAL)
        touching = before.reason in (Reason.CONTACT, Reason.STALL)
        self._brake.start(self._last_loop_command(), self._payload, touching=touching)
        self._takeovers += 1
        self._held_for, self._coasted_at = 0.0, self._clock.now
        earlier = f" Before that: {before.text}" if before.stopped else ""
        text = f"{cause} The watchdog holds the arm. {_REMEDY}{earlier}"
        self._status = Status(State.HOLD, Reason.WATCHDOG, text)
        self._brake.blind = before.reason == Reason.BAD_STATE
        if dt != 0.0:
            self._hold(dt or 0.0)
        self._send_heartbeat()
        self._safety.show(self._status, self._feed.stamp)
        if not before.stopped:
            self._robot.stop(self._brake.state)
            self._incidents.save(self._recent.snapshot(), Reason.WATCHDOG.value)

    def _last_loop_command(self) -> Vector | None:
        values = deserialize_message(self._loop_command, Float64MultiArray).data
        if len(values) != len(self._names.on_topics):
            return None
        return np.array(self._names.in_model_order(values, "The command"))

    def _hold(self, dt: float) -> None:
        self._held_for += dt
        if not self._parked:
            self._output.send(self._brake.step(dt), self._feed.stamp)
        if self._brake.blind:
            self._lose_feedback("The joint states cannot be trusted.", Reason.BAD_STATE)

    def _coast(self, cause: str) -> None:
        now = self._clock.now
        dt, self._coasted_at = now - max(self._coasted_at, self._state_at), now
        if not self._parked:
            self._output.send(self._brake.coast(dt), self._feed.stamp)
        self._lose_feedback(cause, Reason.STALE_STATE)

    def _lose_feedback(self, cause: str, reason: Reason) -> None:
        if not self._faulted:
            text = f"{cause} The watchdog has no feedback: press the emergency stop. {_REMEDY}"
            self._status = Status(State.FAULT, reason, text)
            self._safety.show(self._status, self._feed.stamp)
            self._robot.stop(None)

    def _hand_on(self) -> None:
        """With the loop gone, this process is the last between the arm and a stale torque."""
        if not self._switch:
            return
        last_resort = self._leaving_since is not None or not self._loop_present
        wanted = last_resort or self._parameters.fallback.switch_on_hold
        if self._faulted or (wanted and self._stopped):
            self._switched = True
            self._switch.request(self._switch.position)
        self._switch.poll()

    def _may_release(self) -> bool:
        return self._leaving_since is None and not (self._switch and self._switch.busy)

    def _release(self) -> None:
        self._status = None
        self._silence.end()
        self._command_at = self._clock.now
        self._send_heartbeat()
        self._switched = False
        if self._switch:
            self._switch.forget()
        self._safety.withdraw()
        self._log.info("The loop has the arm again.")

    def _stand_in(self, *, wanted: bool) -> None:
        """Offer the loop's services only in its absence: of two answers, a client takes either."""
        if wanted and not self._services:
            refusal = "The adaptation node is not running. Start or activate it, then reset."
            answers = {
                topics.RESET: Trigger.Response(success=False, message=refusal),
                topics.STOP: Trigger.Response(success=True, message="The watchdog holds the arm."),
            }
            self._services = [
                self._node.create_service(Trigger, name, lambda *_, answer=answer: answer)
                for name, answer in answers.items()
            ]
        while self._services and not wanted:
            self._node.destroy_service(self._services.pop())

    def _send_heartbeat(self) -> None:
        self._link.send(
            self._status or Status(State.NOMINAL),
            self._payload,
            commanding=self._status is not None,
            at_rest=self._stopped or self._parked,
            leaving=self._leaving_since is not None,
            switched=self._switched,
            takeover=self._takeovers,
            query=self._link.peer.query if self._link.peer else 0,
        )


def _run(interrupted: Event) -> None:
    node = Node("watchdog")
    with interruptible():
        parameters = with_description(node, declare(node, WatchdogParameters))
        model = load_model(parameters)
    with executing(node) as executor, Log(node) as log:
        watchdog = Watchdog(node, parameters, model, log)
        for refusal in prepare_process(parameters.realtime):
            log.warning(refusal)
        log.info(f"Guarding {node.resolve_topic_name(parameters.command_topic)}.")
        while not watchdog.finished:
            executor.spin_once(IDLE_WAIT)
            if interrupted.is_set():
                watchdog.leave()
            watchdog.update()
        watchdog.close()


def main() -> None:
    """The entry point."""
    run_node(_run)


if __name__ == "__main__":
    main()
