"""The worked examples and errors of the Rust tenferro's documentation, which the core follows."""

import math

import pytest

import tenferro as tn
from tenferro import DotGeneralConfig, TypedTensor

E, PI, INF, NAN = math.e, math.pi, math.inf, math.nan
ROWS_BY_COLUMNS = DotGeneralConfig([1], [0])


def t(*data, shape=None, dtype=tn.float64):
    return TypedTensor.from_vec_col_major((len(data),) if shape is None else shape, data, dtype)


def mask(*data):
    return t(*data, dtype=tn.bool_)


def ints(*data):
    return t(*data, dtype=tn.int32)


def z(*data, shape=None):
    return t(*data, shape=shape, dtype=tn.complex128)


SQUARE, WIDE = t(1, 5, 3, 2, shape=(2, 2)), t(*[1] * 6, shape=(2, 3))

VALUES = [
    (t(1, 2), "add", [t(3, 4)], [4, 6]),
    (t(2), "mul", [t(3, 3, 3, 3)], [6] * 4),
    (t(2, 4), "sub", [t(1, 8)], [1, -4]),
    (t(4, 8), "div", [t(2, 4)], [2, 2]),
    (t(5, 7), "rem", [t(2, 4)], [1, 3]),
    (t(2, 3), "pow", [t(3, 2)], [8, 9]),
    (t(2, 4), "maximum", [t(1, 8)], [2, 8]),
    (t(2, 4), "minimum", [t(1, 8)], [1, 4]),
    (t(1, -2), "neg", [], [-1, 2]),
    (t(-1, 2), "abs", [], [1, 2]),
    (z(3 + 4j), "abs", [], [5]),
    (t(1, -2), "sign", [], [1, -1]),
    (t(1, -2), "conj", [], [1, -2]),
    (t(0, 1), "exp", [], [1, E]),
    (t(1, E), "log", [], [0, 1]),
    (t(0, 1), "expm1", [], [0, E - 1]),
    (t(0, E - 1), "log1p", [], [0, 1]),
    (t(0, 1), "erf", [], [0, 0.8427007929497149]),
    (t(0, PI / 2), "sin", [], [0, 1]),
    (t(0, PI), "cos", [], [1, -1]),
    (t(0, 1), "tanh", [], [0, 0.7615941559557649]),
    (t(4, 9), "sqrt", [], [2, 3]),
    (t(4, 1), "rsqrt", [], [0.5, 1]),
    (t(2, 4), "compare", [t(1, 8), tn.CompareDir.GT], [True, False]),
    (t(-2, 4), "clamp", [t(0, shape=()), t(3, shape=())], [0, 3]),
    (WIDE, "matmul", [t(*[1] * 6, shape=(3, 2))], [3] * 4),
    (SQUARE, "reshape", [(4,)], [1, 5, 3, 2]),
    (SQUARE, "transpose", [(1, 0)], [1, 3, 5, 2]),
    (t(1, 2, 3), "broadcast_in_dim", [(2, 3), (1,)], [1, 1, 2, 2, 3, 3]),
    (WIDE, "reduce_sum", [[1]], [3, 3]),
    (SQUARE, "reduce_sum", [[]], [1, 5, 3, 2]),
    (t(1, -3), "reduce_max", [None], [1]),
    (SQUARE, "reduce_max", [[0]], [5, 3]),
    (SQUARE, "reduce_min", [[0]], [1, 2]),
    (SQUARE, "reduce_prod", [[0]], [5, 6]),
    (SQUARE, "reduce_sum_squares", [[0]], [26, 13]),
    (SQUARE, "reduce_sum_squares", [[]], [1, 25, 9, 4]),
    (t(1, 2, 3, 4, shape=(2, 2)), "reduce_mean", [None], [2.5]),
    (SQUARE, "reduce_mean", [[]], [1, 5, 3, 2]),
    (t(), "reduce_mean", [None], [NAN]),
    (t(2, 3, shape=(1, 2)), "dot_general", [t(4, 5, shape=(2, 1)), ROWS_BY_COLUMNS], [23]),
    (z(1j, shape=(1, 1)), "dot_general_with_conj", [z(1j), ROWS_BY_COLUMNS, True, False], [1]),
    (t(1, 2), "scale_real", [2.0], [2, 4]),
    (ints(1, 2), "scale_real", [2.5], [3, 6]),
    (ints(1, 2), "scale_real", [-0.5], [-1, -2]),
    (ints(1, 2), "scale_real", [0.49999999999999994], [0, 0]),
    (z(1 + 2j), "scale_complex", [1j], [-2 + 1j]),
    (t(-700, 0, 1000), "sigmoid", [], [math.exp(-700), 0.5, 1]),
    (t(0, 1), "silu", [], [0, 1 / (1 + math.exp(-1))]),
    (t(-1000, 0, 1000), "softplus", [], [0, math.log(2), 1000]),
    (t(0, 1), "gelu", [], [0, 0.8413447460685429]),
    (t(0, 1), "gelu_tanh", [], [0, 0.8411919906082768]),
    (t(1, 1), "softmax", [0], [0.5, 0.5]),
    (t(-INF, -INF), "softmax", [0], [0, 0]),
    (t(1, INF), "softmax", [0], [NAN, NAN]),
    (t(1, NAN), "softmax", [0], [NAN, NAN]),
    (t(1, 1), "log_softmax", [0], [-math.log(2)] * 2),
    (t(-INF, -INF), "log_softmax", [0], [-INF, -INF]),
    (t(3, 4), "masked_softmax", [mask(False, False), 0], [0, 0]),
    (t(3, NAN), "masked_softmax", [mask(True, False), 0], [1, 0]),
    (t(3, 4), "masked_log_softmax", [mask(True, False), 0], [0, -INF]),
    (t(3, 4), "masked_log_softmax", [mask(False), 0], [-INF, -INF]),
    (t(1, 3), "layer_norm", [0, None, None, 0.0], [-1, 1]),
    (t(1, 3), "layer_norm", [0, t(2, 3), t(10, 20), 0.0], [8, 23]),
    (t(1, 3), "layer_norm", [0, None, t(10, 20), 0.0], [9, 21]),
    (t(0, 0), "rms_norm", [0, None, None, 1e-6], [0, 0]),
]

