"""Making one consistent map of trips whose poses drift, are noisy or are missing."""
