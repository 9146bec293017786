"""Vector, sparse and 8-bit arithmetic for the compiled kernels."""
