"""`jvp`, `vjp`, `grad` and the functions made from them."""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Concatenate, Literal, ParamSpec, TypeAlias, TypeVar, overload

from tenferro_typed.dtypes import Floating
from tenferro_typed.errors import (
    DTypeMismatchError,
    InvalidArgumentError,
    ShapeMismatchError,
    UnsupportedDTypeError,
)
from tenferro_typed.ops.dispatch import check_session
from tenferro_typed.primitives.shape import contiguous, stop_gradient
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import TensorSpec, as_flag
from tenferro_typed.tensor import Tensor, TypedTensor
from tenferro_typed.tensor_base import TensorBase, Trace, is_symmetric

from .._tracing import trees
from .._tracing.boundary import check_callable, split_session
from .._tracing.layers import Layer, keeps_history
from ._forward import ForwardSession
from ._graph import Node, backward_pass, leaf, residuals_of
from ._registering import zeros
from ._rule import INEXACT, Tangents
from ._session import Differentiating
from ._tape import Tape

_X = TypeVar("_X")
_Y = TypeVar("_Y")
_Aux = TypeVar("_Aux")
_Loss = TypeVar("_Loss", bound=TensorBase[Floating] | Layer[Floating])
_P = ParamSpec("_P")

FlatFunction: TypeAlias = Callable[..., Sequence[Tensor]]
"""A function `(session, *tensors) -> tensors`."""


def differentiable(op: str, x: object) -> tuple[list[Tensor], trees.Structure]:
    """The tensors of the argument that a derivative is taken by."""
    leaves, structure = trees.flatten_values(op, x)
    for position, tensor in enumerate(leaves):
        if tensor._spec[1] not in INEXACT:
            raise UnsupportedDTypeError(
                f"{op}: cannot differentiate by the {tensor.spec} tensor"
                f"{trees.place(structure, position)}; `cast` it to a float dtype, or pass it "
                "after the first argument"
            )
    return leaves, structure


def matching(
    op: str, what: str, tree: object, specs: Sequence[TensorSpec], structure: trees.Structure
) -> list[Tensor]:
    """The tensors of a tangent or cotangent, which must mirror its primal."""
    leaves = trees.flatten_like(op, what, tree, structure)
    for position, (given, spec) in enumerate(zip(leaves, specs, strict=True)):
        if given.spec != spec:
            error = DTypeMismatchError if given.shape == spec.shape else ShapeMismatchError
            where = trees.place(structure, position)
            raise error(f"{op}: {what}{where} must be {spec}, got {given.spec}")
    return leaves


def dense(tangents: Tangents, specs: Sequence[TensorSpec], s: BackendSession) -> list[Tensor]:
    """Tangents as the compact tensors that a user gets."""
    return [
        s._unary(contiguous, zeros(spec, s) if tangent is None else tangent)
        for tangent, spec in zip(tangents, specs, strict=True)
    ]


def specs_of(tensors: Sequence[Tensor]) -> list[TensorSpec]:
    """The spec of each tensor."""
    return [x._spec for x in tensors]


def linked_call(
    session: Differentiating, function: FlatFunction, values: Sequence[Tensor], links: Sequence[Any]
) -> tuple[list[Tensor], list[Any]]:
    """The results of a function of linked values, and their links. The session ends with it."""
    with session:
        results, links = session.split(function(session, *map(session.wrap, values, links)))
        for y, link in zip(results, links, strict=True):
            # It may have escaped from another transform, which only an op would notice.
            if link is None and isinstance(y._owner, Trace):
                session.inner._unary(stop_gradient, y)
        return results, links


def flat_jvp(
    function: FlatFunction, operands: Sequence[Tensor], tangents: Tangents, s: BackendSession
) -> tuple[list[Tensor], Tangents]:
    """The results of a function, and their tangents."""
    return linked_call(ForwardSession(s), function, operands, tangents)


class TapedCall:
    """A call of a function on a tape, and the way back through it."""

    def __init__(
        self,
        function: FlatFunction,
        operands: Sequence[Tensor],
        active: Sequence[object],
        s: BackendSession,
    ) -> None:
        self._leaves: list[Node | None] = [leaf() if flag else None for flag in active]
        self.results, self._nodes = linked_call(Tape(s), function, operands, self._leaves)

    def residuals(self) -> list[Tensor]:
        """The tensors that the way back may read."""
        return residuals_of(self._nodes)

    def vjp(self, cotangents: Tangents, s: BackendSession, *, retain: bool = False) -> Tangents:
        """The cotangent of each operand."""
        reached = backward_pass(s, zip(self._nodes, cotangents, strict=True), retain=retain)
        return [None if node is None else reached.get(node) for node in self._leaves]


