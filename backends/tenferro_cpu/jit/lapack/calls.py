"""`Calls`: the foreign calls for one matrix, in Fortran's way, with every argument an address."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from types import EllipsisType
from typing import Final, TypeAlias

import numpy as np

from tenferro_kernels.llvm.lapack_helpers import HELPERS, print_helpers
from tenferro_typed.dtypes import (
    Complex,
    DType,
    complex64,
    complex128,
    float32,
    float64,
    int32,
    int64,
)
from tenferro_typed.spec import TensorSpec

from ... import lapack
from ...lapack_limits import MAX_INTEGER
from ...native.compiler import load
from ..schedule import Cursor, ForeignCall, View, new_view

PREFIXES: dict[DType, str] = {float32: "s", float64: "d", complex64: "c", complex128: "z"}

WORK: Final = ...
"""Stands for two arguments: a workspace of the size that the routine asks for, and that size."""

Argument: TypeAlias = View | int | str | EllipsisType


@functools.cache
def helpers(dtype: DType) -> dict[str, int]:
    """The address of each helper."""
    return dict(zip(HELPERS, load(print_helpers(dtype), *HELPERS), strict=True))


@functools.lru_cache(maxsize=1024)
def _constant(value: int, dtype: DType) -> View:
    return new_view(TensorSpec((), dtype), np.array(value, dtype.numpy))


class Calls:
    """Steps on one entry of a batch of `count`. `arrays` are its parts of compact views."""

    def __init__(self, views: Sequence[View], count: int) -> None:
        self.dtype = views[0].spec.dtype
        self.is_complex = issubclass(self.dtype, Complex)
        self.cursors = [Cursor(within=x, stride=x.nbytes // count) for x in views]
        self.arrays = [
            View(cursor, 0, TensorSpec((x.spec.size // count,), x.spec.dtype), ())
            for cursor, x in zip(self.cursors, views, strict=True)
        ]
        self.info = self.integers(1)
        """The status, which is a fault unless it is zero."""
        self.ignored = self.integers(1)
        """For a status that does not matter, or an array that the routine never touches."""
        self.steps: list[ForeignCall] = []

    def scratch(self, size: int, dtype: DType | None = None) -> View:
        """Room for `size` elements, by default of the matrices' dtype."""
        return new_view(TensorSpec((size,), dtype or self.dtype))

    def integers(self, size: int) -> View:
        """Room for LAPACK's integers."""
        return self.scratch(size, int32)

    def number(self, value: int) -> View:
        """A constant of the matrices' dtype."""
        return _constant(value, self.dtype)

    def helper(self, name: str, *arguments: View | int) -> None:
        """Add a call of a helper, whose integers have 64 bits."""
        self._add(helpers(self.dtype)[name], arguments)

    def call(self, name: str, *arguments: Argument) -> None:
        """Add a call of a routine, named without the letter of its dtype."""
        name = PREFIXES[self.dtype] + name
        given: list[View | int] = []
        for argument in arguments:
            if isinstance(argument, EllipsisType):
                size = self._workspace(name, arguments)
                given += [self.scratch(size), size]
            else:
                given.append(ord(argument) if isinstance(argument, str) else argument)
        self._add(lapack.address(name), given)

    def _add(self, function: int, arguments: Sequence[View | int]) -> None:
        # In little-endian order one word serves as a character and as an integer of either width.
        views = [x if isinstance(x, View) else _constant(x, int64) for x in arguments]
        self.steps.append(ForeignCall(function, views, self.info if self.info in views else None))

    def _workspace(self, name: str, arguments: Sequence[Argument]) -> int:
        """What a routine answers when told that its workspace has size -1. It reads no array."""
        values = [
            ord(x) if isinstance(x, str) else x if isinstance(x, int) else 0 for x in arguments
        ]
        at = arguments.index(WORK)
        cells = np.zeros((len(values) + 1, 2), np.int64)
        cells[:, 0] = [*values[: at + 1], -1, *values[at + 1 :]]
        first = cells.ctypes.data
        lapack.routine(name, len(cells))(*range(first, first + cells.nbytes, 16))
        # Single precision may have rounded the answer down.
        size = float(cells[at].view(self.dtype.numpy)[0].real) * (1 + 2**-22)
        return min(math.ceil(size), MAX_INTEGER)
