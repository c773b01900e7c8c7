"""The methods of `HostAccess`, for `EagerTensor`."""

# Written by tools/generate.py. Change the op itself, and run that again.

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from tenferro_typed.dtypes import ReadAs, StoredAs
from tenferro_typed.ops.host import _Nested, _NumPy, _Python
from tenferro_typed.tensor_base import T
from tenferro_typed.values import Array

from ..base import EagerBase


class EagerHostAccess(EagerBase[T]):
    """The methods of `HostAccess`, for `EagerTensor`."""

    __slots__ = ()

    @overload
    def host_data(self: EagerBase[StoredAs[_NumPy]]) -> NDArray[_NumPy]: ...  # type: ignore[type-var]
    @overload
    def host_data(self) -> NDArray[np.generic]: ...
    def host_data(self: Any) -> Array:
        """The elements as a flat, read-only array, axis 0 fastest. Only a view is copied."""
        result: Array = self._plain().host_data()
        return result

    @overload
    def to_numpy(self: EagerBase[StoredAs[_NumPy]]) -> NDArray[_NumPy]: ...  # type: ignore[type-var]
    @overload
    def to_numpy(self) -> NDArray[np.generic]: ...
    def to_numpy(self: Any) -> Array:
        """A new, writable array in Fortran order, with the same value at each index."""
        result: Array = self._plain().to_numpy()
        return result

    @overload
    def to_list(self: EagerBase[ReadAs[_Python]]) -> _Nested[_Python]: ...  # type: ignore[type-var]
    @overload
    def to_list(self) -> _Nested[complex]: ...
    def to_list(self: Any) -> Any:
        """Nested lists in which `rows[i][j]...` is element `(i, j, ...)`. Rank 0 gives a number."""
        result: Any = self._plain().to_list()
        return result

    def to_bytes(self) -> bytes:
        """The elements as little-endian bytes, axis 0 fastest: the inverse of `from_bytes`."""
        result: bytes = self._plain().to_bytes()
        return result

    @overload
    def get(self: EagerBase[ReadAs[_Python]], index: int | Sequence[int]) -> _Python: ...  # type: ignore[type-var]
    @overload
    def get(self, index: int | Sequence[int]) -> complex: ...
    def get(self: Any, index: int | Sequence[int]) -> Any:
        """One element as a Python number. `index` has an entry per axis, which may be negative."""
        result: Any = self._plain().get(index)
        return result

    def summary(self) -> str:
        """One line: the dtype, shape, device and size, and for host data its range and mean."""
        result: str = self._plain().summary()
        return result
