"""The models of Table 2, and the settings of that experiment that a user can change."""

import re
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from repro.learning.riemannian.solver import Riemannian
from repro.learning.solvers.base import Solver

# The paper splits its baskets 9,316 : 3,059, which it calls "3 to 1".
TEST_FRACTION = 3059 / 12375
MODELS = "dpp", "nonsymmetric", "t2", "t3", "t4", "t5"
PROTOCOLS = "paper", "corrected", "converged"
"""The protocols that the study compares. A newly registered solver is not added automatically."""
PAPER_SEEDS = tuple(range(20))
PAPER_ITEM_COUNT = 20


class Table2Model(NamedTuple):
    """The model of one row of Table 2. Instances sort in the order of the table."""

    components: int
    sort_index: int
    kernel: str
    label: str

    @property
    def fit_options(self) -> dict[str, Any]:
        """The keyword arguments of ``fit`` for this model."""
        return {"components": self.components, "kernel": self.kernel}


def parse_model_name(name: str) -> Table2Model:
    if name == "dpp":
        return Table2Model(1, 0, "symmetric", "DPP")
    if name == "nonsymmetric":
        return Table2Model(1, 1, "nonsymmetric", "Nonsym.")
    if not re.fullmatch(r"t[1-9][0-9]*", name):
        raise ValueError(
            f"--models accepts dpp, nonsymmetric, and mixtures such as t2 or t12, got {name!r}"
        )
    return Table2Model(int(name[1:]), 2, "symmetric", f"t = {name[1:]}")


@dataclass(frozen=True)
class StudySettings:
    """The settings of Table 2, by default the paper's. The fields are keys of provenance.json.

    Setting ``geometry``, ``optimizer`` or ``precondition`` overrides ``protocol``.
    """

    protocol: str = "paper"
    geometry: str | None = None
    optimizer: str | None = None
    precondition: bool = False
    rank: int | None = None
    penalty: float = 0.0
    backend: str = "numba"
    models: tuple[str, ...] = MODELS
    seeds: tuple[int, ...] = PAPER_SEEDS
    top: int = PAPER_ITEM_COUNT
    split_seed: int = 0

    @property
    def solver(self) -> str | Solver:
        if not (self.geometry or self.optimizer or self.precondition):
            return self.protocol
        return Riemannian(
            self.geometry or Riemannian.geometry,
            self.optimizer or Riemannian.optimizer,
            precondition=self.precondition,
        )

    def to_json_dict(self) -> dict[str, Any]:
        """Return the settings as a dict that a JSON round trip leaves unchanged."""
        return asdict(self) | {"models": list(self.models), "seeds": ",".join(map(str, self.seeds))}
