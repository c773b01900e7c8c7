"""Derivatives keep their digits where they are tiny, and where their intermediates are huge."""

import mpmath
import numpy as np
import pytest

from tenferro import ad

from .helpers import slopes, summed, tensor


def logistic(x):
    return 1 / (1 + mpmath.exp(-x))


FUNCTIONS = {
    "sigmoid": logistic,
    "tanh": mpmath.tanh,
    "expm1": mpmath.expm1,
    "silu": lambda x: x * logistic(x),
    "softplus": lambda x: mpmath.log1p(mpmath.exp(x)),
    "mish": lambda x: x * mpmath.tanh(mpmath.log1p(mpmath.exp(x))),
}


def method(name):
    return lambda x, s: getattr(x, name)(s)


@pytest.mark.parametrize("repeats", [1, 200])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_two_orders_against_mpmath(name, dtype, repeats, s):
    points = [-38, -17, 0, 0.5, 9, 17, 38]
    with mpmath.workdps(80):
        exact = [[float(mpmath.diff(FUNCTIONS[name], x, n)) for x in points] for n in (1, 2)]
    x, f = tensor(points * repeats, dtype), summed(method(name))
    found = ad.grad(f)(x, s), ad.grad(summed(ad.grad(f)))(x, s)
    np.testing.assert_allclose(found, np.tile(exact, repeats), 16 * np.finfo(dtype).eps, 1e-70)


@pytest.mark.parametrize(("name", "turn"), [("tanh", 1), ("tan", 1j)])
def test_complex_tails(name, turn, s):
    points = np.array([30 + 1j, -200 - 2j, 0.5j, 1e-9 + 1.5707963j, 800 + 1j])
    exact = [complex(mpmath.sech(z) ** 2) for z in points]
    z = tensor(points * turn)
    np.testing.assert_allclose(ad.jvp(method(name), z, z.ones_like(s), s)[1], exact, 1e-14)


@pytest.mark.parametrize(
    ("factors", "expected"),
    [
        ([1e200, 1e200, 1e-200, 1e-200], [1e-200, 1e-200, 1e200, 1e200]),
        ([0.5] * 1500 + [2] * 1500, [2] * 1500 + [0.5] * 1500),
        ([1e200, 1e200, 3, 0], [0, 0, 0, np.inf]),
    ],
)
def test_a_product_whose_running_products_leave_the_range(factors, expected, s):
    gradient = ad.grad(lambda x, s: x.reduce_prod(0, s))(tensor(factors), s)
    np.testing.assert_allclose(gradient, expected, 1e-15)


@pytest.mark.parametrize("name", ["sigmoid", "tanh"])
def test_far_tails_vanish(name, s):
    assert slopes(method(name), [-np.inf, -1e4, 1e4, np.inf], s) == [0] * 4
