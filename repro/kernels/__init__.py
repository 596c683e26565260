"""Immutable representations of a DPP on the indices 0..n−1, and their batched versions."""
