"""Compiled determinants of small matrices, eight at a time in SIMD lanes."""