class Flattened:
    """`f(x, session)` as a function of x's tensors. A call notes how its results are nested."""

    def __init__(self, op: str, f: Callable[..., Any], structure: trees.Structure) -> None:
        check_callable(op, f)
        self._op, self._f, self._structure = op, f, structure
        self.structure: trees.Structure = None

    def __call__(self, session: BackendSession, *leaves: Tensor) -> list[Tensor]:
        returned = self._f(trees.unflatten(self._structure, leaves, session), session)
        results, self.structure = trees.flatten_values(f"{self._op} (the result of f)", returned)
        return results


@keeps_history
def jvp(
    f: Callable[[_X, BackendSession], _Y], x: _X, dx: _X, session: BackendSession
) -> tuple[_Y, _Y]:
    """`y = f(x, session)` and its derivative along `dx`, by forward mode."""
    return _jvp("jvp", f, x, dx, session)


def _jvp(
    op: str, f: Callable[..., Any], x: object, dx: object, s: BackendSession
) -> tuple[Any, Any]:
    check_session(op, s)
    leaves, structure = differentiable(op, x)
    tangents = matching(op, "the tangent", dx, specs_of(leaves), structure)
    flat = Flattened(op, f, structure)
    results, output_tangents = flat_jvp(flat, leaves, tangents, s)
    dys = dense(output_tangents, specs_of(results), s)
    return trees.unflatten(flat.structure, results, s), trees.unflatten(flat.structure, dys, s)


@keeps_history
def vjp(
    f: Callable[[_X, BackendSession], _Y], x: _X, session: BackendSession
) -> tuple[_Y, Callable[[_Y, BackendSession], _X]]:
    """`y = f(x, session)` and its pullback, by reverse mode.

    `pullback(dy, session)` is the gradient of Re<dy, y> by x. It may be called many times, and
    holds the tensors that it needs for as long as it is kept.
    """
    check_session("vjp", session)
    leaves, structure = differentiable("vjp", x)
    flat = Flattened("vjp", f, structure)
    recorded = TapedCall(flat, leaves, [True] * len(leaves), session)
    inputs, outputs = specs_of(leaves), specs_of(recorded.results)

    @keeps_history
    def pullback(dy: _Y, session: BackendSession) -> _X:
        check_session("vjp", session)
        cotangents = matching("vjp", "the cotangent", dy, outputs, flat.structure)
        input_cotangents = recorded.vjp(cotangents, session, retain=True)
        gradient: _X = trees.unflatten(structure, dense(input_cotangents, inputs, session), session)
        return gradient

    return trees.unflatten(flat.structure, recorded.results, session), pullback


def _loss(op: str, returned: object) -> Tensor:
    if type(returned) is not TypedTensor:
        fix = "use value_and_grad(f, has_aux=True)" if isinstance(returned, tuple) else "use vjp"
        if isinstance(returned, int | float):
            fix = "a number read with s.item has no derivative"
        if is_symmetric(returned):
            fix = "call `to_dense` on one that has no legs"
        raise InvalidArgumentError(
            f"{op}: f must return one rank-0 float tensor, got {type(returned).__name__}; {fix}"
        )
    if returned.shape:
        raise ShapeMismatchError(
            f"{op}: f must return a rank-0 tensor, got shape {returned.shape}; "
            "reduce it with reduce_sum(None, s), or use jacobian or vjp"
        )
    if not issubclass(returned.dtype, Floating):
        fix = "take `real` or `abs`" if returned.dtype in INEXACT else "it has no derivative"
        raise UnsupportedDTypeError(
            f"{op}: f must return a real float, got {returned.dtype}; {fix}"
        )
    return returned


