"""``Mixture.sample_with`` with DPPy's samplers."""

import numpy as np
import pytest
from dppy.finite_dpps import FiniteDPP

import repro
from tests.oracles.enumeration import compute_p_value

# DPPy caches the preprocessing of "vfx" on the ``FiniteDPP``.
VFX_SAMPLER_CACHE = {}


def sample_with_mcmc(dpp, rng):
    dppy_model = FiniteDPP("likelihood", L=dpp.likelihood_kernel)
    seed = int(rng.integers(2**31))
    indices = dppy_model.sample_mcmc("AD", s_init=[], nb_iter=60, random_state=seed)
    return [dpp.items[i] for i in indices]


def sample_with_vfx(dpp, rng):
    L = dpp.likelihood_kernel

    def get_submatrix(rows, columns=None):
        return L[np.ix_(rows[:, 0], (rows if columns is None else columns)[:, 0])]

    get_submatrix.diag = lambda rows: L[rows[:, 0], rows[:, 0]]
    dppy_model = VFX_SAMPLER_CACHE.setdefault(
        dpp, FiniteDPP("likelihood", L_eval_X_data=(get_submatrix, np.arange(len(L))[:, None]))
    )
    indices = dppy_model.sample_exact(
        "vfx",
        random_state=int(rng.integers(2**31)),
        verbose=False,
        rls_oversample_dppvfx=10,
        rls_oversample_bless=10,
    )
    return [dpp.items[i] for i in indices]


def compute_pmf(model):
    subsets = [frozenset(items) for items in ["", "a", "b", "c", "ab", "ac", "bc", "abc"]]
    return dict(zip(subsets, np.exp(model.log_prob(subsets)), strict=True))


@pytest.mark.parametrize("sampler", [sample_with_mcmc, sample_with_vfx])
def test_sample_with_external_sampler_matches_mixture_distribution(sampler):
    components = [repro.DPP.from_likelihood(scale * (np.eye(3) + 0.5), "abc") for scale in (1, 6)]
    mixture = repro.Mixture(components, [0.7, 0.3])
    samples = mixture.sample_with(sampler, 400, rng=0)
    assert compute_p_value(samples, compute_pmf(mixture)) > 1e-3
    assert compute_p_value(samples, compute_pmf(components[0])) < 1e-3
