"""From encodings to a place: codes, their search, the filter and sequences."""
