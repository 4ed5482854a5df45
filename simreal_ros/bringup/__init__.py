"""Which nodes run with which parameters, and how to start and stop them. Imports no ROS."""
