"""Readers of poses, a file a format."""

from spikeplace.io.poses.reader import read_poses

__all__ = ["read_poses"]
