"""How the transforms are called, how they nest, and what they refuse."""

import dataclasses
import inspect
import math
from typing import NamedTuple

import numpy as np
import pytest

import tenferro as tn
from tenferro import ad

from .helpers import assert_close, normal, summed, tensor

squares = summed(lambda x, s: x.square(s))


class Pair(NamedTuple):
    left: object
    right: object


@dataclasses.dataclass(frozen=True)
class Model:
    layers: list
    table: dict


def test_nested_arguments_options_and_aux(s):
    def loss(model, scale, s, *, shift=0.0):
        left, right = model.layers[0]
        product = left.mul(right, s).add(model.table["b"], s)
        return product.mul(scale, s).add(shift, s), {"product": product, "note": "kept"}

    model = Model([Pair(tensor(2), tensor(3)), tensor([1, 1])], {"b": tensor(5), "none": None})
    transformed = ad.value_and_grad(loss, has_aux=True)
    (value, aux), gradient = transformed(model, 10.0, s, shift=1.0)
    assert (value.item(), aux["product"].item(), aux["note"]) == (111, 11, "kept")
    assert [x.to_list() for x in (*gradient.layers[0], gradient.layers[1])] == [30, 20, [0, 0]]
    assert (gradient.table["b"].item(), gradient.table["none"]) == (10, None)
    assert inspect.signature(transformed) == inspect.signature(loss)


def test_gradients_are_compact(s):
    for f in (summed(lambda x, s: x), lambda x, s: squares(x.transpose((1, 0), s), s)):
        assert ad.grad(f)(normal(0, 3, 4), s).is_contiguous


def test_control_flow_and_shapes_that_depend_on_values(s):
    def f(x, s):
        while s.item(x.reduce_max(None, s)) < 10:
            x = x.mul(2, s)
        return squares(x.masked_select(x.gt(0, s), s), s)

    assert ad.grad(f)(tensor([3, -1, 1]), s).to_list() == [96, 0, 32]
    assert ad.hvp(f, tensor([6, -1]), tensor([1, 1]), s).to_list() == [8, 0]


def test_any_order(s):
    def f(x, s):
        return x.mul(2, s).sin(s)

    for order in range(1, 7):
        f = ad.grad(f)
        assert f(tensor(0.3), s).item() == pytest.approx(
            2**order * math.sin(0.6 + order * math.pi / 2)
        )


def test_nested_derivatives_are_not_confused(s):
    def forward(f):
        return lambda x, s: ad.jvp(f, x, tensor(1), s)[1]

    for outer in (ad.grad, forward):
        for inner in (ad.grad, forward):

            def f(x, s, inner=inner):
                return x.mul(inner(lambda y, s: x.add(y, s))(x, s), s)

            assert outer(f)(tensor(5), s).item() == 1


def test_a_pullback_runs_again_and_on_another_session(backend):
    with backend.session() as first:
        _, pullback = ad.vjp(lambda x, s: x.square(s), tensor([1, 2]), first)
    with backend.session() as s:
        assert [pullback(tensor([n, 1]), s).to_list() for n in (1, 3)] == [[2, 4], [6, 4]]


def test_exact_results_have_zero_derivatives(s):
    def f(x, s):
        return x.topk(1, 0, s)

    x = tensor([1, 7, 3])
    assert [d.to_list() for d in ad.jvp(f, x, x, s)[1]] == [[7], [0]]
    y, pullback = ad.vjp(f, x, s)
    assert pullback(y, s).to_list() == [0, 7, 0]


@pytest.mark.parametrize("rows", [2, 9])
def test_jacobian_in_either_mode(rows, s):
    a, x = normal(0, rows, 3), normal(1, 3, 2)
    found = ad.jacobian(lambda x, a, s: a.matmul(x, s).sin(s))(x, a, s)
    a, x = np.asarray(a), np.asarray(x)
    assert_close(found, np.einsum("ij,ik,jl->ijkl", np.cos(a @ x), a, np.eye(2)))


def test_jacobians_of_nested_and_complex_values(s):
    def f(x, s):
        return {"product": x[0].mul(x[1], s), "sum": x[0].reduce_sum(None, s)}

    found = ad.jacobian(f)((tensor([1, 2]), tensor(3)), s)
    assert [x.to_list() for x in found["product"]] == [[[3, 0], [0, 3]], [1, 2]]
    assert [x.to_list() for x in found["sum"]] == [[1, 1], 0]
    turned = ad.jacobian(lambda t, s: tn.polar(t.ones_like(s), t, s))(tensor([0.0]), s)
    assert turned.to_list() == [[1j]]
    assert ad.jacobian(lambda z, s: z.imag(s))(tensor([2 + 1j]), s).to_list() == [[1j]]


def test_hessian_of_rosenbrock(s):
    optimize = pytest.importorskip("scipy.optimize")

    def rosenbrock(x, s):
        head, tail = x.slice((0,), (4,), s), x.slice((1,), (5,), s)
        return (
            squares(tail.sub(head.square(s), s), s).mul(100, s).add(squares(head.sub(1, s), s), s)
        )

    x = normal(0, 5)
    assert_close(ad.hessian(rosenbrock)(x, s), optimize.rosen_hess(x.to_numpy()))
    batch = tn.vmap(ad.hessian(rosenbrock))(tn.stack([x, x.neg(s)], -1, s), s)
    assert_close(batch.to_numpy()[..., 1], optimize.rosen_hess(-x.to_numpy()))


