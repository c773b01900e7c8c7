"""`Script`: the LAPACK calls for one matrix, with every argument given as a place in memory."""

from __future__ import annotations

import math
from collections.abc import Sequence
from types import EllipsisType
from typing import Final, NamedTuple, TypeAlias

import numpy as np

from tenferro_kernels.llvm.scripts import CONSTANTS, FIRST_ARRAY, SCRATCH
from tenferro_typed.dtypes import Complex, DType, complex64, complex128, float32, float64, int32
from tenferro_typed.errors import UnsupportedError
from tenferro_typed.spec import TensorSpec

from . import library

_PREFIXES: dict[DType, str] = {float32: "s", float64: "d", complex64: "c", complex128: "z"}
_LINE = 64


class Place(NamedTuple):
    """An address: `offset + entry * stride` bytes into the constants, the scratch or an array."""

    base: int
    offset: int = 0
    stride: int = 0

    def after(self, size: int) -> Place:
        """The place `size` bytes on."""
        return self._replace(offset=self.offset + size)


class Step(NamedTuple):
    """One call, of a LAPACK routine or else of one of our helpers."""

    name: str
    places: Sequence[Place]
    is_helper: bool
    complaint: str
    """What it means if the call leaves `INFO` nonzero."""


INFO: Final = Place(SCRATCH)
"""The status, which ends the script once it is not zero."""
IGNORED: Final = Place(SCRATCH, 8)
"""For a status that does not matter, or an array that the routine never touches."""
WORK: Final = ...
"""Stands for two arguments: a workspace of the size that the routine asks for, and that size."""

Argument: TypeAlias = Place | int | str | EllipsisType


class Script:
    """Steps on matrices of one dtype. `arrays` are the places of one batch entry's arrays."""

    def __init__(self, dtype: DType, specs: Sequence[TensorSpec], count: int) -> None:
        self.dtype = dtype
        self.is_complex = issubclass(dtype, Complex)
        self.arrays = [
            Place(FIRST_ARRAY + number, 0, spec.size // count * spec.dtype.itemsize)
            for number, spec in enumerate(specs)
        ]
        self.steps: list[Step] = []
        self.constants: list[int] = []
        self.scratch_bytes = _LINE

    def scratch(self, size: int, dtype: DType | None = None) -> Place:
        """Room for `size` elements, by default of the matrices' dtype."""
        place = Place(SCRATCH, self.scratch_bytes)
        self.scratch_bytes += (size * (dtype or self.dtype).itemsize // _LINE + 1) * _LINE
        return place

    def integers(self, size: int) -> Place:
        """Room for LAPACK's integers."""
        return self.scratch(size, int32)

    def number(self, value: float) -> Place:
        """A constant of the matrices' dtype."""
        place = Place(CONSTANTS, 8 * len(self.constants))
        self.constants += np.array([value, 0, 0, 0], self.dtype.numpy).view(np.int64)[:2].tolist()
        return place

    def helper(self, name: str, *arguments: Place | int, complaint: str = "") -> None:
        """Add a call of a helper, whose integers have 64 bits."""
        self.steps.append(Step(name, [*map(self._placed, arguments)], True, complaint))

    def call(self, name: str, *arguments: Argument, complaint: str = "") -> None:
        """Add a call of a routine, named without the letter of its dtype."""
        name = _PREFIXES[self.dtype] + name
        given: list[Place | int | str] = []
        for argument in arguments:
            if isinstance(argument, EllipsisType):
                size = self._workspace(name, arguments)
                given += [self.scratch(size), size]
            else:
                given.append(argument)
        if any(isinstance(value, int) and not 0 <= value < 2**31 for value in given):
            raise UnsupportedError(f"{name}: the matrix is too large for LAPACK's 32-bit integers")
        self.steps.append(Step(name, [*map(self._placed, given)], False, complaint))

    def _placed(self, argument: Place | int | str) -> Place:
        if isinstance(argument, Place):
            return argument
        # In little-endian order one word serves as a character and as an integer of either width.
        self.constants.append(ord(argument) if isinstance(argument, str) else argument)
        return Place(CONSTANTS, 8 * (len(self.constants) - 1))

    def _workspace(self, name: str, arguments: Sequence[Argument]) -> int:
        """What a routine answers when told that its workspace has size -1. It reads no array."""
        values = [
            ord(x) if isinstance(x, str) else x if isinstance(x, int) else 0 for x in arguments
        ]
        at = arguments.index(WORK)
        cells = np.zeros((len(values) + 1, 2), np.int64)
        cells[:, 0] = [*values[: at + 1], -1, *values[at + 1 :]]
        first = cells.ctypes.data
        library.routine(name, len(cells))(*range(first, first + cells.nbytes, 16))
        # Single precision may have rounded the answer down.
        return math.ceil(float(cells[at].view(self.dtype.numpy)[0].real) * (1 + 2**-22))
