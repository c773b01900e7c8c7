"""Windows that slide over a tensor's leading axes: what convolution and pooling are made of."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from ..errors import InvalidArgumentError, RankMismatchError, ShapeMismatchError
from ..primitive import Primitive
from ..spec import Shape, TensorSpec, checked_spec, replaced
from .shape import concatenate, iota

if TYPE_CHECKING:
    from ..session import BackendSession
    from ..tensor import Tensor

Padding: TypeAlias = tuple[tuple[int, int], ...]
"""What is added before and after each leading axis. A negative number cuts instead."""

# Windows that a backend copies may take this many elements, or a few times the op's own tensors.
_COPIED_ELEMENTS, _COPIES = 1 << 22, 4


class Windows(NamedTuple):
    """For each leading axis: a window's taps, the step between windows, and that between taps."""

    window: Shape
    strides: Shape
    dilation: Shape

    @property
    def spans(self) -> Shape:
        """How far one window reaches."""
        return tuple((n - 1) * step + 1 for n, step in zip(self.window, self.dilation, strict=True))

    def check(self, op: str) -> None:
        """Refuse lengths that disagree, and numbers below 1."""
        for what, values in zip(self._fields, self, strict=True):
            if len(values) != len(self.window):
                raise RankMismatchError(
                    f"{op}: {what} {values} needs one entry per axis of the window {self.window}"
                )
            if min(values, default=1) < 1:
                raise InvalidArgumentError(f"{op}: {what} must be 1 or more, got {values}")

    def counts(self, op: str, shape: Shape, padding: Padding | None = None) -> Shape:
        """How many windows fit along each axis. At least one must."""
        self.check(op)
        if len(shape) < len(self.window):
            raise RankMismatchError(f"{op}: the window {self.window} has more axes than {shape}")
        edges = padding or ((0, 0),) * len(self.window)
        space = tuple(n + low + high for n, (low, high) in zip(shape, edges, strict=False))
        axes = list(zip(space, self.spans, self.strides, strict=True))
        if any(span > extent for extent, span, _ in axes):
            raise ShapeMismatchError(
                f"{op}: a window that spans {self.spans} does not fit in {space}, the first axes "
                "with their padding; add padding, or check that those are the spatial axes"
            )
        return tuple((extent - span) // stride + 1 for extent, span, stride in axes)

    def reach(self, counts: Shape) -> Shape:
        """The extents that so many windows cover."""
        axes = zip(counts, self.strides, self.spans, strict=False)
        return tuple((count - 1) * stride + span for count, stride, span in axes)

    def fitted(self, shape: Shape, counts: Shape, padding: Padding | None = None) -> Padding:
        """The padding with which the last window ends where the tensor does."""
        edges = padding or ((0, 0),) * len(self.window)
        axes = zip(self.reach(counts), shape, edges, strict=False)
        return tuple((low, reach - low - extent) for reach, extent, (low, _) in axes)

    def view_strides(self, shape: Shape, strides: Sequence[int]) -> tuple[int, ...]:
        """Those of `sliding_windows`, of this shape, as a view of a tensor that has `strides`."""
        rank = len(self.window)
        axes = zip((*self.strides, *self.dilation), [*strides[:rank]] * 2, shape, strict=False)
        # A step that is never taken may be of any size.
        return (*(step * stride * (n > 1) for step, stride, n in axes), *strides[rank:])


def cut(x: Tensor, starts: Shape, extents: Shape, s: BackendSession, steps: Shape = ()) -> Tensor:
    """So many elements of each leading axis, from `starts` on."""
    rest = x.shape[len(starts) :]
    if extents == x.shape[: len(starts)]:
        return x
    steps = steps or (1,) * len(starts)
    limits = [
        a + (n and (n - 1) * step + 1) for a, n, step in zip(starts, extents, steps, strict=True)
    ]
    return x.slice(
        (*starts, *(0,) * len(rest)), (*limits, *rest), s, strides=(*steps, *(1,) * len(rest))
    )


def kept_by(padding: Padding, shape: Shape) -> tuple[Shape, Shape, Padding]:
    """Padding as the starts and extents of what it leaves, and then what it adds to that."""
    starts, extents, added = [], [], []
    for (low, high), extent in zip(padding, shape, strict=False):
        whole, start = low + extent + high, min(max(-low, 0), extent)
        kept, before = max(extent + min(high, 0) - start, 0), min(max(low, 0), whole)
        starts.append(start)
        extents.append(kept)
        added.append((before, whole - before - kept))
    return tuple(starts), tuple(extents), tuple(added)


def padded(x: Tensor, padding: Padding, value: float, s: BackendSession) -> Tensor:
    """x with its leading axes padded. What only cuts stays a view."""
    starts, extents, added = kept_by(padding, x.shape)
    x = cut(x, starts, extents, s)
    if not any(map(any, added)):
        return x
    low, high = zip(*added, *((0, 0),) * (x.ndim - len(added)), strict=True)
    return x.pad(value, low, high, s)


def _windows_rule(x: TensorSpec, *, windows: Windows) -> TensorSpec:
    op = "sliding_windows"
    counts = windows.counts(op, x.shape)
    return checked_spec(op, (*counts, *windows.window, *x.shape[len(counts) :]), x.dtype)


def _taken_windows(s: BackendSession, x: Tensor, *, windows: Windows) -> Tensor:
    counts = windows.counts("sliding_windows", x.shape)
    rank, rest = len(counts), x.shape[len(counts) :]
    for axis, (count, taps, stride, dilation) in enumerate(zip(counts, *windows, strict=True)):
        starts = s.apply(iota, length=count).mul(stride, s).reshape((count, 1), s)
        places = starts.add(s.apply(iota, length=taps).mul(dilation, s), s)
        x = x.take(places.reshape((count * taps,), s), axis, s)
    paired = [n for pair in zip(counts, windows.window, strict=True) for n in pair]
    order = *range(0, 2 * rank, 2), *range(1, 2 * rank, 2), *range(2 * rank, 2 * rank + len(rest))
    return x.reshape((*paired, *rest), s).transpose(order, s)


sliding_windows = Primitive("sliding_windows", _windows_rule, decomposition=_taken_windows)
"""`[*space, *rest]` as `[*counts, *window, *rest]`. Our backends make it a view."""


def in_pieces(
    s: BackendSession,
    operands: Sequence[Tensor],
    windows: Windows,
    result_size: int,
    compute: Callable[..., Tensor],
    combine: Primitive,
) -> Tensor:
    """`compute(first_tap, *views)` over parts of the window, combined.

    The views are `sliding_windows` of the operands. Each is small enough for a backend to copy.
    """
    shape = operands[0].shape
    counts = windows.counts("sliding_windows", shape)
    room = max(_COPIED_ELEMENTS, _COPIES * max(math.prod(shape), result_size))
    most_taps = max(room // max(math.prod((*counts, *shape[len(counts) :])), 1), 1)

    def piece(first: Shape, taps: Shape) -> Tensor:
        if math.prod(taps) > most_taps:
            axis = max(axis for axis, n in enumerate(taps) if n > 1)
            half = taps[axis] // 2
            earlier = piece(first, replaced(taps, axis, half))
            later = (
                replaced(first, axis, first[axis] + half),
                replaced(taps, axis, taps[axis] - half),
            )
            return s.apply(combine, earlier, piece(*later))
        part = windows._replace(window=taps)
        starts = tuple(tap * step for tap, step in zip(first, windows.dilation, strict=True))
        read = (cut(x, starts, part.reach(counts), s) for x in operands)
        return compute(first, *(s.apply(sliding_windows, x, windows=part) for x in read))

    return piece((0,) * len(counts), windows.window)


class Phases(NamedTuple):
    """Neighbouring places modulo the stride along one axis, which windows cover alike.

    Place `q * stride + first + r` is tap `tap + r + j * tap_step` of window `q + shift - j * step`,
    for each j below `taps`.
    """

    first: int
    length: int
    tap: int
    taps: int
    tap_step: int
    shift: int
    step: int


def _phases(extent: int, low: int, taps: int, stride: int, dilation: int) -> Iterator[Phases]:
    common = math.gcd(stride, dilation)
    tap_step, step = stride // common, dilation // common
    # A new kind begins at the first tap and past the last, or with dilation, around every tap.
    edges = [0, taps]
    if dilation > 1:
        edges = [tap * dilation + n for tap in range(min(tap_step, taps)) for n in (0, 1)]
    period = min(stride, extent)
    starts = sorted({0, period, *(min((edge - low) % stride, period) for edge in edges)})
    for first, stop in itertools.pairwise(starts):
        multiple, missed = divmod(first + low, common)
        tap = taps if missed else multiple * pow(step, -1, tap_step) % tap_step
        shift = (first + low - tap * dilation) // stride
        yield Phases(
            first, stop - first, tap, len(range(tap, taps, tap_step)), tap_step, shift, step
        )


def by_phases(
    s: BackendSession,
    x: Tensor,
    shape: Shape,
    windows: Windows,
    padding: Padding | None,
    compute: Callable[[Sequence[Phases], Windows, Padding], Tensor],
) -> Tensor:
    """The transpose of an op on windows, from x, which has an element for each, to `shape`.

    The places of one phase each sum a window of x, whose stride is 1, so no zero is inserted.
    `compute(phases, windows, padding)` gives those sums as `[*periods, *phases, *rest]`.
    """
    if not math.prod(shape) or not x.size:
        return s._scalar("zeros", 0, x.dtype).broadcast_in_dim(shape, (), s)
    rank = len(windows.window)
    space, rest = shape[:rank], shape[rank:]
    lows = [low for low, _ in padding] if padding else [0] * rank
    runs = [list(_phases(*axis)) for axis in zip(space, lows, *windows, strict=True)]
    periods = tuple(-(-n // stride) for n, stride in zip(space, windows.strides, strict=True))
    order = [n for axis in range(rank) for n in (rank + axis, axis)]
    order += range(2 * rank, 2 * rank + len(rest))

    def joined(chosen: tuple[Phases, ...]) -> Tensor:
        if (axis := rank - 1 - len(chosen)) >= 0:
            parts = [joined((run, *chosen)) for run in runs[axis]]
            return s.apply(concatenate, *parts, axis=2 * axis) if parts[1:] else parts[0]
        if all(run.taps for run in chosen):
            taps, steps = tuple(run.taps for run in chosen), tuple(run.step for run in chosen)
            own = Windows(taps, (1,) * rank, steps)
            before = tuple(((run.taps - 1) * run.step - run.shift, 0) for run in chosen)
            sums = compute(chosen, own, own.fitted(x.shape, periods, before))
        else:
            extents = *periods, *(run.length for run in chosen), *rest
            sums = s._scalar("zeros", 0, x.dtype).broadcast_in_dim(extents, (), s)
        return sums.transpose(order, s)

    whole = joined(())
    extents = [whole.shape[2 * axis] * periods[axis] for axis in range(rank)]
    return cut(whole.reshape((*extents, *rest), s), (0,) * rank, space, s)
