"""The GPU's kernels keep their intermediates in range with no second try."""

import numpy as np
import pytest

from typed import range_cases


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_products(dtype, s):
    range_cases.check_short_products(dtype, 3, s)
    range_cases.check_long_products(dtype, s)


def test_means_deviations_and_norms(s):
    range_cases.check_moments(np.float32, 3, 0, s)
    range_cases.check_eps_beside_extreme_rows(np.float32, 300, s)
