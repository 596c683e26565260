"""Exact sampling and probabilities under integer linear constraints; see docs/inference.md."""
