"""Seeded arrays of any dtype, and tensors that hold them in any layout."""

import numpy as np

import tenferro as tn
from tenferro_typed.dtypes import DTYPES

NUMBERS = [dtype for dtype in DTYPES if issubclass(dtype, tn.Number)]
REALS = [dtype for dtype in DTYPES if issubclass(dtype, tn.Real)]
INTEGERS = [dtype for dtype in DTYPES if issubclass(dtype, tn.Integer)]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def some_shape(rng, least_rank=0, most_rank=4, empty=True):
    """Small extents, now and then zero."""
    extents = [0, 1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5][0 if empty else 1 :]
    return tuple(pick(rng, extents) for _ in range(rng.integers(least_rank, most_rank + 1)))


def some_axis(rng, rank):
    return int(rng.integers(-rank, rank))


def some_axes(rng, rank, count=None):
    """Distinct axes in any order, some counted from the end."""
    count = rng.integers(rank + 1) if count is None else count
    return tuple(int(axis - rank * rng.integers(2)) for axis in rng.permutation(rank)[:count])


def some_array(rng, shape, dtype=None, below=100):
    """Whole numbers, which every dtype holds exactly."""
    dtype = dtype or pick(rng, DTYPES)
    values = rng.integers(2 if dtype is tn.bool_ else below, size=shape)
    if issubclass(dtype, tn.Complex):
        values = values + 1j * rng.integers(below, size=shape)
    return np.asarray(values).astype(dtype.numpy)


def some_indices(rng, shape, extent):
    """Valid indices of any integer dtype, negative where it has a sign."""
    dtype = pick(rng, INTEGERS).numpy
    extent = max(extent, 1)
    return np.asarray(rng.integers(-extent * (dtype.kind == "i"), extent, shape)).astype(dtype)


def view(rng, array):
    """A tensor of the array's values, with its axes in any order, reversed or with gaps."""
    array = np.asarray(array)
    if rng.random() < 0.3:
        return tn.TypedTensor.from_numpy(array)
    perm = rng.permutation(array.ndim)
    steps = [pick(rng, [1, 1, -1, 2]) for _ in perm]
    room = np.zeros([array.shape[axis] * abs(steps[axis]) for axis in perm], array.dtype)
    held = room.transpose(np.argsort(perm))[(*(slice(None, None, step) for step in steps), ...)]
    held[...] = array
    return tn.TypedTensor.from_numpy(held, copy=False)


def assert_same(tensor, expected):
    found, expected = tensor.to_numpy(), np.asarray(expected)
    assert (tensor.shape, found.shape, found.dtype) == (expected.shape,) * 2 + (expected.dtype,)
    assert np.array_equal(found, expected), f"{found}\nis not\n{expected}"
