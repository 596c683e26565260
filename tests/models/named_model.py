"""A small model with item names, shared by the tests of recommendations."""

import numpy as np

import repro

# "=Bread" looks like a spreadsheet formula, "Cheese" is ambiguous, and item "e" has no name.
ITEM_NAMES = {"a": "Apple", "b": "=Bread", "c": "Cheese", "d": "Cheese"}


def create_named_model():
    factor = np.random.default_rng(0).normal(size=(5, 2))
    return repro.DPP.from_factor(factor, 0.7, list("abcde")).named(ITEM_NAMES)
