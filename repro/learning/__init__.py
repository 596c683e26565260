"""Fitting mixtures to baskets."""
