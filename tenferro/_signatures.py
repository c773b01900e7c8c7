"""Static types for functions whose result has the real or the complex dtype of their operand.

Python cannot spell "the real type of T", so overloads list the cases once, for every such function.
"""

# Overloads on dtypes overlap only where a dtype is `Any`, and those give `Tensor`.
# mypy: disable-error-code="overload-overlap"

from __future__ import annotations

from collections.abc import Callable
from typing import Concatenate, ParamSpec, Protocol, TypeVar, cast, overload

from tenferro_typed.dtypes import (
    Floating,
    Inexact,
    MadeOf,
    complex64,
    complex128,
    float32,
    float64,
)
from tenferro_typed.ops.dispatch import named
from tenferro_typed.tensor import Tensor, TypedTensor
from tenferro_typed.tensor_base import TensorBase, U

E = TypeVar("E", bound=Inexact)
"""The dtype of the elements."""
F = TypeVar("F", bound=Floating)
_P = ParamSpec("_P")


class GivesReal(Protocol[_P]):
    """A function from a tensor to one of its real dtype."""

    @overload
    def __call__(
        self, x: TensorBase[MadeOf[U]], /, *a: _P.args, **k: _P.kwargs
    ) -> TypedTensor[U]: ...
    @overload
    def __call__(self, x: TypedTensor[F], /, *a: _P.args, **k: _P.kwargs) -> TypedTensor[F]: ...
    @overload
    def __call__(self, x: TensorBase[Inexact], /, *a: _P.args, **k: _P.kwargs) -> Tensor: ...


class GivesComplex(Protocol[_P]):
    """A function from a tensor to one of the complex dtype of its precision."""

    @overload
    def __call__(
        self, x: TensorBase[float32 | complex64], /, *a: _P.args, **k: _P.kwargs
    ) -> TypedTensor[complex64]: ...
    @overload
    def __call__(
        self, x: TensorBase[float64 | complex128], /, *a: _P.args, **k: _P.kwargs
    ) -> TypedTensor[complex128]: ...
    @overload
    def __call__(self, x: TensorBase[Inexact], /, *a: _P.args, **k: _P.kwargs) -> Tensor: ...


def gives_real(function: Callable[Concatenate[Tensor, _P], Tensor]) -> GivesReal[_P]:
    """`named`, for a function that gives the real dtype."""
    return cast("GivesReal[_P]", named(function))


def gives_complex(function: Callable[Concatenate[Tensor, _P], Tensor]) -> GivesComplex[_P]:
    """`named`, for a function that gives the complex dtype."""
    return cast("GivesComplex[_P]", named(function))
