"""Every node's parameters. One file serves all nodes, so each must know the others' keys."""

from simreal_ros.configuration.adaptation import AdaptationParameters
from simreal_ros.configuration.recorder import RecorderParameters
from simreal_ros.configuration.trajectory_server import TrajectoryServerParameters
from simreal_ros.configuration.twin import TwinParameters
from simreal_ros.configuration.visualizer import VisualizerParameters
from simreal_ros.configuration.watchdog import WatchdogParameters
from simreal_ros.sections import Section

NODE_SECTIONS: dict[str, type[Section]] = {
    "adaptation": AdaptationParameters,
    "watchdog": WatchdogParameters,
    "trajectory_server": TrajectoryServerParameters,
    "visualizer": VisualizerParameters,
    "recorder": RecorderParameters,
    "twin": TwinParameters,
}
