"""From a trip's events and poses to its lens, its mount and its landmarks."""
