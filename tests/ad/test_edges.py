"""Derivatives at zeros, ties and infinities, where a plain chain rule goes wrong."""

import math

import numpy as np
import pytest

import tenferro as tn
from tenferro import ad

from .helpers import assert_close, normal, slopes, summed, tensor

INF, NAN = math.inf, math.nan


@pytest.mark.parametrize(("exponent", "slope"), [(0, 0), (1, 1), (1.5, 0), (2, 0), (0.5, INF)])
def test_power_at_zero(exponent, slope, s):
    assert slopes(lambda x, s: x.pow(exponent, s), [0.0], s) == [slope]


def test_zero_to_a_power(s):
    assert slopes(lambda b, s: b.zeros_like(s).pow(b, s), [2.0, 0.0], s) == [0, 0]


@pytest.mark.parametrize(
    ("f", "second"),
    [
        (lambda x, s: x.sin(s).square(s), 2),
        (lambda x, s: x.pow(2, s), 2),
        (lambda x, s: x.pow(1, s), 0),
        (lambda x, s: x.softplus(s), 0.25),
        (lambda x, s: x.sigmoid(s).square(s), 0.125),
        (lambda x, s: x.silu(s), 0.5),
        (lambda x, s: x.logaddexp(0, s), 0.25),
    ],
)
def test_second_derivative_at_zero(f, second, s):
    x, one = tensor(0.0), tensor(1.0)

    def forward(g):
        return lambda x, s: ad.jvp(g, x, one, s)[1]

    for outer in (ad.grad, forward):
        for inner in (ad.grad, forward):
            assert outer(inner(f))(x, s).item() == second


@pytest.mark.parametrize(
    ("f", "at", "expected"),
    [
        (lambda x, s: x.softplus(s), [0, -INF, INF], [0.5, 0, 1]),
        (lambda x, s: x.sigmoid(s), [0, -INF, INF], [0.25, 0, 0]),
        (lambda x, s: x.clamp(0, 1, s).mul(-3, s), [0.5, -1, 2, 1], [-3, 0, 0, -1.5]),
        (lambda x, s: x.abs(s), [0, -2, 2], [0, -1, 1]),
        (lambda x, s: x.relu(s), [0, -2, 2], [0, 0, 1]),
        (lambda x, s: x.maximum(1, s), [1, 0, 2], [0.5, 0, 1]),
        (lambda x, s: x.minimum(x, s), [1], [1]),
        (lambda x, s: x.gt(0, s).where_select(x.sqrt(s), 0, s), [-1, 0, 4], [0, 0, 0.25]),
        (lambda x, s: x.gt(0, s).where_select(x.log(s).mul(x, s), 0, s), [-1, 0, 1], [0, 0, 1]),
        (lambda x, s: x.ne(0, s).where_select(x.sin(s).div(x, s), 1, s), [0], [0]),
        (lambda x, s: x.lt(9, s).where_select(x.exp(s), x, s), [1e9, 0], [1, 1]),
        (lambda x, s: x.logaddexp(-INF, s), [-INF, 0], [0.5, 1]),
        (lambda x, s: x.asinh(s), [2.0**600], [2.0**-600]),
        (lambda x, s: x.atan2(x.ones_like(s).mul(2.0**600, s), s), [0], [2.0**-600]),
        (lambda x, s: x.floor(s).add(x.sign(s), s), [0.5], [0]),
        (lambda x, s: x.mul(x.stop_gradient(s), s), [3], [3]),
        (lambda x, s: x.nan_to_num(s), [NAN, INF, 1], [0, 0, 1]),
    ],
)
def test_slopes(f, at, expected, s):
    assert slopes(f, at, s) == expected
    # So many that the backward pass is a generated kernel.
    assert slopes(f, at * 2000, s) == expected * 2000


@pytest.mark.parametrize("name", ["silu", "gelu", "gelu_tanh", "mish", "hard_swish"])
def test_gated_activations_far_out(name, s):
    at = [-INF, -1e300, 1e300, INF]
    assert slopes(lambda x, s: getattr(x, name)(s), at * 500, s) == [0, 0, 1, 1] * 500


