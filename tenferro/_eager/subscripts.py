"""NumPy's `x[key]`, as views where the key allows and otherwise as one gather or scatter."""

from __future__ import annotations

from operator import index as as_index
from typing import Any, NamedTuple

import numpy as np

from tenferro_typed.dtypes import bool_, int64
from tenferro_typed.errors import IndexOutOfBoundsError, InvalidArgumentError, ShapeMismatchError
from tenferro_typed.ops.dispatch import check_stretches, operand
from tenferro_typed.ops.walks import Walk, constant, index_tensor, positions
from tenferro_typed.primitives.indexing import index_out_of_bounds
from tenferro_typed.primitives.shape import iota
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import Shape, broadcast_shapes, check_same_dtype, checked_spec, replaced
from tenferro_typed.tensor import Tensor, TypedTensor


class _Pick(NamedTuple):
    """What a key asks of one axis of the tensor, or with no `axis`, of a new one."""

    axis: int | None
    places: int | range | Tensor


class _MaskMismatchError(ShapeMismatchError, IndexError):
    """NumPy and the Array API raise an `IndexError` for a mask that does not fit."""


_WHOLE = slice(None)


def read(x: Tensor, key: tuple[Any, ...], s: BackendSession) -> Tensor:
    """`x[key]`."""
    if (box := _box(x, key, s)) is not None:
        return box
    op = "x[...]"
    picks, together = _picks(op, x, key, s)
    if any(isinstance(pick.places, TypedTensor) for pick in picks):
        return _walk(op, x, picks, together, s).read(x, s)
    runs = [range(p, p + 1) if isinstance(p, int) else p for a, p in picks if a is not None]
    ascending = [_ascending(run) for run in runs if isinstance(run, range)]
    starts, limits, strides = ([run[part] for run in ascending] for part in range(3))
    view = x.slice(starts, limits, s, strides=strides)
    if backward := [a for a, p in picks if a is not None and isinstance(p, range) and p.step < 0]:
        view = view.reverse(backward, s)
    shape = tuple(len(places) for _, places in picks if isinstance(places, range))
    return view if view.shape == shape else view.reshape(shape, s)


def _box(x: Tensor, key: tuple[Any, ...], s: BackendSession) -> Tensor | None:
    """`x[key]` for valid ints and slices with no step. Most keys are such, and picks are slow."""
    shape = x._spec[0]
    if len(key) > len(shape):
        return None
    starts, limits, kept = [0] * len(shape), list(shape), []
    for axis, entry in enumerate(key):
        extent = shape[axis]
        if type(entry) is slice and entry.step is None:
            if entry.start is None and entry.stop is None:
                kept.append(extent)
                continue
            try:
                start, limit, _ = entry.indices(extent)
            except TypeError:
                return None
            if limit < start:
                return None
            starts[axis], limits[axis] = start, limit
            kept.append(limit - start)
        elif type(entry) is int and -extent <= entry < extent:
            starts[axis], limits[axis] = entry % extent, entry % extent + 1
        else:
            return None
    view = x.slice(tuple(starts), tuple(limits), s)
    return view if len(kept) == len(key) else view.reshape((*kept, *shape[len(key) :]), s)


def written(x: Tensor, key: tuple[Any, ...], values: object, s: BackendSession) -> Tensor:
    """`x` as `x[key] = values` would leave it."""
    op = "x[...] = values"
    key = tuple([_entry(op, x, given, s) for given in key])
    if (selected := _selected(op, x, key, values, s)) is not None:
        return selected
    return _walk(op, x, *_picks(op, x, key, s), s).write(op, x, values, "set", s)


def _selected(
    op: str, x: Tensor, key: tuple[Any, ...], values: object, s: BackendSession
) -> Tensor | None:
    """A write through one mask as a choice between old and new, if every place gets the same.

    No shape then depends on the mask's values, so the write can be compiled and batched.
    """
    masks = [at for at, entry in enumerate(key) if _is_mask(entry)]
    others = [entry for entry in key if not _is_mask(entry)]
    if len(masks) != 1 or any(type(entry) is TypedTensor for entry in others):
        return None
    (at,), given = masks, operand(op, values, x.dtype, s)
    mask = key[at]
    # The part of x that the rest of the key picks, with all of each masked axis.
    wider = (*key[:at], *[_WHOLE] * mask.ndim, *key[at + 1 :])
    picks, _ = _picks(op, x, wider, s)
    has_gap = any(entry is ... for entry in key[:at])
    first = len(picks) - len(wider) + at if has_gap else at
    _check_mask(op, x, mask, sum(pick.axis is not None for pick in picks[:first]))
    old = read(x, wider, s)
    before = sum(isinstance(pick.places, range) for pick in picks[:first])
    after = old.ndim - before - mask.ndim
    # NumPy puts one axis for the masked places where they stood, or first if an int stands apart.
    pointwise = [n for n, e in enumerate(key) if n == at or type(e) is int]
    together = pointwise[-1] - pointwise[0] < len(pointwise)
    extents = [1] * (before + 1 + after - given.ndim) + list(given.shape)
    if len(extents) != before + 1 + after or extents.pop(before if together else 0) != 1:
        return None
    check_same_dtype(op, x.dtype, given.dtype)
    aligned = (*extents[:before], *[1] * mask.ndim, *extents[before:])
    check_stretches(op, "a value tensor", aligned, old.shape)
    new: Tensor = mask.reshape((*mask.shape, *[1] * after), s).where_select(
        given.reshape(aligned, s) if given.shape else given, old, s
    )
    if all(entry is ... or entry == _WHOLE for entry in others):
        return new
    return _walk(op, x, picks, True, s).write(op, x, new, "set", s)


