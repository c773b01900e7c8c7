"""What the records of searches and float bits leave open: decompositions, transforms and range."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tenferro as tn
from tenferro import TypedTensor, ad

tensor = TypedTensor.from_numpy


@pytest.mark.parametrize("op", ["unique", "unique_all"])
@pytest.mark.parametrize("transform", [tn.compile, tn.vmap])
def test_a_size_that_depends_on_values_is_refused(op, transform, s):
    with pytest.raises(tn.SessionError, match=rf"^{op}: .*needs a value"):
        transform(lambda x, s: getattr(x, op)(s))(tensor(np.ones((3, 2))), s)


def test_distinct_values_are_numpys(s):
    values = np.random.default_rng(0).integers(-3, 3, (2, 9, 7))
    for x in (values[0], values[0] + 1j * values[1], np.where(values[0] > 1, np.nan, values[1])):
        for ours, theirs in zip(tensor(x).unique_all(s, order="C"), np.unique_all(x), strict=True):
            assert_array_equal(ours.to_numpy(), theirs, strict=True)


@pytest.mark.parametrize("side", ["left", "right"])
def test_the_bisection_at_every_length(side, s):
    sought = np.array([-np.inf, -0.0, 0, 0.5, 1, 2, np.inf, np.nan])
    search = tn.vmap(lambda x, v, s: x.searchsorted(v, s, side=side), (-1, None))
    for length in range(18):
        tables = np.sort(np.random.default_rng(length).choice(sought, (length, 5)), 0)
        expected = [table.searchsorted(sought, side) for table in tables.T]
        assert_array_equal(search(tensor(tables), tensor(sought), s).to_numpy().T, expected)


def test_a_search_builds_no_table_of_pairs():
    x = tensor(np.zeros((1000, 2), np.complex64))
    program = tn.make_program(tn.vmap(lambda x, y, s: x.isin(y, s)), x, x)
    assert max(call.result.size for call in program.calls) == x.size


@pytest.mark.parametrize("dtype", [tn.float16, tn.bfloat16])
def test_nextafter_steps_through_every_half(dtype, s):
    bits = np.arange(np.array(np.inf, dtype.numpy).view(np.uint16) + 1, dtype=np.uint16)
    for sign, goal in ((0, math.inf), (0x8000, -math.inf)):
        inner, outer = (tensor((x | sign).view(dtype.numpy)) for x in (bits[:-1], bits[1:]))
        assert inner.nextafter(goal, s).to_bytes() == outer.to_bytes()
        assert outer.nextafter(-goal, s).to_bytes() == inner.to_bytes()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_hypot_in_every_binade(dtype, s):
    info = np.finfo(dtype)
    unit = np.tile(np.ldexp(dtype(1), np.arange(info.minexp - info.nmant, info.maxexp - 3)), 4)
    assert_array_equal(tensor(3 * unit).hypot(tensor(-4 * unit), s).to_numpy(), 5 * unit)


def test_the_gradient_of_hypot_at_the_ends_of_the_range(s):
    x = tensor(np.array([0, 5e-324, 1.7e308, -np.inf, 1]))
    y = tensor(np.array([0, 5e-324, 1.7e308, 1, np.inf]))
    gradient = ad.grad(lambda x, s: x.hypot(y, s).reduce_sum(0, s))(x, s)
    assert_allclose(gradient.to_numpy(), [0, 0.5**0.5, 0.5**0.5, -1, 0], 1e-15)


def test_vecdot_repeats_neither_operand():
    x, y = tensor(np.ones((50, 40, 1))), tensor(np.ones((50, 1, 30)))
    program = tn.make_program(lambda x, y, s: x.vecdot(y, 0, s), x, y)
    assert max(call.result.size for call in program.calls) <= x.size
