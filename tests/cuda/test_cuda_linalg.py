"""What the kit cannot ask of linear algebra and FFT: failures, extreme scales and conventions."""

import itertools

import numpy as np
import pytest
import scipy.linalg

import tenferro as tn
from tenferro import fft, linalg
from tests.cuda import stand_in_solver
from tests.cuda.stand_in import State
from tests.cuda.test_cuda_kernels import get, put


def normal(*shape, dtype=np.float64):
    parts = np.random.default_rng(0).normal(size=(2, *shape))
    return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(dtype)


def arrays(results, s):
    return [get(x, s) for x in (results if isinstance(results, tuple) else [results])]


def on_cpu(op, *operands):
    with tn.CpuBackend(kernels="numpy").session() as s:
        return arrays(op(*[put(x, s) for x in operands], s), s)


def fail_second_call(monkeypatch, routine, info=1):
    monkeypatch.setitem(
        stand_in_solver.failures, (routine, stand_in_solver.calls[routine] + 2), info
    )


@pytest.mark.parametrize("shape", [(5, 5, 2, 3), (100, 100, 2), (7, 4, 2), (4, 7, 2)])
@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_triangular_factors_are_the_cpus(s, shape, dtype):
    """Small square matrices go to the batched routines, and the others one at a time."""
    a = normal(*shape, dtype=dtype)
    jobs = [(linalg.lu, a), (linalg.qr, a)]
    if shape[0] == shape[1]:
        definite = np.einsum("ij...,kj...->ik...", a, a.conj())
        jobs += [(linalg.cholesky, definite), (linalg.solve, a, a[:, :3]), (linalg.det, a)]
    for op, *operands in jobs:
        actual = arrays(op(*[put(x, s) for x in operands], s), s)
        for ours, theirs in zip(actual, on_cpu(op, *operands), strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-9 * abs(theirs).max())


@pytest.mark.parametrize("order", [3, 100])
def test_errors_name_the_batch_entry_as_on_the_cpu(s, order):
    good = np.tile(np.eye(order)[..., None, None], (1, 1, 2, 2))
    singular, infinite = good.copy(), good.copy()
    singular[1, 1, 0, 1], infinite[0, 2, 0, 1] = 0, np.inf
    spoilt = [
        (op, infinite) for op in (linalg.svd, linalg.eigh, linalg.eig, linalg.qr, linalg.expm)
    ]
    for op in (linalg.solve, linalg.triangular_solve):
        spoilt += [(op, singular, good), (op, infinite, good), (op, good, infinite)]
    for op, *operands in (*spoilt, (linalg.cholesky, singular)):
        with pytest.raises(tn.NumericalError, match=r"at batch index \(0, 1\)") as expected:
            on_cpu(op, *operands)
        with pytest.raises(tn.NumericalError) as actual:
            op(*[put(x, s) for x in operands], s)
        assert str(actual.value) == str(expected.value)
    assert get(linalg.det(put(singular, s), s), s).tolist() == [[1, 0], [1, 1]]


@pytest.mark.parametrize(
    ("op", "routine", "shape"),
    [
        (linalg.svd, "gesvd", (3, 5, 3)),
        (linalg.svdvals, "gesvd", (5, 3, 3)),
        (linalg.eigh, "syevd", (4, 4, 3)),
        (linalg.eigvalsh, "syevd", (4, 4, 3)),
        (linalg.eig, "geev", (4, 4, 3)),
        (linalg.eigvals, "geev", (4, 4, 3)),
    ],
)
def test_the_host_redoes_a_matrix_that_did_not_converge(
    stand_in_backend, monkeypatch, op, routine, shape
):
    with stand_in_backend.session() as s:
        a = put(normal(*shape), s)
        expected = arrays(op(a, s), s)
        fail_second_call(monkeypatch, routine)
        for actual, wanted in zip(arrays(op(a, s), s), expected, strict=True):
            np.testing.assert_allclose(abs(actual), abs(wanted), atol=1e-13)
        assert not stand_in_solver.failures


