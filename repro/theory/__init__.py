"""The paper's constructions as ``Mixture`` objects. docs/errata.md lists the corrections."""

from repro.theory.examples import section_3_2, triangle
from repro.theory.representation import (
    approximate_mixture,
    approximation_bound,
    exact_mixture,
    hard_distribution,
)
from repro.theory.set_functions import coverage, cut, pseudo_boolean

__all__ = [
    "approximate_mixture",
    "approximation_bound",
    "coverage",
    "cut",
    "exact_mixture",
    "hard_distribution",
    "pseudo_boolean",
    "section_3_2",
    "triangle",
]
