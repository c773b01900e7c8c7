"""Tensors made from Python data, and on a session's device."""

import numpy as np
import pytest

import tenferro as tn
from tenferro import TypedTensor
from tenferro_typed.dtypes import DTYPES


def same(x, expected):
    np.testing.assert_array_equal(x.to_numpy(), expected, strict=True)
    assert x.is_contiguous


def test_flat_and_nested_data_keep_their_order():
    rows = np.array([[1.0, 3.0, 5.0], [2.0, 4.0, 6.0]])
    same(TypedTensor.from_vec_col_major((2, 3), range(1, 7), tn.float64), rows)
    same(TypedTensor.from_vec_row_major((2, 3), iter([1, 3, 5, 2, 4, 6]), tn.float64), rows)
    same(TypedTensor.from_list(rows.tolist(), tn.float64), rows)
    same(TypedTensor.from_numpy(rows), rows)
    same(TypedTensor.scalar(2j, tn.complex64), np.array(2j, np.complex64))


def test_large_integers_are_not_rounded_through_floats():
    values = [2**64 - 1, 2**53 + 1, 1.0]
    assert TypedTensor.from_list(values, tn.uint64).to_list() == values


def test_a_tensor_ignores_later_writes_unless_it_shares_memory():
    array = np.zeros(2)
    copied, shared = TypedTensor.from_numpy(array), TypedTensor.from_numpy(array, copy=False)
    array[0] = 1
    assert (copied.get(0), shared.get(0)) == (0, 1)


@pytest.mark.parametrize(
    ("op", "arguments", "error"),
    [
        ("from_vec_col_major", ((2, 2), [1, 2, 3], tn.float64), tn.ShapeMismatchError),
        ("from_vec_col_major", ((2,), None, tn.float64), tn.InvalidArgumentError),
        ("from_vec_row_major", ((2.0,), [1, 2], tn.float64), tn.InvalidArgumentError),
        ("from_vec_row_major", ((1,) * 65, [1], tn.float64), tn.InvalidArgumentError),
        ("from_vec_row_major", ((2**62, 4), [], tn.int8), tn.IntegerOverflowError),
        ("from_list", ([[1, 2], [3]], tn.float64), tn.InvalidArgumentError),
        ("from_list", (["1"], tn.float64), tn.InvalidArgumentError),
        ("from_list", ([None], tn.float64), tn.InvalidArgumentError),
        ("from_list", ({1, 2}, tn.float64), tn.InvalidArgumentError),
        ("from_list", ([2.5], tn.int32), tn.InvalidArgumentError),
        ("from_list", ([float("nan")], tn.int32), tn.InvalidArgumentError),
        ("from_list", ([300], tn.int8), tn.IntegerOverflowError),
        ("from_list", ([-1], tn.uint64), tn.IntegerOverflowError),
        ("from_list", ([2], tn.bool_), tn.IntegerOverflowError),
        ("from_list", ([1e39], tn.float32), tn.InvalidArgumentError),
        ("from_list", ([1j], tn.float64), tn.InvalidArgumentError),
        ("from_list", ([1], np.float64), tn.InvalidArgumentError),
        ("scalar", ([1], tn.float64), tn.InvalidArgumentError),
        ("scalar", (10**400, tn.float64), tn.IntegerOverflowError),
        ("scalar", (10**5000, tn.int64), tn.IntegerOverflowError),
        ("scalar", (1, tn.Floating), tn.InvalidArgumentError),
        ("from_numpy", ([1.0],), tn.InvalidArgumentError),
        ("from_numpy", (np.array(["a"]),), tn.UnsupportedDTypeError),
        ("from_numpy", (np.ma.masked_equal([1, 2], 1),), tn.InvalidArgumentError),
        ("from_bytes", (b"abc", (1,), tn.int32), tn.ShapeMismatchError),
        ("from_dlpack", ([1.0],), tn.InvalidArgumentError),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_data_that_does_not_fit(op, arguments, error):
    with pytest.raises(error, match=f"^{op}: "):
        getattr(TypedTensor, op)(*arguments)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_filled_tensors(dtype, s):
    for shape in [(), (0, 2), (2, 3)]:
        zeros, ones = np.zeros(shape, dtype.numpy), np.ones(shape, dtype.numpy)
        x = tn.zeros(shape, dtype, s)
        for made in (x, x.zeros_like(s)):
            same(made, zeros)
        for made in (tn.ones(shape, dtype, s), tn.full(shape, 1, dtype, s), x.ones_like(s)):
            same(made, ones)
        same(x.full_like(True, s), ones)
    for n in (0, 1, 4):
        same(tn.eye(n, dtype, s), np.eye(n, dtype=dtype.numpy))


@pytest.mark.parametrize(
    ("start", "stop", "step", "dtype"),
    [
        (0, 10, 3, tn.int32),
        (5, 0, 1, tn.int32),
        (255, -1, -5, tn.uint8),
        (2**64 - 3, 2**64, 1, tn.uint64),
        (-(2**63), 2**63, 2**63 + 1, tn.int64),
    ],
)
def test_integer_arange_is_pythons_range(start, stop, step, dtype, s):
    assert tn.arange(start, stop, step, dtype, s).to_list() == list(range(start, stop, step))


def test_float_arange_iota_and_linspace(s):
    same(tn.arange(1, -1, -0.25, tn.float32, s), np.arange(1, -1, -0.25, np.float32))
    same(tn.iota((2, 3), -1, tn.int8, s), np.indices((2, 3), np.int8)[1])
    for num in (0, 1, 2, 50):
        same(tn.linspace(-1, 0.3, num, tn.float64, s), np.linspace(-1, 0.3, num))
    same(tn.linspace(0, 1, 4, tn.float64, s, endpoint=False), np.arange(4) / 4)
    same(tn.linspace(1, 2j, 3, tn.complex64, s), np.array([1, 0.5 + 1j, 2j], np.complex64))
    same(tn.linspace(-1.5e308, 1.5e308, 3, tn.float64, s), np.array([-1.5e308, 0, 1.5e308]))


def test_counts_that_the_dtype_cannot_hold(s):
    with pytest.raises(tn.IntegerOverflowError, match=r"^arange: 299 "):
        tn.arange(0, 300, 1, tn.int8, s)
    with pytest.raises(tn.IntegerOverflowError, match=r"^iota: 299 "):
        tn.iota((300,), 0, tn.int8, s)
