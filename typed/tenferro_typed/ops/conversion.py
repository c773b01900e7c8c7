"""Changes of dtype, and tensors made in the image of another."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeVar

from ..dtypes import check_dtype
from ..primitives import elementwise, shape
from ..tensor_base import AnyTensor, T, TensorBase, U
from .creation import filled
from .dispatch import erased, like, unary

if TYPE_CHECKING:
    from ..dtypes import Number
    from ..session import BackendSession
    from ..tensor import TypedTensor

_Number = TypeVar("_Number", bound="Number")


class ConversionOps(TensorBase[T]):
    """The conversions of `TypedTensor`."""

    __slots__ = ()

    def cast(self, dtype: type[U], session: BackendSession) -> TypedTensor[U]:
        """The values in another dtype.

        A float truncates to an integer, and NaN or a value out of range is a `NumericalError`.
        An integer wraps to another integer. Complex to real is refused: use `real` or `abs`.
        """
        check_dtype("cast", dtype)
        return erased(unary(elementwise.cast, self, session, dtype=dtype))

    def bitcast(
        self: TensorBase[Number], dtype: type[_Number], session: BackendSession
    ) -> TypedTensor[_Number]:
        """The same bits as another dtype. A narrower one adds a last axis; a wider one takes it.

        Along that axis the least significant part comes first.

        >>> x = tn.TypedTensor.from_list([258, 3], tn.uint16)
        >>> x.bitcast(tn.uint8, s).to_list()
        [[2, 1], [3, 0]]
        """
        check_dtype("bitcast", dtype)
        return erased(unary(shape.bitcast, self, session, dtype=dtype))

    def zeros_like(self: AnyTensor, session: BackendSession) -> AnyTensor:
        """Zeros with the shape and dtype of x."""
        return like(self, filled("zeros_like", self._spec, 0, session))

    def ones_like(self: AnyTensor, session: BackendSession) -> AnyTensor:
        """Ones with the shape and dtype of x."""
        return like(self, filled("ones_like", self._spec, 1, session))

    def full_like(self: AnyTensor, value: complex, session: BackendSession) -> AnyTensor:
        """`value` everywhere, with the shape and dtype of x."""
        return like(self, filled("full_like", self._spec, value, session))

    def stop_gradient(self: AnyTensor, session: BackendSession) -> AnyTensor:
        """x, which differentiation treats as a constant."""
        return unary(shape.stop_gradient, self, session)
