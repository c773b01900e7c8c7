"""Every public op, called with wrong things, gives a typed error that opens with its own name."""

import inspect
import random
import re

import numpy as np
import pytest

import tenferro as tn
from conformance.valid_calls import OPS, function_of, valid_call
from tenferro import TypedTensor


def tensor(shape, dtype=tn.float64):
    return TypedTensor.from_numpy(np.ones(shape, dtype.numpy))


X, VECTOR = tensor((2, 2)), tensor((2,))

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
TAKES_NONE = {"lower", "upper", "weight", "bias", "norm"}

SHAPES = [(), (0,), (1,), (2,), (3,), (2, 2), (2, 3), (0, 2), (1, 2), (2, 2, 2), (1,) * 64]
DTYPES = [tn.bool_, tn.uint8, tn.int64, tn.bfloat16, tn.float64, tn.float64, tn.complex64]
NUMBERS = [0, 1, -1, 2, -3, 64, 2**62, 2**63, -(2**70), 10**400, np.int64(1)]
FLOATS = [0.0, -1.0, 0.5, 1e308, float("inf"), float("nan"), 1j, 10**400, np.float32(2)]
TUPLES = [(), (0,), (0, 0), (1, 0), (-1, -1), (0, 5), (1, 1, 1), (2**62, 4), (2**70, 0), (1,) * 65]


def valid_arguments(op, s):
    preferred = (tn.float64, tn.complex128, tn.int32, tn.bool_)
    arguments, options = valid_call(op, next(x for x in preferred if x in OPS[op].dtypes))
    if op == "arange":
        # The sample's bounds are integers, where any real number will do.
        arguments = *map(float, arguments[:3]), *arguments[3:]
    bound = inspect.signature(function_of(op)).bind(*arguments, s, **options)
    bound.apply_defaults()
    return bound.arguments


def name_in_errors(op):
    return op.removeprefix("fft.").removeprefix("linalg.")


def fault(op, arguments, changes, must_fail=tn.TenferroError):
    """What is wrong with the op's answer to changed arguments, if anything."""
    try:
        function_of(op)(**{**arguments, **changes})
    except Exception as error:
        typed = isinstance(error, must_fail or tn.TenferroError)
        named = re.match(rf"{name_in_errors(op)}[: ]", str(error))
        if typed and named and type(error) is not tn.BackendError:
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


@pytest.mark.parametrize("op", OPS)
def test_a_wrong_session(op, backend, s):
    arguments = valid_arguments(op, s)
    # A first call caches a plan, which the closed session must not reuse.
    with backend.session() as closed:
        function_of(op)(**{**arguments, "session": closed})
    wrong = [None, backend, closed, "cpu", X]
    check((fault(op, arguments, {"session": w}, tn.SessionError) for w in wrong), op, arguments)


@pytest.mark.parametrize("op", OPS)
def test_an_argument_that_numpy_lets_one_omit_is_named(op, s):
    *arguments, _ = (
        bound := inspect.signature(function_of(op)).bind(**valid_arguments(op, s))
    ).args
    last = list(bound.arguments)[len(arguments) - 1]
    if last in ("axis", "axes", "perm", "eps", "dtype") and op not in ("cast", "bitcast"):
        with pytest.raises(TypeError, match=rf"^{name_in_errors(op)}: needs {last} before"):
            function_of(op)(*arguments[:-1], s)


def test_only_a_session_that_comes_too_early_is_explained(s):
    with pytest.raises(
        TypeError, match=r"as in reduce_sum\(axes, session\); None means every axis"
    ):
        X.reduce_sum(s)
    with pytest.raises(TypeError, match="needs weight and bias and eps before the session"):
        X.layer_norm(0, s)
    with pytest.raises(TypeError, match="missing 1 required positional argument: 'session'"):
        X.reduce_sum(0)


@pytest.mark.parametrize("op", OPS)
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


@pytest.mark.parametrize("op", OPS)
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


@pytest.mark.parametrize("op", OPS)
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


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x, s: x.add(s), "add: one argument is missing; it takes rhs and then the session"),
        (lambda x, s: x.add(x), "add: one argument is missing; it takes rhs and then the session"),
        (lambda x, s: x.lt(s), "lt: one argument is missing; it takes rhs and then the session"),
        (lambda x, s: tn.scan(print, x, s), "scan: needs xs before the session"),
        (lambda x, s: tn.cond(True, print, print, s), "cond: needs operand before the session"),
        (lambda x, s: tn.host_call(print, x.spec, s), "host_call: needs operands before the"),
    ],
)
def test_a_short_call_names_what_it_needs(call, message, s):
    with pytest.raises(TypeError, match=f"^{message}"):
        call(tn.ones((2,), tn.float64, s), s)
