"""Named tensors under the transforms, in solvers and in files, whatever their stored order."""

import pickle

import numpy as np
import pytest
import scipy.linalg

import tenferro as tn
from named.names import A, B, C, D, check, draw, label, stored_every_way
from tenferro.named import Axis, AxisError, axes

# Square, so that an order taken for another passes every check of shapes.
X, W = draw(3, 3), draw(3, 3, seed=1)
BOTH_WAYS = pytest.mark.parametrize("x", list(stored_every_way(X, A, B)), ids=["AB", "BA"])


class Elsewhere(tn.Backend):
    """A device whose storage is not an array, and so has no view but by a session."""

    device = "elsewhere"

    def to_device(self, array):
        return [array]

    def to_host(self, storage, spec):
        return storage[0]

    def kernel(self, call):
        run = tn.CpuBackend(kernels="numpy").kernel(call)
        if run is not None and not call.primitive.multiple_results:
            return lambda *boxes: [run(*[box[0] for box in boxes])]


def turned(x, s, w=label(W, A, C)):  # noqa: B008
    """Wᵀx, stored as (B, A)."""
    return axes(C).of(axes(A).between(x, w).contract(s)).to(A).rename()


def total(x, s):
    return axes(A, B).of(turned(x, s).square(s)).sum(s).scalar()


@BOTH_WAYS
def test_derivatives(x, s):
    check(tn.ad.grad(total)(x, s), (A, B), 2 * W @ W.T @ X, s)
    check(tn.compile(tn.ad.grad(total))(x, s), (A, B), 2 * W @ W.T @ X, s)
    check(tn.ad.grad(tn.compile(total))(x, s), (A, B), 2 * W @ W.T @ X, s)
    inner = tn.ad.grad(lambda x, s: total(tn.ad.checkpoint(turned)(x, s), s))
    check(inner(x, s), (A, B), 2 * W @ W @ W.T @ W.T @ X, s)
    for v in stored_every_way(W, A, B):
        check(tn.ad.jvp(turned, x, v, s)[1], (A, B), W.T @ W, s)
        check(tn.ad.vjp(turned, x, s)[1](v, s), (A, B), W @ W, s)


@BOTH_WAYS
def test_loops_and_branches(x, s):
    carry, _ = tn.scan(lambda c, _, s: (turned(c, s), None), x, None, s, length=3)
    check(carry, (A, B), W.T @ W.T @ W.T @ X, s)
    _, state = tn.while_loop(
        lambda state, s: state[0].lt(2, s),
        lambda state, s: (state[0].add(1, s), turned(state[1], s)),
        (label(0), x),
        s,
    )
    check(state, (A, B), W.T @ W.T @ X, s)
    for taken, expected in ((True, W.T @ X), (False, X)):
        check(tn.cond(label(taken), turned, lambda x, s: x, x, s), (A, B), expected, s)


@BOTH_WAYS
def test_a_tensor_of_an_outer_transform_passes_through_an_inner_one(x, s):
    def through_cond(x, s):
        y = turned(x, s)
        return tn.cond(label(True), lambda _, s: y, lambda z, s: z, x, s)

    check(tn.compile(through_cond)(x, s), (A, B), W.T @ X, s)
    slope = tn.ad.grad(lambda x, s: through_cond(x, s).vdot(label(W, A, B), s))
    check(slope(x, s), (A, B), W @ W, s)
    check(tn.ad.hvp(total, x, x, s), (A, B), 2 * W @ W.T @ X, s)
    with_aux = tn.ad.value_and_grad(lambda x, s: (total(x, s), turned(x, s)), has_aux=True)
    check(with_aux(x, s)[0][1], (A, B), W.T @ X, s)
    check(tn.ad.vjp(through_cond, x, s)[0], (A, B), W.T @ X, s)


@BOTH_WAYS
def test_vmap_and_scan_across_a_name(x, s):
    w = label(W, C, A)

    def outer(row, other, s):
        return axes().between(other, row).contract(s)

    check(axes(A).vmap(outer)(x, w, s), (A, B, C), X[..., None] * W.T[:, None], s)
    slopes = axes(A).vmap(tn.ad.grad(lambda row, s: row.vdot(row, s)))
    check(slopes(x, s), (A, B), 2 * X, s)

    def running(carry, row, s):
        return (carry.add(row, s),) * 2

    zero = axes(B).zeros(3, tn.float64, s)
    last, sums = axes(A).scan(running, reverse=True)(zero, x, s)
    check(last, (B,), X.sum(0), s)
    check(sums, (A, B), X[::-1].cumsum(0)[::-1], s)
    assert axes(A).scan(lambda c, row, s: (c, None))(zero, x, s)[1] is None