def _value_and_grad(op: str, f: Callable[..., Any], has_aux: bool) -> Callable[..., Any]:
    check_callable(op, f)

    def evaluate(*arguments: Any, **options: Any) -> tuple[Any, Any]:
        (x, *more), s = split_first(op, arguments)
        leaves, structure = differentiable(op, x)
        extras: list[Any] = []
        nestings: list[trees.Structure] = [None]

        def flat(session: Differentiating, *traced: Tensor) -> list[Tensor]:
            returned = f(trees.unflatten(structure, traced, session), *more, session, **options)
            if has_aux:
                if not (isinstance(returned, tuple) and len(returned) == 2):
                    raise InvalidArgumentError(
                        f"{op}: with has_aux, f must return a pair (loss, aux), "
                        f"got {type(returned).__name__}"
                    )
                returned, aux = returned
                parts, nesting = trees.flatten_any(aux)
                extras.append(trees.unflatten(nesting, session.split(parts)[0], s))
            if isinstance(returned, Layer) and not is_symmetric(returned):
                (returned,), nestings[0] = trees.flatten(op, returned)
            return [_loss(op, returned)]

        recorded = TapedCall(flat, leaves, [True] * len(leaves), s)
        (loss,) = recorded.results
        input_cotangents = recorded.vjp([s._scalar(op, 1, loss.dtype)], s)
        gradient = trees.unflatten(structure, dense(input_cotangents, specs_of(leaves), s), s)
        loss = trees.unflatten(nestings[0], [loss], s)
        return ((loss, *extras) if has_aux else loss), gradient

    return evaluate


def gradient_function(op: str, f: Callable[..., Any]) -> Callable[..., Any]:
    """`grad(f)`, raising in the name of `op`."""
    evaluate = _value_and_grad(op, f, has_aux=False)
    return lambda *arguments, **options: evaluate(*arguments, **options)[1]


def split_first(op: str, arguments: Sequence[Any]) -> tuple[tuple[Any, ...], BackendSession]:
    """The arguments before the session, of which there must be one at least, and the session."""
    given, session = split_session(op, arguments)
    if not given:
        raise InvalidArgumentError(f"{op}: there is no argument before the session")
    return given, session


def like_f(f: Callable[..., Any], transformed: Callable[..., Any]) -> Any:
    """A transformed function under the name and signature of `f`."""
    return functools.wraps(f, updated=())(keeps_history(transformed))


class Fusing(ABC):
    """A compiled function. Its gradient is compiled whole, so that the two passes fuse."""

    @abstractmethod
    def _transformed(self, transform: Callable[..., Any], *options: object) -> Any:
        """`transform(self, *options)`, compiled."""


def grad(f: Callable[Concatenate[_X, _P], _Loss]) -> Callable[Concatenate[_X, _P], _X]:
    """The gradient of a real rank-0 `f(x, *more, session)` by x. It is called as `f` is.

    x is a tensor, or tuples, lists, dicts and dataclasses of them, and so is the gradient. By a
    complex tensor it points uphill: abs(z)² gives 2z. A random key in x stands unchanged in it.

    >>> z = tn.TypedTensor.from_list([1 + 2j], tn.complex128)
    >>> tn.ad.grad(lambda z, s: z.vdot(z, s).real(s))(z, s).to_list()
    [(2+4j)]
    """
    if isinstance(f, Fusing):
        return f._transformed(grad)
    gradient: Callable[Concatenate[_X, _P], _X] = like_f(f, gradient_function("grad", f))
    return gradient


@overload
def value_and_grad(
    f: Callable[Concatenate[_X, _P], _Loss], has_aux: Literal[False] = False
) -> Callable[Concatenate[_X, _P], tuple[_Loss, _X]]: ...
@overload
def value_and_grad(
    f: Callable[Concatenate[_X, _P], tuple[_Loss, _Aux]], has_aux: Literal[True]
) -> Callable[Concatenate[_X, _P], tuple[tuple[_Loss, _Aux], _X]]: ...
def value_and_grad(f: Any, has_aux: bool = False) -> Any:
    """As `grad`, but gives `(loss, gradient)` from one pass.

    With `has_aux`, f returns `(loss, aux)` and this gives `((loss, aux), gradient)`.
    """
    op = "value_and_grad"
    if isinstance(f, Fusing):
        return f._transformed(value_and_grad, as_flag(op, "has_aux", has_aux))
    return like_f(f, _value_and_grad(op, f, as_flag(op, "has_aux", has_aux)))


@keeps_history
def hvp(f: Callable[[_X, BackendSession], _Loss], x: _X, v: _X, session: BackendSession) -> _X:
    """The Hessian of a real rank-0 `f(x, session)` times v, without forming the Hessian."""
    product: _X = _jvp("hvp", gradient_function("hvp", f), x, v, session)[1]
    return product
