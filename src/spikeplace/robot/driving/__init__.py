"""Fixes and odometry -> a speed and a turn rate."""
