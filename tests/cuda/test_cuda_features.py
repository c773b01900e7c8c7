"""What is built on ops and transforms, on CUDA, against NumPy and SciPy."""

import numpy as np
import pytest
import scipy.linalg
import scipy.special

import tenferro as tn
from tenferro import ad, array_api, factorize, krylov
from tenferro.named import Axis, axes
from tests.cuda.test_cuda_kernels import get, put

MATRIX = np.random.default_rng(0).normal(size=(6, 6)) + 6 * np.eye(6)
SYMMETRIC, VECTOR = MATRIX + MATRIX.T, np.linspace(1, 2, 6)


def times(a):
    return lambda x, s: tn.einsum("ij,j->i", [a, x], s)


def check(found, expected, s):
    np.testing.assert_allclose(get(found, s), expected, atol=1e-9 * np.abs(expected).max())


def test_an_eigenvalue_and_its_gradient(s):
    def lowest(a, s):
        return krylov.eigsh(times(a), put(VECTOR, s), s).values.reduce_sum(None, s)

    value, gradient = ad.value_and_grad(lowest)(put(SYMMETRIC, s), s)
    values, vectors = np.linalg.eigh(SYMMETRIC)
    check(value, values[0], s)
    check(gradient, np.outer(vectors[:, 0], vectors[:, 0]), s)


def test_the_other_spectra(s):
    operator, start = times(put(MATRIX, s)), put(VECTOR, s)
    check(krylov.eigs(operator, start, s).values.abs(s), abs(np.linalg.eigvals(MATRIX)).max(), s)
    check(krylov.svds(operator, start, s).s, np.linalg.svdvals(MATRIX)[0], s)


@pytest.mark.parametrize(("solver", "a"), [(krylov.cg, SYMMETRIC), (krylov.gmres, MATRIX)])
def test_linear_systems(s, solver, a):
    check(solver(times(put(a, s)), put(VECTOR, s), s).x, np.linalg.solve(a, VECTOR), s)


def test_an_exponential(s):
    found = krylov.expm_multiply(times(put(MATRIX, s)), put(VECTOR, s), 0.1, s)
    check(found, scipy.linalg.expm(0.1 * MATRIX) @ VECTOR, s)


def test_factorizations_by_legs(s):
    legs = MATRIX.reshape(2, 3, 2, 3, order="F")
    a, (u, values, vh) = put(legs, s), np.linalg.svd(MATRIX)
    cut = factorize.svd("abcd->abx,xcd", a, s, max_rank=2)
    nearest = (u[:, :2] * values[:2] @ vh[:2]).reshape(legs.shape, order="F")
    check(tn.einsum("abx,x,xcd->abcd", list(cut[:3]), s), nearest, s)
    check(factorize.polar("abcd->abx,xcd", a, s)[0].reshape((6, 6), s), u @ vh, s)
    check(factorize.expm("abcd->ab,cd", a, s).reshape((6, 6), s), scipy.linalg.expm(MATRIX), s)


class Row(Axis): ...


class Inner(Axis): ...


class Column(Axis): ...


def test_named_axes_under_transforms(s):
    def loss(x, y, s):
        product = axes(Inner).between(x, y).contract(s)
        return axes(Row).of(axes(Column).of(product).logsumexp(s)).sum(s).scalar()

    x, y = axes(Row, Inner).label(put(MATRIX, s)), axes(Column, Inner).label(put(SYMMETRIC, s))
    gradient = tn.compile(ad.grad(loss))(x, y, s).ordered(axes(Row, Inner), s)
    check(gradient, scipy.special.softmax(MATRIX @ SYMMETRIC.T, 1) @ SYMMETRIC, s)


def test_the_array_api(s):
    xp = array_api.namespace(s)

    def residual(a):
        x = xp.linalg.solve(a, xp.asarray(VECTOR))
        return xp.sum(xp.where(x > 0, x[::-1] ** 2, 0.0))

    a, x = xp.asarray(MATRIX), np.linalg.solve(MATRIX, VECTOR)
    check(residual(a).value, np.where(x > 0, x[::-1] ** 2, 0).sum(), s)
    pulled = np.linalg.solve(MATRIX.T, 2 * x * (x > 0)[::-1])
    check(ad.grad(array_api.lift(residual))(a.value, s), -np.outer(pulled, x), s)
    check(xp.reshape(a, (-1,))[xp.asarray([1, -2])].value, MATRIX.ravel()[[1, -2]], s)
    check(xp.sort(a[a > 1]).value, np.sort(MATRIX[MATRIX > 1]), s)
    check(xp.from_dlpack(a.value).value, MATRIX, s)
    check(xp.from_dlpack(MATRIX).value, MATRIX, s)
