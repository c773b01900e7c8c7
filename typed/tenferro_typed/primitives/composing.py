"""What the decompositions of composites share."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..dtypes import HALVES, Complex, float32
from ..primitive import Primitive
from ..spec import Shape, TensorSpec, other_axes
from . import elementwise

if TYPE_CHECKING:
    from ..session import BackendSession
    from ..tensor import Tensor


def composite(
    rule: Callable[..., TensorSpec], *, rowwise: bool = False
) -> Callable[[Callable[..., Any]], Primitive]:
    """Turn a decomposition into a composite of the same name. `rule` gets that name first."""

    def define(decomposition: Callable[..., Any]) -> Primitive:
        name = decomposition.__name__
        return Primitive(
            name, functools.partial(rule, name), decomposition=decomposition, rowwise=rowwise
        )

    return define


def widened(decomposition: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Run a decomposition of half-precision operands in float32, and round once at the end."""

    @functools.wraps(decomposition)
    def run(s: BackendSession, *operands: Tensor, **params: object) -> Tensor:
        dtype = operands[0].dtype
        wide = [x.cast(float32, s) if x.dtype in HALVES else x for x in operands]
        result = decomposition(s, *wide, **params)
        return result.cast(dtype, s) if dtype in HALVES else result

    return run


def parts(x: Tensor, s: BackendSession) -> tuple[Tensor, ...]:
    """The real and imaginary parts of a complex tensor, or a real tensor alone."""
    if issubclass(x.dtype, Complex):
        return s.apply(elementwise.real, x), s.apply(elementwise.imag, x)
    return (x,)


def by_parts(function: Callable[[Tensor], Tensor], x: Tensor, s: BackendSession) -> Tensor:
    """A real function of each part. Complex arithmetic would turn an infinite part into NaN."""
    results = [function(part) for part in parts(x, s)]
    return s.apply(elementwise.complex, *results) if len(results) == 2 else results[0]


def spread(reduced: Tensor, shape: Shape, axes: tuple[int, ...], s: BackendSession) -> Tensor:
    """The result of a reduction, broadcast back along the axes that it removed."""
    return reduced.broadcast_in_dim(shape, other_axes(len(shape), axes), s)


def nonzero(x: Tensor, s: BackendSession) -> Tensor:
    """x with 1 for each 0, to divide by where the numerator is then 0 as well."""
    return x.eq(0, s).where_select(1, x, s)
