"""Indexed and masked reads and writes against NumPy or a loop."""

import math

import numpy as np
import pytest

import tenferro as tn
from tenferro import TypedTensor
from typed.layouts import (
    NUMBERS,
    assert_same,
    pick,
    some_array,
    some_axis,
    some_indices,
    some_shape,
    view,
)

REDUCE = {
    "sum": sum,
    "prod": math.prod,
    "mean": lambda values: sum(values) / len(values),
    "amax": max,
    "amin": min,
}


def cases(dtypes=None, count=120):
    """Arrays, their tensors, and an axis that is not empty."""
    rng = np.random.default_rng(3)
    for _ in range(count):
        shape = list(some_shape(rng, 1))
        axis = some_axis(rng, len(shape))
        shape[axis] = int(rng.integers(1, 6))
        a = some_array(rng, shape, dtypes and pick(rng, dtypes), below=4)
        yield rng, a, view(rng, a), axis


def places_along(a, indices, axis):
    """For each slot of a `take`, its flat column-major place in `a`."""
    return np.take(np.arange(a.size).reshape(a.shape, order="F"), indices.astype(int), axis)


def written(a, places, values, add=False):
    """`a` after writing one value at a time, in column-major order."""
    flat = a.flatten("F")
    values = np.broadcast_to(values, places.shape)
    for place, value in zip(places.ravel("F"), values.ravel("F"), strict=True):
        flat[place] = flat[place] + value if add else value
    return flat.reshape(a.shape, order="F")


def test_take(s):
    for rng, a, x, axis in cases():
        indices = some_indices(rng, some_shape(rng, 0, 2), a.shape[axis])
        expected = np.take(a, indices.astype(int), axis)
        assert_same(x.take(view(rng, indices), axis, s), expected)
        if indices.size:
            assert_same(x.take(indices.tolist(), axis, s), expected)


@pytest.mark.parametrize("order", "FC")
def test_flat_take_and_put(s, order):
    for rng, a, x, _ in cases(NUMBERS):
        indices = some_indices(rng, some_shape(rng, 0, 2) if a.size else (0,), min(a.size, 100))
        given, values = view(rng, indices), some_array(rng, indices.shape, x.dtype, below=4)
        assert_same(x.take(given, None, s, order=order), a.ravel(order)[indices])
        for add in (False, True):
            expected = written(a.ravel(order), indices, values, add).reshape(a.shape, order=order)
            assert_same(x.put(given, view(rng, values), s, accumulate=add, order=order), expected)


def test_writes_of_whole_slices(s):
    for rng, a, x, axis in cases():
        indices = some_indices(rng, some_shape(rng, 0, 2), a.shape[axis])
        places, given = places_along(a, indices, axis), view(rng, indices)
        values = some_array(rng, places.shape, x.dtype, below=4)
        assert_same(x.index_copy(given, view(rng, values), axis, s), written(a, places, values))
        assert_same(x.index_fill(given, 1, axis, s), written(a, places, 1))
        if x.dtype is not tn.bool_:
            expected = written(a, places, values, add=True)
            assert_same(x.index_add(given, view(rng, values), axis, s), expected)
        assert_same(x, a)


def test_along_an_axis(s):
    for rng, a, x, axis in cases(count=200):
        shape = [pick(rng, [n, n, 1, 3 if n == 1 else n]) for n in a.shape]
        shape[axis] = int(rng.integers(5))
        indices = some_indices(rng, shape, a.shape[axis])
        expected = np.take_along_axis(a, indices, axis)
        assert_same(x.take_along_axis(view(rng, indices), axis, s), expected)
        places = np.take_along_axis(np.arange(a.size).reshape(a.shape, order="F"), indices, axis)
        values = some_array(rng, places.shape[rng.integers(2) :], x.dtype)
        found = x.put_along_axis(view(rng, indices), view(rng, values), axis, s)
        assert_same(found, written(a, places, values))


def reduced_by_loop(a, indices, values, axis, reduce, include_self):
    groups = {}
    for place in np.ndindex(indices.shape):
        target = list(place)
        target[axis] = int(indices[place]) % a.shape[axis]
        start = [a[tuple(target)].item()] if include_self else []
        groups.setdefault(tuple(target), start).append(values[place].item())
    result = a.copy()
    for target, group in groups.items():
        result[target] = REDUCE[reduce](group)
    return result


@pytest.mark.parametrize("include_self", [True, False])
@pytest.mark.parametrize("reduce", REDUCE)
def test_scatter_reduce(s, reduce, include_self):
    dtypes = [tn.float16, tn.bfloat16, tn.float32, tn.float64]
    dtypes += [tn.int16, tn.uint64] * (reduce != "mean") + [tn.complex128] * (reduce[0] != "a")
    for rng, a, x, axis in cases(dtypes, 50):
        shape = [pick(rng, [n, n, rng.integers(n + 1)]) for n in a.shape]
        shape[axis] = int(rng.integers(6))
        indices = some_indices(rng, shape, a.shape[axis])
        values = some_array(rng, shape, x.dtype, below=4)
        operands = view(rng, indices), view(rng, values), axis, s
        expected = reduced_by_loop(a, indices, values, axis, reduce, include_self)
        assert_same(x.scatter_reduce(*operands, reduce=reduce, include_self=include_self), expected)
        if reduce == "sum" and include_self:
            assert_same(x.scatter_add(*operands), expected)


