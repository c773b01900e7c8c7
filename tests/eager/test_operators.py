"""Operators, subscripts and writes in place, against NumPy."""

import copy
import operator as op
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tenferro as tn

from .making import eager

FLOATS = np.array([[1.5, 2.0, 7.25], [0.5, 3.0, 4.0]]), np.array([2.0, -3.0, 0.5])
INTEGERS = np.array([[7, 2, 5], [1, 4, 3]]), np.array([2, 3, 1])
SHARED = ["add", "sub", "mul", "floordiv", "mod", "pow", "eq", "ne", "lt", "le", "gt", "ge"]
CASES = [(name, *FLOATS) for name in (*SHARED, "truediv")]
CASES += [(name, *INTEGERS) for name in (*SHARED, "and", "or", "xor", "lshift", "rshift")]


@pytest.mark.parametrize(("name", "a", "b"), CASES)
def test_binary_operators(name, a, b, s):
    apply, x, y = getattr(op, f"__{name}__"), eager(a, s), eager(b, s)
    for actual, expected in [
        (apply(x, y), apply(a, b)),
        (apply(x, 2), apply(a, 2)),
        (apply(3, x), apply(3, a)),
        (apply(a.dtype.type(3), x), apply(3, a)),
    ]:
        assert_allclose(actual.to_numpy(), expected, rtol=1e-14, strict=True)
    if in_place := getattr(op, f"i{name}", None):
        before = x.value
        assert in_place(x, y) is x
        assert_allclose(x.to_numpy(), apply(a, b), rtol=1e-14)
        assert_array_equal(before.to_numpy(), a)


def test_other_operators_and_conversions(s):
    (a, b), x, y = FLOATS, eager(FLOATS[0], s), eager(FLOATS[1], s)
    for actual, expected in [
        (x @ y, a @ b),
        (y @ x.T, b @ a.T),
        (-y, -b),
        (+y, b),
        (abs(y), abs(b)),
    ]:
        assert_array_equal(actual, expected)
    assert (y @ y).item() == b @ b
    assert_array_equal((x[..., None] @ y)[:, 0], a @ b)
    assert_array_equal(~(y > 0), b <= 0)
    assert [row.to_list() for row in x] == a.tolist() and len(x) == 2
    one = x[0, 0]
    assert (float(one), int(one), complex(one), bool(one), f"{one:.2f}") == (1.5, 1, 1.5, 1, "1.50")
    assert x not in (None, "x") and x in {x}
    assert repr(eager(1.5, s, True)) == (
        "EagerTensor(1.5, dtype=float64, shape=(), device='cpu', requires_grad=True)"
    )


def random_key(rng, shape):
    """Entries of every kind, with index arrays that broadcast and repeat no place."""
    key, axis, gap = [], 0, rng.random() < 0.4
    while axis < len(shape) and rng.random() < 0.9:
        extent, kind = shape[axis], rng.integers(9)
        if kind == 0:
            key.append(None if rng.random() < 0.8 else True)
            continue
        if kind == 1 and gap:
            key.append(...)
            gap, axis = False, rng.integers(axis, len(shape) + 1)
            key += [slice(None, None, -1)] * (len(shape) - axis - 1)
            return (*key, *[0][: len(shape) - axis])
        if kind == 2:
            key.append(int(rng.integers(-extent, extent)))
        elif kind in (3, 4):
            places = rng.permutation(extent)[:2] - extent * rng.integers(2)
            key.append(places.tolist() if kind == 3 else places[:, None])
        elif kind == 5:
            covered = shape[axis : axis + rng.integers(1, 3)]
            key.append(rng.permutation(np.prod(covered)).reshape(covered) < 2)
            axis += len(covered) - 1
        else:
            bounds = [None if rng.random() < 0.4 else int(rng.integers(-6, 6)) for _ in range(2)]
            key.append(slice(*bounds, int(rng.choice([1, 1, 2, -1, -2, 7]))))
        axis += 1
    return tuple(key)


def test_subscripts_match_numpy(s):
    rng, a = np.random.default_rng(0), np.arange(120.0).reshape(3, 4, 2, 5)
    for turn in range(500):
        key = random_key(rng, a.shape)
        ours = tuple(eager(e, s) if turn % 2 and isinstance(e, np.ndarray) else e for e in key)
        x, expected = eager(a, s), a.copy()
        assert_array_equal(x[ours].to_numpy(), a[key], str(key), strict=True)
        values = rng.normal(size=a[key].shape[turn % 3 :])
        x[ours] = eager(values, s)
        expected[key] = values
        assert_array_equal(x.to_numpy(), expected, str(key))


@pytest.mark.parametrize("key", [(), ..., None, [], False, (0, ..., [1]), np.int8(1), range(2)])
def test_odd_subscripts(key, s):
    a = np.arange(6).reshape(2, 3)
    assert_array_equal(eager(a, s)[key].to_numpy(), a[key], strict=True)


def test_basic_subscripts_copy_nothing(s):
    x = eager(np.zeros((40, 50, 6)), s)
    assert x[3:30:2, ::-1, None, 2].value.shares_storage(x.value)


