"""Shape, movement and diagonal ops against NumPy, over random ranks, layouts and dtypes."""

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
    some_axes,
    some_axis,
    some_shape,
    view,
)


def cases(least_rank=0, dtypes=None, count=120):
    rng = np.random.default_rng(least_rank)
    for _ in range(count):
        a = some_array(rng, some_shape(rng, least_rank), dtypes and pick(rng, dtypes), below=20)
        yield rng, a, view(rng, a)


@pytest.mark.parametrize("order", "FC")
def test_reshape(s, order):
    for rng, a, x in cases():
        shape = rng.permutation([*a.shape[2:], math.prod(a.shape[:2]), 1]).tolist()
        if a.size:
            shape[some_axis(rng, len(shape))] = -1
        assert_same(x.reshape(shape, s, order=order), a.reshape(shape, order=order))
        assert_same(x.flatten(s, order=order), a.ravel(order))


@pytest.mark.parametrize("order", "FC")
def test_unflatten_undoes_flatten(s, order):
    for rng, a, x in cases(1):
        start, end = sorted(rng.integers(a.ndim, size=2).tolist())
        merged = a.shape[start : end + 1]
        y = x.flatten(s, start=start, end=end - a.ndim, order=order)
        shape = (*a.shape[:start], math.prod(merged), *a.shape[end + 1 :])
        assert_same(y, a.reshape(shape, order=order))
        sizes = (-1, *merged[1:]) if all(merged) else merged
        assert_same(y.unflatten(start, sizes, s, order=order), a)


def test_permutations(s):
    for rng, a, x in cases():
        perm, source = some_axes(rng, a.ndim, a.ndim), some_axes(rng, a.ndim)
        destination = some_axes(rng, a.ndim, len(source))
        assert_same(x.transpose(perm, s), a.transpose(perm))
        assert_same(x.moveaxis(source, destination, s), np.moveaxis(a, source, destination))
        assert_same(x.reverse(source, s), np.flip(a, source))
        assert_same(x.contiguous(s), a)
        assert x.contiguous(s).is_contiguous
        if a.ndim:
            first, second = some_axis(rng, a.ndim), some_axis(rng, a.ndim)
            assert_same(x.swapaxes(first, second, s), a.swapaxes(first, second))


def test_axes_of_extent_one(s):
    for rng, a, x in cases():
        count = int(rng.integers(3))
        axes = some_axes(rng, a.ndim + count, count)
        assert_same(x.unsqueeze(axes, s), np.expand_dims(a, axes))
        assert_same(x.unsqueeze(axes, s).squeeze(axes, s), a)
        assert_same(x.squeeze(None, s), a.squeeze())


def test_broadcasts(s):
    for rng, a, x in cases():
        shape = (*some_shape(rng, 0, 2), *(int(rng.integers(4)) if n == 1 else n for n in a.shape))
        expected = np.broadcast_to(a, shape)
        assert_same(x.broadcast_to(shape, s), expected)
        assert_same(x.expand_as(tn.zeros(shape, tn.int8, s), s), expected)
        places = some_axes(rng, len(shape), len(shape))
        expected = np.moveaxis(expected, range(len(shape)), places)
        assert_same(x.broadcast_in_dim(expected.shape, places[len(shape) - a.ndim :], s), expected)


def test_slice(s):
    for rng, a, x in cases():
        cuts = [slice(*sorted(rng.integers(n + 1, size=2)), rng.integers(1, 4)) for n in a.shape]
        starts, limits = [cut.start for cut in cuts], [cut.stop for cut in cuts]
        assert_same(x.slice(starts, limits, s, strides=[cut.step for cut in cuts]), a[tuple(cuts)])


def test_pad(s):
    for rng, a, x in cases():
        low, interior = rng.integers(-3, 3, a.ndim), rng.integers(3, size=a.ndim)
        spread = np.array(
            [n + max(n - 1, 0) * gap for n, gap in zip(a.shape, interior, strict=True)], int
        )
        high = np.maximum(rng.integers(-3, 3, a.ndim), -spread - low)
        expected = np.ones(low + spread + high, a.dtype)
        for index in np.ndindex(a.shape):
            place = low + np.array(index, int) * (interior + 1)
            if np.all((place >= 0) & (place < expected.shape)):
                expected[tuple(place)] = a[index]
        value = pick(rng, [1, TypedTensor.scalar(1, x.dtype)])
        assert_same(x.pad(value, low, high, s, interior=interior), expected)


def test_tile(s):
    for rng, a, x in cases():
        counts = some_shape(rng, 0, 3)
        assert_same(x.tile(counts, s), np.tile(a, counts))


