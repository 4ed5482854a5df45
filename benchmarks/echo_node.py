"""The least that an rclpy controller can do: answer each joint state with its efforts."""

import gc
from contextlib import suppress

import rclpy
from rclpy.experimental import EventsExecutor
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray


def main() -> None:
    """Echo until interrupted."""
    rclpy.init()
    node = rclpy.create_node("echo")
    commands = node.create_publisher(Float64MultiArray, "forward_effort_controller/commands", 1)
    node.create_subscription(
        JointState,
        "joint_states",
        lambda state: commands.publish(Float64MultiArray(data=state.effort)),
        QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT),
    )
    executor = EventsExecutor()
    executor.add_node(node)
    gc.freeze()
    with suppress(KeyboardInterrupt):
        while rclpy.ok():
            executor.spin_once(0.1)


if __name__ == "__main__":
    main()
