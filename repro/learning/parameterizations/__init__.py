"""Families of kernels, each a map from unconstrained parameters to L."""
