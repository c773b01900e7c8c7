"""Static types of vectors by their precision, which fixes the dtype of the values found."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeAlias, TypedDict, TypeVar

from tenferro_typed.dtypes import complex64, complex128, float32, float64
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor_base import TensorBase

from .._tracing.layers import Layer

if TYPE_CHECKING:
    from .._eager.base import EagerBase

V = TypeVar("V")
"""Any tree of tensors."""
W = TypeVar("W")
Map: TypeAlias = Callable[[V, BackendSession], W]

Single = TypeVar("Single", bound=TensorBase[float32 | complex64] | Layer[float32 | complex64])
Double = TypeVar("Double", bound=TensorBase[float64 | complex128] | Layer[float64 | complex128])
EagerSingle = TypeVar("EagerSingle", bound="EagerBase[float32 | complex64]")
EagerDouble = TypeVar("EagerDouble", bound="EagerBase[float64 | complex128]")


class SearchOptions(TypedDict, total=False):
    """The keywords that overloads leave as they are."""

    k: int
    tol: float | None
    max_steps: int
    must_converge: bool
