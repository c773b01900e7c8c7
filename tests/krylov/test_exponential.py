import tracemalloc

import numpy as np
import pytest
from scipy.linalg import expm, expm_frechet

import tenferro as tn
from krylov.problems import (
    DTYPES,
    default_tol,
    error,
    hermitian,
    normal,
    symmetrized,
    tensor,
    times,
)
from tenferro import ad
from tenferro.krylov import expm_multiply
from tiny_backend import TinyBackend


@pytest.fixture
def s():
    with tn.CpuBackend(kernels="numpy").session() as session:
        yield session


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("is_hermitian", [False, True])
@pytest.mark.parametrize("t", [1e-3, -1, 30])
def test_against_the_dense_exponential(dtype, is_hermitian, t, s):
    a = hermitian(0, 90, dtype) if is_hermitian else normal(0, 90, 90, dtype=dtype) / 9
    x, t = normal(1, 90, dtype=dtype), t * 1j if np.dtype(dtype).kind == "c" else t
    found = expm_multiply(times(a), tensor(x), t, s, hermitian=is_hermitian)
    assert error(found, expm(t * a.astype(complex)) @ x) < 2 * default_tol(dtype)


def hopping(size):
    return np.eye(size, k=1) + np.eye(size, k=-1)


@pytest.mark.parametrize(
    ("a", "t"),
    [
        pytest.param(hopping(100) - 2 * np.eye(100), 3000, id="stiff"),
        pytest.param(hopping(100) - 600 * np.eye(100), 1, id="decaying"),
        pytest.param(hopping(100) + 0j, 2j * np.pi, id="a defect that cancels"),
        pytest.param(hopping(100) + 1000 * np.eye(100) + 0j, 200j, id="long"),
        pytest.param(np.eye(100, k=-1), 40, id="nilpotent"),
        pytest.param(np.eye(100, k=-1) - np.eye(100), 60, id="advection"),
    ],
)
@pytest.mark.parametrize("tol", [1e-4, 1e-10])
def test_hard_cases_meet_the_tolerance(a, t, tol, s):
    x = np.eye(100, dtype=a.dtype)[0]
    assert error(expm_multiply(times(a), tensor(x), t, s, tol=tol), expm(t * a) @ x) < 2 * tol


@pytest.mark.parametrize("of_a", [1e-200, 1e200])
@pytest.mark.parametrize("of_x", [1e-200, 1e200])
def test_extreme_scales(of_a, of_x, s):
    a, da, x = hermitian(0, 40), normal(2, 40, 40), normal(1, 40)

    def f(a, s):
        return expm_multiply(times(a), tensor(x * of_x), 2 / of_a, s)

    y, dy = ad.jvp(f, tensor(a * of_a), tensor(da * of_a * 1e-30), s)
    assert error(y, expm(2 * a) @ x * of_x) < 1e-10
    assert error(dy, expm_frechet(2 * a, 2 * da)[1] @ x * of_x * 1e-30) < 1e-9


def test_the_ends_of_the_range(s):
    a = times(np.diag([1.0, 1.001]))
    expected = np.exp(np.array([1000, 1001]) + np.log(1e-300))
    assert error(expm_multiply(a, tensor([1e-300] * 2), 1000, s), expected) < 1e-11
    assert not expm_multiply(a, tensor([1.0, 1]), -1e6, s).to_numpy().any()
    with pytest.raises(tn.NumericalError, match="expm_multiply: the result overflows"):
        expm_multiply(a, tensor([1.0, 1]), 1000, s)


def test_invariant_subspaces_and_zeros(s):
    a, x = times(np.diag([1.0, 2, 3])), np.array([1.0, 0, 1])
    assert error(expm_multiply(a, tensor(x), 5, s), np.exp([5, 0, 15]) * x) < 1e-13
    assert error(expm_multiply(a, tensor(x), 0, s), x) < 1e-15
    assert error(expm_multiply(lambda x, s: x.mul(0, s), tensor(x), 1, s), x) < 1e-15
    assert not expm_multiply(a, tensor(0 * x), 1, s).to_numpy().any()
    h = hermitian(0, 20, complex)
    values, vectors = np.linalg.eigh(h)
    still = times(h - values[0] * np.eye(20))
    found = expm_multiply(still, tensor(vectors[:, 0]), 1j, s, hermitian=True)
    assert error(found, vectors[:, 0]) < 1e-14


def test_a_tree_and_its_gradient_on_another_backend():
    def position(k, s):
        start = s.upload(tensor(1.0)), s.upload(tensor(0.0))
        return expm_multiply(lambda x, s: (x[1], x[0].mul(k, s).neg(s)), start, 1.5, s)[0]

    with TinyBackend().session() as s:
        value, gradient = ad.value_and_grad(position)(s.upload(tensor(4.0)), s)
        assert (s.item(value), s.item(gradient)) == pytest.approx((np.cos(3), -np.sin(3) * 3 / 8))


