"""`vmap` and `scan` across a named axis. The other transforms take named tensors as trees."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tenferro_typed.errors import InvalidArgumentError
from tenferro_typed.ops.dispatch import check_session
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor

from .._control import functions as control
from .._tracing import batching
from .._tracing.boundary import check_callable
from ._base import named_argument
from ._labels import Axis, Labels, check_extents, distinct, others, places
from ._tensor import Named, labelled


def _result(op: str, y: object, axis: type[Axis]) -> tuple[Tensor, Labels]:
    """The values of one slice of a result, and the labels that the slices have when stacked."""
    found = named_argument(f"{op} (the function's result)", y)
    return found._tensor, distinct(op, (*found._labels, axis))


def vmap(axis: type[Axis], f: Callable[..., object]) -> Callable[..., Named[Any, Any]]:
    """The function that `Axes.vmap` gives."""
    op = "vmap"
    check_callable(op, f)

    def mapped(*arguments: Any) -> Named[Any, Any]:
        session = arguments[-1] if arguments else None
        check_session(op, session)  # type: ignore[arg-type]
        given = [named_argument(op, x) for x in arguments[:-1]]
        at = [places(op, (axis,), x._labels)[0] for x in given]
        check_extents(
            op, *[((axis,), [x._tensor.shape[i]]) for x, i in zip(given, at, strict=True)]
        )
        returned: list[Labels] = []

        def one(rows: Sequence[Tensor], s: BackendSession) -> Tensor:
            slices = map(labelled, rows, [others(x._labels, (axis,)) for x in given])
            y, labels = _result(op, f(*slices, s), axis)
            returned.append(labels)
            return y

        ys = batching.vmap(one, (at,))([x._tensor for x in given], arguments[-1])
        return labelled(ys, returned[-1])

    return mapped


def scan(axis: type[Axis], body: Callable[..., object], reverse: bool) -> Callable[..., Any]:
    """The function that `Axes.scan` gives."""
    op = "scan"
    check_callable(op, body)

    def scanned(carry: Any, xs: object, session: BackendSession) -> tuple[Any, Any]:
        given = named_argument(op, xs)
        rest = others(given._labels, (axis,))
        returned: list[Labels] = []

        def step(carry: Any, row: Tensor, s: BackendSession) -> tuple[Any, Tensor | None]:
            pair = body(carry, labelled(row, rest), s)
            if not (isinstance(pair, tuple) and len(pair) == 2):
                raise InvalidArgumentError(
                    f"{op}: body must return a pair (carry, y), got {type(pair).__name__}; "
                    "y may be None"
                )
            if pair[1] is None:
                return pair[0], None
            # A body may be traced twice, and must lay out y alike both times.
            returned.append(_result(op, pair[1], axis)[1])
            return pair[0], pair[1]._in_order(op, returned[0][:-1], s)

        rows = given._in_order(op, (*rest, axis), session)
        carry, ys = control.scan(step, carry, rows, session, reverse=reverse)
        return carry, None if ys is None else labelled(ys, returned[0])

    return scanned
