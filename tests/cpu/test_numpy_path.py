"""The NumPy kernels that do more than call NumPy, against exact arithmetic and plain references."""

import itertools
import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

import tenferro as tn
from tenferro import TypedTensor
from tenferro_cpu.numpy_path import numpy_kernel
from tenferro_typed.primitive import call_of
from tenferro_typed.primitives.ordering import argsort
from typed.layouts import INTEGERS, REALS, view

FLOATS = [tn.float16, tn.bfloat16, tn.float32, tn.float64]
tensor = TypedTensor.from_numpy


@pytest.fixture
def s():
    with tn.CpuBackend(kernels="numpy").session() as session:
        yield session


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def nearest(value, dtype):
    """A rational number rounded once to a float dtype."""
    info = ml_dtypes.finfo(dtype.numpy)
    size = abs(Fraction(value))
    power = size.numerator.bit_length() - size.denominator.bit_length()
    power -= size < Fraction(2) ** power
    quantum = Fraction(2) ** (max(power, info.minexp) - info.nmant)
    rounded = round(size / quantum) * quantum
    return (-1 if value < 0 else 1) * (math.inf if rounded > float(info.max) else float(rounded))


def assert_same_bits(found, expected):
    found = found.to_numpy()
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    assert found.tobytes() == expected.tobytes()