def test_bad_input(s):
    a, x = times(normal(0, 50, 50)), tensor(np.ones(50))
    for kind, message, arguments, options in [
        (tn.InvalidArgumentError, "x must be finite", (a, x.mul(np.nan, s), 1), {}),
        (tn.InvalidArgumentError, "t must be finite", (a, x, np.inf), {}),
        (tn.DTypeMismatchError, "t is complex", (a, x, 1j), {}),
        (tn.DTypeMismatchError, "t is float32", (a, x, tensor(np.float32(1))), {}),
        (tn.ShapeMismatchError, "t must have rank 0", (a, x, x), {}),
        (tn.NumericalError, "the operator gave inf", (lambda x, s: x.div(0, s), x, 1), {}),
        (tn.NumericalError, "the operator is not Hermitian", (a, x, 1), {"hermitian": True}),
        (tn.NumericalError, "after 5 steps .* residual of", (a, x, 1), {"max_steps": 5}),
    ]:
        with pytest.raises(kind, match=f"expm_multiply: {message}"):
            expm_multiply(*arguments, s, **options)
    with pytest.raises(tn.UnsupportedError, match=r"expm_multiply: .*compile the operator"):
        tn.compile(lambda x, s: expm_multiply(a, x, 1, s))(x, s)


def test_a_few_steps_without_convergence(s):
    a, x = hermitian(0, 50), normal(1, 50)
    found = expm_multiply(times(a), tensor(x), 1, s, max_steps=6, must_converge=False)
    assert 1e-6 < error(found, expm(a) @ x) < 1e-2


@pytest.mark.parametrize("dtype", DTYPES[:2])
@pytest.mark.parametrize("is_hermitian", [False, True])
def test_derivatives_match_finite_differences(dtype, is_hermitian, s):
    def f(p, s):
        a, x, t = p
        operator = times(symmetrized(a, s) if is_hermitian else a)
        return expm_multiply(operator, x, t, s, hermitian=is_hermitian, tol=1e-14)

    point = [tensor(normal(3, *shape, dtype=dtype) / 3) for shape in ((3, 3), (3,), ())]
    ad.check_grads(f, point, s)


def test_a_third_derivative(s):
    def f(c, s):
        return expm_multiply(lambda x, s: x.mul(c, s), tensor(3.0), 2, s)

    assert ad.grad(ad.grad(ad.grad(f)))(tensor(0.5), s).item() == pytest.approx(24 * np.e)


@pytest.mark.parametrize(
    ("a", "t", "x"),
    [
        pytest.param(hermitian(0, 60, complex), 50j, normal(1, 60) + 0j, id="many steps"),
        pytest.param(hopping(60) - 2 * np.eye(60), 400, normal(1, 60), id="stiff"),
        pytest.param(normal(0, 60, 60) / 7, 25, normal(1, 60), id="not normal"),
        pytest.param(np.diag(np.linspace(-9, 0, 60)), 9, np.eye(60)[40], id="an eigenvector"),
    ],
)
def test_both_modes_match_the_dense_frechet_derivative(a, t, x, s):
    def f(a, s):
        return expm_multiply(times(a), tensor(x), t, s)

    da, dy = normal(2, 60, 60, dtype=a.dtype), normal(3, 60, dtype=a.dtype)
    assert error(ad.jvp(f, tensor(a), tensor(da), s)[1], expm_frechet(t * a, t * da)[1] @ x) < 1e-8
    expected = expm_frechet((t * a).conj().T, np.outer(dy, x.conj()))[1] * np.conj(t)
    assert error(ad.vjp(f, tensor(a), s)[1](tensor(dy), s), expected) < 1e-9


def test_vmap_and_jacobian(s):
    a, x, ts = normal(0, 4, 4), normal(1, 4), [0.0, 0.5, 2.0]
    found = tn.vmap(lambda t, s: expm_multiply(times(a), tensor(x), t, s))(tensor(ts), s)
    assert error(found, np.stack([expm(t * a) @ x for t in ts], -1)) < 1e-12
    found = ad.hessian(lambda a, s: expm_multiply(times(a), tensor(x[:2]), 1, s).norm(None, s))
    dense = ad.hessian(lambda a, s: times(tn.linalg.expm(a, s))(tensor(x[:2]), s).norm(None, s))
    assert error(found(tensor(a[:2, :2]), s), dense(tensor(a[:2, :2]), s).to_numpy()) < 1e-10


def test_a_gradient_keeps_few_vectors(s):
    d, t = np.linspace(-1, 1, 3000) + 0j, 300j

    def f(d, s):
        y = expm_multiply(lambda x, s: x.mul(d, s), d.full_like(1, s), t, s, hermitian=True)
        return y.reduce_sum(None, s).real(s)

    ad.grad(f)(tensor(d[:2]), s)
    tracemalloc.start()
    gradient = ad.grad(f)(tensor(d), s)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert error(gradient, np.conj(t * np.exp(t * d))) < 1e-9
    assert peak < 100 * d.nbytes


def test_an_operator_that_gathers_and_scans(s):
    order = tensor(np.array([2, 0, 1]))

    def f(c, s):
        def operator(x, s):
            def body(total, entry, s):
                return (total.mul(c, s).add(entry, s),) * 2

            return tn.scan(body, tensor(0.0), x.take(order, 0, s), s)[1]

        return expm_multiply(operator, tensor([1.0, 2, 3]), 0.5, s, tol=1e-14)

    ad.check_grads(f, tensor(0.3), s)
