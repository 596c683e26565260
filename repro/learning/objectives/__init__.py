"""Eq. (1) and its derivatives, for each representation of the kernels."""
