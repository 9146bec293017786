"""From trips to a map: clocks, the choice of samples, calibration and upkeep."""
