"""Convolution and pooling."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal, overload

from ..dtypes import Floating, Number, Real, integer_range, require_kind
from ..errors import InvalidArgumentError, RankMismatchError
from ..primitives import convolution, pooling
from ..primitives.sliding import Padding, Windows, padded
from ..spec import Shape, as_int, as_ints, check_choice
from ..tensor_base import NumberTensor, RealTensor, T, TensorBase
from .dispatch import apply, check_session, erased, like, named, tensor_argument

if TYPE_CHECKING:
    from ..session import BackendSession

_POOLS = {
    "add": pooling.reduce_window_sum,
    "max": pooling.reduce_window_max,
    "min": pooling.reduce_window_min,
}


def _per_axis(op: str, what: str, values: Any, rank: int) -> Shape:
    found = as_ints(op, what, values)
    if not isinstance(values, Iterable):
        return found * rank
    if len(found) != rank:
        raise RankMismatchError(
            f"{op}: {what} {found} must be an int, or one for each of the {rank} spatial axes"
        )
    return found


def _padding(op: str, padding: Any, rank: int) -> Padding:
    forms = "an int, or for each spatial axis an int or a pair (low, high)"
    if isinstance(padding, str):
        raise InvalidArgumentError(
            f"{op}: padding must be {forms}, got {padding!r}; to keep the size with a window "
            "of n, give ((n - 1) // 2, n // 2)"
        )
    entries = padding if isinstance(padding, Iterable) else [as_int(op, "padding", padding)] * rank
    edges = [as_ints(op, "padding", entry) for entry in entries]
    if len(edges) != rank or any(len(edge) not in (1, 2) for edge in edges):
        raise RankMismatchError(f"{op}: padding {padding} must be {forms}, and there are {rank}")
    return tuple((edge[0], edge[-1]) for edge in edges)


def _parameters(
    op: str, x: Shape, kernel: Shape, strides: Any, padding: Any, dilation: Any, groups: Any
) -> dict[str, Any]:
    convolution.check_ranks(op, x, kernel)
    return {
        "strides": _per_axis(op, "strides", strides, len(x) - 2),
        "padding": _padding(op, padding, len(x) - 2),
        "dilation": _per_axis(op, "dilation", dilation, len(x) - 2),
        "groups": as_int(op, "groups", groups),
    }


class ConvolutionOps(TensorBase[T]):
    """The methods of `TypedTensor` that slide a window over its leading axes."""

    __slots__ = ()

    @named
    def conv(
        self: NumberTensor,
        kernel: NumberTensor,
        session: BackendSession,
        *,
        strides: int | Sequence[int] = 1,
        padding: int | Sequence[int | Sequence[int]] = 0,
        dilation: int | Sequence[int] = 1,
        groups: int = 1,
    ) -> NumberTensor:
        """Images `[*space, channels, batch]` correlated with `[*window, channels / groups, out]`.

        The kernel is neither flipped nor conjugated. `padding` adds zeros, and has for each axis
        an int or a pair (low, high). One int stands for every spatial axis.

        y[i, o, n] = Σ x[strides i + dilation w - low, c, n] kernel[w, c, o], over w and c.

        >>> x = tn.arange(1, 5, 1, tn.int64, s).reshape((4, 1, 1), s)
        >>> kernel = tn.TypedTensor.from_list([[[1]], [[10]]], tn.int64)
        >>> x.conv(kernel, s).flatten(s).to_list()
        [21, 32, 43]
        """
        op = "conv"
        shape = tensor_argument(op, kernel).shape
        params = _parameters(op, self.shape, shape, strides, padding, dilation, groups)
        return like(self, apply(convolution.conv, session, self, kernel, **params))

    @named
    def conv_transpose(
        self: NumberTensor,
        kernel: NumberTensor,
        session: BackendSession,
        *,
        strides: int | Sequence[int] = 1,
        padding: int | Sequence[int | Sequence[int]] = 0,
        dilation: int | Sequence[int] = 1,
        groups: int = 1,
        output_padding: int | Sequence[int] = 0,
    ) -> NumberTensor:
        """The transpose of `conv` with this kernel, which is `[*window, out / groups, channels]`.

        `padding` is cut from the result, and `output_padding` lengthens its far end.

        y[strides i + dilation w - low, o, n] += x[i, c, n] kernel[w, o, c].

        >>> x = tn.arange(1, 3, 1, tn.int64, s).reshape((2, 1, 1), s)
        >>> kernel = tn.TypedTensor.from_list([[[1]], [[10]]], tn.int64)
        >>> x.conv_transpose(kernel, s, strides=2).flatten(s).to_list()
        [1, 10, 2, 20]
        """
        op = "conv_transpose"
        shape = tensor_argument(op, kernel).shape
        params = _parameters(op, self.shape, shape, strides, padding, dilation, groups)
        extra = _per_axis(op, "output_padding", output_padding, len(shape) - 2)
        if min(extra, default=0) < 0:
            raise InvalidArgumentError(f"{op}: output_padding {extra} is negative")
        edges = zip(params["padding"], extra, strict=True)
        params["padding"] = tuple((low, high - more) for (low, high), more in edges)
        return like(self, apply(convolution.conv_transpose, session, self, kernel, **params))

    @overload
    def reduce_window(
        self: RealTensor,
        window: int | Sequence[int],
        session: BackendSession,
        *,
        combine: Literal["add", "max", "min"],
        strides: int | Sequence[int] = 1,
        padding: int | Sequence[int | Sequence[int]] = 0,
        dilation: int | Sequence[int] = 1,
    ) -> RealTensor: ...
    @overload
    def reduce_window(
        self: NumberTensor,
        window: int | Sequence[int],
        session: BackendSession,
        *,
        combine: Literal["add"],
        strides: int | Sequence[int] = 1,
        padding: int | Sequence[int | Sequence[int]] = 0,
        dilation: int | Sequence[int] = 1,
    ) -> NumberTensor: ...
    @named
    def reduce_window(
        self: Any,
        window: int | Sequence[int],
        session: BackendSession,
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

        >>> x = tn.TypedTensor.from_list([3, 1, 4, 1, 5, 9], tn.int64)
        >>> x.reduce_window((2,), s, combine="max", strides=2).to_list()
        [3, 4, 9]
        """
        op, x = "reduce_window", erased(self)
        check_session(op, session)
        check_choice(op, "combine", combine, list(_POOLS))
        require_kind(op, x.dtype, Number if combine == "add" else Real)
        taps = as_ints(op, "window", window)
        if not isinstance(window, Iterable):
            if x.ndim < 3:
                raise RankMismatchError(
                    f"{op}: an int for the window needs images [*space, channels, batch], got "
                    f"shape {x.shape}; give one for each leading axis, as in ({window},)"
                )
            taps *= x.ndim - 2
        steps = _per_axis(op, "strides", strides, len(taps))
        windows = Windows(taps, steps, _per_axis(op, "dilation", dilation, len(taps)))
        edges = _padding(op, padding, len(taps))
        windows.counts(op, x.shape, edges)
        neutral: float = 0
        if combine != "add":
            ends = (
                (-math.inf, math.inf) if issubclass(x.dtype, Floating) else integer_range(x.dtype)
            )
            neutral = ends[combine == "min"]
        return session.apply(_POOLS[combine], padded(x, edges, neutral, session), windows=windows)
