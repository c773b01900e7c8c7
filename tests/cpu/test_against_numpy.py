"""Generated kernels against the NumPy path, at every size, between pages that cannot be touched."""

import itertools
import os
import subprocess
import sys
import zlib

import numpy as np
import pytest
from scipy.special import softmax

import tenferro as tn
from cpu.guarded import guarded_empty, random_view
from platforms import on_x86
from tenferro import CpuBackend, TypedTensor
from tenferro_cpu import backend as cpu
from tenferro_cpu.jit import copying, fused, rows
from tenferro_cpu.pool import BufferPool

CASES = int(os.environ.get("TENFERRO_FUZZ_CASES", "12"))
EXTENTS = (1, 2, 3, 5, 7, 16, 17, 31, 33, 64, 130, 1100)


@pytest.fixture
def generated(monkeypatch):
    ends = itertools.cycle([True, True, False])
    monkeypatch.setattr(cpu, "least_size", lambda call: 1)
    monkeypatch.setattr(rows, "_LARGE_DOMAIN", 1)
    monkeypatch.setattr(
        BufferPool,
        "allocator",
        lambda pool, spec: lambda: guarded_empty(spec.shape, spec.dtype.numpy, next(ends)),
    )
    return CpuBackend().session()


def random_shape(rng):
    if rng.random() < 0.15:
        long = int(rng.integers(rows.SEGMENT, 3 * rows.SEGMENT))
        return tuple(rng.permutation([long, int(rng.choice([1, 3, 9]))]).tolist())
    while np.prod(shape := rng.choice(EXTENTS, rng.integers(1, 5))) > 60_000:
        pass
    return tuple(shape.tolist())


def random_values(shape, dtype, rng):
    if dtype is tn.bool_:
        return np.asarray(rng.random(shape) < 0.7)
    values = rng.standard_normal(shape) * (30 if issubclass(dtype, tn.Integer) else 1)
    if issubclass(dtype, tn.Complex):
        values = values + 1j * rng.standard_normal(shape)
    if issubclass(dtype, tn.Integer):
        values = np.asarray(values).astype(np.int64)
    return np.asarray(values).astype(dtype.numpy)


def broadcast_add(x, make, rng):
    y = make([n if rng.random() < 0.6 else 1 for n in x.shape[rng.integers(2) :]], x.dtype)
    return lambda s: x.add(y, s)


def select(x, make, rng):
    mask = make(x.shape, tn.bool_)
    return lambda s: mask.where_select(x, 1, s)


def over_axes(name):
    def case(x, make, rng):
        axes = [axis for axis in range(x.ndim) if rng.random() < 0.5]
        return lambda s: getattr(x, name)(axes, s)

    return case


def along_axis(name):
    def case(x, make, rng):
        axis = int(rng.integers(x.ndim))
        return lambda s: getattr(x, name)(axis, s)

    return case


def layer_norm(x, make, rng):
    axis = int(rng.integers(x.ndim))
    weight = make([x.shape[axis]], x.dtype)
    return lambda s: x.layer_norm(axis, weight, weight, 1e-3, s)


def permute(x, make, rng):
    perm = rng.permutation(x.ndim).tolist()
    return lambda s: x.transpose(perm, s).contiguous(s)


def concatenate(x, make, rng):
    axis, y = int(rng.integers(x.ndim)), make(x.shape, x.dtype)
    return lambda s: tn.concatenate([x, y, x], axis, s)


def pad(x, make, rng):
    low, high, interior = rng.integers(0, 3, (3, x.ndim)).tolist()
    interior = interior if x.size < 2000 else None
    return lambda s: x.pad(1, low, high, s, interior=interior)


def take(x, make, rng):
    axis = int(rng.integers(x.ndim))
    indices = TypedTensor.from_numpy(rng.integers(-x.shape[axis], x.shape[axis], 19))
    return lambda s: x.take(indices, axis, s)


