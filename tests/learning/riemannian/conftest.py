import pytest

from tests.learning.example_data import create_true_mixture, sample_baskets


@pytest.fixture(scope="module")
def baskets():
    return sample_baskets(create_true_mixture(), 2000)