@BOTH_WAYS
def test_krylov_solvers(x, s):
    h = W @ W.T + np.eye(3)

    def operator(v, s):
        return turned(v, s, label(h, A, C))

    check(tn.krylov.cg(operator, x, s, tol=1e-13).x, (A, B), np.linalg.solve(h, X), s)
    check(tn.krylov.gmres(turned, x, s, tol=1e-13).x, (A, B), np.linalg.solve(W.T, X), s)
    check(tn.krylov.expm_multiply(turned, x, 0.5, s), (A, B), scipy.linalg.expm(W.T / 2) @ X, s)
    found = tn.krylov.eigsh(operator, x, s)
    vector = found.vectors[0].ordered(axes(A, B), s).to_numpy()
    np.testing.assert_allclose(h @ vector, np.linalg.eigvalsh(h)[0] * vector, atol=1e-7)
    largest = tn.krylov.svds(turned, x, s).s
    assert s.item(largest) == pytest.approx(np.linalg.norm(W, 2))
    slope = tn.ad.grad(lambda b, s: tn.krylov.gmres(turned, b, s, tol=1e-13).x.vdot(x, s))
    check(slope(x, s), (A, B), np.linalg.solve(W, X), s)


@BOTH_WAYS
def test_trees(x, s):
    for y in stored_every_way(W, A, B):
        check(tn.tree.map(lambda a, b: a.sub(b, s), x, y), (A, B), X - W, s)
    vector, unravel = tn.tree.ravel(x, s)
    np.testing.assert_array_equal(vector.to_numpy(), X.ravel("F"))
    check(unravel(vector, s), (A, B), X, s)


def test_a_jacobian_has_axes_without_names(s):
    with pytest.raises(AxisError, match="cannot label shape"):
        tn.ad.jacobian(turned)(label(X, A, B), s)


def test_trees_that_differ_are_refused_by_name(s):
    x = label(X, A, B)
    with pytest.raises(tn.ValidationError, match=r"A=1, B=3.*A=3, B=3"):
        tn.tree.map(lambda a, b: a.add(b, s), x, label(X[:1], A, B))
    with pytest.raises(tn.ValidationError, match=r"A=3, D=3.*A=3, B=3"):
        tn.scan(lambda c, _, s: (label(X, A, D), None), x, None, s, length=2)


def test_a_tensor_on_a_device_is_a_tree_in_any_order():
    with Elsewhere().session() as s:
        x = axes(B, A).label(s.upload(tn.TypedTensor.from_numpy(X.T)))
        assert repr(x) == "Named[A=3, B=3](..., dtype=float64, device='elsewhere')"
        np.testing.assert_array_equal(s.download(tn.tree.leaves(x)[0]).to_numpy(), X)


def test_compiled_functions_tell_tensors_apart_by_their_names_alone(s):
    traces = []

    @tn.compile
    def rows(x, s):
        traces.append(x.labels)
        return axes(A).of(x).sum(s)

    for x in [*stored_every_way(X, A, B)] * 2:
        check(rows(x, s), (B,), X.sum(0), s)
    check(rows(label(X, A, C), s), (C,), X.sum(0), s)
    check(rows(label(X[:2], A, C), s), (C,), X[:2].sum(0), s)
    assert traces == [(A, B), (A, C), (A, C)]


def test_a_compiled_function_sees_a_captured_tensor_replaced(s):
    w = label(W.T, B, A)
    add = tn.compile(lambda x, s: x.add(w, s))
    check(add(label(X, A, B), s), (A, B), X + W, s)
    w = label(-W.T, B, A)
    check(add(label(X, A, B), s), (A, B), X - W, s)


def test_names_leave_nothing_in_a_compiled_program(s):
    def named(x, w, s):
        return axes(B).of(axes(A).between(x, w).contract(s).tanh(s)).sum(s)

    def plain(x, w, s):
        return x.tensordot(w, (0, 0), s).tanh(s).reduce_sum(0, s)

    given = label(X, A, B), label(W, A, C)
    programs = (
        tn.compile(named).explain(*given, s),
        tn.compile(plain).explain(*tn.tree.leaves(given), s),
    )
    assert programs[0].replace("named", "plain") == programs[1]


@BOTH_WAYS
def test_files_and_pickles(x, s, tmp_path):
    check(pickle.loads(pickle.dumps(x)), (A, B), X, s)
    tn.io.save(tmp_path / "x.safetensors", {"x": x})
    with tn.io.load(tmp_path / "x.safetensors") as file:
        check(file.tree()["x"], (A, B), X, s)


def test_a_file_needs_its_axes_defined(tmp_path):
    gone = type("Gone", (Axis,), {})
    tn.io.save(tmp_path / "x.safetensors", {"x": label(X[0], gone)})
    gone.__qualname__ = "Renamed"
    refusal = pytest.raises(tn.FileFormatError, match=r"no axis '.*Gone' is defined")
    with tn.io.load(tmp_path / "x.safetensors") as file, refusal:
        file.tree()
