"""An array's values as Python numbers, and for NumPy and DLPack. None may drop a derivative."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from tenferro_typed.dtypes import Integer, Real, bool_, require_kind
from tenferro_typed.errors import (
    RankMismatchError,
    SessionError,
    TenferroError,
)
from tenferro_typed.node_types import SessionBound
from tenferro_typed.ops.dispatch import rename
from tenferro_typed.tensor import Tensor
from tenferro_typed.tensor_base import HOST, T_co, Trace

from .._eager.numpy_calls import contraction_of
from ._base import ArrayBase
from ._promotion import innermost, tensor_on

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray
    from typing_extensions import CapsuleType


class _NotOneNumber(RankMismatchError, TypeError):
    """Python and NumPy take a `TypeError` to mean that an object is no number."""


class Reading(ArrayBase[T_co]):
    """The conversions of `Array`."""

    __slots__ = ()

    def __bool__(self) -> bool:
        return bool(self._number("bool"))

    def __int__(self: Reading[Real | bool_]) -> int:
        require_kind("int", self.dtype, (Real, bool_))
        return int(self._number("int"))

    def __index__(self: Reading[Integer]) -> int:
        require_kind("index", self.dtype, Integer)
        if self.shape:
            raise _NotOneNumber(f"index: needs an array of rank 0, got shape {self.shape}")
        return int(self._number("index"))

    def __float__(self: Reading[Real | bool_]) -> float:
        require_kind("float", self.dtype, (Real, bool_))
        self._refuse_traced("float")
        return float(self._number("float"))

    def __complex__(self) -> complex:
        self._refuse_traced("complex")
        return complex(self._number("complex"))

    def __format__(self, style: str) -> str:
        return format(self._number("format"), style) if style else str(self)

    def __repr__(self) -> str:
        text = repr(self._value).replace("TypedTensor", "Array", 1)
        return text.replace("\n" + " " * (len("TypedTensor") - len("Array")), "\n")

    def __array__(
        self, dtype: DTypeLike | None = None, copy: bool | None = None
    ) -> NDArray[np.generic]:
        self._refuse_traced("__array__")
        return self._value.__array__(dtype, copy)

    def __array_function__(
        self, function: Any, types: Iterable[type], arguments: Any, options: Any
    ) -> Any:
        # These are what opt_einsum calls, for any array that it does not know.
        if function is np.transpose:
            from ._consumers.numpy_like import numpy_like

            return numpy_like().transpose(*arguments, **options)
        if (contraction := contraction_of(function, arguments, options)) is not None:
            op, operands = function.__name__, contraction.operands
            lead = innermost(op, operands)
            s = lead._session
            # `tensor_on` refuses an eager tensor, whose gradient `np.asarray` would drop.
            given = [x if isinstance(x, SessionBound) else np.asarray(x) for x in operands]
            return lead._holding(contraction.function([tensor_on(op, x, s) for x in given], s))
        others = tuple(kind for kind in types if not issubclass(kind, ArrayBase))
        return np.empty(0).__array_function__(function, others, arguments, options)

    def __dlpack__(
        self,
        /,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> CapsuleType:
        self._refuse_traced("__dlpack__")
        return self._value.__dlpack__(
            stream=stream, max_version=max_version, dl_device=dl_device, copy=copy
        )

    def __dlpack_device__(self, /) -> tuple[int, int]:
        self._refuse_traced("__dlpack_device__")
        return self._value.__dlpack_device__()

    def _number(self, op: str) -> Any:
        x: Tensor = self._value
        if x.size != 1:
            raise _NotOneNumber(
                f"{op}: needs exactly one element, got shape {x.shape}; "
                "reduce first, as with xp.all or xp.any"
            )
        try:
            # A result is often read after the block that opened its session has ended.
            return x.item() if x._owner == HOST else self._session.item(x)
        except TenferroError as error:
            rename(error, op)
            raise

    def _refuse_traced(self, op: str) -> None:
        if isinstance(trace := self._value._owner, Trace):
            trace.check_readable(op)
            raise SessionError(
                f"{op}: this {self._value.spec} array is traced by a transform, and a copy would "
                "lose its derivative or its batch; use functions of its namespace (SciPy needs "
                "SCIPY_ARRAY_API=1), or read a number with x.session.item(x.value)"
            )
