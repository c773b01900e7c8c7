"""`np.tensordot` and `np.einsum`, which opt_einsum calls for any array that it does not know."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tenferro_typed.dtypes import dtype_from_numpy
from tenferro_typed.errors import TenferroError
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor, TypedTensor

from .base import EagerBase
from .crossing import call

_EINSUM_OPTIONS = frozenset(("out", "optimize", "order", "dtype", "casting"))


class Contraction(NamedTuple):
    """A call of one of those, as its operands and a function of their tensors."""

    operands: Sequence[Any]
    function: Callable[[Sequence[Tensor], BackendSession], Tensor]


def contraction_of(
    function: object, arguments: Sequence[Any], options: Mapping[str, Any]
) -> Contraction | None:
    """What a call of NumPy's asks for, or `None` if it is none that we can answer."""
    if function is np.tensordot:
        return _tensordot(*arguments, **options)
    if function is np.einsum and options.get("out") is None and options.keys() <= _EINSUM_OPTIONS:
        return _einsum(arguments, options.get("dtype"), options.get("casting", "safe"))
    return None


def _tensordot(a: object, b: object, axes: Any = 2) -> Contraction:
    def contract(tensors: Sequence[Tensor], s: BackendSession) -> Tensor:
        x, y = _converted("tensordot", tensors, None, "safe", s)
        return x.tensordot(y, axes.tolist() if isinstance(axes, np.ndarray) else axes, s)

    return Contraction((a, b), contract)


def _einsum(arguments: Sequence[Any], dtype: Any, casting: Any) -> Contraction:
    from .._contraction.functions import einsum

    equation, operands = arguments[0], arguments[1:]
    if isinstance(equation, bytes):
        equation = equation.decode()
    elif not isinstance(equation, str):
        # Each operand is followed by its labels, and the output's may come last.
        output = arguments[-1] if len(arguments) % 2 else None
        equation, operands = (arguments[1::2], output), arguments[:-1:2]

    def contract(tensors: Sequence[Tensor], s: BackendSession) -> Tensor:
        return einsum(equation, _converted("einsum", tensors, dtype, casting, s), s)

    return Contraction(operands, contract)


def _converted(
    op: str, tensors: Sequence[Tensor], dtype: Any, casting: Any, s: BackendSession
) -> list[Tensor]:
    """The operands in the dtype that NumPy would compute in."""
    given = [x.dtype.numpy for x in tensors]
    common = np.result_type(*given) if dtype is None else np.dtype(dtype)
    if not all(np.can_cast(each, common, casting) for each in given):
        raise TypeError(f"{op}: casting={casting!r} does not let every operand become {common}")
    ours = dtype_from_numpy(op, common)
    return [x if x.dtype is ours else x.cast(ours, s) for x in tensors]


def with_gradient(contraction: Contraction) -> Any:
    """The result as an eager tensor, or `None` if no operand records or only NumPy can give it."""
    lead = next(filter(_is_recording, contraction.operands), None)
    if lead is None:
        return None
    try:
        operands = [_beside(lead, x) for x in contraction.operands]
        return call("einsum", contraction.function, [operands], {})
    except MemoryError:
        raise
    except (TenferroError, TypeError):
        # NumPy takes more, such as longdouble or two sessions, and has its own errors for the rest.
        return None


def _is_recording(x: object) -> bool:
    return isinstance(x, EagerBase) and x.requires_grad and not x._tape.paused


def _beside(lead: EagerBase[Any], x: object) -> object:
    """An operand that an op can join with `lead`. One of an unrelated session is a constant."""
    if isinstance(x, EagerBase) and (
        x._tape is lead._tape or x._tape.depth != lead._tape.depth or _is_recording(x)
    ):
        return x
    return lead.session.upload(TypedTensor.from_numpy(np.asarray(x)))
