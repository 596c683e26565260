"""The paper's two worked examples, on the items 1, 2 and 1, 2, 3."""

import numpy as np

from repro.models.dpp import DPP, Mixture
from repro.theory.set_functions import cut


def section_3_2() -> Mixture:
    """Return the example of Section 3.2: two diagonal DPPs whose mixture is positively correlated.

    No symmetric DPP has positively correlated items.

    Returns
    -------
    Mixture
        A model of the items 1 and 2.
    """
    diagonals = [1 / 2, 0], [2 / 3, 1 / 2]
    components = [DPP.from_marginal(np.diag(diagonal), [1, 2]) for diagonal in diagonals]
    return Mixture(components, [0.5, 0.5])


def triangle(components: int = 3) -> Mixture:
    """Return the cut process of the triangle graph.

    Parameters
    ----------
    components
        3 for the paper's construction, or 2 for the minimal one.

    Returns
    -------
    Mixture
        A model of the items 1, 2 and 3.
    """
    if components == 3:
        return cut(1 - np.eye(3), [1, 2, 3])
    if components != 2:
        raise ValueError(
            f"components must be 2 or 3, got {components!r}; by Claim 2, a single DPP cannot "
            "represent this distribution"
        )
    single_node_dpp = DPP.from_marginal(np.full((3, 3), 1 / 3), [1, 2, 3])
    return Mixture([single_node_dpp, single_node_dpp.complement()], [0.5, 0.5])
