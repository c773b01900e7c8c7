import gc

import numpy as np
import pytest

import tenferro as tn
from ad.helpers import assert_close, normal, tensor
from linalg.helpers import BOTH, with_eigenvalues, with_singular_values
from tenferro import ad, krylov, linalg

N = 12
TIGHT = {"tol": 1e-13}


@pytest.fixture
def s():
    return tn.CpuBackend(kernels="numpy").session()


def hermitian(a, s):
    return a.add(a.transpose((1, 0), s).conj(s), s).mul(0.5, s)


def outer(u, v, s):
    """Free of the phase that u and v share."""
    return u.matmul(v.transpose((1, 0), s).conj(s), s)


def start_for(a):
    return normal(1, a.shape[1], 1, dtype=a.dtype.numpy)


def of_eigsh(a, s, **options):
    found = krylov.eigsh(hermitian(a, s).matmul, start_for(a), s, **TIGHT, **options)
    return [found.values, *(outer(x, x, s) for x in found.vectors)]


def of_eigs(a, s, **options):
    found = krylov.eigs(a.matmul, start_for(a), s, **TIGHT, **options)
    return [found.values, *(outer(x, x, s) for x in found.vectors)]


def of_svds(a, s, **options):
    u, values, v = krylov.svds(a.matmul, start_for(a), s, **TIGHT, **options)
    return [values, *(outer(*pair, s) for pair in zip(u, v, strict=True))]


def weighed(f):
    """A real loss that every entry of every result enters."""

    def loss(a, s):
        parts = [
            normal(i, *y.shape, dtype=y.dtype.numpy).vdot(y, s).real(s)
            for i, y in enumerate(f(a, s))
        ]
        return tn.stack(parts, 0, s).reduce_sum(0, s)

    return loss


def difference(f, a, da, s, step=1e-5):
    above, below = (f(a.add(da.mul(h, s), s), s) for h in (step, -step))
    return tn.tree.map(lambda x, y: x.sub(y, s).div(2 * step, s), above, below)


CASES = [
    (of_eigsh, (N, N), {"k": 1}),
    (of_eigsh, (N, N), {"k": 3, "which": "largest"}),
    (of_eigsh, (N, N), {"k": 3, "which": "magnitude"}),
    (of_eigs, (N, N), {"k": 1}),
    (of_eigs, (N, N), {"k": 3, "which": "real"}),
    (of_svds, (N, 7), {"k": 1}),
    (of_svds, (7, N), {"k": 3}),
]


@pytest.mark.parametrize("dtype", BOTH)
@pytest.mark.parametrize(("solve", "shape", "options"), CASES)
def test_both_modes_against_finite_differences(solve, shape, options, dtype, s):
    a, da = normal(3, *shape, dtype=dtype), normal(4, *shape, dtype=dtype)

    def f(a, s):
        return solve(a, s, **options)

    for found, expected in zip(ad.jvp(f, a, da, s)[1], difference(f, a, da, s), strict=True):
        assert_close(found, expected, 1e-6)
    slope = ad.grad(weighed(f))(a, s).vdot(da, s).real(s)
    assert_close(slope, difference(weighed(f), a, da, s), 1e-6)


@pytest.mark.parametrize("dtype", BOTH)
@pytest.mark.parametrize("solve", [of_eigsh, of_eigs, of_svds])
def test_second_derivatives(solve, dtype, s):
    a, da = normal(3, 6, 6, dtype=dtype), normal(4, 6, 6, dtype=dtype)
    loss = weighed(lambda a, s: solve(a, s, k=2))
    expected = difference(ad.grad(loss), a, da, s, 1e-6)
    assert_close(ad.hvp(loss, a, da, s), expected, 1e-5)
    assert_close(
        ad.grad(lambda a, s: ad.grad(loss)(a, s).vdot(da, s).real(s))(a, s), expected, 1e-5
    )


@pytest.mark.parametrize("solve", [of_eigsh, of_eigs])
def test_the_sum_over_a_repeated_value_is_smooth(solve, s):
    a, da = with_eigenvalues([-3, -3, *np.linspace(-1, 2, N - 2)]), normal(4, N, N)

    def f(a, s):
        values, first, second = solve(a, s, k=2)
        return [values.reduce_sum(0, s), *[first.add(second, s)] * (solve is of_eigsh)]

    slope = ad.grad(weighed(f))(a, s).vdot(da, s)
    assert_close(slope, difference(weighed(f), a, da, s), 1e-6)


def test_a_repeated_value_that_k_cuts(s):
    a, da = with_eigenvalues([-3, -3, *np.linspace(-1, 2, N - 2)]), normal(4, N, N)
    slope = ad.grad(lambda t, s: of_eigsh(a.mul(t, s), s)[0].reduce_sum(0, s))(tensor(1.0), s)
    assert_close(slope, -3)
    assert_close(ad.jvp(of_eigsh, a, a, s)[1][0], [-3])
    with pytest.raises(tn.NumericalError, match=r"^eigsh: .*raise k if that value is repeated"):
        ad.jvp(of_eigsh, a, da, s)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