@pytest.mark.parametrize(
    ("f", "at", "expected"),
    [
        (lambda x, s: x.reduce_prod(None, s), [2, 0, 5], [0, 10, 0]),
        (lambda x, s: x.reduce_prod(None, s), [0, 0, 5], [0, 0, 0]),
        (lambda x, s: x.cumprod(0, s), [2, 0, 5, 3], [1, 42, 0, 0]),
        (lambda x, s: x.norm(None, s).square(s), [0, 0], [0, 0]),
        (lambda x, s: x.norm(None, s), [0j, 0j], [0, 0]),
        (lambda x, s: x.norm(None, s), [3e200, 4e200], [0.6, 0.8]),
        (lambda x, s: x.norm(None, s), [3e-200, 4e-200], [0.6, 0.8]),
        (lambda x, s: x.norm(None, s, ord=3), [0, 0], [0, 0]),
        (lambda x, s: x.reduce_std(None, s), [2, 2], [0, 0]),
        (lambda x, s: x.reduce_max(None, s), [3, 1, 3, 3], [1 / 3, 0, 1 / 3, 1 / 3]),
        (lambda x, s: x.reduce_min(None, s), [0, NAN], [0, 1]),
        (lambda x, s: x.logsumexp(None, s), [1e20, 1e20, -INF], [0.5, 0.5, 0]),
        (lambda x, s: x.logsumexp(None, s), [-INF, -INF], [0, 0]),
        (lambda x, s: x.trace(s), [[1, 2], [3, 4]], [[1, 0], [0, 1]]),
        (lambda z, s: z.abs(s).square(s), [1 + 2j, 0], [2 + 4j, 0]),
        (lambda z, s: z.angle(s), [2j, 0], [-0.5, 0]),
    ],
)
def test_gradients(f, at, expected, s):
    assert_close(ad.grad(summed(f))(tensor(at), s), expected, 1e-15)


@pytest.mark.parametrize("at", [[2, 0, 5, 3, 7], [0, 2, 0, 3, 7], [0, 0, 0, 1, 2]])
def test_products_with_zeros_to_third_order(at, s):
    ad.check_grads(lambda x, s: [x.reduce_prod(0, s), x.cumprod(0, s)], tensor(at), s, order=3)


@pytest.mark.parametrize("updates", [[2, 0, 5, 3], [0, 2, 0, 3], [0, 0, 0, 0]])
def test_scattered_products_with_zeros(updates, s):
    index = tensor([0, 0, 0, 1], np.int64)

    def f(x, s):
        return x[0].scatter_reduce(index, x[1], 0, s, reduce="prod")

    ad.check_grads(f, (tensor([1.5, 0, 2]), tensor(updates)), s)


def test_scattered_ties_share_and_the_last_write_wins(s):
    index, x = tensor([0, 0, 1], np.int64), (tensor([4, 9]), tensor([4, 4, 1]))
    most = ad.grad(summed(lambda x, s: x[0].scatter_reduce(index, x[1], 0, s, reduce="amax")))(x, s)
    assert_close(np.concatenate(most), [1 / 3, 1, 1 / 3, 1 / 3, 0])
    last = ad.grad(summed(lambda x, s: x[0].put_along_axis(index, x[1], 0, s)))(x, s)
    assert_close(np.concatenate(last), [0, 0, 0, 1, 1])


@pytest.mark.parametrize("rows", [1, 300])
@pytest.mark.parametrize("name", ["masked_softmax", "masked_log_softmax"])
def test_masked_entries_get_no_gradient_and_spread_no_nan(name, rows, s):
    mask = tensor(np.tile([[True, False], [True, False], [False, False]], rows))
    x = tensor(np.tile([[0.0, NAN], [0.0, 1.0], [NAN, INF]], rows))
    cotangent = tensor(np.tile([[1.0, 1.0], [0.0, NAN], [INF, 1.0]], rows))
    pullback = ad.vjp(lambda x, s: getattr(x, name)(mask, 0, s), x, s)[1]
    slope = 0.25 if name == "masked_softmax" else 0.5
    assert_close(pullback(cotangent, s), np.tile([[slope, 0], [-slope, 0], [0, 0]], rows))


def test_layer_norm_of_a_large_mean(s):
    def gradient(offset, dtype):
        weights = tensor([1, -2, 0.5, 3], dtype)
        loss = summed(lambda x, s: x.layer_norm(0, None, None, 1e-5, s).mul(weights, s))
        return ad.grad(loss)(tensor(offset + np.arange(4), dtype), s)

    assert_close(gradient(40000, np.float32), gradient(0, np.float64), 1e-5)


def test_half_precision_counts_do_not_overflow(s):
    x = tn.ones((1 << 17,), tn.float16, s)
    for f in (lambda x, s: x.reduce_mean(0, s), lambda x, s: x.reduce_max(0, s)):
        assert set(ad.grad(f)(x, s).to_list()) == {2.0**-17}


def test_rank_64(s):
    x = normal(0, 2, *[1] * 62, 3)
    ad.check_grads(lambda x, s: x.softmax(0, s).cumprod(-1, s).reduce_prod((0, 63), s), x, s)
