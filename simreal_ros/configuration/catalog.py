"""Every node's parameters. One file serves all nodes, so each must know the others' keys."""

from simreal_ros.configuration.robot import LoopParameters
from simreal_ros.sections import Section

NODE_SECTIONS: dict[str, type[Section]] = {
    "adaptation": LoopParameters,
}