def test_failures_that_have_no_remedy(stand_in_backend, monkeypatch):
    def give_up(*arguments):
        raise np.linalg.LinAlgError

    with stand_in_backend.session() as s:
        a = put(normal(4, 4, 3), s)
        fail_second_call(monkeypatch, "gesvd")
        monkeypatch.setattr(np.linalg, "svd", give_up)
        with pytest.raises(tn.NumericalError, match=r"^svd: .* index \(1,\) .* not converge"):
            linalg.svd(a, s)
        for routine in ("geqrf", "orgqr"):
            fail_second_call(monkeypatch, routine, -4)
            with pytest.raises(tn.BackendError, match=r"^qr: .* refused argument 4"):
                linalg.qr(a, s)


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_entries_whose_squares_leave_the_range(s, dtype):
    info = np.finfo(dtype)
    a, scales = normal(4, 4, 3, dtype=dtype), np.array([info.max / 16, 1, info.tiny * 4096])
    for op in (linalg.svdvals, linalg.eigvalsh, linalg.eigvals, lambda a, s: linalg.qr(a, s)[1]):
        (expected,), actual = on_cpu(op, a), get(op(put(a * scales.astype(dtype), s), s), s)
        actual, expected = np.sort(abs(actual) / scales, 0), np.sort(abs(expected), 0)
        np.testing.assert_allclose(actual, expected, atol=200 * info.eps)


def test_a_real_matrix_has_exact_conjugate_pairs(s):
    a = normal(7, 7)
    values, vectors = arrays(linalg.eig(put(a, s), s), s)
    first, real = np.flatnonzero(values.imag > 0), values.imag == 0
    assert first.size and real.any() and not vectors[:, real].imag.any()
    assert np.array_equal(vectors[:, first + 1], vectors[:, first].conj())
    np.testing.assert_allclose(a @ vectors, vectors * values, atol=1e-13)


def test_expm_squares_each_matrix_as_often_as_it_needs(s):
    turn = np.array([[0, 1.0], [-1, 0]])
    exact = [
        (0 * turn, np.eye(2)),
        (100 * turn, np.cos(100) * np.eye(2) + np.sin(100) * turn),
        # Scaling by the norm would round the diagonal away.
        ([[1, 1e17], [0, -1]], [[np.e, 1e17 * np.sinh(1)], [0, 1 / np.e]]),
        ([[-1e9, 0], [1e9 - 1, -1]], [[0, 0], [1 / np.e, 1 / np.e]]),
        (-1e60 * np.eye(2), 0 * turn),
        (dense := 9 * normal(2, 2), scipy.linalg.expm(dense)),
    ]
    a, expected = (np.stack(side, -1) for side in zip(*exact, strict=True))
    np.testing.assert_allclose(get(linalg.expm(put(a, s), s), s), expected, rtol=1e-13)


def test_transforms_of_misaligned_views_leave_their_operand_alone(s):
    values = normal(13)
    x = put(values, s).slice((1,), (13,), s)
    np.testing.assert_allclose(get(fft.rfft(x, s), s), np.fft.rfft(values[1:]), atol=1e-13)
    spectrum = normal(5, dtype=complex)
    z = put(spectrum, s)
    for n in (8, 9):
        np.testing.assert_allclose(
            get(fft.irfft(z, s, n=n), s), np.fft.irfft(spectrum, n), 0, 1e-14
        )
    assert np.array_equal(get(z, s), spectrum)


def test_fourier_plans_are_bounded_and_released(stand_in_backend):
    with stand_in_backend.session() as s:
        for length in range(2, 40):
            fft.fft(put(normal(length, dtype=complex), s), s)
        assert stand_in_backend.memory_stats().in_use == 16 * 512
        stand_in_backend.release_memory()
        assert stand_in_backend.memory_stats()[:2] == (0, 0)


def test_a_missing_library_says_what_to_install(stand_in_backend, monkeypatch):
    def create():
        raise ImportError("libcusolver.so")

    monkeypatch.setattr(stand_in_solver, "create", create)
    with stand_in_backend.session() as s, pytest.raises(tn.BackendError, match="cuSOLVER; install"):
        linalg.svd(put(np.eye(3), s), s)


def test_a_second_gpu_reads_another_sessions_tensor(stand_in_backend):
    backend, a = tn.CudaBackend(1), normal(4, 4)
    with backend.session() as first, backend.session() as second:
        x = put(a, first).neg(first)
        spectrum = fft.rfft(linalg.solve(x, linalg.qr(x, second)[0], second), first, axis=0)
        expected = np.fft.rfft(np.linalg.solve(-a, np.linalg.qr(-a)[0]), axis=0)
        np.testing.assert_allclose(get(spectrum, second), expected, atol=1e-12)


@pytest.mark.parametrize("rank", [2, 64])
def test_a_lone_matrix_is_scaled_and_redone_at_any_rank(stand_in_backend, monkeypatch, rank):
    a = np.diag([3e200, 4e200]).reshape(2, 2, *[1] * (rank - 2))
    monkeypatch.setitem(stand_in_solver.failures, ("gesvd", stand_in_solver.calls["gesvd"] + 1), 1)
    with stand_in_backend.session() as s:
        assert get(linalg.svdvals(put(a, s), s), s).ravel() == pytest.approx([4e200, 3e200], 1e-15)