def test_a_gradient_is_recorded_without_reading_values(s):
    def f(x, s):
        return squares(x.softmax(0, s).cumprod(0, s).gelu(s).sort(0, s), s)

    program = tn.make_program(ad.grad(f), normal(0, 5))
    assert_close(program(normal(1, 5), s), ad.grad(f)(normal(1, 5), s))


X = tensor([1, 2])
REFUSED = [
    (lambda s: ad.grad(3), tn.InvalidArgumentError, "grad: expected a function"),
    (lambda s: ad.grad(squares)(X), tn.SessionError, "grad: the last positional"),
    (lambda s: ad.grad(squares)(s), tn.InvalidArgumentError, "grad: there is no argument"),
    (lambda s: ad.grad(squares)(2.0, s), tn.InvalidArgumentError, "grad: expected a tensor"),
    (
        lambda s: ad.grad(squares)({"n": tensor([1], np.int32)}, s),
        tn.UnsupportedDTypeError,
        r"grad: cannot differentiate by the int32\[1\] tensor at \['n'\]",
    ),
    (lambda s: ad.grad(lambda x, s: x)(X, s), tn.ShapeMismatchError, r"grad: .* shape \(2,\)"),
    (lambda s: ad.grad(squares)(tensor([1j]), s), tn.UnsupportedDTypeError, "grad: .* take `real`"),
    (lambda s: ad.grad(lambda x, s: x.argmax(0, s))(X, s), tn.UnsupportedDTypeError, "grad: "),
    (lambda s: ad.grad(lambda x, s: 1.0)(X, s), tn.InvalidArgumentError, "grad: .* s.item"),
    (lambda s: ad.grad(lambda x, s: (x, x))(X, s), tn.InvalidArgumentError, "has_aux=True"),
    (lambda s: ad.value_and_grad(squares, True)(X, s), tn.InvalidArgumentError, "a pair"),
    (lambda s: ad.jvp(squares, X, tensor(1), s), tn.ShapeMismatchError, "jvp: the tangent must"),
    (lambda s: ad.jvp(squares, X, [X], s), tn.InvalidArgumentError, "jvp: .* nested"),
    (lambda s: ad.hvp(squares, X, X.cast(tn.float32, s), s), tn.DTypeMismatchError, "hvp: "),
    (lambda s: ad.vjp(squares, X, s)[1](X, s), tn.ShapeMismatchError, "vjp: the cotangent"),
    (lambda s: ad.jacobian(squares)(tensor([1j]), s), tn.UnsupportedDTypeError, "jacobian: "),
    (lambda s: ad.hessian(lambda x, s: x)(X, s), tn.ShapeMismatchError, "hessian: "),
    (lambda s: ad.grad(lambda x, _: squares(x, s))(X, s), tn.SessionError, "is traced"),
    (lambda s: ad.grad(lambda x, s: x.to_numpy())(X, s), tn.SessionError, "s.item"),
    (lambda s: ad.grad(lambda x, s: s.download(x))(X, s), tn.SessionError, "stop_gradient"),
    (lambda s: ad.grad(lambda x, s: x.add(normal(0, 3), s))(X, s), tn.ShapeMismatchError, "add: "),
    (
        lambda s: ad.grad(summed(lambda x, s: x.bitcast(tn.float32, s)))(X, s),
        tn.UnsupportedError,
        "bitcast: float64 to float32 has no derivative",
    ),
]


@pytest.mark.parametrize(("attempt", "error", "message"), REFUSED)
def test_refusals(attempt, error, message, s):
    with pytest.raises(error, match=message):
        attempt(s)


@pytest.mark.parametrize("transform", [ad.vjp, lambda f, x, s: ad.jvp(f, x, x, s)])
def test_what_escapes_is_refused(transform, s):
    kept = []
    transform(lambda x, s: kept.extend((x, s)) or x, X, s)
    escaped, ended = kept
    for attempt in (
        lambda: escaped.exp(s),
        lambda: escaped.exp(ended),
        lambda: X.exp(ended),
        lambda: s.download(escaped),
        lambda: ad.grad(squares)(escaped, s),
        lambda: ad.grad(lambda x, s: squares(x.mul(escaped, s), s))(X, s),
        lambda: ad.vjp(lambda x, s: escaped, X, s),
        lambda: ad.jvp(lambda x, s: escaped, X, X, s),
    ):
        with pytest.raises(tn.SessionError):
            attempt()


def test_an_inner_tensor_is_refused_by_an_outer_transform(s):
    def f(x, outer):
        return squares(ad.grad(lambda y, inner: squares(y.mul(x, outer), inner))(x, outer), outer)

    with pytest.raises(tn.SessionError):
        ad.grad(f)(X, s)


def test_an_outer_tensor_is_refused_by_a_transform_of_the_plain_session(s):
    with pytest.raises(tn.SessionError):
        ad.grad(lambda x, _: ad.vjp(lambda y, s: y, x, s)[0].reduce_sum(0, s))(X, s)
