"""Each op against NumPy, with its operands stored in every order, and the errors that name axes."""

import ast
import inspect
import itertools
import re

import numpy as np
import pytest
import scipy.special

import tenferro as tn
from named.names import A, B, C, D, E, check, draw, label, stored_every_way
from tenferro.named import Along, Axis, AxisError, Named, axes
from tools import generate_named

X, Y = draw(2, 3, 4), draw(2, 4, seed=1)
CONVERSIONS = np.asarray, lambda x: x * 1j, lambda x: (9 * x + 1).astype(int), lambda x: x > 0.5


def test_the_generated_files_are_current():
    def classes(text):
        return [ast.dump(node) for node in ast.parse(text).body if isinstance(node, ast.ClassDef)]

    for name, text in generate_named.sources().items():
        assert classes((generate_named.TARGET / name).read_text("utf-8")) == classes(text)


@pytest.mark.parametrize("method", sorted({m.name for m in generate_named.methods()}))
def test_a_generated_method_gives_what_the_plain_one_does(method):
    parameters = list(inspect.signature(getattr(tn.TypedTensor, method)).parameters.values())[1:]
    names = [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD][:-1]
    name, along = method.removeprefix("reduce_"), bool({"axis", "axes"} & {*names})
    assert hasattr(Along if along else Named, name)
    fixed = {"dtype": tn.float32, "direction": tn.CompareDir.LT, "eps": 1e-5, "value": 1}
    if method.startswith("scale"):
        fixed["factor"] = 2
    s, compared = tn.CpuBackend(kernels="numpy").session(), 0
    for convert in CONVERSIONS:
        x, y, vector = map(convert, (X, Y, Y[0]))
        plain, labelled = [], []
        for parameter in names:
            if parameter in ("axis", "axes"):
                plain.append(2)
            elif parameter in fixed:
                plain.append(fixed[parameter])
                labelled.append(fixed[parameter])
            elif parameter in generate_named.VECTORS:
                plain.append(tn.TypedTensor.from_numpy(vector))
                labelled.append(label(vector, C))
            else:
                operand = Y > 0.5 if parameter == "mask" else y
                plain.append(tn.TypedTensor.from_numpy(operand[:, None]))
                labelled.append(label(operand.T, C, A))
        try:
            expected = getattr(tn.TypedTensor.from_numpy(x), method)(*plain, s)
        except (tn.UnsupportedDTypeError, tn.DTypeMismatchError, tn.InvalidArgumentError):
            continue
        receiver = label(x.transpose(2, 0, 1), C, A, B)
        found = getattr(axes(C).of(receiver) if along else receiver, name)(*labelled, s)
        if isinstance(expected, bool):
            assert found is expected
        else:
            assert found.dtype is expected.dtype
            check(found, (A, B, C)[: expected.ndim], expected.to_numpy(), s)
        compared += 1
    assert compared


def test_operands_meet_by_name(s):
    for x, y in itertools.product(stored_every_way(X, A, B, C), stored_every_way(Y, A, C)):
        check(x.sub(y, s), (A, B, C), X - Y[:, None], s)
        check(x.sub(label(2 * X, A, B, C), s), (A, B, C), -X, s)
        check(x.where(y.gt(0.5, s), 7, s), (A, B, C), np.where(Y[:, None] > 0.5, X, 7), s)
        check(x.div(label(2.0), s), (A, B, C), X / 2, s)
        assert s.item(x.vdot(label(X, A, B, C), s)) == pytest.approx((X * X).sum())


def test_contraction_sums_the_picked_axes_and_batches_the_shared(s):
    w = draw(4, 5, 2)
    for x, y in itertools.product(stored_every_way(X, A, B, C), stored_every_way(w, C, D, A)):
        check(axes(C).between(x, y).contract(s), (A, B, D), np.einsum("abc,cda->abd", X, w), s)
        check(axes(C, A).between(x, y).contract(s), (B, D), np.einsum("abc,cda->bd", X, w), s)
    outer = axes().between(label(Y, A, C), label(Y[0], D)).contract(s)
    check(outer, (A, C, D), Y[..., None] * Y[0], s)


