"""What someone who knows NumPy or PyTorch writes first either works or says what to write."""

import importlib
import operator
import sys
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest

import tenferro as tn
from tenferro import EagerTensor, TypedTensor, krylov, named
from tenferro import symmetric as sym

s = tn.CpuBackend().session()
x = TypedTensor.from_list([1, 2], tn.float64)
leg = sym.Leg(sym.U1, {0: 2})
blocks = sym.from_dense(x, [leg], s)
number = TypedTensor.scalar(1, tn.float64)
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
        (lambda: tn.einsum("i,i", x, x, s), TypeError, "^einsum: .* give operands as one list"),
        (lambda: x.transpose(0, 1, s), TypeError, "^transpose: .* give perm as one list"),
        (lambda: tn.einsum("i,i", [x, x], "greedy", s), TypeError, "4 were given$"),
        (lambda: blocks + blocks, TypeError, r"x\.add\(y, s\)$"),
        (lambda: 2 * blocks, TypeError, r"x\.mul\(y, s\)$"),
        (lambda: blocks @ blocks, TypeError, r"tn\.einsum"),
        (lambda: blocks[0], TypeError, r"x\.blocks"),
        (lambda: blocks**2, TypeError, "unsupported operand"),
        (lambda: np.asarray(blocks), tn.InvalidArgumentError, "to_dense"),
        (lambda: tn.full(2, [1], tn.float64, s), tn.InvalidArgumentError, "cannot use list"),
    ],
)
def test_a_mistake_says_what_to_write(mistake, error, advice):
    with pytest.raises(error, match=advice):
        mistake()


@pytest.mark.parametrize("read", [int, float, complex, "{:.3f}".format])
@pytest.mark.parametrize(
    ("tensor", "advice"),
    [
        (number, "s.item(x)"),
        (named.axes().label(number), "s.item(x.scalar())"),
        (blocks, "x.item()"),
    ],
)
def test_reading_a_tensor_as_a_number_names_item(read, tensor, advice):
    with pytest.raises(TypeError) as caught:
        read(tensor)
    assert str(caught.value).endswith(advice)
    assert f"{tensor}" == repr(tensor)


@pytest.mark.parametrize("op", [x.add, x.dot])
@pytest.mark.parametrize(
    ("given", "ending"),
    [
        (np.ones(2), "TypedTensor.from_numpy"),
        ([1, 2], "TypedTensor.from_list"),
        ([x], "or `stack` them"),
        ({"x": x}, "by name"),
        (tn.array_api.namespace(s).asarray(x), "its .value"),
        (blocks, "or its `data`"),
        (named.axes().label(number), "its `scalar`"),
    ],
)
def test_what_is_not_a_tensor_gets_advice_that_suits_it(op, given, ending):
    with pytest.raises(tn.InvalidArgumentError) as caught:
        op(given, s)
    assert str(caught.value).endswith(ending)


@pytest.mark.parametrize("name", tn._ELSEWHERE)
def test_a_name_from_another_library_points_to_one_that_exists(name):
    with pytest.raises(AttributeError) as caught:
        getattr(tn, name)
    assert callable(operator.attrgetter(str(caught.value).partition("see tenferro.")[2])(tn))


def test_without_dask_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "tenferro.distributed", raising=False)
    with pytest.raises(ModuleNotFoundError, match=r"install tenferro\[dask\]"):
        importlib.import_module("tenferro.distributed")


def test_the_advice_for_a_matrix_in_a_solver_works():
    a = TypedTensor.from_list([[2, 1], [1, 2]], tn.float64)
    with pytest.raises(tn.InvalidArgumentError) as caught:
        krylov.cg(a, x, s)
    method = getattr(a, str(caught.value).partition("`a.")[2].rstrip("`"))
    for b in x, x.unsqueeze(1, s):
        assert np.allclose(krylov.cg(method, b, s).x.host_data(), [0, 1])


@pytest.mark.parametrize(
    "solve", [krylov.eigsh, krylov.eigs, krylov.svds, krylov.cg, krylov.gmres, tn.linalg.lanczos]
)
def test_an_error_in_a_solvers_operator_keeps_the_name_of_its_op(solve):
    with pytest.raises(tn.RankMismatchError, match=f"^{solve.__name__}: in the operator, matmul: "):
        solve(lambda v, s: v.matmul(v, s), x, s)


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
