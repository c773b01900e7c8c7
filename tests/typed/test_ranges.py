"""A result that fits its dtype is right, even where plain intermediates would not fit."""

import numpy as np
import pytest

import tenferro as tn
from tenferro import linalg

from . import range_cases
from .range_cases import check, put

FLOATS = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@FLOATS
@pytest.mark.parametrize(("rows", "axis"), [(1, 0), (131, 0), (131, 1)])
def test_means_deviations_and_norms(dtype, rows, axis, s):
    range_cases.check_moments(dtype, rows, axis, s)


@FLOATS
@pytest.mark.parametrize("length", [2, 300])
def test_eps_beside_extreme_rows(dtype, length, s):
    range_cases.check_eps_beside_extreme_rows(dtype, length, s)


@FLOATS
@pytest.mark.parametrize("rows", [1, 8200])
def test_short_products(dtype, rows, s):
    range_cases.check_short_products(dtype, rows, s)


@FLOATS
def test_long_products(dtype, s):
    range_cases.check_long_products(dtype, s)


def test_bfloat16_has_the_range_of_float32(s):
    x = put(np.resize(np.float32([2**70, -(2**70)]), 2000), s).cast(tn.bfloat16, s)
    assert x.layer_norm(0, None, None, 1e-5, s).to_list() == [1, -1] * 1000
    assert x.reduce_std(0, s).item() == 2**70


def test_axes_that_lie_apart(s):
    signs = np.resize(np.float32([1, -1]), (40, 3, 50))
    check(put(signs * 1e-25, s).reduce_std((0, 2), s), 1e-25, s)
    check(put(np.abs(signs) * 3e38, s).reduce_mean((0, 2), s), 3e38, s)


@pytest.mark.parametrize(
    ("f", "size", "expected"),
    [
        (lambda x, s: x.layer_norm(0, None, None, 1e-5, s).abs(s), 1e20, 1),
        (lambda x, s: x.rms_norm(0, None, None, 1e-5, s).abs(s), 1e20, 1),
        (lambda x, s: x.reduce_std(0, s), 1e-25, 1e-25),
        (lambda x, s: x.abs(s).reduce_mean(None, s), 1e38, 1e38),
        (lambda x, s: x.full_like(2, s).pow(x, s).reduce_prod(0, s), 100, 1),
        (lambda x, s: x.full_like(2, s).pow(x.sort(0, s), s).reduce_prod(None, s), 100, 1),
    ],
)
def test_fused_and_mapped(f, size, expected, s):
    x = put(np.outer(np.resize([size, -size], 64), np.ones(40)).astype(np.float32), s)
    for transform in (tn.compile, tn.vmap):
        check(transform(lambda x, s: f(x.neg(s), s))(x, s), expected, s)


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
def test_determinant_whose_pivots_pass_through_the_subnormals(dtype, s):
    q = np.linalg.qr(np.random.default_rng(0).standard_normal((360, 360)))[0]
    check(linalg.det(put(q.astype(dtype), s), s), np.linalg.det(q), s, 1000)
    pivots = np.array([1.1e-22, 1.1e-22, 1e22, 1e22], dtype)
    check(linalg.det(put(np.diag(pivots), s), s), 1.21, s)
