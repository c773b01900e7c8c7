import numpy as np
import pytest

import tenferro as tn
from ad.helpers import assert_close, normal, tensor
from tenferro import ad, linalg

from .helpers import with_eigenvalues


def multiplying(a):
    return lambda x, s: a.batch_matmul(x.flatten(s), s).reshape(x.shape, s)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex128])
@pytest.mark.parametrize(("which", "value"), [("smallest", -1), ("largest", 2)])
def test_an_end_of_a_dense_spectrum_through_restarts(which, value, dtype, s):
    a = tensor(with_eigenvalues(np.linspace(-1, 2, 120), dtype), dtype)
    found = linalg.lanczos(multiplying(a), normal(5, 4, 5, 6, dtype=dtype), s, which=which)
    eps, vector = np.finfo(dtype).eps, found.vector.host_data()
    assert found.steps > 32 and found.vector.shape == (4, 5, 6)
    assert_close(found.value, value, 100 * eps)
    assert_close(np.linalg.norm(vector), 1, 100 * eps)
    assert_close(np.linalg.norm(a.to_numpy() @ vector - value * vector), found.residual, 100 * eps)
    assert found.residual < 2 * eps ** (2 / 3)


@pytest.mark.parametrize("factor", [1, 0, 1e-200, 1e200])
def test_a_multiple_of_the_identity(factor, s):
    found = linalg.lanczos(lambda x, s: x.mul(factor, s), normal(0, 9), s)
    assert (found.value.item(), found.steps) == (pytest.approx(factor, rel=1e-15, abs=0), 1)


def test_a_budget_of_steps(s):
    a, start = with_eigenvalues(np.arange(50.0)), normal(3, 50)
    with pytest.raises(tn.NumericalError, match=r"^lanczos: .*after 4 steps"):
        linalg.lanczos(multiplying(a), start, s, max_steps=4)
    value, vector, _, steps = linalg.lanczos(
        multiplying(a), start, s, max_steps=4, must_converge=False
    )
    assert steps == 4
    assert_close(value, vector.dot(multiplying(a)(vector, s), s))


def test_only_the_first_derivative_of_the_value_exists(s):
    a = with_eigenvalues([-2, 0, 1, 3], np.complex128)
    # Starting at the answer, differentiating the iteration would give nothing.
    start = linalg.eigh(a, s).vectors.take(0, 1, s)

    def pair(a, s):
        return linalg.lanczos(multiplying(a), start, s)[:2]

    def value(a, s):
        return pair(a, s)[0]

    assert_close(ad.grad(value)(a, s), np.outer(start, np.conj(start)))
    slope, turn = ad.jvp(pair, a, a, s)[1]
    assert_close(slope, -2)
    assert np.isnan(turn).all()
    with pytest.raises(tn.UnsupportedError, match="not the vector"):
        ad.grad(lambda a, s: pair(a, s)[1].real(s).reduce_sum(0, s))(a, s)
    with pytest.raises(tn.UnsupportedError, match="first derivative only"):
        ad.hvp(value, a, a, s)


@pytest.mark.parametrize("options", [{}, {"max_steps": 2, "must_converge": False}])
@pytest.mark.parametrize(
    "rows",
    [
        [[0, 2], [1, 0]],
        [[1, 1j], [1j, 2]],
        [[1j]],
        np.diag(np.arange(99.0)) + np.eye(99, k=1) / 100,
    ],
)
def test_an_operator_that_is_not_hermitian(rows, options, s):
    a = tensor(rows)
    with pytest.raises(tn.NumericalError, match=r"^lanczos: the operator is not Hermitian"):
        linalg.lanczos(multiplying(a), normal(0, len(rows), dtype=a.dtype.numpy), s, **options)


@pytest.mark.parametrize("dtype", [np.float32, np.complex64, np.complex128])
def test_a_start_whose_image_is_rounding_alone(dtype, s):
    a = tensor(with_eigenvalues(np.arange(60.0), dtype), dtype)
    found = linalg.lanczos(multiplying(a), linalg.eigh(a, s).vectors.take(0, 1, s), s)
    assert abs(found.value.item()) < 600 * np.finfo(dtype).eps


@pytest.mark.parametrize("options", [{}, {"max_steps": 8, "must_converge": False}])
def test_an_operator_in_single_precision_gives_its_true_residual(options, s):
    a = tensor(with_eigenvalues([-2, *np.linspace(-1, 2, 99)], np.float32), np.float32)

    def operator(x, s):
        return multiplying(a)(x.cast(tn.float32, s), s).cast(tn.float64, s)

    value, vector, residual, _ = linalg.lanczos(operator, normal(0, 100), s, **options)
    true = operator(vector, s).sub(vector.mul(value, s), s).norm(None, s).item()
    assert residual == pytest.approx(true, rel=1e-3)
    assert abs(value.item() + 2) < max(residual, 1e-6)
