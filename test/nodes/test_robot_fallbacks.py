"""What the nodes ask of the robot: its stop service, its trajectory controller, and switches.

The robot's side is played by the test, with the real service types.
"""

import signal

import numpy as np
import pytest
from action_msgs.srv import CancelGoal
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory

from simreal_ros.msg import SafetyStatus
from simreal_ros.nodes import topics
from simreal_ros.simulation import default_arm_path
from support.guarded_arm import GuardedArm
from support.outside_arm import CONTROL, OutsideArm

POSITION, EFFORT = "arm_controller", "forward_effort_controller"
HAND_OVER = {"fallback.position_controller": POSITION}


class Controllers:
    """Answers the controller manager's two services, and has the twin's servo act on them."""

    def __init__(self, arm):
        types = pytest.importorskip("controller_manager_msgs.srv")
        self._state = pytest.importorskip("controller_manager_msgs.msg").ControllerState
        self._arm, self.active, self.refusing = arm, POSITION, False
        self.switches = []  # what was activated, the commands so far, and the arm's speed
        arm.twin.hold()
        node = arm.probe.node
        node.create_service(
            types.ListControllers, "controller_manager/list_controllers", self._list
        )
        node.create_service(
            types.SwitchController, "controller_manager/switch_controller", self._switch
        )

    def _list(self, _, response):
        response.controller = [
            self._state(name=name, state="active" if name == self.active else "inactive")
            for name in (POSITION, EFFORT)
        ]
        return response

    def _switch(self, request, response):
        assert request.strictness == request.STRICT
        assert request.deactivate_controllers == [self.active]
        response.ok = not self.refusing
        if response.ok:
            (self.active,) = request.activate_controllers
            self.switches.append((self.active, len(self._arm.commands), self._arm.speed))
            self._arm.twin.hold() if self.active == POSITION else self._arm.twin.release()
        return response


def test_in_observe_mode_a_fallback_stops_the_robot_by_its_own_means(probe, processes):
    asked = []

    def note(request, response):
        asked.append(request)
        return response

    probe.node.create_service(Trigger, "robot/stop", note)
    probe.node.create_service(CancelGoal, "arm/follow_joint_trajectory/_action/cancel_goal", note)
    trajectories = probe.listen(JointTrajectory, "arm/joint_trajectory")
    arm = OutsideArm(probe)
    fallback = HAND_OVER | {
        "fallback.stop_service": "robot/stop",
        "fallback.trajectory_controller": "arm",
    }
    node = processes.node(
        "adaptation", {"urdf": default_arm_path(), "state_timeout": 60} | fallback
    )
    arm.wait_for_nodes()
    arm.wait_for_observer()
    arm.run_until(lambda: arm.state == SafetyStatus.NOMINAL)
    arm.twin.follow(np.array([2.0]), arm.position[None] + 0.6)
    arm.run(0.6)
    assert not asked

    assert arm.call(topics.STOP).success
    probe.wait_until(lambda: len(asked) == 2 and trajectories, "the robot to be stopped")
    assert CancelGoal.Request() in asked  # every goal
    (end,) = trajectories[0].points
    assert np.all(np.array(end.positions) > arm.position)
    assert end.positions == pytest.approx(arm.position, abs=0.1)
    assert not any(end.velocities)
    node.wait_for_output("robot/stop refused to stop")


def test_the_hand_over_in_and_after_ctrl_c_out_again(probe, processes):
    pytest.importorskip("controller_manager_msgs")
    arm = GuardedArm(probe, processes, parameters=HAND_OVER, started=False)
    controllers = Controllers(arm)
    controllers.refusing, arm.patience, start = True, 0.05, arm.position
    arm.wait_for_nodes(2)
    arm.run_until(lambda: arm.safety and "refused" in arm.safety[-1].text)
    assert arm.state == SafetyStatus.STARTING
    controllers.refusing = False
    arm.start(nodes=2, seconds=20.0)
    arm.run(0.3)
    assert controllers.active == EFFORT
    assert controllers.switches[0][1] > 0
    assert arm.position == pytest.approx(start, abs=0.01)

    arm.reach_speed()
    controllers.refusing = True
    arm.loop.signal(signal.SIGINT)
    arm.watchdog.signal(signal.SIGINT)
    arm.run_until(lambda: "Cannot switch" in arm.watchdog.output and not arm.loop.running)
    assert arm.extra_commands(1.2) == 0
    assert arm.watchdog.running
    controllers.refusing, arm.patience = False, 0.02
    arm.run_until(lambda: not arm.watchdog.running, "the watchdog's exit")
    assert (arm.loop.wait(), arm.watchdog.wait()) == (0, 0)
    assert controllers.switches[-1][0] == POSITION
    assert controllers.switches[-1][2] < 0.03


def test_lost_states_give_the_arm_to_the_position_controller_until_reset(probe, processes):
    arm = OutsideArm(probe)
    controllers = Controllers(arm)
    node = processes.node("adaptation", CONTROL | HAND_OVER | {"state_timeout": 1.0})
    arm.start(seconds=20.0)
    probe.wait_until(lambda: controllers.active == POSITION, "the switch")
    probe.wait_until(lambda: arm.state == SafetyStatus.FAULT, "FAULT")
    arm.run(0.2)
    arm.reset()
    assert controllers.active == EFFORT

    node.signal(signal.SIGINT)
    arm.patience = 0.02
    arm.run_until(lambda: not node.running, "the exit")
    assert [name for name, *_ in controllers.switches] == [EFFORT, POSITION, EFFORT, POSITION]


def test_a_hand_over_without_its_messages_is_refused_at_the_start(processes):
    try:
        import controller_manager_msgs  # noqa: F401
    except ImportError:
        node = processes.node("watchdog", CONTROL | HAND_OVER)
        assert node.wait() == 2
        assert "needs controller_manager_msgs" in node.output
    else:
        pytest.skip("controller_manager_msgs is installed.")
