"""On the robot: live cameras, the terminal view and ROS 2."""
