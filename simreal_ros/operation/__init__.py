"""Setting an arm up, testing it before flight, driving it from MoveIt and watching it. No ROS."""
