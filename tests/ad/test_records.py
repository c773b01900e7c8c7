"""Every conformance record of a differentiable op drives the checks of its derivatives."""

import itertools
import zlib

import numpy as np
import pytest

import tenferro as tn
from tenferro import CpuBackend, TypedTensor, ad
from tenferro._tracing import trees
from tenferro.ad._rule import BY_PARAMS, RULES, ZERO_DERIVATIVE
from tenferro.conformance._catalog import SIZES
from tenferro.conformance._drawing import Draw
from tenferro.conformance._layouts import map_arrays
from tenferro.conformance._records import RECORDS

from .helpers import assert_close, normal

DIFFERENTIABLE = [record for record in RECORDS if record.differentiable]
NUMPY = CpuBackend(kernels="numpy")


def cases(*dtypes):
    return [
        pytest.param(record, dtype, id=f"{record.name}-{dtype}")
        for record in DIFFERENTIABLE
        for dtype in dtypes
        if dtype in record.dtypes
    ]


def is_inexact(x):
    return isinstance(x, TypedTensor) and issubclass(x.dtype, tn.Inexact)


def functions(record, dtype, shape):
    """For each sample, the op as a function of its differentiable arguments, and those."""
    for drawn in record.samples(Draw(dtype, shape, zlib.crc32(record.name.encode()))):
        sample = map_arrays(TypedTensor.from_numpy, drawn)
        x = {
            at: argument
            for at, argument in enumerate(sample.args)
            if at in record.differentiable
            and all(map(is_inexact, trees.flatten_any([argument])[0]))
            if argument is not None
        }

        def f(x, s, sample=sample):
            args = tuple(x.get(at, argument) for at, argument in enumerate(sample.args))
            results = trees.flatten_any(record.call(sample._replace(args=args), s))[0]
            return [y for y in results if is_inexact(y)]

        if x and sample.raises is None and is_precise(f(x, NUMPY.session()), dtype):
            yield f, x


def is_precise(results, dtype):
    """Whether no result was cast to fewer digits, where a difference would show nothing."""
    return all(digits(y.dtype) >= digits(dtype) for y in results)


def digits(dtype):
    return dtype.itemsize // (2 if issubclass(dtype, tn.Complex) else 1)


def mapped(function, *arguments):
    (leaves, structure), *others = map(trees.flatten_any, arguments)
    return trees.unflatten(structure, map(function, leaves, *(other[0] for other in others)))


def random_like(tree, seed=0):
    seeds = itertools.count(seed)
    return mapped(lambda x: normal(next(seeds), *x.shape, dtype=x.dtype.numpy), tree)


def both_modes(f, x, dx, dy, s):
    return ad.jvp(f, x, dx, s)[1], ad.vjp(f, x, s)[1](dy, s)


def assert_same(found, expected, tolerance):
    """Equal relative to the largest entry of each tensor."""

    def compare(ours, reference):
        ours, reference = (np.asarray(x).astype(complex) for x in (ours, reference))
        scale = np.abs(reference).max(initial=1)
        assert_close(ours / scale, reference / scale, tolerance)

    mapped(compare, found, expected)


def test_every_primitive_has_a_rule():
    # These give integers or bools, or are as well served by their decompositions.
    exempt = {
        *("count_nonzero", "paired_product"),
        *("argmax", "argmin", "argsort", "argtopk", "iota", "true_positions", "wrap_indices"),
        *("bitwise_and", "bitwise_not", "bitwise_or", "bitwise_xor", "shift_left", "shift_right"),
        *("reduce_all", "reduce_any", "random_integers", "random_normal", "random_uniform", "sort"),
        *("eigvals", "pivots", "block_eigh", "block_qr", "block_svd"),
    }
    listed = [getattr(tn.primitives, name) for name in tn.primitives.__all__]
    primitives = {primitive for primitive in listed if isinstance(primitive, tn.Primitive)}
    holes = {
        primitive.name for primitive in primitives - {*RULES, *ZERO_DERIVATIVE, *BY_PARAMS}
    } - exempt
    assert not holes, "give each a rule in tenferro/ad/_rules/, or list it in `exempt` here"


