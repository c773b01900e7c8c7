"""The words that the kernels read: a `WinogradHeader`, then the `Images` of x and of y."""

from __future__ import annotations

from typing import Generic, NamedTuple

from ...layout import Field
from ..products.frame import SCRATCH_BYTES

PLANES = 16

TRANSFORM_BYTES = 32
"""The width of the transforms' vectors. The rows of small images would not fill wider ones."""

TABLE_LENGTH = 4096
"""The most channels that a task takes."""

TABLES_BYTES = 8 * 8 * TABLE_LENGTH
WORKSPACE_BYTES = SCRATCH_BYTES - TABLES_BYTES
"""The room for a task's planes."""


class Images(NamedTuple, Generic[Field]):
    """Where `[width, height, channels, batch]` lies. Its rows are contiguous."""

    width: Field
    height: Field
    left: Field
    """The padding before the first column."""
    top: Field
    row_stride: Field
    channel_stride: Field
    image_stride: Field


class WinogradHeader(NamedTuple, Generic[Field]):
    """Patches are numbered along rows, then down, then through the batch. Sizes are in bytes."""

    scratch_key: Field
    inputs: Field
    outputs: Field
    across: Field
    """The patches in a row."""
    down: Field
    patches: Field
    block: Field
    """How many patches are transformed at a time."""
    input_block: Field
    output_block: Field
    """How many channels a set of planes holds."""
    share: Field
    """What a task takes of the outputs, or for the kernel's transpose, of the patches."""
    input_stride: Field
    """The kernel's. Its nine taps are contiguous."""
    output_stride: Field
    flipped: Field
    """Whether those lie in reverse order."""
    image_row: Field
    """The size of one channel in a plane of x or y."""
    x_plane: Field
    y_plane: Field
    kernel_row: Field
    """The size of one output channel in a plane of the kernel."""
    kernel_plane: Field