def test_namesakes_from_two_modules_are_two_axes(s):
    foreign = type("A", (Axis,), {"__module__": "library"})
    product = axes(C).between(label(Y, A, C), label(2 * Y[:1], foreign, C)).contract(s)
    assert product.labels == (foreign, A)
    check(product, (A, foreign), 2 * Y @ Y[:1].T, s)


def test_ops_along_axes(s):
    for x in stored_every_way(X, A, B, C):
        along = axes(B).of(x)
        check(axes(C, A).of(x).var(s, ddof=1), (B,), X.var((0, 2), ddof=1), s)
        check(along.softmax(s), (A, B, C), scipy.special.softmax(X, 1), s)
        check(along.pick(-1, s), (A, C), X[:, -1], s)
        check(along.pick(label(1), s), (A, C), X[:, 1], s)
        check(along.unstack(s)[2], (A, C), X[:, 2], s)
        for start, stop, step in ((None, None, 2), (-2, 9, 1), (2, 1, 1)):
            check(along.slice(start, stop, s, step=step), (A, B, C), X[:, start:stop:step], s)
        more = label(X[:, :1].T, C, B, A)
        check(along.concatenate([more], s), (A, B, C), np.concatenate([X, X[:, :1]], 1), s)
        check(axes(A, C).of(axes(C).of(x).slice(0, 2, s)).trace(s), (B,), X.trace(0, 0, 2), s)
        check(axes(A, B).of(x).to(B, A).rename(), (B, A, C), X, s)
        check(axes(D).onto(x).broadcast(2, s), (D, A, B, C), [X, X], s)
        check(axes(D).onto(x).stack([label(-X, A, B, C)], s), (D, A, B, C), [X, -X], s)


def test_the_first_axis_named_is_the_fastest_of_a_fused_one(s):
    for x in stored_every_way(X, A, B, C):
        fused = axes(C, A).of(x).to(D).fuse(s)
        check(fused, (D, B), X.transpose(2, 0, 1).reshape((8, 3), order="F"), s)
        check(axes(D).of(fused).to(C, A).split((-1, 2), s), (A, B, C), X, s)


def test_take_batches_the_axes_that_the_indices_share(s):
    at = np.array([[2, 0, 1, 1, -1], [0, 0, 2, 1, 2]])
    rows = np.arange(2)[:, None]
    for x in stored_every_way(X, A, B, C):
        along = axes(B).of(x)
        check(along.at(label(at, D, E)).take(s), (A, D, E, C), X[:, at], s)
        check(along.at(label(at[0], B)).take(s), (A, B, C), X[:, at[0]], s)
        check(along.at(label(at[:, 0], A)).take(s), (A, C), X[[0, 1], at[:, 0]], s)
        for indices in stored_every_way(at, A, D):
            check(along.at(indices).take(s), (A, D, C), X[rows, at], s)


def test_constructors(s):
    key = tn.random.key(3)
    check(axes(B, A).zeros((3, 2), tn.float64, s), (A, B), np.zeros((2, 3)), s)
    check(axes(A).ones(2, tn.int32, s), (A,), [1, 1], s)
    check(axes().full((), 5, tn.int32, s), (), 5, s)
    check(axes(A, B).eye(2, tn.float32, s), (A, B), np.eye(2), s)
    check(axes(A).iota(3, tn.int64, s), (A,), [0, 1, 2], s)
    for name in ("normal", "uniform"):
        plain = getattr(tn.random, name)(key, (3, 2), tn.float64, s).to_numpy()
        check(getattr(axes(B, A), name)(key, (3, 2), tn.float64, s), (B, A), plain, s)


def test_factors_do_not_depend_on_the_stored_order(s):
    z = X + 1j * draw(2, 3, 4, seed=2)
    values = np.linalg.svd(z.transpose(1, 0, 2).reshape(3, 8))[1]
    first = axes(B).of(label(z, A, B, C)).bond(D).svd(s)
    for x in stored_every_way(z, A, B, C):
        cut = axes(B).of(x).bond(D)
        u, found, vh = cut.svd(s)
        check(found, (D,), values, s)
        check(u, (B, D), first.u.ordered(axes(B, D), s).to_numpy(), s)
        check(axes(D).between(u.mul_real(found, s), vh).contract(s), (A, B, C), z, s)
        check(axes(D).between(*cut.qr(s)).contract(s), (A, B, C), z, s)
        kept = cut.truncated_svd(s, max_rank=2)
        assert kept.u.extent(D) == 2
        assert s.item(kept.discarded) == pytest.approx(values[2] ** 2)


