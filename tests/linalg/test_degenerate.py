"""Derivatives where values repeat or vanish. `check_grads` compares with finite differences."""

import math

import mpmath
import numpy as np
import pytest
import scipy.linalg

import tenferro as tn
from ad.helpers import assert_close, normal, tensor
from tenferro import ad, linalg
from tenferro_typed.primitives.matrices import scaled, times, times_adjoint

from .helpers import BOTH, adjoint, with_eigenvalues, with_singular_values

both = pytest.mark.parametrize("dtype", BOTH)
shapes = pytest.mark.parametrize("shape", [(6, 6), (8, 6), (6, 8)])
W = np.array([[1.0, 2.0], [-3.0, 0.5]])


@pytest.fixture(scope="module")
def s():
    return tn.CpuBackend().session()


def against(weights, f):
    return lambda a, s: tensor(weights).vdot(f(a, s), s).real(s)


def product(factors, s):
    return times(scaled(factors.u, factors.s, s), factors.vh, s)


def second(f, x, dx, s):
    return ad.jvp(lambda x, s: ad.jvp(f, x, dx, s)[1], x, dx, s)[1]


def function_of(f):
    return lambda a, s: linalg.hermitian_function(a, f, s)


def test_gradients_that_other_libraries_got_wrong(s):
    assert_close(ad.grad(linalg.det)(tensor([[1, 2], [2, 4]]), s), [[4, -2], [-2, 1]])
    for values in (linalg.svdvals, lambda a, s: linalg.svd(a, s).s):
        top = ad.grad(lambda a, s, values=values: values(a, s).take(0, 0, s))
        assert_close(top(tensor(np.ones((4, 4))), s), np.full((4, 4), 0.25))
    for split in (linalg.svd, linalg.truncated_svd):
        whole = against(W, lambda a, s, split=split: product(split(a, s), s))
        for scale in (1e-7, 1e-150, 1e150):
            assert_close(ad.grad(whole)(tensor(scale * np.diag([2, 1])), s), W)
        assert_close(ad.grad(whole)(tensor(np.diag([1, 0])), s), W)
    identity = tensor(np.eye(2))
    assert_close(ad.grad(against(W, linalg.low_rank))(identity, s), W)
    exponential = against(W + W.T, function_of(tn.TypedTensor.exp))
    assert_close(ad.grad(exponential)(identity, s), math.e * (W + W.T))


@both
@shapes
@pytest.mark.parametrize("rest", [[1, 1, 1, 0.5], [0, 0, 0, 0], [1e-9, 1e-11, 1e-13, 1e-15]])
def test_truncated_svd_whatever_is_discarded(rest, shape, dtype, s):
    def f(a, s):
        return linalg.truncated_svd(a, s, max_rank=2, fix_gauge=True)

    ad.check_grads(f, with_singular_values([3, 2, *rest], *shape, dtype), s, order=2)


@both
@pytest.mark.parametrize("rest", [[1, 1, -1, -1], [0, 0, 0, 0], [1e-9, -1e-11, 1e-13, 1e-15]])
def test_truncated_eigh_whatever_is_discarded(rest, dtype, s):
    def f(a, s):
        return linalg.truncated_eigh(a, s, max_rank=2, fix_gauge=True)

    ad.check_grads(f, with_eigenvalues([-3, 2, *rest], dtype), s, order=2)


@both
@shapes
@pytest.mark.parametrize(
    "f",
    [
        lambda a, s: linalg.low_rank(a, s, max_rank=3),
        lambda a, s: linalg.pinv(a, s, rtol=0.75),
        linalg.pinv,
        linalg.polar,
    ],
    ids=["low_rank", "pinv with a cut", "pinv", "polar"],
)
def test_functions_of_subspaces_at_repeated_values(f, shape, dtype, s):
    ad.check_grads(f, with_singular_values([2, 2, 2, 1, 1, 1], *shape, dtype), s, order=2)


def test_third_order_at_repeated_values(s):
    a = with_singular_values([2, 2, 1, 1], 5, 4, np.complex128)
    for f in (linalg.polar, lambda a, s: linalg.low_rank(a, s, max_rank=2)):
        da = normal(3, 5, 4, dtype=np.complex128)
        ad.check_grads(lambda a, s, f=f, da=da: second(f, a, da, s), a, s, order=1)


@both
@pytest.mark.parametrize("gap", [0, 1e-15, 1e-12, 1e-9, 1e-7, 1e-5, 1e-4, 1e-3, 1e-2])
@pytest.mark.parametrize("scale", [1, 1e-9])
def test_hermitian_exponential_at_any_gap(scale, gap, dtype, s):
    a = with_eigenvalues(scale * np.array([-1, -1, 0, gap, 1, 1 + gap, 1 + 3 * gap]), dtype)
    e, zero = normal(1, 7, 7, dtype=dtype).to_numpy(), np.zeros((7, 7))
    e, f = e + adjoint(e), function_of(tn.TypedTensor.exp)
    whole = scipy.linalg.expm(
        np.block([[a.to_numpy(), e, zero], [zero, a.to_numpy(), e], [zero, zero, a.to_numpy()]])
    )
    assert_close(ad.jvp(f, a, tensor(e), s)[1], whole[:7, 7:14], 1e-10)
    assert_close(second(f, a, tensor(e), s), 2 * whole[:7, 14:], 1e-6)


