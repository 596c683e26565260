"""Kernels as the JSON records of a model file, which docs/formats.md specifies."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from repro.kernels.base import Kernel
from repro.kernels.block import BlockKernel
from repro.kernels.complement import ComplementKernel
from repro.kernels.grouped.kernel import GroupedKernel
from repro.kernels.grouped.log_odds import LogOdds
from repro.kernels.independent import IndependentKernel
from repro.kernels.likelihood import LikelihoodKernel
from repro.kernels.low_rank import LowRankKernel
from repro.kernels.low_rank_nonsymmetric import LowRankNonsymmetricKernel
from repro.kernels.marginal import MarginalKernel
from repro.kernels.non_empty import NonEmptyKernel
from repro.kernels.particle_hole import ParticleHoleKernel
from repro.numerics.arrays import Array

type Record = dict[str, Any]


class RecordSchema(NamedTuple):
    kernel_class: type
    attributes: dict[str, str]
    """The attribute that each key of the record stores."""


# The keys of these dicts are the file format, and never change. The values follow the code.
SCHEMAS = {
    "likelihood": RecordSchema(LikelihoodKernel, {"matrix": "matrix", "symmetric": "symmetric"}),
    "marginal": RecordSchema(MarginalKernel, {"matrix": "matrix", "symmetric": "symmetric"}),
    "low-rank": RecordSchema(LowRankKernel, {"diagonal": "diagonal", "factor": "factor"}),
    "low-rank-nonsymmetric": RecordSchema(
        LowRankNonsymmetricKernel, {"diagonal": "diagonal", "factor": "factor", "core": "core"}
    ),
    "independent": RecordSchema(IndependentKernel, {"logits": "logits"}),
    "complement": RecordSchema(ComplementKernel, {"inner": "inner"}),
    "block": RecordSchema(
        BlockKernel,
        {"positions": "core_indices", "core": "core_kernel", "rest": "remainder_kernel"},
    ),
    "exchanged": RecordSchema(ParticleHoleKernel, {"matrix": "matrix", "flipped": "is_flipped"}),
    "grouped": RecordSchema(
        GroupedKernel,
        {
            "log_weights": "log_weights",
            "log_odds": "log_odds",
            "state_logits": "state_logits",
            "state_log_weights": "state_log_weights",
            "starts": "group_offsets",
            "positions": "output_indices",
            "channel": "channel",
        },
    ),
    "log-odds": RecordSchema(LogOdds, {"tastes": "latent_factors", "loadings": "loadings"}),
    "non-empty": RecordSchema(
        NonEmptyKernel, {"inner": "inner", "removed": "removed_kernel", "log_masses": "log_masses"}
    ),
}
_REPRESENTATION_BY_CLASS = {schema.kernel_class: name for name, schema in SCHEMAS.items()}


class KernelEncoder:
    """Converts kernels to records, and collects the ``arrays`` that the records name."""

    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}
        self._array_names: dict[int, str] = {}

    def encode_kernel(self, kernel: object) -> Record:
        representation = _REPRESENTATION_BY_CLASS.get(type(kernel))
        if representation is None:
            raise ValueError(
                f"a saved kernel must be of a class in {__name__}.SCHEMAS, "
                f"got {type(kernel).__name__}"
            )
        record: Record = {"form": representation}
        for key, attribute in SCHEMAS[representation].attributes.items():
            record[key] = self._encode_value(getattr(kernel, attribute))
        return record

    def _encode_value(self, value: object) -> Record | str | bool:
        if isinstance(value, bool | np.bool_):
            return bool(value)
        if not isinstance(value, np.ndarray):
            return self.encode_kernel(value)
        # An array that several components share is stored once.
        name = self._array_names.setdefault(id(value), f"array_{len(self.arrays)}")
        self.arrays[name] = value
        return name


def decode_kernel(record: Record, arrays: Mapping[str, Array]) -> Kernel:
    """Build and validate the kernel of ``record``, whose strings are keys of ``arrays``."""
    schema = SCHEMAS[record["form"]]
    expected_keys = ["form", *schema.attributes]
    if set(record) != set(expected_keys):
        raise ValueError(
            f"a {record['form']!r} kernel must have the keys {expected_keys}, got {list(record)}"
        )
    arguments = {}
    for key, attribute in schema.attributes.items():
        value = record[key]
        if isinstance(value, dict):
            value = decode_kernel(value, arrays)
        elif isinstance(value, str):
            value = arrays[value]
        arguments[attribute] = value
    kernel = schema.kernel_class(**arguments)
    kernel.check_fields()
    return kernel
