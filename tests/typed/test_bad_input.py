"""Every public op, called with wrong things, gives a typed error that opens with its own name."""

import inspect
import random
import re

import numpy as np
import pytest

import tenferro as tn
from tenferro import TypedTensor


def tensor(shape, dtype=tn.float64):
    return TypedTensor.from_numpy(np.ones(shape, dtype.numpy))


X, VECTOR, MASK = tensor((2, 2)), tensor((2,)), tensor((2, 2), tn.bool_)
INTS, INDEX, Z = tensor((2, 2), tn.int32), tensor((2,), tn.int64), tensor((2, 2), tn.complex128)
DOT, KEY = tn.DotGeneralConfig((1,), (0,)), tn.random.key(0)

# A valid call of each op: the positional arguments before the session.
VALID = {
    """neg sign square reciprocal abs conj real imag angle exp expm1 log log1p log2 log10 sqrt rsqrt
    sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf erfc floor ceil round trunc
    sigmoid silu softplus gelu gelu_tanh mish hard_swish relu leaky_relu elu is_nan is_inf is_finite
    nan_to_num nonfinite_report zeros_like ones_like stop_gradient cov corrcoef flatten contiguous
    tril triu diagonal embed_diagonal trace nonzero""": (X,),
    """add sub mul div rem pow maximum minimum floor_div mod atan2 logaddexp prelu eq ne lt le gt ge
    isclose allclose matmul vdot kron batch_matmul expand_as complex polar""": (X, X),
    """reduce_sum reduce_prod reduce_max reduce_min reduce_mean reduce_sum_squares reduce_var
    reduce_std norm logsumexp cumsum cumprod softmax log_softmax sort argsort argmax argmin reverse
    unsqueeze unstack""": (X, 0),
    "logical_and logical_or logical_xor": (MASK, MASK),
    "logical_not bitwise_not": (MASK,),
    "reduce_all reduce_any": (MASK, 0),
    "bitwise_and bitwise_or bitwise_xor shift_left shift_right": (INTS, INTS),
    "fma clamp": (X, X, X),
    "scale_real full_like": (X, 2.0),
    "scale_complex": (Z, 2.0),
    "compare": (X, X, tn.CompareDir.LT),
    "where_select": (MASK, X, X),
    "cast bitcast": (X, tn.int64),
    "masked_softmax masked_log_softmax": (X, MASK, 0),
    "layer_norm rms_norm": (X, 0, VECTOR, VECTOR, 1e-5),
    "topk moveaxis swapaxes roll repeat split": (X, 1, 0),
    "dot outer": (VECTOR, VECTOR),
    "dot_general": (X, X, DOT),
    "dot_general_with_conj": (Z, Z, DOT, True, False),
    "tensordot": (X, X, 1),
    "einsum": ("ij,jk", [X, X]),
    "ncon": ([X, X], ((-1, 1), (1, -2))),
    "reshape broadcast_to tile": (X, (2, 2)),
    "transpose": (X, (1, 0)),
    "squeeze": (tensor((1, 2)), 0),
    "unflatten": (X, 0, (1, 2)),
    "broadcast_in_dim": (X, (2, 2), (0, 1)),
    "slice dynamic_slice": (X, (0, 0), (1, 1)),
    "dynamic_update_slice": (X, X, (0, 0)),
    "pad": (X, 0.0, (1, 1), (1, 1)),
    "concatenate stack": ([X, X], 0),
    "gather": (X, INDEX, tn.GatherConfig((1,), (0,), (0,), 1, (1, 2))),
    "scatter": (X, INDEX, X, tn.ScatterConfig((1,), (0,), (0,), 1)),
    "take take_along_axis": (X, INTS, 0),
    "put_along_axis scatter_add scatter_reduce": (X, INTS, X, 0),
    "index_add index_copy index_fill": (X, INDEX, X, 0),
    "index_put": (X, [INDEX], X),
    "put": (X, INDEX, VECTOR),
    "masked_fill masked_scatter": (X, MASK, X),
    "masked_select": (X, MASK),
    "diagonal_scatter": (X, VECTOR),
    "select_scatter": (X, 0, VECTOR, 0),
    "slice_scatter": (X, X, 0),
    "zeros ones": ((2, 2), tn.float64),
    "full": ((2, 2), 1.0, tn.float64),
    "eye": (2, tn.float64),
    "iota": ((2, 2), 0, tn.float64),
    "arange": (0.0, 4.0, 1.0, tn.float64),
    "linspace": (0.0, 1.0, 3, tn.float64),
    "random.normal random.uniform": (KEY, (2,), tn.float64),
    "random.integers": (KEY, (2,), tn.int32),
}
CALLS = {op: arguments for ops, arguments in VALID.items() for op in ops.split()}
REQUIRED_OPTIONS = {"random.integers": {"high": 5}}