def test_eigh_pairs_axes_in_the_order_written(s):
    half = draw(4, 4)
    matrix = half @ half.T
    values, vectors = np.linalg.eigh(matrix)
    for x in stored_every_way(matrix.reshape(2, 2, 2, 2), A, B, D, C):
        cut = axes(A, B).of(x).bond(E)
        check(cut.eigh(axes(D, C), s).values, (E,), values[::-1], s)
        kept = cut.truncated_eigh(axes(D, C), s, max_rank=1)
        check(kept.vectors.abs(s), (A, B, E), abs(vectors[:, -1]).reshape(2, 2, 1), s)
        assert s.item(kept.discarded) == pytest.approx((values[:-1] ** 2).sum())


def test_a_tensor_shows_its_names_and_extents():
    shown = {repr(x) for x in stored_every_way(np.arange(6).reshape(2, 3), A, B)}
    (text,) = shown
    assert text.startswith("Named[A=2, B=3](") and "[[0, 1, 2]," in text
    x = label(Y.T, C, A)
    assert (x.labels, x.extent(A), x.dtype, x.device) == ((A, C), 2, tn.float64, "cpu")
    assert axes(B) + axes(A) == axes(B, A) != axes(A, B)


x, unit, other = label(Y, A, C), label(Y[:1], A, C), label(X[0], B, C)
TWO_EXTENTS = "axis A has extent 2 in one tensor and 1 in another"
REDECLARED = type("A", (Axis,), {"__module__": A.__module__, "__qualname__": "Cell.A"})
STALE = type("A", (Axis,), {"__module__": A.__module__, "__qualname__": "Cell.A"})
fresh, stale = label(Y, REDECLARED, C), label(Y, STALE, C)
MISTAKES = [
    (lambda s: axes(C).between(fresh, stale).contract(s), "contract: axis A would be twice"),
    (lambda s: axes(C).of(fresh).at(label([0, 1], STALE)).take(s), "Cell.A was declared twice"),
    (lambda s: axes(STALE).onto(fresh), "onto: axis A would be twice"),
    (lambda s: axes(C).of(x).pick(label([0], B), s), "pick: takes one index, got the axes (B)"),
    (lambda s: axes(A).of(x).to(B, D).fuse(s), "fuse: takes one axis, got (B, D) in `to`"),
    (lambda s: axes(A).eye(2, tn.float64, s), "eye: takes two axes, got (A)"),
    (lambda s: x.add(unit, s), f"add: {TWO_EXTENTS}"),
    (lambda s: unit.add(x, s), "add: axis A has extent 1 in one tensor and 2"),
    (lambda s: x.mul(label(Y[0, :1], C), s), "mul: axis C has extent 4 in one tensor and 1"),
    (lambda s: x.where(unit.gt(0, s), 0, s), f"where: {TWO_EXTENTS}"),
    (lambda s: x.vdot(unit, s), f"vdot: {TWO_EXTENTS}"),
    (lambda s: axes(A).between(x, unit).contract(s), f"contract: {TWO_EXTENTS}"),
    (lambda s: axes(C).between(x, unit).contract(s), f"contract: {TWO_EXTENTS}"),
    (lambda s: axes(C).of(x).concatenate([unit], s), f"concatenate: {TWO_EXTENTS}"),
    (lambda s: axes(B).onto(x).stack([unit], s), f"stack: {TWO_EXTENTS}"),
    (lambda s: axes(C).of(x).at(label([0], A)).take(s), f"take: {TWO_EXTENTS}"),
    (lambda s: axes(A).of(x).rms_norm(label([1.0], A), None, 0, s), f"rms_norm: {TWO_EXTENTS}"),
    (lambda s: axes(A).vmap(lambda a, b, s: a)(x, unit, s), f"vmap: {TWO_EXTENTS}"),
    (lambda s: x.add(other, s), "add: axis B is not among the tensor's axes (A, C)"),
    (lambda s: axes(B).of(x), "of: axis B is not among"),
    (lambda s: axes(type("A", (Axis,), {})).of(x), "two classes have that name"),
    (lambda s: axes(B).between(x, other).contract(s), "contract: axis B is not among"),
    (lambda s: x.ordered(axes(A), s), "ordered: the tensor has axis C, which (A) lacks"),
    (lambda s: x.scalar(), "scalar: the tensor has the axes (A, C)"),
    (lambda s: axes(A, A), "axes: axis A would be twice"),
    (lambda s: axes(A, B) + axes(B), "axes: axis B would be twice"),
    (lambda s: axes(A).of(x).to(C), "to: axis C would be twice"),
    (lambda s: axes(A).of(x).bond(A), "bond: axis A would be twice"),
    (lambda s: axes(A).onto(x), "onto: axis A would be twice"),
    (lambda s: axes(A).vmap(lambda row, s: x)(x, s), "vmap: axis A would be twice"),
    (lambda s: axes(A).of(x).to(B, D).rename(), "rename: (A) and (B, D) differ in length"),
    (lambda s: axes(C).of(x).to(B, D).split((3, -1), s), "split: axis C, of extent 4, does not"),
    (lambda s: axes(C).of(x).to(B, D).split((-2, -2), s), "does not split into (B, D) of (-2, -2)"),
    (lambda s: axes(A, C).of(x).softmax(s), "softmax: takes one axis, got (A, C)"),
    (lambda s: axes(A, C).of(x).trace(s), "trace: takes two axes of one extent"),
    (lambda s: axes(A).of(x).bond(B).eigh(axes(C), s), "eigh: the axes (A) of (2,) must pair off"),
    (lambda s: label(Y, A), "label: the axes (A) need one extent each, got shape (2, 4)"),
    (lambda s: tn.vmap(lambda row, s: row)(x, s), "use axes(A).vmap"),
]