@pytest.mark.parametrize(("record", "dtype"), cases(tn.float64, tn.complex128))
def test_first_and_second_order_against_differences(record, dtype):
    s, checked = NUMPY.session(), 0
    for size, order in (("small", 2), ("scalar", 1), ("empty", 1)):
        for f, x in functions(record, dtype, SIZES[size]):
            # The mean of nothing is NaN.
            if size != "empty" or not any(np.isnan(y.to_numpy()).any() for y in f(x, s)):
                ad.check_grads(f, x, s, order=order)
                checked += 1
    assert checked


@pytest.mark.parametrize(("record", "dtype"), cases(tn.float64, tn.complex128))
def test_each_argument_alone_and_the_value_is_unchanged(record, dtype):
    s = NUMPY.session()
    for f, x in functions(record, dtype, SIZES["small"]):
        y, pullback = ad.vjp(f, x, s)
        mapped(np.testing.assert_array_equal, y, f(x, s))
        dy = random_like(y)
        together = pullback(dy, s)
        for at in x if len(x) > 1 else ():
            alone = ad.vjp(lambda one, s, at=at, f=f, x=x: f({**x, at: one}, s), x[at], s)[1]
            assert_same(alone(dy, s), together[at], 1e-13)


@pytest.mark.parametrize(
    ("record", "dtype"), [case for case in cases(tn.float64) if case.values[0].traceable]
)
def test_gradients_nest_with_vmap(record, dtype):
    s = NUMPY.session()
    for f, x in itertools.islice(functions(record, dtype, SIZES["small"]), 3):
        examples = [x, mapped(lambda x: x.mul(1 + 1e-3, s), x)]
        dys = [random_like(f(x, s), seed) for seed in (0, 9)]
        xs, dy = (mapped(lambda *pair: tn.stack(pair, -1, s), *both) for both in (examples, dys))

        def pull(x, dy, s, f=f):
            return ad.vjp(f, x, s)[1](dy, s)

        looped = mapped(lambda *pair: tn.stack(pair, -1, s), *map(pull, examples, dys, (s, s)))
        assert_same(tn.vmap(pull)(xs, dy, s), looped, 1e-12)
        assert_same(ad.vjp(tn.vmap(f), xs, s)[1](dy, s), looped, 1e-12)


FUSED = [
    record
    for record in DIFFERENTIABLE
    if (primitive := getattr(tn.primitives, record.name, None))
    and (primitive.elementwise or primitive.rowwise)
]


@pytest.mark.parametrize("record", FUSED, ids=lambda record: record.name)
def test_generated_kernels_agree_with_numpy(record, monkeypatch):
    # Small tensors are NumPy's on either backend, unless the thresholds are taken away.
    monkeypatch.setattr("tenferro_cpu.backend.least_size", lambda call: 0)
    dtype = tn.float64 if tn.float64 in record.dtypes else tn.complex128
    for f, x in itertools.islice(functions(record, dtype, (37, 13, 11)), 3):
        dx, dy = random_like(x), random_like(f(x, NUMPY.session()))
        found, expected = (both_modes(f, x, dx, dy, b.session()) for b in (CpuBackend(), NUMPY))
        assert_same(found, expected, 1e-11)


@pytest.mark.parametrize(("record", "dtype"), cases(tn.float32, tn.float16, tn.bfloat16))
def test_narrow_dtypes_agree_with_double(record, dtype):
    s = NUMPY.session()
    for f, x in itertools.islice(functions(record, dtype, (3, 2)), 2):
        dx, dy = random_like(x), random_like(f(x, s))
        found = both_modes(f, x, dx, dy, s)
        assert mapped(lambda x: x.spec, found) == mapped(lambda x: x.spec, (dy, x))

        def wide(x):
            return x.cast(tn.complex128 if issubclass(x.dtype, tn.Complex) else tn.float64, s)

        x, dx, dy = mapped(wide, (x, dx, dy))
        if mapped(lambda y: y.spec, f(x, s)) == mapped(lambda y: y.spec, dy):
            tolerance = {tn.float32: 1e-5, tn.float16: 1e-2, tn.bfloat16: 1e-1}[dtype]
            assert_same(found, both_modes(f, x, dx, dy, s), tolerance)