def test_hermitian_logarithm_resolves_small_values(s):
    values = [1e-11, 1e-10, 1e-10, 1e-8, 1.0]
    slopes = [[1 / x if x == y else mpmath.log(x / y) / (x - y) for x in values] for y in values]
    a, ones = tensor(np.diag(values)), tensor(np.ones((5, 5)))
    found = ad.jvp(function_of(tn.TypedTensor.log), a, ones, s)[1]
    np.testing.assert_allclose(found, np.array(slopes, float), rtol=1e-12)


def test_even_function_at_opposite_values(s):
    a, e = with_eigenvalues([-1, 1, 0, 2]), with_eigenvalues([1, 2, 3, 4]).reverse((0, 1), s)
    quartic = function_of(lambda x, s: x.square(s).square(s))
    direct = second(lambda a, s: times(times(a, a, s), times(a, a, s), s), a, e, s)
    assert_close(second(quartic, a, e, s), direct, 1e-11)


def test_hermitian_function_by_what_it_closes_over(s):
    def evolution(x, s):
        return linalg.hermitian_function(
            x[0], lambda v, s: tn.polar(v.ones_like(s), v.mul(x[1], s), s), s
        )

    ad.check_grads(evolution, (with_eigenvalues([1, 1, 2], np.complex128), tensor(0.7)), s, order=2)


def test_an_infinite_slope_leaves_the_value_alone(s):
    a = tensor(np.diag([0, 4]))
    value, slope = ad.jvp(function_of(tn.TypedTensor.sqrt), a, tensor(np.diag([0, 1])), s)
    assert_close(value, np.diag([0, 2]))
    assert_close(slope, np.diag([0, 0.25]))


@both
@pytest.mark.parametrize("values", [[2, 1, 1, 0], [2, 1, 0, 0], [2, 0, 0, 0], [1, 1, 1, 1]])
def test_det_at_any_rank(values, dtype, s):
    ad.check_grads(linalg.det, with_singular_values(values, 4, 4, dtype), s, order=2)
    ad.check_grads(linalg.det, tensor(np.diag(values), dtype), s, order=2)


def test_det_gradient_of_badly_scaled_rows(s):
    a, scales = normal(0, 4, 4).to_numpy(), np.array([[1e20], [1], [1e-12], [1e-8]])
    expected = np.linalg.det(a) * np.linalg.inv(a).T / scales
    np.testing.assert_allclose(ad.grad(linalg.det)(tensor(a * scales), s), expected, rtol=1e-11)


@pytest.mark.parametrize("f", [linalg.det, function_of(tn.TypedTensor.exp)])
def test_an_order_that_is_missing_is_refused(f, s):
    a = normal(0, 3, 3)
    with pytest.raises(tn.UnsupportedError, match="to second order"):
        ad.jvp(lambda x, s: second(f, x, a, s), a, a, s)


@pytest.mark.parametrize("a", [np.zeros((3, 2)), np.eye(3), np.diag([1.0, 0, 0])])
def test_vectors_have_finite_derivatives_where_they_have_none(a, s):
    def f(a, s):
        u, values, vh = linalg.svd(a, s)
        _, vectors = linalg.eigh(times_adjoint(a, a, s), s)
        parts = (scaled(u, values.sqrt(s), s), vh, vectors)
        return tn.concatenate([x.flatten(s) for x in parts], 0, s).sin(s).reduce_sum(0, s)

    assert np.isfinite(ad.grad(f)(tensor(a), s)).all()
    assert np.isfinite(ad.hvp(f, tensor(a), normal(0, *a.shape), s)).all()


@both
@pytest.mark.parametrize("name", ["svd", "qr", "lq", "eigh", "eig"])
def test_a_fixed_gauge_makes_every_factor_differentiable(name, dtype, s):
    for shape in [(3, 3)] if name.startswith("eig") else [(4, 3), (3, 4)]:
        a, op = normal(2, *shape, dtype=dtype), getattr(linalg, name)
        ad.check_grads(lambda a, s, op=op: op(a, s, fix_gauge=True), a, s, order=2)


def test_the_rank_may_change_between_calls_under_grad(s):
    gradient = ad.grad(lambda a, s: linalg.truncated_svd(a, s, atol=1.5).s.reduce_sum(0, s))
    assert_close(gradient(tensor(np.diag([3, 2, 1])), s), np.diag([1, 1, 0]))
    assert_close(gradient(tensor(np.diag([3, 1, 1])), s), np.diag([1, 0, 0]))


@pytest.mark.parametrize(
    "f",
    [
        lambda a, s: linalg.low_rank(a, s, max_rank=2),
        lambda a, s: linalg.truncated_svd(a, s, max_rank=2).discarded,
        lambda a, s: linalg.truncated_eigh(a, s, max_rank=2).values.square(s).reduce_sum(0, s),
        lambda a, s: linalg.polar(a, s).u,
        linalg.det,
        linalg.expm,
        function_of(tn.TypedTensor.exp),
    ],
)
def test_rules_survive_compile_and_vmap(f, s):
    def loss(a, s):
        return f(a, s).sin(s).reduce_sum(None, s)

    a = with_eigenvalues([2, 2, -1, -1])
    expected = ad.grad(loss)(a, s)
    assert np.abs(expected).max() > 0.01
    assert_close(ad.grad(tn.compile(loss))(a, s), expected, 1e-11)
    assert_close(tn.compile(ad.grad(loss))(a, s), expected, 1e-11)
    columns = ad.hessian(loss)(a, s).to_numpy()
    direction = normal(0, 4, 4)
    assert_close(np.tensordot(columns, direction), ad.hvp(loss, a, direction, s), 1e-10)