def test_repeat(s):
    for rng, a, x in cases(1):
        axis, count = some_axis(rng, a.ndim), int(rng.integers(4))
        counts = rng.integers(4, size=a.shape[axis])
        assert_same(x.repeat(count, axis, s), a.repeat(count, axis))
        assert_same(x.repeat(TypedTensor.scalar(count, tn.uint8), axis, s), a.repeat(count, axis))
        assert_same(x.repeat(counts.tolist(), axis, s), a.repeat(counts, axis))
        assert_same(x.repeat(view(rng, counts), axis, s), a.repeat(counts, axis))
        assert_same(x.repeat(count, None, s), a.ravel("F").repeat(count))
        assert_same(x.repeat(count, None, s, order="C"), a.repeat(count))


def test_roll(s):
    for rng, a, x in cases(1):
        axes = [some_axis(rng, a.ndim) for _ in range(rng.integers(1, 4))]
        shifts = rng.integers(-7, 8, len(axes)).tolist()
        assert_same(x.roll(shifts, axes, s), np.roll(a, shifts, axes))
        assert_same(x.roll(shifts[0], axes, s), np.roll(a, shifts[0], axes))
        assert_same(x.roll(shifts[0], None, s), np.roll(a.T, shifts[0]).T)
        assert_same(x.roll(shifts[0], None, s, order="C"), np.roll(a, shifts[0]))


def test_concatenate_undoes_split(s):
    for rng, a, x in cases(1):
        axis = some_axis(rng, a.ndim)
        cuts = np.sort(rng.integers(a.shape[axis] + 1, size=rng.integers(4)))
        pieces = x.split(np.diff([0, *cuts, a.shape[axis]]).astype(int), axis, s)
        for piece, expected in zip(pieces, np.split(a, cuts, axis), strict=True):
            assert_same(piece, expected)
        assert_same(tn.concatenate(pieces, axis, s), a)
        for third in tn.concatenate([x, view(rng, a), x], axis, s).split(3, axis, s):
            assert_same(third, a)


def test_unstack_undoes_stack(s):
    for rng, a, x in cases():
        axis, b = some_axis(rng, a.ndim + 1), some_array(rng, a.shape, x.dtype)
        stacked = tn.stack([x, view(rng, b)], axis, s)
        assert_same(stacked, np.stack([a, b], axis))
        for piece, expected in zip(stacked.unstack(axis, s), (a, b), strict=True):
            assert_same(piece, expected)


def test_triangles(s):
    for rng, a, x in cases(2):
        axes, offset = some_axes(rng, a.ndim, 2), int(rng.integers(-6, 7))
        for name in ("tril", "triu"):
            expected = getattr(np, name)(np.moveaxis(a, axes, (-2, -1)), offset).astype(a.dtype)
            found = getattr(x, name)(s, offset=offset, axes=axes)
            assert_same(found, np.moveaxis(expected, (-2, -1), axes))


def test_triangles_replace_nan_and_take_any_offset(s):
    x = TypedTensor.from_list([[1, math.nan], [2, 3]], tn.float32)
    assert x.tril(s).to_list() == [[1, 0], [2, 3]]
    assert x.triu(s, offset=10**30).to_list() == [[0, 0], [0, 0]]


def test_diagonals(s):
    for rng, a, x in cases(2, count=200):
        axes, offset = some_axes(rng, a.ndim, 2), int(rng.integers(-3, 4))
        where = {"offset": offset, "axes": axes}
        diagonal = np.moveaxis(a.diagonal(offset, *axes), -1, 0)
        assert_same(x.diagonal(s, **where), diagonal)
        values, expected = some_array(rng, diagonal.shape, x.dtype), a.copy()
        side = len(values) + abs(offset)
        embedded = np.zeros((side, side, *values.shape[1:]), a.dtype)
        for at, value in enumerate(values):
            place = at + max(-offset, 0), at + max(offset, 0)
            np.moveaxis(expected, axes, (0, 1))[place] = embedded[place] = value
        assert_same(x.diagonal_scatter(view(rng, values), s, **where), expected)
        assert_same(
            view(rng, values).embed_diagonal(s, **where), np.moveaxis(embedded, (0, 1), axes)
        )


def test_trace(s):
    for rng, a, x in cases(2, NUMBERS):
        offset = int(rng.integers(-2, 3))
        assert_same(x.trace(s, offset=offset), a.trace(offset, 0, 1, a.dtype))


def test_rank_64(s):
    a = np.arange(12.0).reshape((2, 2, *(1,) * 61, 3))
    x = TypedTensor.from_numpy(a)
    assert_same(x.reshape(a.shape[::-1], s, order="C"), a.reshape(a.shape[::-1]))
    assert_same(x.tile((2,), s), np.concatenate([a, a], -1))
    assert_same(x.repeat(2, 0, s), a.repeat(2, 0))
    assert_same(x.repeat([1, 0, 2], -1, s), a.repeat([1, 0, 2], -1))
    assert_same(x.roll(1, -1, s), np.roll(a, 1, -1))
    assert_same(x.diagonal(s), np.moveaxis(a.diagonal(), -1, 0))
    assert_same(x.tril(s).squeeze(None, s), a.squeeze() * np.tri(2)[..., None])
    assert_same(x.pad(0, (0,) * 64, (0,) * 63 + (-1,), s), a[..., :2])
