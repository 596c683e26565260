"""Mixtures of determinantal point processes: exact inference, learning and a replication.

``read_baskets`` reads data, ``fit`` and ``select`` learn a model from it, and ``DPP`` and
``Mixture`` build one by hand.
"""

# Each name loads on first use, so that a command imports only what it needs.
lazy from repro import datasets, differentiable, evaluation, plots, theory
lazy from repro import estimator as estimator
lazy from repro.analysis.bootstrap import BootstrapIntervals, bootstrap_fit
lazy from repro.analysis.component_alignment import align_components
lazy from repro.analysis.pairs import pairs
lazy from repro.analysis.repulsion import assess_repulsion
lazy from repro.analysis.segments import Segments, segments
lazy from repro.data.baskets import Baskets
lazy from repro.evaluation import kl_divergence, score
lazy from repro.io.reader import read_baskets
lazy from repro.learning.convergence import ConvergenceWarning
lazy from repro.learning.covariates import fit_quality
lazy from repro.learning.fit import fit
lazy from repro.learning.parameterizations.base import Parameterization
lazy from repro.learning.result import FitResult
lazy from repro.learning.riemannian.derivative_check import check_derivatives
lazy from repro.learning.riemannian.geometries.base import Geometry
lazy from repro.learning.riemannian.lbfgs import RiemannianLBFGS
lazy from repro.learning.riemannian.optimality import check_optimality
lazy from repro.learning.riemannian.problem import manifold_problem
lazy from repro.learning.riemannian.solver import Riemannian
lazy from repro.learning.selection.candidate import Candidate
lazy from repro.learning.selection.model_selection import Selection, select
lazy from repro.learning.solvers.base import Solver
lazy from repro.models.constraints import Budget, Quota
lazy from repro.models.dpp import DPP, Component, Mixture
lazy from repro.models.storage import load, save
lazy from repro.report.page import report_html
lazy from repro.study.comparison import compare

# `from repro import *`, help() and tab completion must work without the optional scikit-learn.
__all__ = [
    "DPP",
    "Baskets",
    "BootstrapIntervals",
    "Budget",
    "Candidate",
    "Component",
    "ConvergenceWarning",
    "FitResult",
    "Geometry",
    "Mixture",
    "Parameterization",
    "Quota",
    "Riemannian",
    "RiemannianLBFGS",
    "Segments",
    "Selection",
    "Solver",
    "align_components",
    "assess_repulsion",
    "bootstrap_fit",
    "check_derivatives",
    "check_optimality",
    "compare",
    "datasets",
    "differentiable",
    "evaluation",
    "fit",
    "fit_quality",
    "kl_divergence",
    "load",
    "manifold_problem",
    "pairs",
    "plots",
    "read_baskets",
    "report_html",
    "save",
    "score",
    "segments",
    "select",
    "theory",
]


def __dir__() -> list[str]:
    return sorted(__all__)
