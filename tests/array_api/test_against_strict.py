"""Each function beside array-api-strict's, on seeded inputs."""

import re

import array_api_strict as strict
import numpy as np
import pytest

import tenferro as tn
from tenferro import array_api
from tiny_backend import TinyBackend

rng = np.random.default_rng(0)
DATA = {
    "x": rng.normal(size=(2, 3, 4)),
    "y": rng.normal(size=(3, 4)).astype(np.float32),
    "p": rng.uniform(0.1, 0.9, (3, 4)),
    "z": rng.normal(size=(2, 3, 4)) + 1j * rng.normal(size=(2, 3, 4)),
    "a": rng.normal(size=(2, 3, 3)) + 3 * np.eye(3),
    "v": rng.normal(size=3),
    "i": rng.integers(-3, 4, (3, 4)).astype(np.int8),
    "u": rng.integers(1, 4, (4,)).astype(np.uint8),
    "k": np.array([2, 0, -1]),
    "m": rng.normal(size=(3, 4)) > 0,
}
DATA["h"] = DATA["a"] @ DATA["a"].mT


def each(names, *forms):
    return [f"xp.{name}({form})" for name in names.split() for form in forms]


CALLS = [
    *each("acos asin asinh atan atanh cos cosh exp expm1 log log1p log2 log10", "p"),
    *each("reciprocal sin sinh sqrt tan tanh ceil floor trunc isfinite isinf isnan", "p"),
    *each("abs real imag conj negative positive round sign square", "z * 3"),
    *each("add subtract multiply equal not_equal", "x, y", "i, u", "2, y", "y, 1j"),
    *each("divide pow atan2 copysign hypot logaddexp nextafter", "p, y", "0.5, p"),
    *each("floor_divide remainder maximum minimum less less_equal", "x, y", "i, u"),
    *each("greater greater_equal bitwise_and bitwise_or bitwise_xor", "i, u"),
    *each("bitwise_left_shift bitwise_right_shift", "i, u"),
    *each("logical_and logical_or logical_xor", "m, y > 0"),
    *each("sum prod max min all any count_nonzero", "i", "x, axis=(0, 2), keepdims=True"),
    *each("mean var std argmax argmin", "x", "x, axis=1, keepdims=True"),
    *each("var std", "x, axis=0, correction=0.5", "x, correction=1"),
    *each("cumulative_sum cumulative_prod", "u", "x, axis=1, include_initial=True"),
    *each("sort argsort", "i", "i, axis=0, descending=True"),
    *each("unique_all unique_counts unique_inverse nonzero", "i"),
    *each("tril triu", "x, k=1"),
    *each("zeros ones", "(2, 3)", "2, dtype=xp.int8"),
    *each("zeros_like ones_like flip matrix_transpose unstack signbit", "x"),
    *each("matmul", "a, x", "a, v", "v, x", "v, v", "y, x.mT", "x, y.T", "a[:, None, ...], x"),
    *each("linalg.det linalg.inv linalg.slogdet linalg.matrix_rank linalg.trace", "a"),
    *each("linalg.svdvals linalg.pinv linalg.matrix_norm linalg.diagonal", "z"),
    *each("linalg.pinv linalg.matrix_rank", "z, rtol=xp.asarray([0.01, 0.7])"),
    *each("linalg.cholesky", "h", "h, upper=True"),
    *each("linalg.solve", "a, v", "a, y", "a[0, ...], x"),
    *each("fft.fft fft.ifft fft.irfft fft.hfft", "z", "z, n=5, axis=1, norm='ortho'"),
    *each("fft.fftn fft.ifftn fft.irfftn", "z, axes=(0, 2)"),
    *each("fft.rfft fft.rfftn fft.ihfft fft.fftshift fft.ifftshift", "x"),
    *each("fft.fftfreq fft.rfftfreq", "5, d=0.5"),
    *each("concat", "[x, z], axis=-1", "[x, y], axis=None"),
    *each("repeat", "y, 2", "y, k + 1, axis=0"),
    *each("roll", "x, 5", "x, (1, -1), axis=(0, 2)"),
    *each("where", "m, x, y", "m, 0, y"),
    *each("clip", "x, -p, 0.5", "i, max=1"),
    *each("asarray", "[[1, 2]]", "[True]", "1j", "y, dtype=xp.float64"),
    "xp.acosh(p + 1), xp.bitwise_invert(i), xp.logical_not(m), xp.astype(i, xp.bool)",
    "xp.arange(5), xp.arange(1, 2, 0.25), xp.linspace(0, 1j, 4), xp.eye(2, 4, k=1), xp.eye(3)",
    "xp.full((2,), True), xp.full_like(i, 3), xp.meshgrid(v, p[0, :]), xp.from_dlpack(y)",
    "xp.reshape(x, (4, -1)), xp.permute_dims(x, (1, 2, 0)), xp.moveaxis(x, 0, -1)",
    "xp.expand_dims(y, (0, -1)), xp.squeeze(x[:1, ...], 0), xp.stack([y, p], axis=1)",
    "xp.broadcast_arrays(x, u), xp.broadcast_to(v, (2, 3)), xp.tile(y, (2, 1, 2))",
    "xp.take(x, k, axis=1), xp.take_along_axis(y, k[:, None]), xp.isin(i, u)",
    "xp.searchsorted(v, y, sorter=xp.argsort(v)), xp.sort(xp.unique_values(i))",
    "xp.diff(p, n=2, prepend=p), xp.tensordot(x, y), xp.vecdot(z, y, axis=-2)",
    "xp.linalg.cross(a, v), xp.linalg.outer(v, v), xp.linalg.matrix_power(a, -2)",
    "xp.linalg.vector_norm(z, axis=(0, 2), ord=1), xp.linalg.matrix_norm(x, ord=2, keepdims=True)",
    "xp.linalg.eigvalsh(h), xp.sort(xp.abs(xp.linalg.eigvals(a)))",
    "[abs(f) for f in (*xp.linalg.eigh(h), *xp.linalg.qr(z))]",
    "[abs(f) for f in xp.linalg.svd(z, full_matrices=False)]",
    "[a @ f.eigenvectors / f.eigenvalues[:, None, :] - f.eigenvectors for f in [xp.linalg.eig(a)]]",
    "x[1, ::-2, None, ...], y[m], y[m[:0, :0]], y[k, k]",
    "1 - y, 2**p, -i % 2, ~m, i << 1, (x >= y) & m",
]


