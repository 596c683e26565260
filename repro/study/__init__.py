"""Parallel execution of seeded runs, resumption, result files and the published results."""
