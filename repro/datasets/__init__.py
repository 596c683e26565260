"""The public data sets of the study, verified by content. docs/replication.md gives credit."""

lazy from repro.datasets.density_benchmarks import density_benchmark
lazy from repro.datasets.registries import baby_registry
lazy from repro.datasets.retail import online_retail, online_retail_names

__all__ = ["baby_registry", "density_benchmark", "online_retail", "online_retail_names"]
