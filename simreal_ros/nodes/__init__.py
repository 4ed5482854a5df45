"""The ROS 2 nodes: parameters and messages in, messages out."""
