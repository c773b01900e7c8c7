"""`Array` as a backend of einops, which finds it among the subclasses of its base."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from einops._backends import AbstractBackend

from tenferro_typed.dtypes import Inexact

from .._array import Array
from .numpy_like import numpy_like


class ArrayBackend(AbstractBackend):
    """The ops that einops asks for."""

    framework_name = "tenferro.array_api"

    def is_appropriate_type(self, tensor: object) -> bool:
        return type(tensor) is Array

    def is_float_type(self, x: Array[Any]) -> bool:
        return issubclass(x.dtype, Inexact)

    def reshape(self, x: Array[Any], shape: Sequence[int]) -> Array[Any]:
        return numpy_like().reshape(x, shape)

    def transpose(self, x: Array[Any], axes: Sequence[int]) -> Array[Any]:
        return numpy_like().permute_dims(x, axes)

    def reduce(self, x: Array[Any], operation: str, axes: tuple[int, ...]) -> Any:
        return getattr(numpy_like(), operation)(x, axis=axes)

    def stack_on_zeroth_dimension(self, tensors: Sequence[Array[Any]]) -> Array[Any]:
        return numpy_like().stack(tensors)

    def add_axis(self, x: Array[Any], new_position: int) -> Array[Any]:
        return numpy_like().expand_dims(x, new_position)

    def add_axes(self, x: Array[Any], n_axes: int, pos2len: Mapping[int, int]) -> Array[Any]:
        y = numpy_like().expand_dims(x, tuple(pos2len))
        return numpy_like().broadcast_to(y, [pos2len.get(at, n) for at, n in enumerate(y.shape)])

    def tile(self, x: Array[Any], repeats: Sequence[int]) -> Array[Any]:
        return numpy_like().tile(x, repeats)

    def concat(self, tensors: Sequence[Array[Any]], axis: int) -> Array[Any]:
        return numpy_like().concat(tensors, axis=axis)

    def einsum(self, pattern: str, *x: Array[Any]) -> Array[Any]:
        return numpy_like().einsum(pattern, *x)
