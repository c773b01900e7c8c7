"""The methods of `ConvolutionOps`, for `EagerTensor`."""

# Written by tools/generate.py. Change the op itself, and run that again.

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, overload

from tenferro_typed.tensor_base import T

from ..base import EagerBase, NumberEager, RealEager


class EagerConvolutionOps(EagerBase[T]):
    """The methods of `ConvolutionOps`, for `EagerTensor`."""

    __slots__ = ()

    def conv(
        self: NumberEager,
        kernel: NumberEager,
        *,
        strides: int | Sequence[int] = 1,
        padding: int | Sequence[int | Sequence[int]] = 0,
        dilation: int | Sequence[int] = 1,
        groups: int = 1,
    ) -> NumberEager:
        """Images `[*space, channels, batch]` correlated with `[*window, channels / groups, out]`.

        The kernel is neither flipped nor conjugated. `padding` adds zeros, and has for each axis
        an int or a pair (low, high). One int stands for every spatial axis.

        y[i, o, n] = Σ x[strides i + dilation w - low, c, n] kernel[w, c, o], over w and c.
        """
        self = self._joined("conv", kernel)
        return self._like(
            self._tensor.conv(
                self._operand("conv", kernel),
                self._tape,
                strides=strides,
                padding=padding,
                dilation=dilation,
                groups=groups,
            )
        )

    def conv_transpose(
        self: NumberEager,
        kernel: NumberEager,
        *,
        strides: int | Sequence[int] = 1,
        padding: int | Sequence[int | Sequence[int]] = 0,
        dilation: int | Sequence[int] = 1,
        groups: int = 1,
        output_padding: int | Sequence[int] = 0,
    ) -> NumberEager:
        """The transpose of `conv` with this kernel, which is `[*window, out / groups, channels]`.

        `padding` is cut from the result, and `output_padding` lengthens its far end.

        y[strides i + dilation w - low, o, n] += x[i, c, n] kernel[w, o, c].
        """
        self = self._joined("conv_transpose", kernel)
        return self._like(
            self._tensor.conv_transpose(
                self._operand("conv_transpose", kernel),
                self._tape,
                strides=strides,
                padding=padding,
                dilation=dilation,
                groups=groups,
                output_padding=output_padding,
            )
        )

    @overload
    def reduce_window(
        self: RealEager,
        window: int | Sequence[int],
        *,
        combine: Literal["add", "max", "min"],
        strides: int | Sequence[int] = 1,
        padding: int | Sequence[int | Sequence[int]] = 0,
        dilation: int | Sequence[int] = 1,
    ) -> RealEager: ...
    @overload
    def reduce_window(
        self: NumberEager,
        window: int | Sequence[int],
        *,
        combine: Literal["add"],
        strides: int | Sequence[int] = 1,
        padding: int | Sequence[int | Sequence[int]] = 0,
        dilation: int | Sequence[int] = 1,
    ) -> NumberEager: ...
    def reduce_window(
        self: Any,
        window: int | Sequence[int],
        *,
        combine: Literal["add", "max", "min"],
        strides: int | Sequence[int] = 1,
        padding: int | Sequence[int | Sequence[int]] = 0,
        dilation: int | Sequence[int] = 1,
    ) -> Any:
        """The sum, maximum or minimum of each window over the leading axes: pooling.

        An int for `window` stands for all axes but the last two. Padding adds elements that
        change no result. NaN spreads, and ties share a derivative evenly.

        y[i, ...] combines x[strides i + dilation w - low, ...] over each w of the window.
        """
        result: Any = self._wrap(
            self._tensor.reduce_window(
                window,
                self._tape,
                combine=combine,
                strides=strides,
                padding=padding,
                dilation=dilation,
            )
        )
        return result
