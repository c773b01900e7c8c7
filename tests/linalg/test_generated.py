"""The factorizations that are generated code, against SciPy on hard matrices of odd sizes."""

import numpy as np
import pytest
import scipy.linalg

import tenferro as tn
from tenferro import linalg
from tenferro_cpu import scipy_linalg

pytestmark = pytest.mark.skipif(tn.CpuBackend()._machine is None, reason="no generated kernels")
dtypes = pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64, np.complex128])
SQUARES = [(8, 8), (17, 17), (40, 40), (67, 67), (130, 130)]
SHAPES = [*SQUARES, (70, 45), (45, 50), (9, 131), (150, 27)]


@pytest.fixture
def no_fallback(monkeypatch):
    """A fault would hand the call to SciPy, and hide a failure to converge."""
    monkeypatch.setattr(scipy_linalg, "_each_matrix", None)


def random(rng, m, n, dtype):
    x = rng.standard_normal((m, n))
    return x + 1j * rng.standard_normal((m, n)) if np.dtype(dtype).kind == "c" else x


def hard_matrices(m, n, dtype):
    rng, info, k = np.random.default_rng(m * n), np.finfo(dtype), min(m, n)
    x, eye = random(rng, m, n, dtype), np.eye(m, n)
    u = np.linalg.qr(x)[0]
    vh = u.conj().T if m == n else np.linalg.qr(random(rng, n, k, dtype))[0].T
    falling, rows = np.geomspace(1, float(info.tiny), n), np.arange(m)[:, None]
    found = {
        "random": x,
        "zero": 0 * x,
        "ones": np.ones((m, n)),
        "shift": np.eye(m, n, 1),
        "rank 2": x[:, :2] @ x[:2],
        "sparse": x * (rng.random((m, n)) < 1.5 / n),
        "unitary": u @ vh,
        "ill-conditioned": u * np.geomspace(1, 1e-20, k) @ vh,
        "clusters": u * (np.arange(k) % 3 + 1e-7 * rng.standard_normal(k)) @ vh,
        "falling columns": x * falling,
        "rising columns": x * falling[::-1],
        "falling rows": x * np.geomspace(1, float(info.tiny), m)[:, None],
        "huge": x * (float(info.max) / 8 / (m + n)),
        "tiny": x * float(info.tiny) * 1000,
        "Wilkinson's": eye * abs(rows % 21 - 10) + np.eye(m, n, 1) * np.where(rows % 21, 2, 1e-9),
        "Kahan's": np.triu(1.3 * eye - 0.3) * 0.95**rows,
        "scattered bidiagonal": (eye + np.eye(m, n, 1)) * 10 ** rng.uniform(-12, 0, (m, n)),
    }
    return {name: a.astype(dtype) for name, a in found.items()}


def run(op, *arrays, threads=2, **options):
    s = tn.CpuBackend(threads=threads).session()
    found = op(*map(tn.TypedTensor.from_numpy, arrays), s, **options)
    return [x.to_numpy() for x in found] if isinstance(found, tuple) else found.to_numpy()


class Judge:
    """Measures in double precision, in units of a matrix's norm."""

    def __init__(self, name, a):
        self.name, self.tolerance = name, (20 + max(a.shape)) * np.finfo(a.dtype).eps
        self.size = float(abs(a).max()) or 1
        self.size *= np.linalg.norm(self.scaled(a), 2) or 1
        self.a = self.scaled(a)

    def scaled(self, x):
        return x.astype(np.result_type(x, np.float64)) / self.size

    def close(self, found, expected):
        assert abs(found - expected).max() <= self.tolerance, (self.name, self.a.shape)

    def orthonormal(self, q):
        self.close(q.conj().T.astype(self.a.dtype) @ q, np.eye(q.shape[1]))


def cases(shapes, dtype):
    for shape in shapes:
        for name, a in hard_matrices(*shape, dtype).items():
            yield a, Judge(name, a)


@dtypes
def test_qr(dtype, no_fallback):
    for a, judge in cases(SHAPES, dtype):
        for full in {False, len(a) > a.shape[1] and dtype is np.float64}:
            q, r = run(linalg.qr, a, full=full)
            judge.orthonormal(q)
            judge.close(q @ judge.scaled(r), judge.a)
            assert not np.tril(r, -1).any()
        if judge.name in ("random", "shift", "zero"):
            signs = np.sign(scipy.linalg.qr(a, mode="r")[0].diagonal())
            np.testing.assert_allclose(np.sign(r.diagonal()), signs, atol=1e-6)


def test_qr_keeps_each_column_to_its_own_scale(no_fallback):
    x, scales = random(np.random.default_rng(0), 50, 40, complex), np.geomspace(1e-300, 1e300, 40)
    q, r = run(linalg.qr, x * scales)
    np.testing.assert_allclose(q @ (r / scales), x, atol=1e-13)


