"""Calls whose plain intermediates leave the range of floats, and exact references for them."""

import itertools
import math
from fractions import Fraction

import numpy as np

import tenferro as tn
from tenferro import ad


def put(x, s):
    return s.upload(tn.TypedTensor.from_numpy(np.asfortranarray(x)))


def get(x, s):
    return s.download(x).to_numpy()


def check(found, expected, s, ulps=8):
    found = get(found, s)
    tolerance = ulps * np.finfo(found.dtype).eps
    np.testing.assert_allclose(found, np.broadcast_to(expected, found.shape), tolerance)


def check_moments(dtype, rows, axis, s):
    """Each row is one pattern times its own power of two, which the answers follow exactly."""
    top = np.finfo(dtype).maxexp
    pattern = np.resize([3.0, -1, 2, 3, 1], 35)
    unit, std, rms = (pattern - pattern.mean()) / pattern.std(), pattern.std(), (24 / 5) ** 0.5
    tangent = np.resize([1.0, 0, -2], 35)
    slope = (tangent - tangent.mean() - unit * (unit * tangent).mean()) / std

    def laid(row, sizes):
        return np.moveaxis(np.multiply.outer(row, sizes), 0, axis)

    for power in (top - 3, top // 2 - 2, -top // 2 - 8, 12 - top):
        ones = np.ones(rows)
        sizes = np.array([*ones[1:], 2.0**power])
        x = put(laid(pattern, sizes).astype(dtype), s)

        def normalized(x, s):
            return x.layer_norm(axis, None, None, 0, s)

        check(normalized(x, s), laid(unit, ones), s)
        check(x.rms_norm(axis, None, None, 0, s), laid(pattern / rms, ones), s)
        check(x.reduce_mean(axis, s), pattern.mean() * sizes, s)
        check(x.reduce_std(axis, s), std * sizes, s)
        check(x.reduce_std(axis, s, ddof=1), pattern.std(ddof=1) * sizes, s)
        z = put((laid(pattern, sizes) * (1 + 0.75j)).astype(np.result_type(dtype, 1j)), s)
        check(z.reduce_std(axis, s), 1.25 * std * sizes, s)
        check(z.reduce_mean(axis, s), (1 + 0.75j) * pattern.mean() * sizes, s)
        if power == top // 2 - 2:
            check(x.reduce_var(axis, s), std**2 * sizes**2, s)
        gradient = ad.grad(lambda x, s: x.reduce_std(axis, s).reduce_sum(None, s))(x, s)
        check(gradient, laid(unit / 35, ones), s)
        moved = ad.jvp(normalized, x, put(laid(tangent, sizes**0.5).astype(dtype), s), s)[1]
        check(moved, laid(slope, sizes**-0.5), s, 500)


def check_eps_beside_extreme_rows(dtype, length, s):
    large, signs = 2.0 ** (np.finfo(dtype).maxexp - 1), np.resize([1.0, -1], length)
    rows = np.stack([large * signs, np.full(length, large), signs * 2**20 / large, 0 * signs], 1)
    x, tangent = put(rows.astype(dtype), s), put(np.outer(signs, [0, 1, 1, 1]).astype(dtype), s)
    y, moved = ad.jvp(lambda x, s: x.layer_norm(0, None, None, 0.25, s), x, tangent, s)
    check(y, np.outer(signs, [1, 0, 2**21 / large, 0]), s)
    check(moved, np.outer(signs, [0, 2, 2, 2]), s)
    check(x.reduce_std(0, s), [large, 0, 2**20 / large, 0], s)


def exact_products(factors):
    products = itertools.accumulate(map(Fraction, factors.tolist()), Fraction.__mul__)
    largest = Fraction(float(np.finfo(factors.dtype).max))
    rounded = [float(p) if abs(p) <= largest else math.inf * (1 if p > 0 else -1) for p in products]
    return np.array(rounded).astype(factors.dtype)


def check_short_products(dtype, rows, s):
    """Products that overflow, vanish or pass through the subnormals, and come back."""
    big = 1.1 * 2.0 ** (np.finfo(dtype).maxexp // 2 + 8)
    for row in ([big] * 18 + [-1 / big] * 18, [1 / big] * 2 + [big] * 2, [big] * 20 + [0, 3]):
        for factors in (np.array(row, dtype), np.array(row[::-1], dtype)):
            exact = exact_products(factors)
            x = put(np.tile(factors, (rows, 1)), s)
            for axis, y in ((1, x), (0, put(np.tile(factors, (rows, 1)).T, s))):
                check(y.reduce_prod(axis, s), exact[-1], s, 20)
                check(y.cumprod(axis, s), exact if axis else exact[:, None], s, 20)
            z = put(np.tile(factors * 1j, (rows, 1)), s)
            check(z.reduce_prod(1, s), exact[-1] * 1j ** (len(row) % 4), s, 20)
            check(z.cumprod(1, s).take(-1, 1, s), exact[-1] * 1j ** (len(row) % 4), s, 20)


def check_long_products(dtype, s):
    def product(values, axes=None):
        return put(np.asarray(values, dtype), s).reduce_prod(axes, s)

    check(product(np.arange(40000.0)), 0, s)
    check(product([2, 0.5] * 20000), 1, s)
    check(product([0.5] * 20000 + [2] * 20001), 2, s)
    check(product(np.multiply.outer(np.ones((2000, 3)), [2, 0.5] * 4), (0, 2)), 1, s)
    check(product([2, 0.5] * 20000 + [-math.inf]), -math.inf, s)
    check(product([2] * 40000 + [0, math.inf]), math.nan, s)