@pytest.mark.parametrize(("mistake", "message"), MISTAKES, ids=[m for _, m in MISTAKES])
def test_a_mistake_names_the_axis(mistake, message):
    with pytest.raises(AxisError, match=re.escape(message)):
        mistake(tn.CpuBackend().session())


PLAIN = tn.TypedTensor.from_numpy(Y)
MISUSES = [
    (lambda s: np.asarray(x), "asarray: the axes of a named tensor have no order"),
    (lambda s: x.ordered(axes(A, C), None), "ordered: expected a session"),
    (lambda s: x.where(x, 0, s), "where: the mask must be bool_"),
    (lambda s: x.where(x.gt(0, s), s), "where: one argument is missing"),
    (lambda s: axes(B).onto(x).broadcast(-1, s), "broadcast: "),
    (lambda s: x.add(PLAIN, s), "add: expected a named tensor, got TypedTensor"),
    (lambda s: axes(A).of(PLAIN), "of: expected a named tensor"),
    (lambda s: axes(A).between(x, PLAIN).contract(s), "contract: expected a named tensor"),
    (lambda s: axes(A).between(x, x).contract(None), "contract: expected a session"),
    (lambda s: axes(A).between(x, x.cast(tn.float32, s)).contract(s), "contract: "),
    (lambda s: axes("A"), "axes: expected an axis"),
    (lambda s: axes([A]), "axes: expected an axis"),
    (lambda s: axes(A).of(x).to([B]), "to: expected an axis"),
    (lambda s: x.ordered((A, C), s), "ordered: expected axes(...)"),
    (lambda s: axes(A).of(x).pick(2, s), "pick: index 2 is outside axis A"),
    (lambda s: tn.einsum("ab->a", [x], s), "einsum: takes axes by position"),
    (lambda s: bool(label(False)), "bool: a named tensor has no truth value"),
    (lambda s: s.item(x), "item: expected a tensor, got Named; use its `ordered`"),
    (lambda s: x.add(s), "add: one argument is missing"),
    (lambda s: axes(A).of(x).slice(0, 1, s, step=-1), "slice: step -1 must be positive"),
    (lambda s: x + x, "x + y: a Named has no operators; use x.add(y, s)"),
    (lambda s: type("Sub", (A,), {}), "Sub: an axis derives from Axis alone"),
]


@pytest.mark.parametrize(("misuse", "message"), MISUSES, ids=[m for _, m in MISUSES])
def test_a_misuse_names_the_op(misuse, message):
    with pytest.raises((tn.TenferroError, TypeError), match=f"^{re.escape(message)}"):
        misuse(tn.CpuBackend().session())