def test_writes_reach_no_other_tensor(s):
    x = eager([1.0, 2.0, 3.0], s)
    others = [x.detach(), x.clone(), x[:], copy.copy(x), copy.deepcopy(x), x.value]
    assert x.add_(1).mul_(x).sub_(1).div_(2).apply_(lambda v: v - 0.5) is x
    x[x > 5] = 0
    assert x.to_list() == [1, 3.5, 0] and x.fill_(4).to_list() == [4, 4, 4]
    assert all(other.to_list() == [1, 2, 3] for other in others)


def test_mutable_data(s):
    x = eager([[1.0, 2.0], [3.0, 4.0]], s)
    before, tail = x.value, x.mutable_data()[1:]
    tail[0] = 30
    during = [x.value, x.T.T, 0 - -x, eager(0.0, s) + x]
    tail[1] = 20
    del tail
    after = x.value
    x.mutable_data()[0] = 10
    assert before.to_list() == [[1, 2], [3, 4]] and after.to_list() == [[1, 20], [30, 4]]
    assert all(y.to_list() == [[1, 2], [30, 4]] for y in during)
    assert x.to_list() == [[10, 20], [30, 4]]
    assert eager(np.zeros((0, 2)), s).mutable_data().shape == (0,)
    assert eager(True, s).mutable_data().tolist() == [True]


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda x: x.cast(tn.int32) / 2, tn.UnsupportedDTypeError, "/: int32"),
        (lambda x: 2 / x.cast(tn.int32), tn.UnsupportedDTypeError, "use //"),
        (lambda x: x + x.cast(tn.float32), tn.DTypeMismatchError, "add: "),
        (lambda x: np.ones(3) * x, tn.InvalidArgumentError, "from_numpy"),
        (lambda x: x == np.ones(3), tn.InvalidArgumentError, "from_numpy"),
        (lambda x: x + x.to(tn.CpuBackend().session()), tn.SessionError, "x.to(session)"),
        (lambda x: x @ x, tn.ShapeMismatchError, "batch_matmul: contracted axis 1 of (2, 3)"),
        (lambda x: x @ 2, tn.InvalidArgumentError, "batch_matmul: expected a tensor"),
        (lambda x: x[2], IndexError, "index 2 is out of bounds for extent 2"),
        (lambda x: x[:, [3]], IndexError, "index 3 is out of bounds for extent 3"),
        (lambda x: x[0, 0, 0], IndexError, "3 indices for shape (2, 3)"),
        (lambda x: x[..., ...], tn.InvalidArgumentError, "only one"),
        (lambda x: x[::0], tn.InvalidArgumentError, "step"),
        (lambda x: x[0.5], tn.InvalidArgumentError, "got float"),
        (lambda x: x[x], tn.UnsupportedDTypeError, "float64"),
        (lambda x: x[[True] * 3], tn.ShapeMismatchError, "mask of shape (3,)"),
        (lambda x: x[[0, 1], [0, 1, 2]], tn.ShapeMismatchError, "do not broadcast"),
        (lambda x: x.__setitem__(0, x), tn.ShapeMismatchError, "x[...] = values: "),
        (lambda x: x[0].add_(x), tn.ShapeMismatchError, "add_: a result of shape (2, 3)"),
        (lambda x: x.fill_(1j), tn.InvalidArgumentError, "fill_: "),
        (lambda x: x.apply_(str), tn.InvalidArgumentError, "apply_: "),
        (lambda x: bool(x), tn.ShapeMismatchError, "bool: "),
        (lambda x: len(x[0, 0]), TypeError, "len: "),
        (lambda x: pickle.dumps(x), tn.SessionError, ".value"),
        (lambda x: tn.EagerTensor(x, x.session), tn.InvalidArgumentError, "eager already"),
        (lambda x: tn.EagerTensor(x.value, None), tn.SessionError, "expected a session"),
        (lambda x: tn.EagerTensor.stack([], 0), tn.InvalidArgumentError, "stack: "),
        (lambda x: x.value.add(x, x.session), tn.InvalidArgumentError, "EagerTensor"),
        (lambda x: tn.stack([x], 0, x.session), tn.InvalidArgumentError, "EagerTensor.call"),
    ],
)
def test_refusals(mistake, error, message, s):
    with pytest.raises(error) as raised:
        mistake(eager(FLOATS[0], s))
    assert isinstance(raised.value, tn.TenferroError) and message in str(raised.value)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: np.repeat(x, 2),
        lambda x: np.repeat(x, [1, 0, 2, 1, 1, 3]),
        lambda x: np.repeat(a=x, repeats=2, axis=1),
        lambda x: np.reshape(x, (3, 2)),
        lambda x: np.take(x, [1, 4]),
        lambda x: np.concatenate([x, FLOATS[0]]),
        lambda x: np.zeros(2, x.dtype),
        *(np.ravel, np.cumsum, np.argmax, np.nonzero, np.argwhere, np.real, np.imag, np.shape),
    ],
)
def test_numpy_functions_keep_numpys_meaning(call, s):
    array = np.array([[3, 0, 7], [1, 5, -4]], np.float32)
    assert_array_equal(np.asarray(call(eager(array, s))), call(array), strict=True)