NEVER_RIGHT = ["wrong", object(), {"a": 1}, [None], np.full((2, 2), 0.5)]
WRONG_FOR = {
    TypedTensor: [None, np.ones((2, 2)), tn.float64],
    bool: [None, 0.5, 2],
    int: [0.5, 1.0, True, X],
    tuple: [(0.0, 1.0), (True, False), ((0, 1), (0, 1)), X],
    float: [[1.0], X],
    str: [None, 0],
    type(tn.float64): [None, np.float64, float, tn.Floating],
}
TAKES_NONE = {"lower", "upper", "weight", "bias"}

SHAPES = [(), (0,), (1,), (2,), (3,), (2, 2), (2, 3), (0, 2), (1, 2), (2, 2, 2), (1,) * 64]
DTYPES = [tn.bool_, tn.uint8, tn.int64, tn.bfloat16, tn.float64, tn.float64, tn.complex64]
NUMBERS = [0, 1, -1, 2, -3, 64, 2**62, 2**63, -(2**70), 10**400, np.int64(1)]
FLOATS = [0.0, -1.0, 0.5, 1e308, float("inf"), float("nan"), 1j, 10**400, np.float32(2)]
TUPLES = [(), (0,), (0, 0), (1, 0), (-1, -1), (0, 5), (1, 1, 1), (2**62, 4), (2**70, 0), (1,) * 65]


def function_of(op):
    if op.startswith("random."):
        return getattr(tn.random, op.removeprefix("random."))
    return getattr(TypedTensor, op, None) or getattr(tn, op)


def valid_arguments(op, s):
    bound = inspect.signature(function_of(op)).bind(*CALLS[op], s, **REQUIRED_OPTIONS.get(op, {}))
    bound.apply_defaults()
    return bound.arguments


def fault(op, arguments, changes, must_fail=tn.TenferroError):
    """What is wrong with the op's answer to changed arguments, if anything."""
    try:
        function_of(op)(**{**arguments, **changes})
    except Exception as error:
        typed = isinstance(error, must_fail or tn.TenferroError)
        if typed and type(error) is not tn.BackendError and re.match(rf"{op}[: ]", str(error)):
            return None
        outcome = f"{type(error).__name__}: {error}"
    else:
        if not must_fail:
            return None
        outcome = "accepted"
    shown = {k: v.spec if isinstance(v, TypedTensor) else v for k, v in changes.items()}
    return f"{op} with {repr(shown)[:150]}: {outcome[:200]}"


def check(faults, op, arguments):
    found = list(filter(None, faults))
    assert not found, "\n".join(found)
    function_of(op)(**arguments)


def test_the_table_has_every_op():
    owners = {"": TypedTensor, "random.": tn.random}
    public = {prefix + name for prefix, owner in owners.items() for name in dir(owner)}
    names = {name for name in public | set(tn.__all__) if not name.split(".")[-1].startswith("_")}
    functions = {name: function_of(name) for name in names}
    ops = {
        name
        for name, function in functions.items()
        if inspect.isfunction(function)
        and "session" in inspect.signature(function).parameters
        and (not name.startswith("random.") or function.__module__ == "tenferro.random")
    }
    # These take functions or no tensor, and their own tests give them bad input.
    ops -= {"cond", "while_loop", "scan", "no_grad"}
    assert set(CALLS) == ops, "give each op a valid call in VALID, at the top of this file"


