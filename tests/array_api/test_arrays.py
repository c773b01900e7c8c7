"""Arrays under the transforms, their writes, and their errors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tenferro as tn
from tenferro import TypedTensor, array_api
from tenferro.array_api import lift

A = np.arange(6.0).reshape(2, 3) - 2


@pytest.fixture
def xp(s):
    return array_api.namespace(s)


def test_every_transform_has_the_namespace_and_device_of_its_root(xp, s):
    weights, seen = xp.asarray(A), []

    def f(x):
        seen.append((x.__array_namespace__(), x.device, array_api.namespace(x.session)))
        y = xp.zeros(x.shape)
        y[...] = weights * x
        y[y < 0] = 0
        y += 1
        return xp.sum(y * y)

    x, gradient = TypedTensor.from_numpy(A[::-1]), tn.ad.grad(lift(f))
    wanted = 2 * (np.maximum(A * A[::-1], 0) + 1) * A * (A * A[::-1] >= 0)
    for g in (gradient, tn.compile(gradient), tn.ad.grad(tn.compile(lift(f)))):
        assert_allclose(g(x, s), wanted)
    assert_allclose(tn.vmap(gradient)(tn.stack([x, x], -1, s), s).to_numpy()[..., 1], wanted)
    assert_allclose(tn.make_program(gradient, x, s)(x, s), wanted)
    assert set(seen) == {(xp, s, xp)}


def test_arrays_are_nodes_of_trees(xp, s):
    params = {"w": xp.asarray(A)}
    gradient = tn.compile(tn.ad.grad(lambda p, s: xp.sum(p["w"] ** 2)))(params, s)
    stepped = tn.tree.map(lambda p, g: p - 0.25 * g, params, gradient)
    assert_allclose(stepped["w"], A / 2)
    total, _ = tn.scan(lambda c, x, s: (c + x * xp.ones(2), None), xp.zeros(2), params["w"], s)
    assert_allclose(total, A.sum(1))
    assert_allclose(tn.einsum("ij,kj->ik", [params["w"]] * 2, s), A @ A.T)


def test_a_traced_tensor_keeps_its_derivative_through_asarray(xp, s):
    gradient = tn.ad.grad(lambda x, s: xp.sum(xp.asarray([xp.asarray(x)[0], [1, 2, 3]])).value)
    assert gradient(TypedTensor.from_numpy(A), s).to_list() == [[1, 1, 1], [0, 0, 0]]


def test_compile_sees_a_write_to_a_captured_array(xp, s):
    w = xp.ones(3)
    f, x = tn.compile(lift(lambda x: x * w)), TypedTensor.from_numpy(A)
    assert_allclose(f(x, s), A)
    w[1] = 5
    assert_allclose(f(x, s), A * [1, 5, 1])


def test_a_write_changes_one_array(xp):
    source = A.copy()
    x = xp.asarray(source)
    row, same, copied = x[0], xp.asarray(x), xp.asarray(x, copy=True)
    x[0, 1:] = xp.asarray([7, 8])
    x *= xp.asarray(2, dtype=xp.float32)
    assert same is x and x.value.to_list() == [[-4, 14, 16], [2, 4, 6]]
    for other, wanted in ((row, A[0]), (copied, A), (source, A)):
        assert_allclose(other, wanted)


def test_an_array_moves_to_another_session(xp):
    other = tn.CpuBackend().session()
    moved = xp.asarray(A).to_device(other)
    assert moved.device is xp.ones(1, device=other).device is other
    assert moved.__array_namespace__() is array_api.namespace(other) is not xp


@pytest.mark.parametrize("leave", [np.asarray, np.from_dlpack, np.linalg.norm, float, complex])
def test_leaving_a_transform_with_a_derivative_is_an_error(leave, xp, s):
    with pytest.raises(tn.SessionError, match="lose its derivative"):
        tn.ad.grad(lift(lambda x: x * leave(x)))(TypedTensor.scalar(1.0, tn.float64), s)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        ("xp.sum(x.value)", tn.InvalidArgumentError, r"sum: expected an array.*lift"),
        ("xp.exp(1.0)", tn.InvalidArgumentError, "exp: expected an array, got float"),
        ("xp.add(x, 'a')", tn.InvalidArgumentError, "add: expected an array, got str"),
        ("xp.concat([])", tn.InvalidArgumentError, "concat: needs at least one array"),
        ("xp.subtract(x, x.T)", tn.ShapeMismatchError, "subtract: "),
        ("x @ x[0, :2]", tn.ShapeMismatchError, r"matmul: the last axis of \(2, 3\)"),
        ("xp.linalg.inv(x[0])", tn.RankMismatchError, "inv: "),
        ("xp.asarray([[1], []])", tn.InvalidArgumentError, "asarray: the rows differ"),
        ("xp.asarray(x, dtype=xp.int8, copy=False)", ValueError, "needs a copy"),
        ("xp.asarray(tn.EagerTensor(x.value, x.device))", ValueError, "keep the gradient"),
        ("xp.arange(3).__iadd__(0.5)", tn.DTypeMismatchError, "does not fit int64 in place"),
        ("x[0].__iadd__(x)", tn.ShapeMismatchError, "in place"),
        ("x[xp.ones(3, dtype=xp.bool)]", IndexError, "a mask of shape"),
        ("bool(x)", TypeError, "bool: needs exactly one element"),
        ("xp.zeros(2, device='cpu')", tn.SessionError, "zeros: expected a session"),
        ("x.__array_namespace__(api_version='1')", ValueError, "api_version"),
    ],
)
def test_an_error_names_the_function_and_the_cause(call, error, message, xp):
    with pytest.raises(error, match=message):
        eval(call, {"xp": xp, "tn": tn, "x": xp.asarray(A)})


def test_cases_that_the_reference_lacks(xp):
    assert xp.isin(xp.arange(3), 1, invert=True).value.to_list() == [True, False, True]
    assert xp.astype(xp.asarray([0j, 1j]), xp.bool).value.to_list() == [False, True]
    assert xp.asarray(A)[xp.zeros((2, 0), dtype=xp.bool)].shape == (0,)


def test_tensors_in_a_list_do_not_lose_their_gradients(xp, s):
    x = TypedTensor.from_numpy(A)
    with pytest.raises(tn.InvalidArgumentError, match="keep the gradient"):
        xp.asarray([[tn.EagerTensor(x, s, requires_grad=True)[0, 0], 1.0]])
    gradient = tn.ad.grad(lambda x, s: xp.sum(xp.asarray([x, x])).value)
    assert_allclose(gradient(x, s), np.full((2, 3), 2))


@pytest.mark.parametrize("other", [A.tolist(), tuple(A[0]), TypedTensor.from_numpy(A)])
def test_comparing_with_what_is_no_array_is_not_just_false(other, xp):
    x = xp.asarray(A)
    for compare in (x.__eq__, x.__ne__):
        with pytest.raises(tn.InvalidArgumentError, match=r"xp\.asarray"):
            compare(other)
    assert x not in (None, "auto")


def written_through_slices(x, xp):
    y = xp.zeros((2, 2, 3))
    plane, first, second = y[1], y[0, 0], y[0, :, 1:]
    plane[0][1:][::-1][0] = x[0, 0]
    first += x[1]
    second *= x[:, :2]
    y[1] += plane * x
    y[1, :, 0] -= x[:, 1]
    for row in y[..., None][:, np.int64(1)]:
        row[row == 0] = 7
    xp.reshape(y, (-1,), copy=False)[::5] *= x[0]
    start = xp.asarray(1)
    tail = y[start:]
    start -= 1
    tail *= 2
    for copied in (y[[0, 1]], y[xp.asarray([1])], y[0, 0, 0]):
        copied += 100
    return y


def test_a_write_to_a_slice_reaches_its_whole(xp, s):
    f, x = lift(lambda x: written_through_slices(x, xp)), TypedTensor.from_numpy(A + 0.5)
    wanted = written_through_slices(A + 0.5, np)
    assert_allclose(f(x, s), wanted)
    assert_allclose(tn.compile(f)(x, s), wanted)
    assert_allclose(tn.vmap(f)(tn.stack([x, x], -1, s), s).to_numpy()[..., 1], wanted)
    ahead, behind = (written_through_slices(A + 0.5 + h * A, np).sum() for h in (1e-6, -1e-6))
    gradient = tn.ad.grad(lambda x, s: f(x, s).reduce_sum(None, s))(x, s)
    assert_allclose(np.vdot(gradient, A), (ahead - behind) / 2e-6, 1e-6)
    assert_allclose(x, A + 0.5)


def test_updating_a_slice_in_place_writes_once(s):
    def update(x):
        x[0, 1:] += 1
        return x

    def assign(x):
        x[0, 1:] = x[0, 1:] + 1
        return x

    x = TypedTensor.from_numpy(A)
    counts = [str(tn.make_program(lift(f), x, s)).count("scatter") for f in (update, assign)]
    assert counts == [1, 1]
