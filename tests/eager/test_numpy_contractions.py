"""`np.einsum` and `np.tensordot` of a tensor that records take every call that NumPy takes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tenferro as tn

A, B = np.arange(6, dtype=np.float32).reshape(2, 3) - 2, np.arange(12.0).reshape(3, 4)
CALLS = [
    lambda x: np.einsum("ij,jk", x, B, optimize=True),
    lambda x: np.einsum("ij,jk->ki", x, B.tolist(), optimize=["einsum_path", (0, 1)], out=None),
    lambda x: np.einsum(b"...j,->j...", x, 2),
    lambda x: np.einsum("ij->i", x, dtype=np.float64, order="F"),
    lambda x: np.einsum("ij,jk", x, B, dtype="float32", casting="same_kind"),
    lambda x: np.einsum("ij,jk", x, B > 3),
    lambda x: np.einsum(x, [30, 1], B, [1, 2]),
    lambda x: np.einsum(B, [0, 1], x, [..., 0], [1, ...]),
    lambda x: np.einsum(x, np.array([0, 1]), ()),
    lambda x: np.tensordot(a=x, b=B, axes=1),
    lambda x: np.tensordot(B, x, np.array([[0], [-1]])),
    lambda x: np.tensordot(x, [1, 2], np.int64(0)),
    lambda x: np.tensordot(x, A),
]


def recording(s):
    return tn.EagerTensor(tn.TypedTensor.from_numpy(A), s, requires_grad=True)


@pytest.fixture
def s():
    return tn.CpuBackend(kernels="numpy").session()


@pytest.mark.parametrize("f", CALLS)
def test_the_gradient_is_kept(f, s):
    # Each call is linear, so its gradient is its value at each unit matrix.
    slopes = [f(unit).sum() for unit in np.eye(6, dtype=np.float32).reshape(6, 2, 3)]
    x, xp = recording(s), tn.array_api.namespace(s)
    y = f(x)
    assert_allclose(np.asarray(y), f(A), strict=True)
    y.reduce_sum(None).backward()
    assert_allclose(np.ravel(x.grad), slopes)
    total = tn.array_api.lift(lambda x: xp.sum(f(x)))
    assert_allclose(np.ravel(tn.ad.grad(total)(x.value, s)), slopes)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: np.einsum("ij,jk", x, B, out=np.empty((2, 4))),
        lambda x: np.einsum("ij,jk", x, B.astype(object)),
        lambda x: np.einsum("ij,ij->i", x, x, dtype=bool, casting="unsafe"),
        lambda x: np.tensordot(x, B.astype(object), 1),
    ],
)
def test_numpy_answers_what_we_cannot(f, s):
    assert np.array_equal(f(recording(s)), f(A))


def test_operands_of_two_sessions(s):
    x, other = recording(s), recording(tn.CpuBackend().session())
    assert np.tensordot(x, other) == np.tensordot(A, A)
    np.tensordot(other.detach(), x).backward()
    assert_allclose(x.grad, A)


def test_bad_calls_raise_what_numpy_raises(s):
    with pytest.raises(ValueError, match="shape-mismatch"):
        np.tensordot(recording(s), B)
    with pytest.raises(TypeError, match="safe"):
        np.einsum("ij,jk", recording(s), B, dtype=np.float32)