@pytest.mark.parametrize("solve", [of_eigsh, of_eigs, of_svds])
def test_derivatives_at_extreme_scales(solve, scale, s):
    a = normal(3, N, N)
    loss = weighed(lambda a, s: solve(a, s, k=2)[1:])
    assert_close(ad.grad(loss)(a.mul(scale, s), s).mul(scale, s), ad.grad(loss)(a, s), 1e-9)


@pytest.mark.parametrize("solve", [of_eigsh, of_eigs, of_svds])
def test_single_precision_follows_double(solve, s, monkeypatch):
    a = with_singular_values([5, 3, *np.linspace(1, 0.1, N - 2)], N, N)
    loss = weighed(lambda a, s: solve(a, s, k=2))
    expected = ad.grad(loss)(a, s)
    monkeypatch.setitem(TIGHT, "tol", None)
    assert_close(ad.grad(loss)(a.cast(tn.float32, s), s), expected, 5e-3)


def test_the_start_has_no_derivative_and_may_be_the_answer(s):
    a, da = with_eigenvalues(np.arange(N * 1.0)), normal(4, N, N)

    def f(a, s):
        start = linalg.eigh(hermitian(a, s), s).vectors.slice((0, 0), (N, 1), s)
        (x,) = krylov.eigsh(hermitian(a, s).matmul, start, s, confined=True).vectors
        return outer(x, x, s)

    assert_close(ad.jvp(f, a, da, s)[1], difference(f, a, da, s), 1e-6)
    by_start = ad.grad(lambda x, s: krylov.eigsh(a.matmul, x, s).values.reduce_sum(0, s))
    assert not by_start(start_for(a), s).to_numpy().any()


def test_reverse_mode_keeps_no_iterate(s):
    n = 301
    diagonal = tensor(np.linspace(0, 1, n))

    def f(diagonal, s):
        found = krylov.eigsh(lambda x, s: x.mul(diagonal, s), normal(0, n), s)
        assert found.steps > 100
        return found.vectors[0]

    kept = ad.vjp(f, diagonal, s)
    alive = [x for x in gc.get_objects() if type(x) is tn.TypedTensor and x.size % n == 0 < x.size]
    assert sum(x.size for x in alive) < 10 * n
    del kept


@pytest.mark.parametrize("solve", [of_eigsh, of_eigs, of_svds])
def test_vmap_solves_each_example(solve, s):
    batch = normal(3, 6, 6, 2)
    gradient = ad.grad(weighed(solve))
    expected = np.stack([gradient(a, s).to_numpy() for a in batch.unstack(2, s)], 2)
    assert_close(tn.vmap(gradient)(batch, s), expected, 1e-9)
    whole = ad.grad(lambda a, s: tn.vmap(weighed(solve))(a, s).reduce_sum(0, s))
    assert_close(whole(batch, s), expected, 1e-9)


@pytest.mark.parametrize("solve", [of_eigsh, of_eigs, of_svds])
def test_a_trace_is_refused_but_a_compiled_operator_works(solve, s):
    a = hermitian(normal(3, 6, 6), s)
    name = solve.__name__.removeprefix("of_")
    with pytest.raises(tn.UnsupportedError, match=f"^{name}: .*compile the operator"):
        tn.compile(solve)(a, s)
    with pytest.raises(tn.UnsupportedError, match="compile the operator"):
        tn.scan(lambda a, x, s: (a, solve(a, s)), a, tensor([1, 2]), s)
    product = tn.compile(lambda a, x, s: a.matmul(x, s))

    def value(a, s):
        found = getattr(krylov, name)(lambda x, s: product(a, x, s), start_for(a), s)
        return [found.s if name == "svds" else found.values]

    expected = ad.grad(weighed(lambda a, s: solve(a, s)[:1]))(a, s)
    assert_close(ad.grad(weighed(value))(a, s), expected, 1e-8)


@pytest.mark.parametrize("name", ["eigsh", "eigs", "svds"])
def test_eager_tensors(name, s):
    matrix = with_eigenvalues(np.arange(1.0, 7))
    a, start = tn.EagerTensor(matrix, s, requires_grad=True), tn.EagerTensor(start_for(matrix), s)
    options = {} if name == "svds" else {"which": "magnitude"}
    found = getattr(krylov, name)(lambda x, s: a @ x, start, s, **options)
    values, (vector,) = (found.s, found.v) if name == "svds" else found[:2]
    assert type(values) is type(vector) is tn.EagerTensor
    values.real().reduce_sum(0).backward()
    top = np.linalg.eigh(matrix.to_numpy())[1][:, -1]
    assert_close(a.grad.to_numpy(), np.outer(top, top), 1e-9)
