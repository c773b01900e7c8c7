"""What someone who knows NumPy or PyTorch writes first either works or says what to write."""

import operator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest

import tenferro as tn
from tenferro import EagerTensor, TypedTensor

s = tn.CpuBackend().session()
x = TypedTensor.from_list([1, 2], tn.float64)
BINARY = "add sub mul truediv floordiv mod pow matmul and_ or_ xor lshift rshift lt le gt ge"


@pytest.mark.parametrize("name", BINARY.split())
@pytest.mark.parametrize("operands", [(x, x), (x, 2), (2.0, x)])
def test_an_operator_names_an_op_that_exists(name, operands):
    with pytest.raises(TypeError, match=r"use x\.\w+\(y, s\)") as caught:
        getattr(operator, name)(*operands)
    assert hasattr(x, str(caught.value).partition("use x.")[2].partition("(")[0])


@pytest.mark.parametrize(
    ("mistake", "error", "advice"),
    [
        (lambda: -x, TypeError, r"x\.neg\(s\)"),
        (lambda: x[0], TypeError, r"x\.take"),
        (lambda: iter(x), TypeError, "not iterable"),
        (lambda: tn.exp, AttributeError, r"TypedTensor\.exp"),
        (lambda: x.add(EagerTensor(x, s), s), tn.InvalidArgumentError, r"add: .* its \.value"),
    ],
)
def test_a_mistake_says_what_to_write(mistake, error, advice):
    with pytest.raises(error, match=advice):
        mistake()


def test_an_eager_operand_on_the_right_lends_its_session():
    assert (x - EagerTensor(x, s) * 3).to_list() == [-2, -4]
    assert (x < EagerTensor(x, s) * 3).to_list() == [True, True]


def test_an_int_is_a_shape_and_an_array_is_an_index():
    scalar, key = TypedTensor.scalar(1, tn.float64), tn.random.key(0)
    made = [
        tn.zeros(2, tn.int8, s),
        tn.iota(2, 0, tn.int8, s),
        tn.random.normal(key, 2, tn.float32, s),
        TypedTensor.from_vec_col_major(2, [1, 2], tn.int8),
        TypedTensor.from_bytes(b"ab", 2, tn.int8),
        scalar.broadcast_to(2, s),
        scalar.broadcast_in_dim(2, (), s),
    ]
    assert {tensor.shape for tensor in made} == {(2,)}
    assert EagerTensor(x, s).take(np.array([1, 0]), 0).to_list() == [2, 1]


class Line(NamedTuple):
    slope: tn.Tensor
    offset: tn.Tensor


@dataclass
class Model:
    line: Line
    scale: tn.Tensor


def test_plain_tuples_give_the_axes_of_a_named_tuple_or_dataclass():
    def at_one(model, s):
        return model.line.slope.add(model.line.offset, s).mul(model.scale, s)

    model = Model(Line(x, TypedTensor.scalar(10, tn.float64)), x)
    for axes in ((0, None), 0), Model(Line(0, None), 0):
        assert tn.vmap(at_one, in_axes=(axes,))(model, s).to_list() == [11, 24]
    with pytest.raises(
        tn.InvalidArgumentError, match=r"does not fit the nesting Model\(line=Line\("
    ):
        tn.vmap(at_one, in_axes=(((0, None, None), 0),))(model, s)
