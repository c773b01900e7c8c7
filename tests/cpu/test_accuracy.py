"""Transcendentals and activations stay within 4 ulp of mpmath, with IEEE's special values."""

import pytest

from benchmarks.accuracy import DTYPES, FUNCTIONS, SIZES, worst_error


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_within_4_ulp(name, dtype, size, s):
    error, operands = worst_error(name, dtype, size, s)
    assert error <= 4, f"{name} of {operands} is off by {error:.2f} ulp"
