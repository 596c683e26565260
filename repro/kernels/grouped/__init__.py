"""Grouped kernels: factored mixtures of exponentially many diagonal DPPs (docs/grouped.md)."""