def results(xp, call):
    return eval(call, {"xp": xp} | {name: xp.asarray(x) for name, x in DATA.items()})


def assert_same(ours, theirs, s):
    if isinstance(theirs, tuple | list):
        assert getattr(ours, "_fields", None) == getattr(theirs, "_fields", None)
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair, s)
        return
    found, wanted = s.download(ours.value).to_numpy(), np.from_dlpack(theirs)
    tolerance = 1e-6 if wanted.dtype in (np.float32, np.complex64) else 1e-11
    np.testing.assert_allclose(found, wanted, tolerance, tolerance, strict=True)


@pytest.mark.parametrize("call", CALLS)
def test_a_call_gives_what_the_reference_gives(call):
    s = tn.CpuBackend(kernels="numpy").session()
    assert_same(results(array_api.namespace(s), call), results(strict, call), s)


def test_another_device_runs_them_with_no_array_on_the_host():
    s = TinyBackend().session()
    for call in CALLS:
        # This backend has no LAPACK, no FFT and no complex numbers.
        if not re.search(r"linalg|fft|\bz\b|1j", call):
            assert_same(results(array_api.namespace(s), call), results(strict, call), s)


def test_every_name_of_the_reference_is_there(s):
    xp = array_api.namespace(s)
    own = ("strict", "Device", "ArrayAPI", "__version__")
    for ours, theirs in ((xp, strict), (xp.linalg, strict.linalg), (xp.fft, strict.fft)):
        names = [name for name in theirs.__all__ if not any(word in name for word in own)]
        assert [name for name in names if not hasattr(ours, name)] == []


def test_promotion_is_the_standards_where_it_has_a_rule_and_else_numpys(s):
    xp = array_api.namespace(s)
    dtypes = xp.__array_namespace_info__().dtypes()
    for first, left in dtypes.items():
        for second, right in dtypes.items():
            assert xp.result_type(left, right).numpy == np.result_type(first, second)
            allowed = strict.can_cast(getattr(strict, first), getattr(strict, second))
            assert xp.can_cast(left, right) == allowed
        for number in (True, 1, 1.0, 1j):
            assert xp.result_type(left, number).numpy == np.result_type(first, number)
