"""From a recognised place to a measured pose, by matching landmarks."""