@dtypes
def test_svd(dtype, no_fallback):
    for a, judge in cases(SHAPES, dtype):
        k, expected = min(a.shape), scipy.linalg.svdvals(judge.a)
        for full in {False, dtype is np.complex128 and len(a) != a.shape[1]}:
            u, values, vh = run(linalg.svd, a, full=full)
            judge.orthonormal(u)
            judge.orthonormal(vh.T)
            judge.close(judge.scaled(values), expected)
            judge.close(u[:, :k] * judge.scaled(values) @ vh[:k], judge.a)
            assert (np.diff(values) <= 0).all()
            assert values[-1] >= 0
        if dtype is np.complex64:
            judge.close(judge.scaled(run(linalg.svdvals, a)), expected)


@dtypes
def test_eigh(dtype, no_fallback):
    for a, judge in cases(SQUARES, dtype):
        hermitian, (values, vectors) = (judge.a + judge.a.conj().T) / 2, run(linalg.eigh, a)
        expected = scipy.linalg.eigvalsh(hermitian)
        judge.orthonormal(vectors)
        judge.close(judge.scaled(values), expected)
        judge.close(hermitian @ vectors, vectors * judge.scaled(values))
        assert (np.diff(values) >= 0).all()
        if dtype is np.float64:
            judge.close(judge.scaled(run(linalg.eigvalsh, a)), expected)


def test_a_small_graded_matrix_has_its_least_values_in_full(no_fallback):
    x, scales = random(np.random.default_rng(0), 20, 20, float), np.geomspace(1, 1e-30, 20)
    a, h = x * scales, (x + x.T) * np.sqrt(np.outer(scales, scales))
    np.testing.assert_allclose(run(linalg.svd, a)[1], scipy.linalg.svdvals(a), rtol=1e-10)
    expected = scipy.linalg.eigh(h, driver="ev")[0]
    np.testing.assert_allclose(run(linalg.eigh, h)[0], expected, rtol=1e-10)


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_each_diagonal_block_is_accurate_on_its_own_scale(dtype, no_fallback):
    rng, scales = np.random.default_rng(0), {13: 1e-20, 1: 1e-60, 41: 1, 2: 1e-40, 30: 1e-10}
    roots = [random(rng, n, 3 * n, dtype) for n in scales]
    blocks = [x @ x.conj().T * scales[len(x)] for x in roots]
    a = scipy.linalg.block_diag(*blocks)
    expected = np.sort(np.concatenate([scipy.linalg.eigvalsh(x) for x in blocks]))
    (values, vectors), (u, singular, vh) = run(linalg.eigh, a), run(linalg.svd, a)
    for found in values, singular[::-1]:
        np.testing.assert_allclose(found, expected, rtol=1e-13)
    np.testing.assert_allclose(a @ vectors / values, vectors, rtol=0, atol=1e-13)
    np.testing.assert_allclose(a @ vh.conj().T / singular, u, rtol=0, atol=1e-13)


@dtypes
def test_lu(dtype, no_fallback):
    for a, judge in cases(SHAPES, dtype):
        p, lower, upper = run(linalg.lu, a)
        judge.close(p @ lower @ judge.scaled(upper), judge.a)
        assert not np.tril(upper, -1).any()
        assert (np.triu(lower) == np.eye(*lower.shape)).all()
        assert abs(lower).max() <= 1.4143
        if judge.name in ("random", "shift", "zero"):
            np.testing.assert_array_equal(p, scipy.linalg.lu(a)[0])


@dtypes
def test_cholesky_and_solve(dtype, no_fallback):
    rng = np.random.default_rng(0)
    for n, count in (8, 1), (17, 40), (67, 3), (130, 130):
        x, b = (random(rng, n, columns, dtype).astype(dtype) for columns in (n, count))
        scales = np.geomspace(1, np.finfo(dtype).tiny ** 0.4, n, dtype=x.real.dtype)
        definite = x @ x.conj().T + np.eye(n, dtype=dtype)
        factor = run(linalg.cholesky, definite * np.outer(scales, scales)) / scales[:, None]
        judge = Judge("definite", definite)
        judge.close(judge.scaled(factor) @ factor.conj().T, judge.a)
        assert not np.triu(factor, 1).any()
        for name in "random", "ill-conditioned", "Kahan's":
            judge = Judge(name, a := hard_matrices(n, n, dtype)[name])
            found = run(linalg.solve, a, b)
            size = np.linalg.norm(found.astype(complex), 2)
            judge.close(judge.a @ found / size, judge.scaled(b) / size)