FLOAT_ONLY = ["erf", "sigmoid", "silu", "softplus", "gelu", "gelu_tanh"]
BINARY = ["add", "sub", "mul", "div", "rem", "pow", "maximum", "minimum"]
REDUCTIONS = [f"reduce_{name}" for name in ("sum", "prod", "max", "min", "mean", "sum_squares")]
NOT_FLOATS = [ints(1), z(1), mask(True)]

ERRORS = [
    *((t(1, 2), op, [t(1, 2, 3)], tn.ShapeMismatchError) for op in BINARY),
    *((t(1), op, [ints(1)], tn.DTypeMismatchError) for op in BINARY),
    *((ints(1), op, [ints(0)], tn.NumericalError) for op in ("div", "rem", "floor_div", "mod")),
    (ints(2), "pow", [ints(-1)], tn.NumericalError),
    *((x, op, [], tn.UnsupportedDTypeError) for op in FLOAT_ONLY for x in NOT_FLOATS),
    *((ints(1), op, [], tn.UnsupportedError) for op in ("exp", "log", "sin", "sqrt", "rsqrt")),
    *((WIDE, op, [[2]], tn.AxisOutOfBoundsError) for op in REDUCTIONS),
    *((WIDE, op, [[0, 0]], tn.DuplicateAxisError) for op in REDUCTIONS),
    (ints(1), "reduce_mean", [None], tn.UnsupportedDTypeError),
    (z(1), "reduce_max", [None], tn.UnsupportedError),
    (t(1, 2), "compare", [t(1, 2, 3), tn.CompareDir.EQ], tn.ShapeMismatchError),
    (t(1), "clamp", [t(0, 0), t(1)], tn.ShapeMismatchError),
    (WIDE, "matmul", [t(1, 2, 3)], tn.RankMismatchError),
    (WIDE, "matmul", [WIDE], tn.ShapeMismatchError),
    (WIDE, "reshape", [(4,)], tn.ShapeMismatchError),
    (WIDE, "reshape", [(2**40, 2**40)], tn.IntegerOverflowError),
    (WIDE, "transpose", [(0,)], tn.InvalidPermutationLengthError),
    (WIDE, "transpose", [(0, 2)], tn.AxisOutOfBoundsError),
    (WIDE, "transpose", [(0, 0)], tn.DuplicateAxisError),
    (WIDE, "broadcast_in_dim", [(2, 3), (0,)], tn.RankMismatchError),
    (WIDE, "broadcast_in_dim", [(2, 3), (0, 2)], tn.AxisOutOfBoundsError),
    (WIDE, "broadcast_in_dim", [(2, 3), (0, 0)], tn.DuplicateAxisError),
    (WIDE, "broadcast_in_dim", [(2, 4), (0, 1)], tn.ShapeMismatchError),
    (WIDE, "dot_general", [WIDE, ROWS_BY_COLUMNS], tn.ValidationError),
    (t(1), "scale_real", [INF], tn.InvalidArgumentError),
    (ints(1), "scale_real", [NAN], tn.InvalidArgumentError),
    (ints(1), "scale_real", [3e9], tn.InvalidArgumentError),
    (t(1), "scale_complex", [1j], tn.InvalidArgumentError),
    *((x, "softmax", [0], tn.UnsupportedDTypeError) for x in NOT_FLOATS),
    (t(1), "log_softmax", [1], tn.AxisOutOfBoundsError),
    (t(1), "masked_softmax", [t(1), 0], tn.DTypeMismatchError),
    (t(1), "masked_softmax", [mask(True, True), 0], tn.ShapeMismatchError),
    (t(1), "masked_softmax", [mask(True), 1], tn.AxisOutOfBoundsError),
    *(
        (x, op, arguments, error)
        for op in ("layer_norm", "rms_norm")
        for x, arguments, error in [
            (ints(1), [0, None, None, 0.0], tn.UnsupportedDTypeError),
            (t(1), [1, None, None, 0.0], tn.AxisOutOfBoundsError),
            (t(1), [0, None, None, -1.0], tn.InvalidArgumentError),
            (t(1), [0, None, None, INF], tn.InvalidArgumentError),
            (t(1), [0, ints(1), None, 0.0], tn.DTypeMismatchError),
            (t(1), [0, None, t(1, 2), 0.0], tn.ShapeMismatchError),
        ]
    ),
]


@pytest.mark.parametrize(("x", "op", "arguments", "values"), VALUES, ids=[c[1] for c in VALUES])
def test_documented_value(x, op, arguments, values, s):
    found = getattr(x, op)(*arguments, s).host_data().tolist()
    assert found == pytest.approx(values, rel=1e-15, abs=0, nan_ok=True)


@pytest.mark.parametrize(("x", "op", "arguments", "error"), ERRORS, ids=[c[1] for c in ERRORS])
def test_documented_error(x, op, arguments, error, s):
    with pytest.raises(error, match=f"^{op}: "):
        getattr(x, op)(*arguments, s)
