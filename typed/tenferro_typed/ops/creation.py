"""Tensors made on a session's device."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeVar

from ..dtypes import (
    Complex,
    DType,
    Inexact,
    Integer,
    Number,
    Real,
    check_dtype,
    float64,
    require_kind,
)
from ..errors import IntegerOverflowError, InvalidArgumentError, TenferroError
from ..primitives import elementwise
from ..primitives import shape as moves
from ..spec import (
    TensorSpec,
    as_axis,
    as_flag,
    as_int,
    as_ints,
    check_rank,
    check_same_dtype,
    checked_spec,
)
from ..tensor_base import U
from ..values import as_finite, scalar_array
from .dispatch import apply, named, operand, rename

if TYPE_CHECKING:
    from ..session import BackendSession
    from ..tensor import Tensor, TypedTensor

_Number = TypeVar("_Number", bound=Number)
_Real = TypeVar("_Real", bound=Real)
_Inexact = TypeVar("_Inexact", bound=Inexact)


def requested_spec(op: str, shape: int | Sequence[int], dtype: DType) -> TensorSpec:
    """The spec for a caller's shape and dtype, both checked."""
    check_dtype(op, dtype)
    return checked_spec(op, as_ints(op, "shape", shape), dtype)


def filled(op: str, spec: TensorSpec, value: object, session: BackendSession) -> Tensor:
    """A compact tensor that holds one number, or one rank-0 tensor, everywhere."""
    scalar = operand(op, value, spec.dtype, session)
    check_same_dtype(op, spec.dtype, scalar.dtype)
    check_rank(op, scalar.shape, 0, 0)
    try:
        view = apply(moves.broadcast_in_dim, session, scalar, shape=spec.shape, dims=())
        return session.apply(moves.contiguous, view)
    except TenferroError as error:
        rename(error, op)
        raise


@named
def zeros(shape: int | Sequence[int], dtype: type[U], session: BackendSession) -> TypedTensor[U]:
    """A tensor of zeros."""
    return filled("zeros", requested_spec("zeros", shape, dtype), 0, session)


@named
def ones(shape: int | Sequence[int], dtype: type[U], session: BackendSession) -> TypedTensor[U]:
    """A tensor of ones."""
    return filled("ones", requested_spec("ones", shape, dtype), 1, session)


@named
def full(
    shape: int | Sequence[int], value: complex, dtype: type[U], session: BackendSession
) -> TypedTensor[U]:
    """A tensor that holds `value` everywhere."""
    return filled("full", requested_spec("full", shape, dtype), value, session)


def _counting(length: int, session: BackendSession) -> Tensor:
    return apply(moves.iota, session, length=length)


@named
def eye(n: int, dtype: type[U], session: BackendSession) -> TypedTensor[U]:
    """The n by n identity matrix."""
    n = as_int("eye", "n", n)
    spec = requested_spec("eye", (n, n), dtype)
    # Padding allocates the matrix alone, so an impossible size fails before any other work.
    diagonal = operand("eye", 1, dtype, session).broadcast_in_dim((n,), (), session)
    return diagonal.pad(0, (0,), (0,), session, interior=(n,)).reshape(spec.shape, session)


@named
def iota(
    shape: int | Sequence[int], axis: int, dtype: type[_Number], session: BackendSession
) -> TypedTensor[_Number]:
    """A tensor in which each element is its own index along `axis`.

    >>> tn.iota((2, 3), 1, tn.int64, s).to_list()
    [[0, 1, 2], [0, 1, 2]]
    """
    spec = requested_spec("iota", shape, dtype)
    require_kind("iota", dtype, Number)
    axis = as_axis("iota", axis, spec.ndim)
    if spec.size == 0:
        return filled("iota", spec, 0, session)
    scalar_array("iota", spec.shape[axis] - 1, dtype)
    line = _counting(spec.shape[axis], session).cast(dtype, session)
    return line.broadcast_in_dim(spec.shape, (axis,), session).contiguous(session)


def _wrapped(value: int) -> int:
    """The int64 with the same low 64 bits."""
    return (value + 2**63) % 2**64 - 2**63


def _whole(what: str, value: float) -> int:
    if not as_finite("arange", what, value).is_integer():
        raise InvalidArgumentError(f"arange: {what} {value} is no integer; use a float dtype")
    return int(value)


@named
def arange(
    start: float, stop: float, step: float, dtype: type[_Real], session: BackendSession
) -> TypedTensor[_Real]:
    """start, start + step, and so on, up to but without `stop`."""
    op, s = "arange", session
    check_dtype(op, dtype)
    require_kind(op, dtype, Real)
    if as_finite(op, "step", step) == 0:
        raise InvalidArgumentError(f"{op}: step must not be zero")
    exact = issubclass(dtype, Integer)
    if exact:
        start, stop, step = _whole("start", start), _whole("stop", stop), _whole("step", step)
        steps: float = -((start - stop) // step)
    else:
        start, stop, step = as_finite(op, "start", start), as_finite(op, "stop", stop), float(step)
        steps = (stop - start) / step
    if steps >= 2**63:
        raise IntegerOverflowError(f"{op}: {start} to {stop} by {step} has too many elements")
    length = math.ceil(max(steps, 0))
    for end in (start, start + (length - 1) * step) if length else ():
        scalar_array(op, end, dtype)
    counts = _counting(length, s)
    if exact:
        return counts.mul(_wrapped(int(step)), s).add(_wrapped(int(start)), s).cast(dtype, s)
    return counts.cast(float64, s).mul(step, s).add(start, s).cast(dtype, s)


@named
def linspace(
    start: complex,
    stop: complex,
    num: int,
    dtype: type[_Inexact],
    session: BackendSession,
    *,
    endpoint: bool = True,
) -> TypedTensor[_Inexact]:
    """`num` evenly spaced values from `start` to `stop`, which is left out unless `endpoint`."""
    op, s = "linspace", session
    length = requested_spec(op, (as_int(op, "num", num),), dtype).size
    require_kind(op, dtype, Inexact)
    intervals = max(length - as_flag(op, "endpoint", endpoint), 1)
    for end in (start, stop):
        scalar_array(op, end, dtype)
    counts = _counting(length, s)

    def line(first: float, last: float) -> Tensor:
        first, last = as_finite(op, "start", first), as_finite(op, "stop", last)
        # Ends of opposite sign can lie further apart than the largest float.
        unit = 1 if math.isfinite(last - first) else 2
        step = (last / unit - first / unit) / intervals
        values = counts.cast(float64, s).mul(step, s).add(first / unit, s).mul(unit, s)
        return counts.eq(intervals, s).where_select(last, values, s)

    result = line(complex(start).real, complex(stop).real)
    if issubclass(dtype, Complex):
        result = s.apply(elementwise.complex, result, line(complex(start).imag, complex(stop).imag))
    return result.cast(dtype, s)
