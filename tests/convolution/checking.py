"""What the tests of convolution share."""

import numpy as np

from tenferro import ad


def whole_numbers(rng, dtype, shape):
    """Small enough that every sum is exact."""
    real, imaginary = rng.integers(-4, 5, (2, *shape))
    return np.asarray(real + 1j * imaginary if np.dtype(dtype).kind == "c" else real, dtype, "F")


def assert_equal(found, expected):
    for actual, wanted in zip(found, expected, strict=True):
        np.testing.assert_array_equal(actual, wanted, strict=True)


def conv_and_pullback(x, kernel, dy, s, **options):
    y, pull = ad.vjp(lambda pair, s: pair[0].conv(pair[1], s, **options), (x, kernel), s)
    return y, *pull(dy, s)
