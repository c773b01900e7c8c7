"""`tn.random`: the generator's published vectors, the stream's definition, and statistics."""

import math
import pickle

import numpy as np
import pytest
from scipy import stats

import tenferro as tn
from tenferro import TypedTensor, float32, float64, random
from tenferro_typed.dtypes import SIGNED, UNSIGNED, integer_range
from tenferro_typed.primitives.random import threefry

KEY = random.key(2011)
N = 100_000
# The seeds are fixed, so a sound generator fails none of these by chance later.
SIGNIFICANCE = 1e-3
ONES = 2**64 - 1

# Random123's kat_vectors for threefry2x64 with 20 rounds: counter, key, block.
KNOWN_ANSWERS = [
    ((0, 0), (0, 0), (0xC2B6E3A8C2C69865, 0x6F81ED42F350084D)),
    ((ONES, ONES), (ONES, ONES), (0xE02CB7C4D95D277A, 0xD06633D0893B8B68)),
    (
        (0x243F6A8885A308D3, 0x13198A2E03707344),
        (0xA4093822299F31D0, 0x082EFA98EC4E6C89),
        (0x263C7D30BB0F0AF1, 0x56BE8361D3311526),
    ),
]


def block(counter, key, s):
    key, counter = (tuple(TypedTensor.scalar(w, tn.uint64) for w in ws) for ws in (key, counter))
    return tuple(word.item() for word in threefry(key, counter, s))


def values(x):
    return x.host_data().astype(np.complex128 if issubclass(x.dtype, tn.Complex) else np.float64)


@pytest.mark.parametrize(("counter", "key", "expected"), KNOWN_ANSWERS)
def test_known_answers(s, counter, key, expected):
    assert block(counter, key, s) == expected


