"""Whole Jacobians and Hessians, a batch of basis vectors at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Concatenate, ParamSpec, TypeVar, overload

from tenferro_typed.dtypes import Complex, Floating, Inexact
from tenferro_typed.errors import UnsupportedDTypeError
from tenferro_typed.ops.creation import eye
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor
from tenferro_typed.tensor_base import TensorBase

from .._tracing import trees
from .._tracing.batching import run_batched
from .._tracing.boundary import check_callable
from .._tracing.layers import Layer
from ._custom_call import filled
from ._rule import INEXACT
from ._transforms import (
    Flattened,
    TapedCall,
    differentiable,
    flat_jvp,
    gradient_function,
    like_f,
    split_first,
)

_P = ParamSpec("_P")
_F = TypeVar("_F", bound=TensorBase[Floating] | Layer[Floating])
_I = TypeVar("_I", bound=TensorBase[Inexact] | Layer[Inexact])


def _along_basis(
    linear: Callable[..., Sequence[Tensor]], primals: Sequence[Tensor], at: int, s: BackendSession
) -> list[Tensor]:
    """`linear(session, tangents)` on each basis vector of one primal, whose axes come last."""
    shape, size = primals[at].shape, primals[at].size

    def one(session: BackendSession, unit: Tensor) -> Sequence[Tensor]:
        return linear(session, [unit if other == at else None for other in range(len(primals))])

    basis = eye(size, primals[at].dtype, s).reshape((*shape, size), s)
    columns = run_batched(one, [basis], [True], size, s)
    return [column.reshape((*column.shape[:-1], *shape), s) for column in columns]


def _blocks(
    op: str, flat: Flattened, xs: Sequence[Tensor], s: BackendSession
) -> list[list[Tensor]]:
    """The derivative of each result by each operand."""
    recorded = TapedCall(flat, xs, [True] * len(xs), s)
    ys = recorded.results
    complex_x, complex_y = (any(issubclass(t.dtype, Complex) for t in side) for side in (xs, ys))
    if (complex_x and complex_y) or any(y.dtype not in INEXACT for y in ys):
        raise UnsupportedDTypeError(
            f"{op}: no one matrix is the derivative of {[y.spec for y in ys]} by "
            f"{[x.spec for x in xs]}; use jvp, vjp or hvp, or pass real and imaginary parts"
        )
    # Dtypes, and not sizes, must decide between two precisions.
    either = len({t.dtype for t in (*xs, *ys)}) == 1
    if (sum(x.size for x in xs) < sum(y.size for y in ys)) if either else not complex_x:
        del recorded

        def forward(session: BackendSession, tangents: Any) -> Sequence[Tensor]:
            return filled(flat_jvp(flat, xs, tangents, session)[1], ys, session)

        columns = [_along_basis(forward, xs, at, s) for at in range(len(xs))]
        return [[column[at] for column in columns] for at in range(len(ys))]

    def backward(session: BackendSession, cotangents: Any) -> Sequence[Tensor]:
        return filled(recorded.vjp(cotangents, session, retain=True), xs, session)

    return [
        [
            block.transpose((*range(x.ndim, block.ndim), *range(x.ndim)), s)
            for block, x in zip(_along_basis(backward, ys, at, s), xs, strict=True)
        ]
        for at in range(len(ys))
    ]


def _jacobian(op: str, f: Callable[..., Any]) -> Callable[..., Any]:
    def evaluate(*arguments: Any, **options: Any) -> Any:
        (x, *more), s = split_first(op, arguments)
        xs, structure = differentiable(op, x)
        flat = Flattened(op, lambda x, session: f(x, *more, session, **options), structure)
        blocks = _blocks(op, flat, xs, s)
        rows = [
            trees.unflatten(structure, [block.contiguous(s) for block in row], s) for row in blocks
        ]
        return trees.unflatten(flat.structure, rows, s)

    return evaluate


@overload
def jacobian(  # type: ignore[overload-overlap]
    f: Callable[Concatenate[_I, _P], _I],
) -> Callable[Concatenate[_I, _P], _I]: ...
@overload
def jacobian(f: Callable[_P, object]) -> Callable[_P, Any]: ...
def jacobian(f: Any) -> Any:
    """The derivative of `y = f(x, *more, session)` by x, with the axes of y and then those of x.

    Nested results hold, in place of each tensor, its derivatives nested as x is. Either x or y
    may be complex, but not both.
    """
    check_callable("jacobian", f)
    return like_f(f, _jacobian("jacobian", f))


@overload
def hessian(
    f: Callable[Concatenate[_F, _P], _F],
) -> Callable[Concatenate[_F, _P], _F]: ...
@overload
def hessian(f: Callable[_P, _F]) -> Callable[_P, Any]: ...
def hessian(f: Any) -> Any:
    """The second derivative of a real rank-0 `f(x, *more, session)` by a real x: x's axes twice."""
    return like_f(f, _jacobian("hessian", gradient_function("hessian", f)))