def _ascending(run: range) -> tuple[int, int, int]:
    """The start, limit and stride that cover a run."""
    if len(run) < 2:
        return (run[0], run[0] + 1, 1) if run else (0, 0, 1)
    return min(run[0], run[-1]), max(run[0], run[-1]) + 1, abs(run.step)


def _entry(op: str, x: Tensor, given: Any, s: BackendSession) -> Any:
    """An entry of a key as `None`, `...`, a slice, an int, or a tensor of integers or bools."""
    if given is None or given is ... or isinstance(given, slice):
        return given
    if isinstance(given, int | np.integer) and not isinstance(given, bool):
        return as_index(given)
    if isinstance(given, TypedTensor):
        return given if given.dtype is bool_ else index_tensor(op, x, given, s)
    if not isinstance(given, bool | np.bool_ | list | tuple | range | np.ndarray):
        raise InvalidArgumentError(
            f"{op}: an index must be an int, a slice, None, ..., or a tensor or list of integers "
            f"or bools, got {type(given).__name__}"
        )
    first = given
    while isinstance(first, list | tuple) and first:
        first = first[0]
    if isinstance(first, bool) or getattr(first, "dtype", None) == np.bool_:
        return s.upload(TypedTensor.from_list(given, bool_))
    return index_tensor(op, x, given, s)


def _is_mask(entry: object) -> bool:
    return isinstance(entry, TypedTensor) and entry.dtype is bool_


def _picks(op: str, x: Tensor, key: tuple[Any, ...], s: BackendSession) -> tuple[list[_Pick], bool]:
    """The picks, and whether the key's ints and tensors stand side by side."""
    entries = [_entry(op, x, given, s) for given in key]
    pointwise = [n for n, entry in enumerate(entries) if isinstance(entry, int | TypedTensor)]
    together = not pointwise or pointwise[-1] - pointwise[0] < len(pointwise)
    used = sum(e.ndim if _is_mask(e) else e is not None and e is not ... for e in entries)
    if used > x.ndim:
        raise IndexOutOfBoundsError(f"{op}: got {used} indices for shape {x.shape}")
    gaps = [n for n, entry in enumerate(entries) if entry is ...] or [len(entries)]
    if len(gaps) > 1:
        raise InvalidArgumentError(f"{op}: an index may hold only one `...`")
    entries[gaps[0] : gaps[0] + 1] = [_WHOLE] * (x.ndim - used)
    picks: list[_Pick] = []
    axis = 0
    for entry in entries:
        if entry is None:
            picks.append(_Pick(None, range(1)))
        elif _is_mask(entry):
            picks += _mask_picks(op, x, entry, axis, s)
            axis += entry.ndim
        else:
            picks.append(_Pick(axis, _places(op, entry, x.shape[axis], s)))
            axis += 1
    return picks, together


def _places(op: str, entry: Any, extent: int, s: BackendSession) -> int | range | Tensor:
    if isinstance(entry, int):
        if not -extent <= entry < extent:
            raise index_out_of_bounds(op, entry, extent)
        return entry % extent
    if not isinstance(entry, slice):
        return positions(op, entry, extent, s)
    try:
        return range(extent)[entry]
    except (TypeError, ValueError):
        raise InvalidArgumentError(
            f"{op}: a slice needs integer bounds and a step other than 0, got {entry}"
        ) from None


def _check_mask(op: str, x: Tensor, mask: Tensor, axis: int) -> None:
    covered = x.shape[axis : axis + mask.ndim]
    if mask.shape != covered:
        raise _MaskMismatchError(
            f"{op}: a mask of shape {mask.shape} does not match {covered}, "
            f"from axis {axis} of shape {x.shape}"
        )


def _mask_picks(op: str, x: Tensor, mask: Tensor, axis: int, s: BackendSession) -> list[_Pick]:
    _check_mask(op, x, mask, axis)
    if mask.ndim == 0:
        return [_Pick(None, s.apply(iota, length=int(s.item(mask))))]
    columns = mask.nonzero(s, order="C").unstack(1, s)
    return [_Pick(axis + offset, column) for offset, column in enumerate(columns)]


def _walk(op: str, x: Tensor, picks: list[_Pick], together: bool, s: BackendSession) -> Walk:
    """Index tensors broadcast together. Their axes go where they stood, or first if apart."""
    points = broadcast_shapes(op, (), *(p.shape for _, p in picks if isinstance(p, TypedTensor)))
    extents = [len(places) for _, places in picks if isinstance(places, range)]
    first = next((n for n, pick in enumerate(picks) if not isinstance(pick.places, range)), 0)
    first = first if together else 0
    domain = checked_spec(op, (*extents[:first], *points, *extents[first:]), x.dtype).shape
    unit: Shape = (1,) * len(domain)
    after = first + len(points)
    free = iter((*range(first), *range(after, len(domain))))
    indices: dict[int, Tensor] = {}
    dims: list[int | None] = [None] * x.ndim
    for axis, places in picks:
        dim = next(free) if isinstance(places, range) else 0
        if axis is None:
            continue
        if isinstance(places, TypedTensor):
            padded = (*unit[: after - places.ndim], *places.shape, *unit[after:])
            indices[axis] = places.reshape(padded, s)
        elif isinstance(places, int):
            indices[axis] = constant(op, places, unit, int64, s)
        elif places.step == 1 or len(places) < 2:
            dims[axis] = dim
            if places and places.start:
                indices[axis] = constant(op, places.start, unit, int64, s)
        else:
            steps = s.apply(iota, length=len(places)).mul(places.step, s).add(places.start, s)
            indices[axis] = steps.reshape(replaced(unit, dim, len(places)), s)
    return Walk(domain, list(indices.values()), tuple(indices), tuple(dims))
