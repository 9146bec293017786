"""Readers of events and frames, a file a format. `recordings.read` opens any of them."""