def test_sizes_that_cannot_work_name_the_op(stand_in_backend):
    with stand_in_backend.session() as s:
        one = put(np.ones((1, 1)), s)
        with pytest.raises(tn.OutOfMemoryError, match=r"^cholesky: out of memory"):
            linalg.cholesky(one.broadcast_to((2**15, 2**15), s), s)
        with pytest.raises(tn.UnsupportedError, match=r"^qr: .* too large for cuSOLVER"):
            linalg.qr(one.broadcast_to((2**16, 1), s), s, full=True)


@pytest.mark.parametrize("shape", [(4, 4, 50), (40, 40, 2), (4, 4)])
def test_a_solve_waits_once(stand_in_backend, shape):
    with stand_in_backend.session() as s:
        a = put(normal(*shape), s)
        for op in (linalg.solve, linalg.triangular_solve, lambda a, b, s: linalg.lu(a, s)):
            op(a, a, s)
            waits = State.waits
            op(a, a, s)
            assert State.waits == waits + 1


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_a_subnormal_pivot(s, dtype):
    """Small integers times powers of two, so that every step is exact."""
    small = np.finfo(dtype).smallest_subnormal * 2**10
    lower = np.array([[1, 0, 0], [0.5, 1, 0], [0, -0.5, 1]], dtype)
    upper = np.array([[2, 0, 4], [0, 4 * small, 2], [0, 0, 8]], dtype)
    upper *= 1j if dtype is np.complex128 else 1
    order, x = [2, 0, 1], np.array([[0, 1], [3, 0], [0, 2]], dtype)

    def batch(matrix):
        return put(np.stack([np.eye(3, matrix.shape[1], dtype=dtype), matrix], -1), s)

    def second(result):
        return get(result, s)[..., 1]

    a = (lower @ upper)[order]
    factors = map(second, linalg.lu(batch(a), s))
    assert all(map(np.array_equal, factors, (np.eye(3)[order], lower, upper)))
    assert second(linalg.det(batch(a), s)) == pytest.approx(upper.diagonal().prod(), 1e-3, 0)
    assert np.array_equal(second(linalg.solve(batch(a), batch(a @ x), s)), x)
    for triangle, is_lower in ((upper, False), (upper[::-1, ::-1], True)):
        found = linalg.triangular_solve(batch(triangle), batch(triangle @ x), s, lower=is_lower)
        assert np.array_equal(second(found), x)
    a[:, 2] = 0
    with pytest.raises(tn.NumericalError, match=r"index \(1,\) is singular"):
        linalg.solve(batch(a), batch(x), s)


def test_substitution_on_the_host_in_every_form():
    from tenferro_cuda.small_pivots import substituted

    a, b = normal(5, 5, dtype=complex), normal(5, 2, dtype=complex)
    for lower, adjoint, unit in itertools.product((False, True), repeat=3):
        expected = scipy.linalg.solve_triangular(a, b, 2 * adjoint, lower, unit)
        np.testing.assert_allclose(substituted(a, b, lower, adjoint, unit), expected, 1e-12)


def test_sizes_past_cusolvers_counts(stand_in_backend, monkeypatch):
    from tenferro_cuda import solver

    monkeypatch.setattr(stand_in_solver, "MAX_COUNT", 6 * 6)
    monkeypatch.setattr(solver, "GESVD_MAX_EXTENT", 6)
    with stand_in_backend.session() as s:
        for op in (linalg.eigh, linalg.svd):
            with pytest.raises(tn.UnsupportedError, match=r"\(7, 7\) is too large .* CpuBackend"):
                op(put(np.eye(7), s), s)
        for a, full in itertools.product((normal(9, 3), normal(3, 9)), (False, True)):
            u, values, vh = arrays(linalg.svd(put(a, s), s, full=full), s)
            assert (u.shape[1], len(vh)) == (a.shape if full else (3, 3))
            np.testing.assert_allclose(u[:, :3] * values @ vh[:3], a, atol=1e-14)
            for gram in (u.T @ u, vh @ vh.T):
                np.testing.assert_allclose(gram, np.eye(len(gram)), atol=1e-14)
        np.testing.assert_allclose(get(linalg.svdvals(put(a, s), s), s), np.linalg.svdvals(a))


@pytest.mark.gpu
def test_a_matrix_with_more_rows_than_gesvd_counts():
    if not tn.CudaBackend.is_available():
        pytest.skip("there is no NVIDIA GPU with a driver and CuPy")
    a = normal(50_000, 4)
    with tn.CudaBackend().session() as s:
        u, values, vh = arrays(linalg.svd(put(a, s), s), s)
    np.testing.assert_allclose(u * values @ vh, a, atol=1e-11)
