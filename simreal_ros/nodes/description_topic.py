"""The URDF from robot_state_publisher, for a node that was given none."""

import time
from typing import TypeVar

from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from std_msgs.msg import String

from simreal_ros.configuration import RobotParameters
from simreal_ros.errors import InputError
from simreal_ros.nodes import topics

ParametersT = TypeVar("ParametersT", bound=RobotParameters)


def with_description(node: Node, parameters: ParametersT, timeout: float = 15.0) -> ParametersT:
    """`parameters`, with the topic's URDF if they name no arm. It blocks for up to `timeout` s."""
    if parameters.describes_arm:
        return parameters
    topic = node.resolve_topic_name(topics.ROBOT_DESCRIPTION)
    node.get_logger().info(f"Neither `model` nor `urdf` is set: waiting for a URDF on {topic}.")
    received: list[String] = []
    # A node of its own, because `node` may already belong to an executor that is calling us.
    listener = Node(
        f"_{node.get_name()}_description",
        namespace=node.get_namespace(),
        context=node.context,
        use_global_arguments=False,
        start_parameter_services=False,
    )
    listener.create_subscription(String, topic, received.append, topics.latched())
    executor = SingleThreadedExecutor(context=node.context)
    executor.add_node(listener)
    deadline = time.monotonic() + timeout
    try:
        while not received and time.monotonic() < deadline and node.context.ok():
            executor.spin_once(timeout_sec=0.1)
    finally:
        executor.shutdown()
        listener.destroy_node()
    if not received:
        raise InputError(
            f"No URDF came on {topic} within {timeout:g} s. Start robot_state_publisher, or set "
            "the parameter `urdf` or `model`."
        )
    return parameters.model_copy(update={"robot_description": received[0].data})