@pytest.mark.parametrize("dtype", FLOATS)
def test_fma_rounds_once(dtype, rng, s):
    info, count = ml_dtypes.finfo(dtype.numpy), 3000
    least, bits = info.minexp - info.nmant, info.nmant

    def sparse(powers):
        """Few bits set, so that ties are common."""
        ones = sum(2.0 ** -rng.integers(1, bits + 1, count) for _ in range(2))
        mantissas = np.where(rng.random(count) < 0.3, rng.random(count), ones / 2) / 2 + 0.5
        signed = mantissas * rng.choice([-1, 1], count)
        return np.ldexp(signed, np.clip(powers, least, info.maxexp - 1)).astype(dtype.numpy)

    centers = rng.choice([least, info.minexp, 0, info.maxexp], count)
    products = centers + rng.integers(-bits, bits, count)
    x, y = sparse(products // 2), sparse(products - products // 2)
    addend = sparse(
        products + rng.integers(-2 * bits, 2 * bits, count) * rng.choice([0, 1, 9], count)
    )
    triples = zip(*(map(Fraction, v.astype(float)) for v in (x, y, addend)), strict=True)
    expected = [nearest(a * b + c, dtype) for a, b, c in triples]
    assert tensor(x).fma(tensor(y), tensor(addend), s).to_numpy().astype(float).tolist() == expected


def test_fma_of_special_values(s):
    x, y = np.array(
        [[1e308, 1e308, 0.0, -0.0, math.inf, 1e-300], [1e308, 2, math.inf, 1, 2, 1e-300]]
    )
    addend = np.array([-math.inf, -1e308, 1, -0.0, 1, 0.0])
    found = tensor(x).fma(tensor(y), tensor(addend), s).to_list()
    assert str(found) == "[-inf, 1e+308, nan, -0.0, inf, 0.0]"


@pytest.mark.parametrize("target", FLOATS[:3])
@pytest.mark.parametrize("source", [np.int32, np.uint32, np.int64, np.uint64, np.float64])
def test_casts_round_once(source, target, s):
    bits = ml_dtypes.finfo(target.numpy).nmant + 1
    if source is np.float64:
        ties = [(2**bits + odd) * 2.0**power for odd in (1, 3) for power in range(-170, 110, 3)]
        values = [tie * (1 + nudge) for tie in ties for nudge in (-(2**-50), 0, 2**-50)]
    else:
        powers = range(np.iinfo(source).max.bit_length() - bits)
        values = [((2**bits + odd) << p) + d for odd in (1, 3) for p in powers for d in (-1, 0, 1)]
    if np.dtype(source).kind != "u":
        values += [-value for value in values]
    found = tensor(np.array(values, source)).cast(target, s).to_numpy().astype(float)
    assert found.tolist() == [nearest(value, target) for value in values]


def awkward(rng, shape, dtype):
    """Many ties, both ends of the range, and values that differ only in their last bits."""
    if issubclass(dtype, tn.Integer):
        info = np.iinfo(dtype.numpy)
        rare = np.array([info.min, info.min + 1, info.max - 1, info.max], dtype.numpy)
        values = rng.integers(0, 100, shape).astype(dtype.numpy)
    else:
        rare = np.array([0.0, -0.0, math.inf, -math.inf, math.nan, -math.nan], dtype.numpy)
        near_one = 1 + rng.integers(0, 5000, shape) * 2.0**-52
        values = np.where(rng.random(shape) < 0.5, near_one, rng.normal(size=shape))
    return np.where(rng.random(shape) < 0.05, rng.choice(rare, shape), values.astype(dtype.numpy))


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("dtype", REALS)
def test_ordering_is_stable(dtype, descending, rng, s):
    for shape, axis in (
        ((70_000,), 0),
        ((300, 250), 0),
        ((270, 300), 1),
        ((3, 999, 2), 1),
        ((9,), 0),
    ):
        x = awkward(rng, shape, dtype)
        keys = x if issubclass(dtype, tn.Integer) else x.astype(float)
        order = np.argsort(keys, axis, kind="stable")
        if descending:
            order = shape[axis] - 1 - np.flip(np.argsort(np.flip(keys, axis), axis, "stable"), axis)
        given = view(rng, x)
        assert_same_bits(given.argsort(axis, s, descending=descending), order)
        assert_same_bits(
            given.sort(axis, s, descending=descending), np.take_along_axis(x, order, axis)
        )
        for k in (1, 7, shape[axis] // 9, shape[axis]):
            found = given.topk(k, axis, s, largest=descending).indices
            assert_same_bits(found, order.take(range(k), axis))


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("axis", [0, 1])
def test_sorting_many_blocks(axis, threads, rng):
    x = rng.integers(-99, 99, (1100, 1001), np.int8)
    spec = tn.TensorSpec(x.shape, tn.int8)
    kernel = numpy_kernel(call_of(argsort, spec, axis=axis, descending=False), threads)
    assert np.array_equal(kernel(x), x.argsort(axis, "stable"))


def test_sums_over_any_axes_are_pairwise_and_ignore_strides(rng, s):
    x = rng.random((3, 1, 4099, 17), np.float32)
    for axes in itertools.chain(*(itertools.combinations(range(4), n) for n in range(5))):
        found = tensor(x).reduce_sum(axes, s)
        np.testing.assert_allclose(found.to_numpy(), x.sum(axes, np.float64), rtol=4e-7)
        assert_same_bits(view(rng, x).reduce_sum(axes, s), found.to_numpy())


def test_float64_running_totals_are_compensated(rng, s):
    x = 1 + rng.normal(size=600) / 100
    for op, combine in (("cumsum", Fraction.__add__), ("cumprod", Fraction.__mul__)):
        expected = [float(total) for total in itertools.accumulate(map(Fraction, x), combine)]
        assert getattr(tensor(x), op)(0, s).to_list() == expected


@pytest.mark.parametrize("dtype", INTEGERS)
def test_large_integer_products_are_exact(dtype, rng, s):
    info = np.iinfo(dtype.numpy)
    for top in (100, 2**23, 2**24, 2**64):
        x, y = rng.integers(max(-top, info.min), min(top, info.max), (2, 40, 40), dtype.numpy)
        exact = (x.astype(object) @ y.astype(object)) % 2**64
        assert_same_bits(
            tensor(x).matmul(tensor(y), s), exact.astype(np.uint64).astype(dtype.numpy)
        )


@pytest.mark.parametrize("dtype", FLOATS)
def test_minus_zero_is_below_plus_zero(dtype, s):
    zeros = np.array([[0.0, 0.0, -0.0, -0.0], [0.0, -0.0, 0.0, -0.0]], dtype.numpy)
    x, y = map(tensor, zeros)
    greatest, least = np.array([[0.0, 0.0, 0.0, -0.0], [0.0, -0.0, -0.0, -0.0]], dtype.numpy)
    for expected, pairwise, reduce, scatter in (
        (greatest, x.maximum, tensor(zeros).reduce_max, "amax"),
        (least, x.minimum, tensor(zeros).reduce_min, "amin"),
    ):
        assert_same_bits(pairwise(y, s), expected)
        assert_same_bits(reduce(0, s), expected)
        assert_same_bits(x.scatter_reduce([0, 1, 2, 3], y, 0, s, reduce=scatter), expected)


def test_a_power_of_one_half_is_not_sqrt(s):
    assert str(tensor(np.array([-0.0, -math.inf, 4])).pow(0.5, s).to_list()) == "[0.0, inf, 2.0]"


@pytest.mark.parametrize("size", [2.0**-1070, 2.0**1021])
def test_complex_numbers_at_the_ends_of_the_range(size, s):
    z = tensor(np.array([6 + 7j, 3 - 4j]) * size)
    np.testing.assert_allclose(z.sign(s).to_numpy(), [(6 + 7j) / 85**0.5, 0.6 - 0.8j], rtol=5e-16)
    np.testing.assert_allclose(z.div(z, s).to_numpy(), 1, rtol=5e-16)


def test_every_family_works_at_rank_64(rng, s):
    shape = (3, *[1] * 61, 20, 2)
    x = rng.random((3, 20, 2))
    low, high = tensor(x), tensor(x.reshape(shape))
    for op in ("cumsum", "sort", "argsort", "argmax", "softmax", "reduce_sum", "reduce_max"):
        assert getattr(high, op)(62, s).to_bytes() == getattr(low, op)(1, s).to_bytes()
    for op in (
        lambda v, axis: v.gelu(s).fma(v, 2.0, s).maximum(0.5, s),
        lambda v, axis: v.take([5, 0], axis, s),
        lambda v, axis: v.reverse(axis, s).take([5, 0], axis, s),
        lambda v, axis: v.scatter_add(v.argsort(axis, s), v, axis, s),
        lambda v, axis: v.take_along_axis(v.argsort(axis, s), axis, s),
        lambda v, axis: tn.concatenate((v, v), axis, s).pad(
            0.0, (1,) + (0,) * (axis + 1), (0,) * v.ndim, s
        ),
        lambda v, axis: v.dot_general(
            v, tn.DotGeneralConfig(*[(axis + 1,)] * 2, *[range(axis + 1)] * 2), s
        ),
    ):
        assert op(high, 62).to_bytes() == op(low, 1).to_bytes()
