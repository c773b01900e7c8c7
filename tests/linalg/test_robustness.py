"""Bad values, failing drivers, threads and memory."""

import ctypes
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.linalg
import threadpoolctl

import tenferro as tn
from ad.helpers import assert_close, normal, tensor
from tenferro import linalg
from tenferro_cpu import lapack, lapack_limits, scipy_linalg
from tenferro_typed.primitive import call_of

kinds = pytest.mark.parametrize("kind", ["auto", "numpy"])


def replace_routine(monkeypatch, name, count, body):
    """Have LAPACK's routine call `body(original, *addresses)`, in schedules made from now on."""
    original, address = lapack.routine(name, count), lapack.address
    stand_in = type(original)(lambda *addresses: body(original, *addresses))

    def patched(wanted):
        return ctypes.cast(stand_in, ctypes.c_void_p).value if wanted == name else address(wanted)

    monkeypatch.setattr(lapack, "address", patched)


def failing(original, *addresses):
    original(*addresses)
    ctypes.c_int32.from_address(addresses[-1]).value = 1


def fail_in_scipy(monkeypatch, name, drivers):
    """Have SciPy's function fail with these drivers. Gives a list of all that it is asked for."""
    original, asked = getattr(scipy.linalg, name), []

    def patched(*arguments, **options):
        asked.append(options.get("lapack_driver") or options.get("driver", "gesdd"))
        if asked[-1] in drivers:
            raise np.linalg.LinAlgError
        return original(*arguments, **options)

    monkeypatch.setattr(scipy.linalg, name, patched)
    return asked


@kinds
@pytest.mark.parametrize(("dtype", "letter"), [(np.float64, "d"), (np.complex128, "z")])
def test_gesvd_takes_over_from_gesdd(dtype, letter, kind, monkeypatch):
    replace_routine(monkeypatch, f"{letter}gesdd", 14 + (letter == "z"), failing)
    asked = fail_in_scipy(monkeypatch, "svd", ["gesdd"])
    s, a = tn.CpuBackend(kernels=kind).session(), normal(0, 5, 3, 2, dtype=dtype)
    u, values, vh = linalg.svd(a, s)
    assert asked.count("gesvd") == 2
    assert_close(np.einsum("ikb,kb,kjb->ijb", u, values, vh), a)
    assert_close(linalg.svdvals(a, s), np.linalg.svd(a.to_numpy().T, compute_uv=False).T)
    assert linalg.svd(a, s, full=True).u.shape == (5, 5, 2)


@kinds
def test_no_convergence_is_an_error(kind, monkeypatch):
    for name, count in (("dgesdd", 14), ("dsyev", 9)):
        replace_routine(monkeypatch, name, count, failing)
    fail_in_scipy(monkeypatch, "svd", ["gesdd", "gesvd"])
    fail_in_scipy(monkeypatch, "eigh", ["ev"])
    s = tn.CpuBackend(kernels=kind).session()
    for op in (linalg.svd, linalg.eigh, linalg.pinv):
        with pytest.raises(tn.NumericalError, match=f"^{op.__name__}: .*did not converge"):
            op(normal(0, 3, 3), s)


@pytest.mark.parametrize("value", [np.nan, np.inf, complex(0, -np.inf)])
@pytest.mark.parametrize("op", [linalg.svd, linalg.eigvalsh, linalg.cholesky, linalg.expm])
def test_any_entry_that_is_not_finite_is_found(op, value, s):
    for place in [(0, 0), (0, 36), (36, 0), (36, 36), (9, 33)]:
        a = np.eye(37, dtype=type(value))
        a[place] = value
        with pytest.raises(tn.NumericalError, match=f"^{op.__name__}: .*inf or NaN"):
            op(tensor(a), s)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (linalg.cholesky, "cholesky: .* is not positive definite"),
        (linalg.inv, "inv: .* is singular"),
        (lambda a, s: linalg.solve(a, a, s), "solve: .* is singular"),
        (lambda a, s: linalg.triangular_solve(a, a, s), "triangular_solve: .* is singular"),
    ],
)
def test_the_first_bad_batch_entry_is_named(call, message, s):
    a = np.tile(np.eye(3)[..., None, None], (1, 1, 20, 5))
    a[1, 1, 7, 3] = a[1, 1, 2, 4] = 0
    with pytest.raises(tn.NumericalError, match=message) as raised:
        call(tensor(a), s)
    assert "batch index (7, 3)" in str(raised.value)


