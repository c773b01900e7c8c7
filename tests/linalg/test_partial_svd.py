"""A few triplets of a large matrix, which the CPU finds by iterating."""

import numpy as np
import pytest

import tenferro as tn
from tenferro import ad, linalg
from tenferro_cpu import scipy_partial_svd
from tenferro_typed.primitives.linalg import partial_svd

SIDE, RANK = 384, 6
_K = np.arange(SIDE)
SPECTRA = {
    "decaying": 0.7**_K,
    "multiplets": 0.3 ** (_K // 4),
    "all equal": np.ones(SIDE),
    "one barely above the others": 1 + 1e-9 * (_K == 0),
    "rank 3": (_K < 3) / (1 + _K),
    "rank 15": (_K < 15) / (1 + _K),
    "falling evenly": np.linspace(1, 0, SIDE),
    "zero": np.zeros(SIDE),
}
tensor = tn.TypedTensor.from_numpy


@pytest.fixture
def s():
    with tn.CpuBackend(threads=1).session() as session:
        yield session


def with_values(values, dtype=np.float64, shape=(SIDE, SIDE)):
    """A matrix between two reflections, which are quick to make."""
    rng, a = np.random.default_rng(0), np.zeros(shape, complex)
    np.fill_diagonal(a, values)
    for _ in range(2):
        x = rng.normal(size=(len(a), 2)) @ [1, 1j * (np.dtype(dtype).kind == "c")]
        a = (a - 2 * np.outer(x, x.conj() @ a) / np.vdot(x, x)).T
    return (a if np.dtype(dtype).kind == "c" else a.real).astype(dtype)


def check(a, spectrum, found, scale=1):
    u, values, vh = (x.to_numpy() for x in found[:3])
    a, values, tol = a / scale, values / scale, 100 * float(np.finfo(a.dtype).eps)
    for x, expected in (
        (values, spectrum[:RANK]),
        (a @ vh.conj().T, u * values),
        (u.conj().T @ a, values[:, None] * vh),
        (u.conj().T @ u, np.eye(RANK)),
        (vh @ vh.conj().T, np.eye(RANK)),
    ):
        np.testing.assert_allclose(x, expected, rtol=0, atol=tol)
    if scale == 1:
        assert found.discarded.item() ** 0.5 == pytest.approx(
            np.linalg.norm(spectrum[RANK:]), rel=tol, abs=tol
        )


@pytest.mark.parametrize("name", SPECTRA)
def test_any_spectrum(s, name):
    for a in (with_values(SPECTRA[name]), np.diag(SPECTRA[name])):
        check(a, SPECTRA[name], linalg.truncated_svd(tensor(a), s, max_rank=RANK))
    iterated = scipy_partial_svd.partial_svd(with_values(SPECTRA[name]), RANK) is not None
    assert iterated == (name not in ("falling evenly", "zero"))


@pytest.mark.parametrize("dtype", [np.float32, np.complex64, np.complex128])
@pytest.mark.parametrize("shape", [(SIDE, 500), (500, SIDE)])
def test_dtypes_and_shapes(s, dtype, shape):
    a = with_values(SPECTRA["decaying"], dtype, shape)
    assert scipy_partial_svd.partial_svd(a, RANK) is not None
    check(a, SPECTRA["decaying"], linalg.truncated_svd(tensor(a), s, max_rank=RANK))


@pytest.mark.parametrize("scale", [1e-300, 1e-200, 1e200, 1e308])
def test_scales(s, scale):
    a = with_values(SPECTRA["decaying"]) * scale
    check(a, SPECTRA["decaying"], linalg.truncated_svd(tensor(a), s, max_rank=RANK), scale)


def test_nan_is_refused(s):
    with pytest.raises(tn.NumericalError, match=r"^truncated_svd: .*NaN"):
        linalg.truncated_svd(tensor(np.full((SIDE, SIDE), np.nan)), s, max_rank=RANK)


@pytest.mark.parametrize(
    ("options", "rank"),
    [
        ({"keep_degenerate": True}, 4),
        ({"keep_degenerate": True, "max_rank": 8}, 8),
        ({"rtol": 0.5}, 4),
        # The first four leave a share of 0.09, and each of the next four has 0.0205.
        ({"max_discarded": 0.091}, 4),
        ({"max_discarded": 0.089}, 5),
        ({"max_discarded": 1e-3}, RANK),
    ],
)
def test_options_count_the_values_that_are_not_computed(s, options, rank):
    spectrum = SPECTRA["multiplets"]
    found = linalg.truncated_svd(tensor(with_values(spectrum)), s, **{"max_rank": RANK} | options)
    assert found.s.shape == (rank,)
    assert found.discarded.item() == pytest.approx(np.sum(spectrum[rank:] ** 2), rel=1e-12)


@pytest.mark.parametrize(("name", "dtype"), [("decaying", np.complex128), ("rank 3", np.float64)])
def test_the_derivative_is_that_of_the_whole_svd(s, monkeypatch, name, dtype):
    a = tensor(with_values(SPECTRA[name], dtype))
    weights = tensor(np.random.default_rng(1).normal(size=a.shape).astype(dtype))

    def loss(x, s):
        u, values, vh, discarded = linalg.truncated_svd(x, s, max_rank=RANK)
        product = u.mul(values.square(s).cast(x.dtype, s), s).matmul(vh, s)
        return product.vdot(weights, s).real(s).add(discarded, s)

    found = ad.grad(loss)(a, s).to_numpy()
    monkeypatch.setattr("tenferro.linalg._truncated_svd._PARTIAL_SIDE", SIDE + 1)
    np.testing.assert_allclose(found, ad.grad(loss)(a, s).to_numpy(), rtol=0, atol=1e-10)


def test_transforms_give_the_same_vectors(s):
    def left(x, s):
        return linalg.truncated_svd(x, s, max_rank=RANK).u

    a = with_values(SPECTRA["decaying"])
    expected = left(tensor(a), s).to_numpy()
    np.testing.assert_array_equal(tn.compile(left)(tensor(a), s).to_numpy(), expected)
    batch = tn.vmap(left)(tensor(np.stack([a.T, a], -1)), s)
    np.testing.assert_array_equal(batch.to_numpy()[..., 1], expected)


def test_the_decomposition_serves_other_backends(s):
    a = np.random.default_rng(0).normal(size=(7, 5, 2))
    u, values, vh, rest = (x.to_numpy() for x in partial_svd.decomposition(s, tensor(a), count=2))
    exact = np.linalg.svdvals(a[..., 1])
    np.testing.assert_allclose(
        u[..., 1].T @ a[..., 1] @ vh[..., 1].T, np.diag(exact[:2]), atol=1e-14
    )
    np.testing.assert_allclose([*values[:, 1], rest[1]], [*exact[:2], np.linalg.norm(exact[2:])])


def test_second_derivatives_match_finite_differences(s):
    a, rng = with_values(SPECTRA["decaying"]), np.random.default_rng(2)
    weights, direction = rng.normal(size=(2, SIDE, SIDE)) / SIDE

    def loss(x, s):
        u, _, vh, _ = linalg.truncated_svd(x, s, max_rank=RANK)
        return u.matmul(vh, s).vdot(tensor(weights), s)

    slope = ad.grad(loss)
    ahead, behind = (slope(tensor(a + h * direction), s).to_numpy() for h in (1e-5, -1e-5))
    found = ad.jvp(slope, tensor(a), tensor(direction), s)[1].to_numpy()
    np.testing.assert_allclose(found, (ahead - behind) / 2e-5, rtol=0, atol=1e-8)
