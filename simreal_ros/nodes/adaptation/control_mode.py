"""The loop in control mode: when it may command, and how it takes and leaves the arm."""

import time
from contextlib import suppress

from rclpy.node import Node
from std_srvs.srv import Trigger

from simreal_ros.arrays import Vector
from simreal_ros.configuration import joint_names
from simreal_ros.configuration.adaptation import AdaptationParameters
from simreal_ros.handover.engagement import Engagement
from simreal_ros.handover.ownership import Ownership
from simreal_ros.handover.rate_gate import RateGate
from simreal_ros.logs.assembler import ArmState
from simreal_ros.loop.control_loop import ControlLoop
from simreal_ros.nodes.adaptation.commanding_mode import CommandingMode
from simreal_ros.nodes.robot.streams import CommandOutput
from simreal_ros.nodes.runtime import topics
from simreal_ros.nodes.runtime.clock import IDLE_WAIT
from simreal_ros.nodes.runtime.heartbeat import connect_link, describe_setup
from simreal_ros.nodes.runtime.log import Log
from simreal_ros.nodes.runtime.safety_topic import SafetyTopic
from simreal_ros.safety.states import Reason, State, Status

_DELIVERY_TIME = 3e-5  # s; without real-time priority, Linux adds 50 us
_NO_WATCHDOG = Status(
    State.STARTING,
    Reason.WATCHDOG,
    "Refusing to command the arm until a watchdog runs, as `watchdog.required` asks. Start the "
    "node `watchdog` with the same parameters.",
)


