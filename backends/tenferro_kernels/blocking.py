"""A product as four groups of axes, each cut into blocks.

Every block of a group has the same offsets from its own start. A kernel lists them once in a
table, and so reads operands of any rank and any strides where they lie.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Generic, Literal, NamedTuple

from tenferro_typed.dtypes import HALVES, DType, float32, int32

from .layout import Axis, Field

LEFT, RIGHT, RESULT = range(3)
"""The places of the operands among an axis's strides."""

MAX_LENGTH = 1 << 15
"""The most indices in a block."""

PACKED_LEFT_BYTES, PACKED_RIGHT_BYTES = 1 << 20, 1 << 19
"""The room that each thread has for rearranged blocks."""


class Product(NamedTuple):
    """A loop nest for `result[i, j, b] = Σₚ left[i, p, b] right[p, j, b]`."""

    method: Literal["panels", "dots", "elements"]
    """Whether lanes hold neighbouring rows, terms of a sum, or elements of the result."""
    dtype: DType


def summed_as(dtype: DType) -> DType:
    """The dtype that a product's kernel adds in, and writes."""
    return dtype if dtype.itemsize >= 4 else float32 if dtype in HALVES else int32


class BlocksHeader(NamedTuple, Generic[Field]):
    """The words that open a group in the plan. Its inner and outer axes follow."""

    length: Field
    span: Field
    number: Field
    inner_axes: Field
    outer_axes: Field


class Blocks(NamedTuple):
    """A group of axes cut into blocks."""

    length: int
    """The indices in a full block."""
    span: int
    """The indices that the first outer axis covers. Its last block may be short."""
    number: int
    inner: Sequence[Axis]
    outer: Sequence[Axis]

    def words(self) -> list[int]:
        """The part of the plan that describes the group."""
        words = [
            *BlocksHeader(self.length, self.span, self.number, len(self.inner), len(self.outer))
        ]
        for extent, strides in (*self.inner, *self.outer):
            words += (extent, *strides)
        return words


def blocks_of(axes: Sequence[Axis], limit: int, unit: int = 1) -> Blocks:
    """Even blocks of at most `limit` indices, and of a multiple of `unit` where that is cheap."""
    whole, limit = 1, max(1, min(limit, MAX_LENGTH))
    for place, axis in enumerate(axes):
        most = limit // whole
        if axis.extent > most:
            step = unit // math.gcd(unit, whole)
            step = step if 2 * step <= most or most % step == 0 else 1
            pieces = -(-axis.extent // (most - most % step))
            piece = -(-axis.extent // pieces // step) * step
            inner = [*axes[:place], Axis(piece, axis.strides)]
            outer = [axis.stepped(-(-axis.extent // piece), piece), *axes[place + 1 :]]
            return Blocks(whole * piece, whole * axis.extent, extent_of(outer), inner, outer)
        whole *= axis.extent
    return Blocks(whole, whole, 1, axes, ())


def extent_of(axes: Sequence[Axis]) -> int:
    """The indices in a group of axes."""
    product = 1
    for extent, _ in axes:
        product *= extent
    return product


class Options(NamedTuple):
    """The choices that a plan makes within a method. Zero turns each off."""

    left_run: int = 0
    """Pack the left operand, this many terms of each row at a time."""
    right_run: int = 0
    """Pack the right operand likewise."""
    packed_columns: int = 0
    """How many columns are packed at once."""
    streaming: int = 0
    """Store the result, which must be aligned, past the cache."""


class ProductHeader(NamedTuple, Generic[Field]):
    """The first words of a product's plan. The options follow, and then the four groups."""

    scratch_key: Field
    left_conj: Field
    right_conj: Field
    blocks_per_part: Field
    part_stride: Field
    """Each part has a result of its own."""


class ProductLayout(NamedTuple):
    """A task is a block each of rows, columns and batch, summed over one part of the terms."""

    rows: Blocks
    columns: Blocks
    batch: Blocks
    terms: Blocks
    options: Options = Options()

    def words(self, header: ProductHeader[int]) -> list[int]:
        """The plan that a product's kernel reads."""
        words = [*header, *self.options]
        for group in (self.rows, self.columns, self.batch, self.terms):
            words += group.words()
        return words
