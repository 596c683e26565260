"""The estimated time of elementary operations, in seconds on one core at 3 GHz.

Samplers and searches decide from these estimates and never from measured time, so that a seed gives
the same result on any machine. An estimate needs to be accurate only within a small factor.
benchmarks/costs.py compares the estimates with measured times.
"""

VECTOR_SECONDS = 1.2e-10
"""A multiply-add in BLAS or in a vectorized loop, at about three per cycle."""
SCALAR_SECONDS = 1e-9
"""A multiply-add that depends on the previous one, with a latency of three or four cycles."""
BERNOULLI_SECONDS = 3e-9
"""A random number and a comparison: about ten cycles."""
SHORT_LOOP_SECONDS = 6e-9
"""The exit from a loop of variable length, which is one mispredicted branch."""
ENTRY_SECONDS = 1e-8
"""The processing of one array entry by several NumPy calls."""
MEMORY_SECONDS = 2e-8
"""A cache miss, or the processing of one entry of a mask over all items."""
SET_SECONDS = 1e-7
"""The overhead per sampled set, which equals that of about ten entries."""
OPERATIONS_PER_ITEM = 300.0
"""The number of multiply-adds that take as long as one item's complex logarithm and exponential."""