def test_determinants_at_the_edges(s):
    singular = tensor([[1, 2], [2, 4]])
    assert linalg.det(singular, s).item() == 0
    assert [x.item() for x in linalg.slogdet(singular, s)] == [0, -np.inf]
    assert linalg.det(tensor(np.zeros((0, 0))), s).item() == 1
    for values, product in (([1e200, -1e200, 1e-300], -1e100), ([1e-200, 1e-200, 1e300], 1e-100)):
        assert linalg.det(tensor(np.diag(values)), s).item() == pytest.approx(
            product, rel=1e-12, abs=0
        )
    assert linalg.det(tensor(np.diag([1e200, 1e200, 0])), s).item() == 0


def test_a_backend_with_only_lu_gets_the_same_determinant():
    from conformance.broken_backends import Decomposing

    a = normal(0, 6, 6, 9)
    assert_close(linalg.det(a, Decomposing().session()), np.linalg.det(a.to_numpy().T))


def test_generated_code_needs_python_only_after_a_fault(monkeypatch):
    backend = tn.CpuBackend()
    if backend._machine is None:
        pytest.skip("generated kernels do not run on this CPU")
    monkeypatch.setattr(scipy_linalg, "_each_matrix", None)
    s, a = backend.session(), normal(0, 5, 5, 40)
    for op in (linalg.svd, linalg.qr, linalg.lu, linalg.eigh, linalg.eig, linalg.slogdet):
        for ours, alone in zip(op(a, s), op(a.take(17, 2, s), s), strict=True):
            assert_close(ours.take(17, -1, s), alone)


def test_the_matrix_is_copied_once_and_never_transposed():
    s, a = tn.CpuBackend(kernels="numpy").session(), normal(0, 3000, 40)
    linalg.qr(a, s)
    tracemalloc.start()
    linalg.qr(a, s)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * a.nbytes


def huge(m, n, dtype, s):
    return tn.ones((), dtype, s).broadcast_to((m, n), s)


@pytest.mark.parametrize(
    ("m", "n", "dtype"),
    [(27_000, 27_000, tn.float64), (50_000, 23_200, tn.float32), (21_000, 21_000, tn.complex64)],
)
def test_an_svd_whose_workspace_would_wrap_is_refused(m, n, dtype, s):
    with pytest.raises(tn.UnsupportedError, match=r"^svd: .*32-bit integers"):
        s.apply_many(tn.primitives.svd, huge(m, n, dtype, s), full=False)


@pytest.mark.parametrize(
    ("name", "n", "fits"),
    [("eigh", 32_700, True), ("eigh", 32_767, False), ("eigvalsh", 40_000, True)],
)
def test_the_order_from_which_divide_and_conquer_overflows(name, n, fits):
    call = call_of(getattr(tn.primitives, name), tn.TensorSpec((n, n), tn.float64))
    assert lapack_limits.fits_lapack(call) is fits
    assert lapack_limits.qr_workspace(30, 1 << 27) == 2**31 - 1


@kinds
def test_eigh_takes_another_driver_where_the_workspace_would_wrap(kind, monkeypatch):
    monkeypatch.setattr(lapack_limits, "_MOST_GENERATED_BYTES", 0)
    monkeypatch.setattr(lapack_limits, "MAX_INTEGER", 3000)
    asked, a = fail_in_scipy(monkeypatch, "eigh", []), normal(0, 40, 40).to_numpy()
    values, vectors = linalg.eigh(tensor(a + a.T), tn.CpuBackend(kernels=kind).session())
    assert asked == ["evr"]
    assert_close(np.einsum("ik,k,jk->ij", vectors, values, vectors), a + a.T)


