"""Ops that are composed from other ops, against NumPy."""

import numpy as np
import pytest

import tenferro as tn
from tenferro import TypedTensor

tensor = TypedTensor.from_numpy


def draw(*shape, imaginary=False):
    real, imag = np.random.default_rng(shape).normal(size=(2, *shape))
    return np.asarray(real + 1j * imag if imaginary else real)


def close(x, expected):
    np.testing.assert_allclose(x.to_numpy(), expected, rtol=1e-12, strict=True)


@pytest.mark.parametrize("order", [0, 1, 2, 3, 0.5, -1, np.inf, -np.inf])
def test_norms(order, s):
    a = draw(4, 5, imaginary=True)
    a[0, 0] = 0
    with np.errstate(divide="ignore"):
        expected = np.linalg.norm(a, order, axis=0, keepdims=True)
    for scale in (1, 1e200, 1e-200):
        found = tensor(a * scale).norm(0, s, ord=order, keepdims=True)
        close(found, expected * (scale if order else 1))


def test_statistics(s):
    a = draw(3, 7, imaginary=True)
    close(tensor(a).reduce_var(1, s, ddof=1), a.var(1, ddof=1))
    close(tensor(a).reduce_std(None, s, keepdims=True), a.std(keepdims=True))
    for rows in (a, a.real, a.real[0]):
        close(tensor(rows).cov(s), np.cov(rows))
        close(tensor(rows).corrcoef(s), np.corrcoef(rows))
    close(tensor(a.real * 1e200).corrcoef(s), np.corrcoef(a.real))
    assert TypedTensor.from_list([-1000, 1000], tn.float16).reduce_std(0, s).item() == 1000


@pytest.mark.parametrize(
    ("left", "right"), [((2, 3), (4, 2)), ((3,), (2, 1, 2)), ((), (2,)), ((0, 2), (2, 2))]
)
def test_kron(left, right, s):
    a, b = draw(*left), draw(*right)
    close(tensor(a).kron(tensor(b), s), np.kron(a, b))


def test_kron_at_the_highest_rank(s):
    x = tensor(draw(2, 3)).reshape((2, *(1,) * 62, 3), s)
    close(x.kron(x, s).reshape((4, 9), s), np.kron(draw(2, 3), draw(2, 3)))


@pytest.mark.parametrize(
    ("left", "right", "equation"),
    [
        ((2, 3, 5), (3, 4, 5), "mkb,knb->mnb"),
        ((2, 3), (3, 4, 5), "mk,knb->mnb"),
        ((2, 3, 5), (3, 4), "mkb,kn->mnb"),
        ((2, 3, 6, 1), (3, 4, 5), "mkab,knb->mnab"),
        ((3,), (3, 4, 5), "k,knb->nb"),
        ((2, 3, 5), (3,), "mkb,k->mb"),
        ((3,), (3,), "k,k->"),
    ],
)
def test_batch_matmul(left, right, equation, s):
    a, b = draw(*left), draw(*right)
    close(tensor(a).batch_matmul(tensor(b), s), np.einsum(equation, a, b))


def test_other_products(s):
    a, b, v = draw(2, 3, imaginary=True), draw(3, 2, 4, imaginary=True), draw(3, imaginary=True)
    for axes in (0, 1, ([0, 1], [1, 0]), (-1, 0)):
        close(tensor(a).tensordot(tensor(b), axes, s), np.tensordot(a, b, axes))
    close(tensor(a).vdot(tensor(a + 1), s), np.vdot(a, a + 1))
    close(tensor(v).dot(tensor(v), s), v @ v)
    close(tensor(v).outer(tensor(a[0]), s), np.outer(v, a[0]))


def test_complex_parts(s):
    a = draw(5, imaginary=True)
    x = tensor(a)
    close(tn.polar(x.abs(s), x.angle(s), s), a)
    close(tn.complex(x.real(s), x.imag(s), s), a)
    close(tensor(a.real).angle(s), np.angle(a.real))


def test_values_that_are_not_finite(s):
    a = np.array([[np.nan, np.inf, 1], [-np.inf, 1 + 1e-6, 1e308]])
    x = tensor(a)
    close(x.nan_to_num(s, nan=7), np.nan_to_num(a, nan=7))
    column, row = a.reshape(-1, 1), a.ravel()
    for equal_nan in (False, True):
        found = tensor(column).isclose(tensor(row), s, equal_nan=equal_nan)
        assert found.to_list() == np.isclose(column, row, equal_nan=equal_nan).tolist()
        assert x.allclose(x, s, equal_nan=equal_nan) is equal_nan
    report = x.nonfinite_report(s)
    assert report[:2] == (1, 2)
    assert report.nan_indices.to_list() == [[0, 0]]
    assert report.inf_indices.to_list() == [[1, 0], [0, 1]]