def test_half_types_accumulate_in_float32(s):
    x, indices = tn.zeros((1,), tn.bfloat16, s), tn.zeros((1024,), tn.int32, s)
    assert x.scatter_add(indices, 1, 0, s).to_list() == [1024]
    assert x.scatter_reduce(indices, 3, 0, s, reduce="mean", include_self=False).to_list() == [3]


def test_index_put(s):
    for rng, a, x, _ in cases(NUMBERS):
        batch = some_shape(rng, 0, 2) if a.size else (0,)
        shapes = [[pick(rng, [n, 1]) if n else 0 for n in batch] for _ in a.shape]
        count = rng.integers(1, a.ndim + 1)
        indices = [some_indices(rng, shapes[axis], a.shape[axis]) for axis in range(count)]
        places = np.asarray(np.arange(a.size).reshape(a.shape, order="F")[tuple(indices)])
        values = some_array(rng, places.shape, x.dtype, below=4)
        for add in (False, True):
            given = [view(rng, index) for index in indices]
            found = x.index_put(given, view(rng, values), s, accumulate=add)
            assert_same(found, written(a, places, values, add))


def test_select_scatter_and_slice_scatter(s):
    for rng, a, x, axis in cases(count=200):
        along = np.arange(a.shape[axis])
        index = int(rng.integers(-len(along), len(along)))
        places = np.asarray(places_along(a, np.array(index), axis))
        values = some_array(rng, places.shape, x.dtype)
        assert_same(x.select_scatter(index, view(rng, values), axis, s), written(a, places, values))
        start, stop = (pick(rng, [None, int(rng.integers(-7, 8))]) for _ in range(2))
        step = pick(rng, [1, 1, 2, 3, -1, -2])
        places = places_along(a, along[start:stop:step], axis)
        values = some_array(rng, places.shape, x.dtype)
        found = x.slice_scatter(view(rng, values), axis, s, start=start, stop=stop, step=step)
        assert_same(found, written(a, places, values))


@pytest.mark.parametrize("order", "FC")
def test_masks(s, order):
    rng = np.random.default_rng(4)
    for _ in range(150):
        a = some_array(rng, some_shape(rng), below=3)
        small = some_array(
            rng, [pick(rng, [n, n, 1]) for n in a.shape[rng.integers(2) :]], tn.bool_
        )
        x, mask, full = view(rng, a), view(rng, small), np.broadcast_to(small, a.shape)
        assert_same(x.masked_fill(mask, 1, s), np.where(full, np.ones_like(a), a))
        assert_same(x.masked_select(mask, s, order=order), a.ravel(order)[full.ravel(order)])
        source = some_array(rng, (full.sum(), rng.integers(1, 3)), x.dtype)
        expected = a.flatten(order)
        expected[full.ravel(order)] = source.ravel(order)[: full.sum()]
        found = x.masked_scatter(mask, view(rng, source), s, order=order)
        assert_same(found, expected.reshape(a.shape, order=order))
        rows = np.argwhere(a != 0) if order == "C" else np.argwhere(a.T != 0)[:, ::-1]
        assert_same(x.nonzero(s, order=order), rows)


def test_nan_is_nonzero_and_negative_zero_is_not(s):
    x = TypedTensor.from_list([-0.0, math.nan, 5e-324], tn.float64)
    assert x.nonzero(s).to_list() == [[1], [2]]


def test_the_rows_of_nonzero_feed_index_put(s):
    x = TypedTensor.from_list([[0, 5], [7, 0]], tn.int32)
    assert x.index_put(x.nonzero(s).unstack(1, s), 1, s).to_list() == [[0, 1], [1, 0]]


@pytest.mark.parametrize("size", [5000, 300_000])
def test_large_inputs(s, size):
    rng = np.random.default_rng(size)
    a, indices = some_array(rng, (3, size), tn.float32), rng.integers(-size, size, size)
    x, given = view(rng, a), view(rng, indices)
    assert_same(x.take(given, 1, s), a[:, indices])
    assert_same(x.transpose((1, 0), s).take(given, 0, s), a.T[indices])
    expected = a.copy()
    np.add.at(expected.T, indices, a.T)
    assert_same(x.index_add(given, x, 1, s), expected)
    assert_same(x.scatter_add(given.broadcast_to(a.shape, s), x, 1, s), expected)
    last = np.full(size, -1)
    np.maximum.at(last, indices, np.arange(size))
    assert_same(x.index_copy(given, x, 1, s), np.where(last < 0, a, a[:, last]))
    assert_same(x.masked_select(x.gt(50, s), s), a.T[a.T > 50])
    indices[size // 2] = size
    with pytest.raises(tn.IndexOutOfBoundsError, match=f"^take: index {size} "):
        x.take(view(rng, indices), 1, s)


def test_rank_64(s):
    a = np.arange(6.0).reshape((2, *(1,) * 62, 3))
    x, swap = (
        TypedTensor.from_numpy(a),
        TypedTensor.from_numpy(np.array([1, 0]).reshape((2, *(1,) * 63))),
    )
    assert_same(x.take([2, 0], -1, s), a[..., [2, 0]])
    assert_same(x.take_along_axis(swap, 0, s), a[::-1])
    assert_same(x.put_along_axis(swap, x, 0, s), a[::-1])
    assert_same(x.index_add([1, 0], x, 0, s), a + a[::-1])
    assert x.index_put([0] * 64, 9, s).host_data().tolist() == [9, 3, 1, 4, 2, 5]
    assert x.nonzero(s).to_list()[-1] == [1, *[0] * 62, 2]
