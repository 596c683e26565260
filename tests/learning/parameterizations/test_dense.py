"""The symmetric and nonsymmetric parameterizations."""

from repro.learning.parameterizations.registry import get_parameterization


def test_count_parameters_matches_table_2():
    counts = [get_parameterization("symmetric").count_parameters(20, t) for t in range(1, 6)]
    assert counts == [210, 421, 632, 843, 1054]
    assert get_parameterization("nonsymmetric").count_parameters(20, 1) == 400
    assert get_parameterization("symmetric", rank=1).count_parameters(20, 1) == 20
