"""From samples to encodings: one protocol, and a file a kind."""
