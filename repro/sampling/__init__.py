"""Exact samplers that operate on NumPy arrays and item indices."""