def test_lapack_with_64_bit_integers_is_left_to_scipy(monkeypatch):
    def ilaver(original, *addresses):
        for address in addresses:
            ctypes.c_int64.from_address(address).value = 3

    assert lapack.has_32_bit_integers()
    replace_routine(monkeypatch, "ilaver", 3, ilaver)
    lapack.has_32_bit_integers.cache_clear()
    try:
        asked, a = fail_in_scipy(monkeypatch, "svd", []), normal(0, 4, 3)
        assert_close(linalg.svdvals(a, tn.CpuBackend().session()), np.linalg.svdvals(a.to_numpy()))
        assert asked == ["gesdd"]
    finally:
        lapack.has_32_bit_integers.cache_clear()


def blas_threads():
    return [
        pool["num_threads"]
        for pool in threadpoolctl.threadpool_info()
        if pool["user_api"] == "blas"
    ]


@kinds
def test_threads_are_bounded_and_given_back(kind, monkeypatch):
    monkeypatch.setattr(lapack_limits, "_LEAST_GENERATED_ORDER", 1000)
    before, seen = blas_threads(), []
    replace_routine(
        monkeypatch, "dpotrf", 5, lambda f, *args: (seen.append(blas_threads()), f(*args))
    )
    find = scipy.linalg.get_lapack_funcs
    monkeypatch.setattr(
        scipy.linalg, "get_lapack_funcs", lambda *args: seen.append(blas_threads()) or find(*args)
    )
    s, a = tn.CpuBackend(threads=1, kernels=kind).session(), tensor(4 * np.eye(500))
    with ThreadPoolExecutor(3) as pool:
        for factor in pool.map(lambda _: linalg.cholesky(a, s), range(4)):
            assert_close(factor, 2 * np.eye(500))
    # NumPy's own BLAS, if it has one, keeps its threads.
    assert [min(counts) for counts in seen] == [1] * 4
    assert blas_threads() == before


A, V = normal(0, 3, 3), normal(0, 3)


@pytest.mark.parametrize(
    ("name", "arguments", "options", "error"),
    [
        ("svd", [np.eye(2)], {}, tn.InvalidArgumentError),
        ("svd", [A], {"full": 1}, tn.InvalidArgumentError),
        ("lu", [tensor(np.eye(2, dtype=np.float16))], {}, tn.UnsupportedDTypeError),
        ("lq", [V], {}, tn.RankMismatchError),
        ("eigh", [normal(0, 5, 3, 3)], {}, tn.ShapeMismatchError),
        ("solve", [A, normal(0, 4)], {}, tn.ShapeMismatchError),
        ("solve", [normal(0, 3, 3, 2), normal(0, 3, 1, 1)], {}, tn.ShapeMismatchError),
        ("solve", [A, normal(0, 3, 1, 1)], {}, tn.RankMismatchError),
        ("solve", [A, normal(0, 3, dtype=np.float32)], {}, tn.DTypeMismatchError),
        ("solve", [A, tensor([1, np.nan, 1])], {}, tn.NumericalError),
        ("lstsq", [A, [1, 2, 3]], {}, tn.InvalidArgumentError),
        ("truncated_svd", [A], {"max_rank": -1}, tn.InvalidArgumentError),
        ("truncated_eigh", [A], {"rtol": float("nan")}, tn.InvalidArgumentError),
        ("low_rank", [A], {"max_rank": 1.5}, tn.InvalidArgumentError),
        ("pinv", [A], {"atol": -1.0}, tn.InvalidArgumentError),
        ("matrix_norm", [A], {"ord": 3}, tn.InvalidArgumentError),
        ("hermitian_function", [A, "exp"], {}, tn.InvalidArgumentError),
        ("hermitian_function", [A, lambda x, s: x.reduce_sum(0, s)], {}, tn.ShapeMismatchError),
        ("lanczos", [lambda x, s: x, tensor([0, 0])], {}, tn.InvalidArgumentError),
        ("lanczos", [lambda x, s: A, V], {}, tn.ShapeMismatchError),
        ("lanczos", [lambda x, s: x.div(0, s), V], {}, tn.NumericalError),
    ],
)
def test_bad_arguments_are_refused_in_the_name_of_the_op(name, arguments, options, error, s):
    with pytest.raises(error, match=f"^{name}: "):
        getattr(linalg, name)(*arguments, s, **options)
    with pytest.raises(tn.TenferroError, match=f"^{name}: "):
        getattr(linalg, name)(*arguments, tn.CpuBackend(), **options)