def topk(x, make, rng):
    axis = int(rng.integers(x.ndim))
    k, largest = int(rng.integers(1, x.shape[axis] // 16 + 2)), bool(rng.integers(2))
    return lambda s: x.topk(k, axis, s, largest=largest).indices


def scatter(name):
    def case(x, make, rng):
        axis, updates = int(rng.integers(x.ndim)), make(x.shape, x.dtype)
        indices = TypedTensor.from_numpy(rng.integers(0, x.shape[axis], x.shape).astype(np.int32))
        return lambda s: getattr(x, name)(indices, updates, axis, s)

    return case


OPS = [
    (broadcast_add, [tn.float32, tn.int8, tn.complex128, tn.bfloat16]),
    (select, [tn.float64]),
    (over_axes("reduce_sum"), [tn.float32, tn.complex64, tn.int16]),
    (over_axes("reduce_mean"), [tn.float16]),
    (over_axes("reduce_max"), [tn.float64]),
    (over_axes("reduce_all"), [tn.bool_]),
    (over_axes("norm"), [tn.float64]),
    (along_axis("softmax"), [tn.float32]),
    (along_axis("cumsum"), [tn.float64]),
    (along_axis("argmin"), [tn.float32]),
    (layer_norm, [tn.float64]),
    (permute, [tn.uint8, tn.float16, tn.float32, tn.float64, tn.complex128]),
    (topk, [tn.float32, tn.bfloat16, tn.uint8, tn.int64]),
    (concatenate, [tn.float32]),
    (pad, [tn.float64]),
    (take, [tn.float32, tn.complex128]),
    (scatter("scatter_add"), [tn.int64]),
    (scatter("put_along_axis"), [tn.float32]),
]
TOLERANCE = {tn.float16: 2e-3, tn.float32: 2e-6, tn.complex64: 2e-6, tn.float64: 1e-14}


@pytest.mark.parametrize(("case", "dtype"), [(case, d) for case, dtypes in OPS for d in dtypes])
def test_any_length_stride_and_alignment(case, dtype, generated, request):
    rng = np.random.default_rng(zlib.crc32(request.node.name.encode()))
    reference = CpuBackend(kernels="numpy").session()

    def make(shape, dtype):
        view = random_view(random_values(tuple(shape), dtype, rng), rng)
        return TypedTensor.from_numpy(view, copy=False)

    for _ in range(CASES):
        x = make(random_shape(rng), dtype)
        run = case(x, make, rng)
        actual, expected = run(generated), run(reference)
        assert actual.spec == expected.spec
        got, wanted = (np.asarray(y).astype(np.complex128) for y in (actual, expected))
        # A sum's error follows the size of its terms, not of the result.
        scale = np.abs(wanted).max() + np.sqrt(x.size / actual.size)
        error = np.abs(got - wanted).max()
        assert error <= TOLERANCE.get(actual.dtype, 0) * scale, (x.shape, x.strides)


@pytest.mark.parametrize("extent", [2, 3])
@pytest.mark.parametrize("dtype", [tn.uint8, tn.float32, tn.complex128])
def test_permutations_of_many_short_axes(extent, dtype, generated):
    rng = np.random.default_rng(extent)
    rank = 16 if extent == 2 else 10
    values = guarded_empty((extent,) * rank, dtype.numpy, True)
    values[...] = random_values(values.shape, dtype, rng)
    x = TypedTensor.from_numpy(values, copy=False)
    for _ in range(CASES):
        perm = rng.permutation(rank).tolist()
        moved = x.transpose(perm, generated).contiguous(generated)
        assert np.array_equal(moved.to_numpy(), values.transpose(perm))


@pytest.mark.parametrize("lowered", [(), ("_PREFETCHED_BYTES",), ("STREAMED_BYTES", "_NEAR_BYTES")])
@pytest.mark.parametrize("dtype", [tn.float32, tn.int64, tn.complex128])
def test_matrices_are_transposed_bit_for_bit(dtype, lowered, generated, monkeypatch):
    for threshold in lowered:
        monkeypatch.setattr(copying, threshold, 1)
    rng = np.random.default_rng(dtype.itemsize)
    for shape in (8, 33), (35, 9), (101, 99), (1024, 40), (48, 1024), (5, 7, 3, 11), (61, 3, 601):
        values = guarded_empty(shape, dtype.numpy, True)
        values.T.view(np.uint32)[...] = rng.integers(2**32, size=values.T.view(np.uint32).shape)
        x = TypedTensor.from_numpy(values.T, copy=False)
        assert x.contiguous(generated).to_bytes() == values.tobytes("C"), shape


@pytest.mark.parametrize("shape", [(60, 37), (17, 21, 3), (512, 16), (35, 48, 2)])
@pytest.mark.parametrize("axis", [0, 1])
def test_single_precision_lines_that_fill_the_widest_vector(shape, axis, generated):
    x, n = np.random.default_rng(0).standard_normal(shape, np.float32), shape[axis]
    half = tn.fft.rfft(TypedTensor.from_numpy(x), generated, axis=axis)
    whole = tn.fft.fft(TypedTensor.from_numpy(x), generated, axis=axis)
    back = tn.fft.irfft(half, generated, n=n, axis=axis)
    exact = x.astype(float)
    for found, expected in (half, np.fft.rfft(exact, n, axis)), (whole, np.fft.fft(exact, n, axis)):
        np.testing.assert_allclose(found.to_numpy(), expected, atol=1e-6 * abs(expected).max())
    np.testing.assert_allclose(back.to_numpy(), x, atol=2e-6)


@pytest.mark.parametrize("largest", [True, False])
def test_topk_ranks_nan_highest_and_keeps_ties_in_order(largest, generated):
    rng = np.random.default_rng(0)
    values = rng.choice(
        [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0], (333, 9), p=[0.01] * 4 + [0.48] * 2
    )
    rank = np.where(np.isnan(values), 2, np.sign(values))
    expected = np.argsort(-rank if largest else rank, 0, kind="stable")[:20]
    found = TypedTensor.from_numpy(values).topk(20, 0, generated, largest=largest)
    assert np.array_equal(found.indices.to_numpy(), expected)


@pytest.mark.parametrize("length", [19, 45, 141])
@pytest.mark.parametrize("order", "FC")
def test_an_extreme_is_found_at_every_place(length, order, generated):
    pairs = (-0.0, 0.0), (-1.0, -0.0), (-np.inf, -3.0), (np.inf, np.nan), (1.0, -np.nan)
    for others, greatest in pairs:
        values = np.where(np.eye(length, dtype=bool), greatest, others).astype(np.float32, order)
        x, negated = (TypedTensor.from_numpy(array, copy=False) for array in (values, -values))
        for found in x.reduce_max(0, generated), negated.reduce_min(0, generated).neg(generated):
            assert list(map(str, found.to_numpy())) == [str(greatest)] * length
        assert np.array_equal(x.argmax(0, generated).to_numpy(), values.argmax(0))


@pytest.mark.parametrize("length", [33, 1000, 16_384, 16_385])
def test_a_softmax_that_is_stored_past_the_cache(length, generated, monkeypatch):
    """The last two lengths are the longest row that the stack can keep, and the next."""
    x = np.random.default_rng(0).standard_normal((length, 3), np.float32)
    usual = TypedTensor.from_numpy(x).softmax(0, generated).to_numpy()
    monkeypatch.setattr(rows, "STREAMED_BYTES", 1)
    streamed = TypedTensor.from_numpy(x).softmax(0, CpuBackend().session()).to_numpy()
    np.testing.assert_allclose(streamed, softmax(x.astype(float), 0), rtol=2e-6)
    np.testing.assert_array_equal(streamed, usual)


@pytest.mark.parametrize("dtype", [tn.uint8, tn.float32, tn.complex128])
@pytest.mark.parametrize("count", [1, 127, 40_000])
def test_a_take_that_reads_its_indices_ahead(dtype, count, generated, monkeypatch):
    monkeypatch.setattr(fused, "_FAR_BYTES", 1)
    rng, indices = np.random.default_rng(0), guarded_empty((count,), np.dtype(np.int64), True)
    x, indices[:] = random_values((500, 3), dtype, rng), rng.integers(500, size=count)
    found = TypedTensor.from_numpy(x).take(
        TypedTensor.from_numpy(indices, copy=False), 0, generated
    )
    np.testing.assert_array_equal(found.to_numpy(), x[indices])


def test_rank_0_and_rank_64(generated):
    assert TypedTensor.scalar(0.0, tn.float32).exp(generated).item() == 1
    shape = [2 if axis % 6 == 0 else 1 for axis in range(64)]
    values = np.arange(2048.0).reshape(shape)
    x = TypedTensor.from_numpy(values, copy=False)
    assert np.array_equal(x.add(x, generated).to_numpy(), 2 * values)
    assert np.array_equal(x.reduce_sum([0, 12, 63], generated).to_numpy(), values.sum((0, 12, 63)))


@on_x86
@pytest.mark.skipif("TENFERRO_CPU_TARGET" in os.environ, reason="this is the run that it starts")
def test_without_avx512():
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-x", "-p", "no:cacheprovider", __file__],
        env={**os.environ, "TENFERRO_CPU_TARGET": "haswell", "TENFERRO_FUZZ_CASES": "5"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_a_whole_power_of_a_complex_infinity_is_infinite(dtype, s):
    z = np.resize(
        np.array([complex(np.inf, 0), complex(-np.inf, 1), complex(1, np.inf)], dtype), 40_000
    )
    assert np.isinf(tn.TypedTensor.from_numpy(z).pow(2, s).to_numpy()).all()