@pytest.mark.parametrize("op", CALLS)
def test_a_wrong_session(op, backend, s):
    arguments = valid_arguments(op, s)
    # A first call caches a plan, which the closed session must not reuse.
    with backend.session() as closed:
        function_of(op)(**{**arguments, "session": closed})
    wrong = [None, backend, closed, "cpu", X]
    check((fault(op, arguments, {"session": w}, tn.SessionError) for w in wrong), op, arguments)


@pytest.mark.parametrize("op", CALLS)
def test_a_tensor_on_another_device(op, s):
    arguments = valid_arguments(op, s)
    function_of(op)(**arguments)
    only_shape_is_read = op.endswith("_like") or op == "imag"
    faults = [
        fault(op, arguments, {name: tn.wrap_storage(None, x.spec, "far")}, tn.DeviceMismatchError)
        for name, x in arguments.items()
        if isinstance(x, TypedTensor) and not only_shape_is_read and name != "other"
    ]
    check(faults, op, arguments)


@pytest.mark.parametrize("op", CALLS)
def test_an_argument_of_the_wrong_type(op, s):
    arguments = valid_arguments(op, s)
    # A first call caches a plan, whose key must not confuse 1, 1.0 and True.
    function_of(op)(**arguments)
    faults = [
        fault(op, arguments, {name: wrong})
        for name, value in arguments.items()
        if name != "self"
        for wrong in NEVER_RIGHT + WRONG_FOR.get(type(value), [])
        if not (wrong is None and name in TAKES_NONE)
    ]
    check(faults, op, arguments)


def plausible(value, rng):
    """Something of the right type, which may or may not suit the op."""
    if isinstance(value, TypedTensor):
        dtype = value.dtype if rng.random() < 0.6 else rng.choice(DTYPES)
        return tensor(rng.choice(SHAPES), dtype)
    if isinstance(value, list):
        return [plausible(value[0], rng) for _ in range(rng.randrange(3))]
    if isinstance(value, tn.DotGeneralConfig):
        return tn.DotGeneralConfig(*rng.choices(TUPLES, k=rng.choice([2, 4])))
    choices = {bool: [True, False], int: NUMBERS, float: FLOATS, tuple: TUPLES}
    choices |= {type(tn.float64): DTYPES, type(None): NUMBERS}
    return rng.choice(choices.get(type(value), [value]))


@pytest.mark.parametrize("op", CALLS)
def test_arbitrary_shapes_dtypes_axes_and_sizes(op, s):
    rng, arguments = random.Random(op), valid_arguments(op, s)
    names = [name for name in arguments if name != "session"]
    faults = []
    for _ in range(40):
        changed = rng.sample(names, rng.randint(1, min(3, len(names))))
        changes = {name: plausible(arguments[name], rng) for name in changed}
        faults.append(fault(op, arguments, changes, must_fail=None))
    check(faults, op, arguments)


@pytest.mark.parametrize(
    ("shape", "error"),
    [
        ((1,) * 65, tn.InvalidArgumentError),
        ((2, -2), tn.InvalidArgumentError),
        ((2**40, 2**40), tn.IntegerOverflowError),
        ((2**57,), tn.OutOfMemoryError),
    ],
)
@pytest.mark.parametrize("op", ["zeros", "ones", "full", "iota", "random.normal"])
def test_an_impossible_shape(op, shape, error, s):
    arguments = valid_arguments(op, s)
    check([fault(op, arguments, {"shape": shape}, error)], op, arguments)


def test_a_result_too_large_for_memory(s):
    vast = VECTOR.broadcast_in_dim((2, 2**28, 2**28), (0,), s)
    for op in ("exp", "square", "contiguous", "is_nan", "zeros_like"):
        arguments = valid_arguments(op, s)
        check([fault(op, arguments, {"self": vast}, tn.OutOfMemoryError)], op, arguments)
