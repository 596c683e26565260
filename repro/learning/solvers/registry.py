"""The solvers that ``fit`` accepts by name."""

from repro.learning.riemannian.solver import PaperDescent
from repro.learning.solvers.base import Solver
from repro.learning.solvers.fixed_point import MinorizeMaximize, Picard
from repro.learning.solvers.lbfgs import LBFGS
from repro.learning.solvers.spectral_em import SpectralEM
from repro.numerics.validation import check_choice

PROTOCOLS: dict[str, Solver] = {
    "paper": PaperDescent("paper"),
    "corrected": PaperDescent("corrected"),
    "converged": LBFGS(),
    "picard": Picard(),
    "mm": MinorizeMaximize(),
    "em": SpectralEM(),
}


def get_solver(protocol: str | Solver) -> Solver:
    if isinstance(protocol, Solver):
        return protocol
    check_choice("protocol", protocol, PROTOCOLS, "or a repro.Solver such as repro.Riemannian()")
    return PROTOCOLS[protocol]