@pytest.mark.parametrize(
    ("dtype", "lower", "adjoint", "unit"),
    [
        (np.float32, True, False, False),
        (np.float64, False, False, True),
        (np.complex64, False, True, False),
        (np.complex128, True, True, False),
    ],
)
def test_triangular_solve(dtype, lower, adjoint, unit, no_fallback):
    rng = np.random.default_rng(0)
    for n, count in (9, 8), (67, 50):
        a = (random(rng, n, n, dtype) / n + 2 * np.eye(n)).astype(dtype)
        b = random(rng, n, count, dtype).astype(dtype)
        found = run(linalg.triangular_solve, a, b, lower=lower, adjoint=adjoint, unit_diagonal=unit)
        expected = scipy.linalg.solve_triangular(a, b, 2 * adjoint, lower, unit)
        Judge("triangle", a).close(found, expected)


@pytest.mark.parametrize(("m", "n"), [(1, 1), (2, 2), (5, 5), (3, 7), (20, 1)])
def test_many_tiny_matrices(m, n, no_fallback):
    a = random(np.random.default_rng(0), 70 * m, n, complex).reshape(70, m, n)

    def factors(op, *arrays, **options):
        found = run(op, *(np.moveaxis(x, 0, -1) for x in arrays), **options)
        return [np.moveaxis(x, -1, 0) for x in (found if isinstance(found, list) else [found])]

    (u, values, vh), (p, lower, upper) = factors(linalg.svd, a), factors(linalg.lu, a)
    pairs = [(u * values[:, None] @ vh, a), (p @ lower @ upper, a)]
    pairs += zip(factors(linalg.qr, a), np.linalg.qr(a), strict=True)
    if m == n:
        h = a @ a.conj().mT + np.eye(n)
        values, vectors = factors(linalg.eigh, h)
        pairs += [(h @ vectors, vectors * values[:, None]), (h @ factors(linalg.solve, h, a)[0], a)]
        pairs += [(factors(linalg.cholesky, h)[0], np.linalg.cholesky(h))]
    for found, expected in pairs:
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-13)


def test_a_workspace_that_is_too_small_is_left_alone(no_fallback):
    a = np.random.default_rng(0).standard_normal((1500, 200))
    q, r = run(linalg.qr, a, full=True)
    np.testing.assert_allclose(q[:, :200] @ r[:200], a, rtol=0, atol=1e-13)
    np.testing.assert_allclose(a.T @ q[:, 200:], 0, atol=1e-12)


@pytest.mark.parametrize("shape", [(40_000, 8), (8, 40_000)])
def test_a_thin_matrix_takes_a_few_times_its_memory(shape, no_fallback):
    a, backend = np.random.default_rng(0).standard_normal(shape), tn.CpuBackend(threads=1)
    q, r = linalg.qr(tn.TypedTensor.from_numpy(np.asfortranarray(a)), backend.session())
    np.testing.assert_allclose(q.to_numpy() @ r.to_numpy(), a, rtol=0, atol=1e-12)
    assert backend.memory_stats().peak < 13 * a.nbytes


def test_vectors_as_wide_as_those_of_avx512(no_fallback):
    backend = tn.CpuBackend(threads=1)
    # LLVM splits vectors that are wider than this CPU's.
    target = backend._machine.target._replace(vector_bytes=64, registers=32)
    backend._machine = backend._machine._replace(target=target)
    for a, judge in cases([(35, 35), (27, 70)], np.float32):
        found = linalg.svd(tn.TypedTensor.from_numpy(a), backend.session())
        u, values, vh = (x.to_numpy() for x in found)
        judge.orthonormal(u)
        judge.orthonormal(vh.T)
        judge.close(u * judge.scaled(values) @ vh, judge.a)


def test_determinants(no_fallback):
    a = np.random.default_rng(0).standard_normal((5, 37, 37))
    np.testing.assert_allclose(run(linalg.det, a.T), np.linalg.det(a), rtol=1e-11)


@pytest.mark.parametrize("op", [linalg.qr, linalg.svd, linalg.eigh, linalg.lu])
def test_any_number_of_threads_gives_the_same_bits(op, no_fallback):
    a = np.random.default_rng(0).standard_normal((401, 401))
    alone = run(op, a, threads=1)
    np.testing.assert_equal(run(op, a, threads=3), alone)
    compiled = tn.compile(lambda x, s: op(x.neg(s), s))
    np.testing.assert_equal(run(compiled, -a), alone)


@pytest.mark.parametrize(
    ("op", "message"),
    [(linalg.cholesky, "not positive definite"), (linalg.inv, "singular")],
)
def test_a_bad_pivot_in_a_late_panel_is_an_error(op, message):
    a = np.tile(np.eye(150)[..., None], 3)
    a[140, 140, 2] = 0
    with pytest.raises(tn.NumericalError, match=rf"batch index \(2,\).* is {message}"):
        run(op, a)


def test_a_right_hand_side_that_is_not_finite_is_an_error():
    b = np.ones((20, 3))
    b[7, 2] = np.inf
    with pytest.raises(tn.NumericalError, match=r"^solve: .*inf or NaN"):
        run(linalg.solve, np.eye(20), b)
