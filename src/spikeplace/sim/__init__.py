"""A simulated robot with an event camera, in buildings made from a seed."""

from spikeplace.io.simulated import TripFiles
from spikeplace.sim.conditions import Conditions
from spikeplace.sim.robot import Robot
from spikeplace.sim.trip import simulate
from spikeplace.sim.video import convert_video

__all__ = ["Conditions", "Robot", "TripFiles", "convert_video", "simulate"]
