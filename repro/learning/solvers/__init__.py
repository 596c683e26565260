"""Solvers that work on any parameterization, and their base class."""