class ControlMode(CommandingMode):
    """Answers each usable joint state with one command, while the arm is the loop's."""

    def __init__(
        self,
        node: Node,
        parameters: AdaptationParameters,
        loop: ControlLoop,
        safety: SafetyTopic,
        log: Log,
    ) -> None:
        model = loop.model
        # Before the subscription: a simulator that sees that one may send its first state.
        self._output = CommandOutput(node, parameters.command_topic, joint_names(parameters, model))
        super().__init__(node, parameters, loop, safety, log)
        setup = describe_setup(model, self._names, self._feed, self._output, parameters)
        own, peer = topics.LOOP_HEARTBEAT, topics.WATCHDOG_HEARTBEAT
        self._ownership = Ownership(
            loop,
            connect_link(node, own, peer, setup, self._output, self._clock),
            self._feed,
            self._output,
            self._clock,
            watchdog_listed=node.count_publishers(node.resolve_topic_name(peer)) > 0,
        )
        self._engagement = Engagement(
            loop,
            self._ownership,
            self._switch,
            self._output,
            self._clock,
            log,
            parks=parameters.fallback.switch_on_hold,
            robot_holds=parameters.interface.servoed,
        )
        self._gate = RateGate(self._feed.topic, parameters.interface)
        self._brake = parameters.interface.brake_type(
            model, loop.settings.gains, loop.settings.limits
        )
        self._failed = False
        self._unanswered: ArmState | None = None
        self._long_pause = max(parameters.watchdog.timeout, 3 * IDLE_WAIT)

    @property
    def finished(self) -> bool:
        """Whether, after `leave`, the arm is stopped and handed on."""
        return self._engagement.finished and super().finished

    def leave(self, cause: str) -> None:
        """Stop the arm, then hand it on."""
        if not self._leaving:
            self._begin_shutdown()
            self._loop.stop(Reason.OPERATOR, cause)

    def fail(self, error: Exception) -> None:
        """An error in our own code has come through: brake without the loop, and leave."""
        self._failed = self._engagement.failed = True
        if self._feed.newest:
            # Two states, as the driver may send no velocities.
            self._brake.see(self._feed.previous or self._feed.newest)
            self._brake.see(self._feed.newest)
            self._brake.start(self._output.last, self._loop.trusted_payload(), touching=False)
        self._begin_shutdown()
        status = Status(State.HOLD, Reason.INTERNAL, f"The node has failed with {error!r}.")
        self._safety.show(status, self._feed.stamp)
        with suppress(Exception):  # it may be the very thing that is broken
            self._loop.stop(status.reason, status.text)
        self._stop_robot(status)

    def update(self) -> bool:
        """Do one short job that can wait for the command. Returns whether more is waiting."""
        self._engagement.follow()
        if self._unanswered and self._may_answer():
            state, self._unanswered = self._unanswered, None
            self._answer(state)
        if not self._failed:
            return super().update()
        self._clock.update()
        if self._watch.due(self._clock.now):
            self._keep_watch(self._clock.now)
        return False

    def _begin_shutdown(self) -> None:
        self._leaving = True
        self._engagement.leave()

    def _on_state(self, state: ArmState) -> None:
        self._clock.update()
        self._gate.see(state.time - (self._feed.previous or state).time, self._clock.now)
        self._unanswered = None if self._may_answer() else state
        if self._unanswered is None:
            self._answer(state)
        elif state.stamp == self._output.answered and self._gate.simulator_waits(self._clock.now):
            self._gate.wait_anew(self._clock.now)
            self._send(self._output.last)  # DDS has lost it while it connected

    def _answer(self, state: ArmState) -> None:
        if not self._gate.open:
            self._gate.wait_anew(self._clock.now)
        super()._on_state(state)

    def _may_answer(self) -> bool:
        if self._clock.longest_pause > self._long_pause:
            self._clock.longest_pause = 0.0
            self._ownership.woke_up()
        if self._ownership.uncertain:
            return False
        if self._output.count:
            return self._gate.open
        if self._leaving or self._lacks_watchdog or self._unready:
            return False
        first = self._stamp is None and self._gate.simulator_waits(self._clock.now)
        return self._gate.open or (first and self._output.listeners > 0)

    @property
    def _lacks_watchdog(self) -> bool:
        required = self._parameters.watchdog.required and not self._output.count
        return required and not self._ownership.guarded

    def _step(self, state: ArmState) -> None:
        self._engagement.follow()
        if not self._failed:
            self._loop.step(*state[1:], send=self._reply)
        else:
            self._reply(self._brake.step(dt) if (dt := self._brake.see(state)) else None)

    def _reply(self, torque: Vector | None) -> None:
        if torque is None and self._loop.status.state != State.FAULT:
            self._ownership.decline()
        elif self._stamp != self._ownership.answered_by_watchdog:
            self._send(torque)
            self._let_command_through()

    def _let_command_through(self) -> None:
        """Linux wakes the command's reader on our core, where it would wait for the tick's end.

        Yielding is not enough: the scheduler may ignore it, and the reader then wakes a thread too.
        """
        before = time.perf_counter()
        time.sleep(_DELIVERY_TIME)
        self._began += time.perf_counter() - before

    def _coast(self, elapsed: float) -> None:
        self._send(self._brake.coast(elapsed) if self._failed else self._loop.coast(elapsed))

    def _send(self, torque: Vector | None) -> None:
        if torque is not None and not self._ownership.yielded and not self._ownership.uncertain:
            self._output.send(torque, self._feed.stamp)

    def _check_freshness(self, now: float) -> None:
        if self._gate.open and self._unanswered is None:
            super()._check_freshness(now)

    def _keep_watch(self, now: float) -> None:
        super()._keep_watch(now)
        self._stop_if_states_are_slow()
        stopped = self._failed or self._loop.status.stopped
        at_rest = stopped and (self._brake if self._failed else self._loop).at_rest
        self._engagement.update(self._feed.stamp, at_rest=at_rest, heard=self._is_heard)

    @property
    def _is_heard(self) -> bool:
        """Whether anyone besides the watchdog listens to our commands."""
        return self._output.listeners > self._ownership.guarded

    def _set_up_obstacle(self) -> str:
        switch = self._switch if self._switches else None
        claims = self._parameters.interface.claims
        if switch:
            cause = switch.unfit_for_control()
        else:  # a position that is taken for torque, or for another joint's, throws the arm
            listing = self._switch.listing if self._switch and claims != "effort" else None
            name = self._parameters.effort_controller
            known = listing and name in listing.controllers
            cause = listing.unfit_for_commands(name, claims) if listing and known else ""
        return cause or self._robot.obstacle(in_charge=False)

    def _status(self) -> Status | None:
        if self._ownership.uncertain and self._stamp is None:
            return None
        if shown := self._ownership.watchdog_status or self._gate.refusal:
            return shown
        if self._loop.status.stopped:
            return self._loop.status
        if self._lacks_watchdog:
            return _NO_WATCHDOG
        return (self._engagement.status if self._output.count else None) or super()._status()

    def _show(self, status: Status) -> None:
        exiting = self._leaving or self._ownership.watchdog_leaves
        self._safety.show(status, self._feed.stamp, expected=exiting and status.state == State.HOLD)

    def _on_fallback(self, status: Status) -> None:
        self._ownership.send()
        exiting = self._ownership.watchdog_leaves and status.reason == Reason.WATCHDOG
        # A watchdog that has the arm has acted itself.
        if not self._ownership.yielded and self._output.count and not (exiting and self._switches):
            super()._on_fallback(status)

    def _stop_robot(self, status: Status) -> None:
        # A stop service ends a UR's program, and with it the controller that is to have the arm.
        passed_on = status.reason == Reason.CONTROLLER or (
            self._leaving and self._switches and not self._failed
        )
        if status.state == State.FAULT or not passed_on:
            state = self._feed.newest if status.state == State.HOLD else None
            self._robot.stop(state, braked=bool(self._switch and self._switch.effort_active))

    def _problems(self) -> list[str]:
        problems = super()._problems()
        if not self._is_heard:
            problems.append(f"No controller listens on {self._output.topic}: check command_topic.")
        return problems

    @property
    def _has_commanded(self) -> bool:
        return self._output.count > 0

    def _check_reset(self) -> None:
        self._ownership.check_reset()

    def _reset(self, request: Trigger.Request) -> str:
        answer = super()._reset(request)
        self._ownership.claim()
        return answer
