"""Inputs for which other tensor libraries have given wrong results."""

import numpy as np
import pytest

import tenferro as tn
from tenferro import TypedTensor


@pytest.mark.parametrize("order", "FC")
def test_a_long_float32_sum_is_exact_along_either_axis(s, order):
    length = 17_825_792
    x = TypedTensor.from_numpy(np.ones((2, length), np.float32, order), copy=False)
    assert x.reduce_sum(1, s).to_list() == [length, length]
    pairs = x.reduce_sum(0, s).host_data()
    assert (len(pairs), pairs.min(), pairs.max()) == (length, 2, 2)


def test_layer_norm_far_from_zero(s):
    x = TypedTensor.from_list([40000, 40001, 40002, 40003], tn.float32)
    expected = [-1.341635, -0.447212, 0.447212, 1.341635]
    assert x.layer_norm(0, None, None, 1e-5, s).to_list() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("scale", [1e200, 1e-200])
def test_norm_neither_overflows_nor_underflows(s, scale):
    x = TypedTensor.from_list([3 * scale, 4 * scale], tn.float64)
    assert x.norm(None, s).item() == pytest.approx(5 * scale, rel=1e-15, abs=0)


def test_sign_of_a_large_complex_number(s):
    z = TypedTensor.scalar(3e20 + 4e20j, tn.complex64)
    assert z.sign(s).item() == pytest.approx(0.6 + 0.8j, rel=2e-7)


@pytest.mark.parametrize("dtype", [tn.complex64, tn.complex128])
def test_tanh_of_a_large_complex_number(s, dtype):
    assert TypedTensor.scalar(800 + 1j, dtype).tanh(s).item() == 1


@pytest.mark.parametrize("size", [1, 300_000])
@pytest.mark.parametrize("dtype", [tn.int8, tn.int32, tn.int64])
def test_the_least_integer_divided_by_minus_one(s, dtype, size):
    least = int(np.iinfo(dtype.numpy).min)
    x, divisor = (TypedTensor.from_numpy(np.full(size, n, dtype.numpy)) for n in (least, -1))
    assert np.all(x.div(divisor, s).host_data() == least)
    assert np.all(x.rem(divisor, s).host_data() == 0)


@pytest.mark.parametrize(("dtype", "value"), [(tn.int32, 4097), (tn.int64, 2**31 + 1)])
def test_integer_products_are_exact(s, dtype, value):
    x = TypedTensor.from_list([[value]], dtype)
    assert x.matmul(x, s).item() == value**2


def test_floor_div_does_not_round_the_quotient_first(s):
    assert TypedTensor.scalar(1.0, tn.float64).floor_div(0.1, s).item() == 9


def test_a_flat_argmax_is_column_major(s):
    assert TypedTensor.from_list([[1, 9], [5, 2]], tn.float64).argmax(None, s).item() == 2


def test_scatter_add_at_rank_40(s):
    middle = (1,) * 38
    values = TypedTensor.from_vec_col_major((3, *middle, 2), [1, 2, 3, 4, 5, 6], tn.float64)
    indices = TypedTensor.from_vec_col_major((3, *middle, 2), [0, 1, 0, 1, 1, 1], tn.int64)
    y = tn.ones((2, *middle, 2), tn.float64, s).scatter_add(indices, values, 0, s)
    assert y.host_data().tolist() == [5, 3, 1, 16]


@pytest.mark.parametrize("library", ["numpy", "torch", "jax.numpy"])
def test_a_reversed_view_through_dlpack(s, library):
    x = TypedTensor.from_list([[1, 2, 3], [4, 5, 6]], tn.float32).reverse(1, s)
    assert pytest.importorskip(library).from_dlpack(x).tolist() == [[3, 2, 1], [6, 5, 4]]


def test_a_reversed_array_from_dlpack():
    assert TypedTensor.from_dlpack(np.arange(3)[::-1]).to_list() == [2, 1, 0]
