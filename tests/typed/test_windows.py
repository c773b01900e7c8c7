"""gather, scatter and the dynamic slices, against loops that follow the StableHLO specification."""

import math
import operator

import numpy as np
import pytest

import tenferro as tn
from tenferro import GatherConfig, ScatterConfig, TypedTensor
from typed.layouts import INTEGERS, NUMBERS, REALS, assert_same, pick, some_array, some_shape, view

COMBINE = {
    "set": lambda old, new: new,
    "add": operator.add,
    "mul": operator.mul,
    "min": min,
    "max": max,
}


def start_and_offset(place, rank, indices, window_dims, flat_dims, index_map, vector_dim):
    """For one place in a result or in the updates: its window's corner, and its place within."""
    batch = [at for dim, at in enumerate(place) if dim not in window_dims]
    if vector_dim < indices.ndim:
        vector = indices[(*batch[:vector_dim], slice(None), *batch[vector_dim:])]
    else:
        vector = [indices[tuple(batch)]]
    start = [0] * rank
    for axis, entry in zip(index_map, vector, strict=True):
        start[axis] = int(entry)
    within = iter(place[dim] for dim in window_dims)
    return start, [0 if axis in flat_dims else next(within) for axis in range(rank)]


def gather_by_loop(x, indices, numbers, sizes, shape):
    result = np.empty(shape, x.dtype)
    for place in np.ndindex(shape):
        start, offset = start_and_offset(place, x.ndim, indices, *numbers)
        start = [min(max(start[a], 0), x.shape[a] - sizes[a]) for a in range(x.ndim)]
        result[place] = x[tuple(map(operator.add, start, offset))]
    return result


def scatter_by_loop(x, indices, updates, numbers, sizes, combine):
    # Half types accumulate in float32.
    wide = np.float32 if x.dtype in (tn.float16.numpy, tn.bfloat16.numpy) else x.dtype
    result, updates = x.astype(wide), updates.astype(wide)
    for backwards in np.ndindex(updates.shape[::-1]):
        place = backwards[::-1]
        start, offset = start_and_offset(place, x.ndim, indices, *numbers)
        if all(0 <= start[a] <= x.shape[a] - sizes[a] for a in range(x.ndim)):
            target = tuple(map(operator.add, start, offset))
            result[target] = COMBINE[combine](result[target], updates[place])
    return result.astype(x.dtype)


def subset(rng, count, size=None):
    return rng.permutation(count)[: rng.integers(count + 1) if size is None else size].tolist()


def some_windows(rng, large):
    """An operand's shape, indices, axis numbers, a window, and the shape that they walk."""
    while True:
        shape = some_shape(rng, empty=False)
        batch = list(some_shape(rng, 0, 3))
        if large:
            shape = tuple(extent * int(rng.integers(1, 9)) for extent in shape)
            batch = [extent * int(rng.integers(1, 30)) for extent in batch]
        flat_dims = sorted(subset(rng, len(shape)))
        sizes = [
            1
            if axis in flat_dims
            else pick(rng, [extent, *rng.integers(1, extent + 1, 2).tolist()])
            for axis, extent in enumerate(shape)
        ]
        kept = [size for axis, size in enumerate(sizes) if axis not in flat_dims]
        window_dims = sorted(subset(rng, len(batch) + len(kept), len(kept)))
        domain = batch.copy()
        for dim, size in zip(window_dims, kept, strict=True):
            domain.insert(dim, size)
        if (2000 <= math.prod(domain) <= 12000) if large else math.prod(domain) <= 300:
            break
    index_map = subset(rng, len(shape))
    dtype = pick(rng, INTEGERS).numpy
    ends = np.array([shape[axis] - sizes[axis] + 2 for axis in index_map], int)
    # Some are out of range; as unsigned numbers the negative ones are huge.
    indices = rng.integers(-1, ends, (*batch, len(index_map))).astype(dtype)
    vector_dim = int(rng.integers(len(batch) + 1))
    if len(index_map) == 1 and rng.integers(2):
        indices, vector_dim = indices[..., 0], len(batch)
    else:
        indices = np.moveaxis(indices, -1, vector_dim)
    return shape, indices, (window_dims, flat_dims, index_map, vector_dim), sizes, tuple(domain)