@pytest.mark.parametrize("length", [6, N])
def test_element_i_comes_from_block_i(s, length):
    key, shape = random.key(3 + (5 << 64)), (2, length // 2)
    whole = random.integers(key, shape, tn.uint64, s, high=2**64).host_data()
    ranged = random.integers(key, shape, tn.int64, s, low=-(2**62), high=10**18).host_data()
    uniform = random.uniform(key, shape, float64, s).host_data()
    normal = random.normal(key, shape, float64, s).host_data()
    for i in (0, 1, length - 1):
        first, second = block((i, 0), (3, 5), s)
        u, v = (first >> 11) / 2**53, (second >> 11) / 2**53
        assert (whole[i], uniform[i]) == (first, u)
        assert ranged[i] == ((first << 64 | second) * (10**18 + 2**62) >> 128) - 2**62
        expected = math.sqrt(-2 * math.log(1 - u)) * math.cos(2 * math.pi * v)
        assert normal[i] == pytest.approx(expected, rel=1e-14)


def test_the_stream_is_the_same_on_every_backend_and_thread_count():
    backends = tn.CpuBackend(kernels="numpy"), tn.CpuBackend(threads=1), tn.CpuBackend(threads=3)
    sessions = [backend.session() for backend in backends]
    shape = (3 * N,)
    assert len({random.uniform(KEY, shape, float32, s).to_bytes() for s in sessions}) == 1
    assert len({random.integers(KEY, shape, tn.int16, s, high=9).to_bytes() for s in sessions}) == 1
    plain, one, three = (random.normal(KEY, shape, float32, s).host_data() for s in sessions)
    np.testing.assert_array_equal(one, three)
    np.testing.assert_allclose(one, plain, rtol=12 * np.finfo(np.float32).eps)


def test_split(s):
    keys = random.split(KEY, 200)
    assert len({KEY, *keys}) == 201
    assert random.split(KEY) == keys[:2]
    assert random.split(KEY, 0) == ()
    low, high = block((7, 1), (2011, 0), s)
    assert keys[7] == random.key(low + (high << 64)) == pickle.loads(pickle.dumps(keys[7]))
    related = (KEY, random.key(2012), *keys[:3])
    draws = [values(random.normal(key, (N,), float64, s)) for key in related]
    assert np.abs(np.corrcoef(draws) - np.eye(5)).max() < 4 / math.sqrt(N)


@pytest.mark.parametrize("dtype", [tn.bfloat16, tn.float16, float32, float64])
def test_normal(s, dtype):
    x = random.normal(KEY, (N,), dtype, s, mean=-1, std=3)
    z = (values(x) + 1) / 3
    assert x.dtype is dtype
    assert stats.kstest(z, "norm").pvalue > SIGNIFICANCE
    assert stats.normaltest(z).pvalue > SIGNIFICANCE
    assert stats.binomtest(int((abs(z) > 3).sum()), N, 2 * stats.norm.sf(3)).pvalue > SIGNIFICANCE
    assert stats.pearsonr(z[1:], z[:-1]).pvalue > SIGNIFICANCE


@pytest.mark.parametrize("dtype", [tn.complex64, tn.complex128])
def test_complex_normals_are_circular_with_unit_variance(s, dtype):
    z = (values(random.normal(KEY, (N,), dtype, s, mean=1 - 2j, std=2)) - (1 - 2j)) / 2
    for sample, law in (
        (z.real, stats.norm(0, 0.5**0.5)),
        (z.imag, stats.norm(0, 0.5**0.5)),
        (abs(z) ** 2, stats.expon()),
        (np.angle(z), stats.uniform(-math.pi, 2 * math.pi)),
    ):
        assert stats.kstest(sample, law.cdf).pvalue > SIGNIFICANCE
    assert stats.pearsonr(z.real, z.imag).pvalue > SIGNIFICANCE


@pytest.mark.parametrize("dtype", [tn.bfloat16, tn.float16, float32, float64])
def test_uniform(s, dtype):
    x = values(random.uniform(KEY, (N,), dtype, s, low=-2, high=2))
    assert stats.chisquare(np.histogram(x, 16, (-2, 2))[0]).pvalue > SIGNIFICANCE
    assert -2 <= x.min() < x.max() < 2
    narrow = values(random.uniform(KEY, (N,), dtype, s, low=100, high=101))
    assert 100 <= narrow.min() < narrow.max() < 101


@pytest.mark.parametrize("dtype", [tn.bfloat16, tn.float16, float32, float64])
@pytest.mark.parametrize(("low", "high"), [(1, 2), (-2, -1), (4, 6), (96, 104)])
def test_uniform_favours_no_last_bit(s, dtype, low, high):
    x = random.uniform(KEY, (N,), dtype, s, low=low, high=high).host_data()
    odd = int((x.view(f"u{dtype.itemsize}") & 1).sum())
    assert stats.binomtest(odd, N).pvalue > SIGNIFICANCE


@pytest.mark.parametrize("dtype", [tn.float16, float32, float64])
def test_uniform_from_zero_is_the_unit_draw_times_the_width(s, dtype):
    unit, wide = (random.uniform(KEY, (N,), dtype, s, high=high).host_data() for high in (1, 3))
    np.testing.assert_array_equal(wide, unit * 3)


def test_uniform_over_a_width_that_overflows(s):
    x = values(random.uniform(KEY, (1000,), float64, s, low=-1.5e308, high=1.5e308)) / 1.5e308
    assert stats.kstest(x, stats.uniform(-1, 2).cdf).pvalue > SIGNIFICANCE


@pytest.mark.parametrize("dtype", [*SIGNED, *UNSIGNED])
def test_integers(s, dtype):
    least, greatest = integer_range(dtype)
    top = random.integers(KEY, (N,), dtype, s, low=greatest - 6, high=greatest + 1).host_data()
    found, counts = np.unique(top, return_counts=True)
    assert found.tolist() == list(range(greatest - 6, greatest + 1))
    assert stats.chisquare(counts).pvalue > SIGNIFICANCE
    full = values(random.integers(KEY, (N,), dtype, s, low=least, high=greatest + 1))
    bins = np.histogram(full, 16, (float(least), greatest + 1.0))[0]
    assert stats.chisquare(bins).pvalue > SIGNIFICANCE


@pytest.mark.parametrize("shape", [(), (0, 3), (1,) * 63 + (2,)])
def test_unusual_shapes(s, shape):
    assert random.normal(KEY, shape, tn.complex64, s).shape == shape
    assert random.uniform(KEY, shape, tn.float16, s).shape == shape
    assert random.integers(KEY, shape, tn.int8, s, high=3).shape == shape


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda s: random.key(-1), tn.InvalidArgumentError),
        (lambda s: random.key(2**128), tn.InvalidArgumentError),
        (lambda s: random.key(1.5), tn.InvalidArgumentError),
        (lambda s: random.split(KEY, -1), tn.InvalidArgumentError),
        (lambda s: random.normal(0, (2,), float32, s), tn.InvalidArgumentError),
        (lambda s: random.normal(KEY, (-2,), float32, s), tn.InvalidArgumentError),
        (lambda s: random.normal(KEY, (2**62, 4), float32, s), tn.IntegerOverflowError),
        (lambda s: random.normal(KEY, (2,), tn.int32, s), tn.UnsupportedDTypeError),
        (lambda s: random.normal(KEY, (2,), float32, None), tn.SessionError),
        (lambda s: random.normal(KEY, (2,), float32, s, std=-1), tn.InvalidArgumentError),
        (lambda s: random.normal(KEY, (2,), float32, s, mean=1j), tn.InvalidArgumentError),
        (lambda s: random.normal(KEY, (2,), float32, s, mean=math.nan), tn.InvalidArgumentError),
        (lambda s: random.uniform(KEY, (2,), tn.complex64, s), tn.UnsupportedDTypeError),
        (lambda s: random.uniform(KEY, (2,), float32, s, low=1), tn.InvalidArgumentError),
        (lambda s: random.uniform(KEY, (2,), float32, s, high=math.inf), tn.InvalidArgumentError),
        (lambda s: random.integers(KEY, (2,), float32, s, high=2), tn.UnsupportedDTypeError),
        (lambda s: random.integers(KEY, (2,), tn.int8, s, high=0), tn.InvalidArgumentError),
        (lambda s: random.integers(KEY, (2,), tn.int8, s, high=129), tn.IntegerOverflowError),
    ],
)
def test_bad_arguments(s, call, error):
    with pytest.raises(error, match=r"^random\.\w+: "):
        call(s)
