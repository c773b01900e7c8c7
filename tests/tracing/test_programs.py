"""`make_program`: the text, running again, and refusals."""

import gc
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tenferro as tn
from tenferro import TypedTensor

W = TypedTensor.from_list([[1, 2], [3, 4]], tn.float32).with_name("w")
X = TypedTensor.from_list([[1], [-1]], tn.float32)


def layer(inputs, gain, s, *, axis=0):
    return {"y": W.matmul(W.matmul(inputs["x"], s), s).mul(gain, s).softmax(axis, s)}


def test_the_text():
    product = "config=((1,), (0,), (), ()), conj=(False, False)"
    assert str(tn.make_program(layer, {"x": X}, 0.1)).splitlines() == [
        "program layer(x0: float32[2, 1]):",
        "    c0: float32[2, 2] = constant('w')",
        f"    v0: float32[2, 1] = dot_general(c0, x0, {product})",
        f"    v1: float32[2, 1] = dot_general(c0, v0, {product})",
        "    v2: float32[2, 1] = broadcast_in_dim(0.1, shape=(2, 1), dims=())",
        "    v3: float32[2, 1] = mul(v1, v2)",
        "    v4: float32[2, 1] = softmax(v3, axis=0)",
        "    return v4",
    ]


def test_it_runs_on_new_values_and_under_transforms(s):
    program = tn.make_program(layer, {"x": X}, 0.1, s, axis=0)
    assert program.input_specs == program.output_specs == (X.spec,)
    xs = np.random.default_rng(0).normal(size=(2, 1, 5)).astype(np.float32)
    powers = np.exp(0.1 * np.linalg.matrix_power(W.to_numpy(), 2) @ xs[:, 0])
    expected = (powers / powers.sum(0))[:, None]
    first = {"x": TypedTensor.from_numpy(xs[..., 0])}
    assert_allclose(program(first, 0.1, s, axis=0)["y"].to_numpy(), expected[..., 0], rtol=1e-5)
    batched = tn.vmap(program)({"x": TypedTensor.from_numpy(xs)}, 0.1, s, axis=0)
    assert_allclose(batched["y"].to_numpy(), expected, rtol=1e-5)
    assert tn.make_program(program, first, 0.1, axis=0).calls == program.calls


def test_it_keeps_no_example():
    x = TypedTensor.from_list([1], tn.float32)
    alive, program = weakref.ref(x), tn.make_program(lambda x, s: x.neg(s), x)
    del x
    gc.collect()
    assert alive() is None and len(program.calls) == 1


def test_reading_a_value_names_the_line_and_the_way_out():
    def branches(x, s):
        return x if s.item(x.reduce_sum(None, s)) > 0 else x.neg(s)

    with pytest.raises(tn.SessionError, match=r"test_programs.py:\d+ \(`return x if.*where_select"):
        tn.make_program(branches, X)


def test_a_captured_host_tensor_can_be_read(s):
    two = TypedTensor.scalar(2, tn.int32)
    assert tn.make_program(lambda x, s: x.mul(s.item(two), s), X)(X, s).to_list() == [[2], [-2]]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (({"x": W}, 0.1), tn.ShapeMismatchError, "argument 0 at ['x'] is float32[2, 2]"),
        (({"x": TypedTensor.from_numpy(np.ones((2, 1)))}, 0.1), tn.DTypeMismatchError, "float64"),
        (({"x": X}, 0.2), tn.InvalidArgumentError, "is 0.2, but the program was made for 0.1"),
        (([X], 0.1), tn.InvalidArgumentError, "nested as [*]"),
        (({"x": X},), tn.InvalidArgumentError, "got the arguments (0)"),
    ],
)
def test_other_arguments_are_refused(arguments, error, message, s):
    with pytest.raises(error) as raised:
        tn.make_program(layer, {"x": X}, 0.1)(*arguments, s)
    assert str(raised.value).startswith("program layer: ") and message in str(raised.value)


def test_nothing_traced_outlives_the_call(s):
    kept = []
    tn.make_program(lambda *arguments: kept.extend(arguments), X)
    for session in (kept[1], s):
        with pytest.raises(tn.SessionError):
            kept[0].neg(session)