@pytest.mark.parametrize(("large", "count"), [(False, 300), (True, 12)])
def test_gather(s, large, count):
    rng = np.random.default_rng(1)
    for _ in range(count):
        shape, indices, numbers, sizes, domain = some_windows(rng, large)
        x = some_array(rng, shape)
        found = view(rng, x).gather(view(rng, indices), GatherConfig(*numbers, sizes), s)
        assert_same(found, gather_by_loop(x, indices, numbers, sizes, domain))


@pytest.mark.parametrize(("large", "count"), [(False, 80), (True, 4)])
@pytest.mark.parametrize("combine", COMBINE)
def test_scatter(s, combine, large, count):
    rng = np.random.default_rng(list(combine.encode()))
    for _ in range(count):
        shape, indices, numbers, sizes, domain = some_windows(rng, large)
        dtype = pick(
            rng, {"set": [tn.bool_, *NUMBERS], "min": REALS, "max": REALS}.get(combine, NUMBERS)
        )
        x, updates = some_array(rng, shape, dtype), some_array(rng, domain, dtype, below=5)
        if combine == "mul" and issubclass(dtype, tn.Inexact):
            # Factors whose product is exact in any order.
            updates = rng.choice([1, -1, 1j] if x.dtype.kind == "c" else [1, -1], domain)
            updates = np.asarray(updates).astype(x.dtype)
        operands = view(rng, indices), view(rng, updates), ScatterConfig(*numbers)
        with np.errstate(over="ignore"):
            expected = scatter_by_loop(x, indices, updates, numbers, sizes, combine)
        given = view(rng, x)
        assert_same(given.scatter(*operands, s, combine=combine), expected)
        assert_same(given, x)


def test_a_window_partly_out_of_range_is_dropped_whole(s):
    starts = TypedTensor.from_list([-1, 3, 1, 2**63 - 1], tn.int64)
    config = ScatterConfig((0,), (), (0,), 1)
    y = tn.zeros((4,), tn.int32, s).scatter(starts, tn.ones((2, 4), tn.int32, s), config, s)
    assert y.to_list() == [0, 1, 1, 0]


@pytest.mark.parametrize("combine", ["min", "max"])
def test_scatter_passes_nan_through(s, combine):
    x = TypedTensor.from_list([math.nan, 1, 1], tn.float32)
    updates = TypedTensor.from_list([0, math.nan, 1], tn.float32)
    starts = TypedTensor.from_list([0, 1, 1], tn.int32)
    y = x.scatter(starts, updates, ScatterConfig((), (0,), (0,), 1), s, combine=combine)
    np.testing.assert_array_equal(y.to_numpy(), [math.nan, math.nan, 1])


def test_dynamic_slices_clamp_their_starts(s):
    rng = np.random.default_rng(2)
    for _ in range(300):
        x = some_array(rng, some_shape(rng))
        sizes = [int(rng.integers(extent + 1)) for extent in x.shape]
        starts, window = [], []
        for extent, size in zip(x.shape, sizes, strict=True):
            start = rng.integers(-2, extent + 2).astype(pick(rng, INTEGERS).numpy)
            starts.append(int(start) if rng.integers(2) else TypedTensor.from_numpy(start))
            first = min(max(int(start), 0), extent - size)
            window.append(slice(first, first + size))
        given = view(rng, x)
        assert_same(given.dynamic_slice(starts, sizes, s), x[tuple(window)])
        expected, update = x.copy(), some_array(rng, sizes, given.dtype)
        expected[tuple(window)] = update
        assert_same(given.dynamic_update_slice(view(rng, update), starts, s), expected)


def test_a_narrow_start_on_a_long_axis(s):
    x, start = TypedTensor.from_numpy(np.arange(1000)), TypedTensor.scalar(127, tn.int8)
    assert x.dynamic_slice([start], [2], s).to_list() == [127, 128]
    assert x.dynamic_slice([10**30], [2], s).to_list() == [998, 999]


def test_configs_compare_and_hash_by_value():
    assert {GatherConfig([1], [0], [0], 1, [1, 3])} == {GatherConfig((1,), (0,), (0,), 1, (1, 3))}
