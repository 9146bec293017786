"""Vectors of a width that lets a kernel hold a dozen of them in the processor's registers.

AVX-512 has room for 16 vectors of LANES floats. AVX2 and NEON have room for four, and a kernel that keeps
more would spend its time storing and loading them. `lanes` has the arithmetic.
"""

from llvmlite.binding import get_host_cpu_features
from numba import config

from spikeplace.runtime.kernels.lanes import LANES, sources

# Numba caches its kernels by these features, so it never loads one of another width.
_asked = vars(config)["CPU_FEATURES"]
STRIP = LANES if "+avx512f" in (get_host_cpu_features().flatten() if _asked is None else _asked) else 8

load, splat = sources(STRIP)

WIDE = min(2 * STRIP, LANES)  # for a kernel that keeps only four sums: narrower ones would wait on each other
load_wide, splat_wide = sources(WIDE)
