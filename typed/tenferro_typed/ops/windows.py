"""StableHLO's `gather`, `scatter`, `dynamic_slice` and `dynamic_update_slice`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias

from ..dtypes import Integer, integer_range, require_kind
from ..errors import InvalidArgumentError, RankMismatchError, ShapeMismatchError
from ..primitives.indexing import COMBINERS, Dims, last_starts
from ..spec import (
    Shape,
    as_axes,
    as_axis,
    as_int,
    as_ints,
    check_choice,
    check_rank,
    other_axes,
    per_axis,
    without,
)
from ..tensor_base import T, TensorBase
from .dispatch import check_session, erased, like, named, tensor_argument
from .movement import cut_along
from .walks import Walk, window_at

if TYPE_CHECKING:
    from ..session import BackendSession
    from ..tensor import Tensor

Start: TypeAlias = int | TensorBase[Integer]


def _freeze(config: GatherConfig | ScatterConfig) -> None:
    """Store each field as plain ints, so that configs compare and hash by value."""
    for field in fields(config):
        convert = as_int if field.name == "index_vector_dim" else as_ints
        value = convert(type(config).__name__, field.name, getattr(config, field.name))
        object.__setattr__(config, field.name, value)


@dataclass(frozen=True)
class GatherConfig:
    """Which windows `gather` reads and where it puts them, in StableHLO's terms."""

    offset_dims: Sequence[int]
    """The result's axes that run within a window, ascending. The others run over the indices."""
    collapsed_slice_dims: Sequence[int]
    """The operand's axes that have a window of 1 and no axis in the result."""
    start_index_map: Sequence[int]
    """The operand's axis for each entry of an index vector."""
    index_vector_dim: int
    """The axis of the indices that holds the vectors; their rank if each is a single number."""
    slice_sizes: Sequence[int]
    """The window's extent along each axis of the operand."""

    def __post_init__(self) -> None:
        _freeze(self)


@dataclass(frozen=True)
class ScatterConfig:
    """Which windows `scatter` writes, in StableHLO's terms."""

    update_window_dims: Sequence[int]
    """The updates' axes that run within a window, ascending. The others run over the indices."""
    inserted_window_dims: Sequence[int]
    """The operand's axes that have a window of 1 and no axis in the updates."""
    scatter_dims_to_operand_dims: Sequence[int]
    """The operand's axis for each entry of an index vector."""
    index_vector_dim: int
    """The axis of the indices that holds the vectors; their rank if each is a single number."""

    def __post_init__(self) -> None:
        _freeze(self)


class WindowOps(TensorBase[T]):
    """The methods of `TypedTensor` that read and write windows at computed places."""

    __slots__ = ()

    @named
    def dynamic_slice(
        self, starts: Sequence[Start], sizes: Sequence[int], session: BackendSession
    ) -> Self:
        """The window of `sizes` at `starts`, each an int or a rank-0 tensor, clamped to fit.

        Along an axis of extent n, y[i] = x[clamp(start, 0, n - size) + i].

        >>> x = tn.TypedTensor.from_list([10, 20, 30, 40], tn.int64)
        >>> x.dynamic_slice([3], [2], s).to_list()
        [30, 40]
        """
        op = "dynamic_slice"
        x, window = erased(self), per_axis(op, "sizes", sizes, self.shape)
        corner = _clamped(op, x.shape, starts, window, session)
        computed = {axis: at for axis, at in enumerate(corner) if not isinstance(at, int)}
        first = [at if isinstance(at, int) else 0 for at in corner]
        limits = [x.shape[a] if a in computed else first[a] + window[a] for a in range(x.ndim)]
        x = x.slice(first, limits, session)
        if computed:
            x = window_at(op, window, computed, tuple(range(x.ndim)), session).read(x, session)
        return like(self, x)

    @named
    def dynamic_update_slice(
        self, update: Self, starts: Sequence[Start], session: BackendSession
    ) -> Self:
        """With `update` written at `starts`, each an int or a rank-0 tensor, clamped to fit.

        Along an axis of extent n, y[clamp(start, 0, n - size) + i] = update[i].

        >>> x = tn.TypedTensor.from_list([10, 20, 30, 40], tn.int64)
        >>> update = tn.TypedTensor.from_list([1, 2], tn.int64)
        >>> x.dynamic_update_slice(update, [3], s).to_list()
        [10, 20, 1, 2]
        """
        op = "dynamic_update_slice"
        x, window = erased(self), tensor_argument(op, update).shape
        if len(window) != x.ndim:
            raise RankMismatchError(f"{op}: the update {window} and shape {x.shape} differ in rank")
        corner = _clamped(op, x.shape, starts, window, session)
        moving = {axis: at for axis, at in enumerate(corner) if window[axis] < x.shape[axis]}
        walk = window_at(op, window, moving, tuple(range(x.ndim)), session)
        return like(self, walk.write(op, x, update, "set", session))

    @named
    def gather(
        self, indices: TensorBase[Integer], config: GatherConfig, session: BackendSession
    ) -> Self:
        """One window for each index vector, as StableHLO's gather. Starts are clamped to fit.

        Below, y[n, w] = x[i[n, 0] + w].

        >>> x = tn.TypedTensor.from_list([10, 20, 30, 40], tn.int64)
        >>> i = tn.TypedTensor.from_list([[2], [0]], tn.int64)
        >>> x.gather(i, tn.GatherConfig((1,), (), (0,), 1, (2,)), s).to_list()
        [[30, 40], [10, 20]]
        """
        op = "gather"
        _check_config(op, config, GatherConfig)
        x, sizes = erased(self), per_axis(op, "slice_sizes", config.slice_sizes, self.shape)
        _check_window(op, sizes, x.shape)
        layout = _Layout(op, x, indices, config)
        collapsed = [size for size, dim in zip(sizes, layout.dims, strict=True) if dim is None]
        # StableHLO lets a collapsed size be 0, which has a meaning only if nothing is read.
        if any(size > 1 for size in collapsed) or (
            0 in collapsed and 0 not in layout.domain(sizes)
        ):
            raise InvalidArgumentError(
                f"{op}: slice_sizes {sizes} must be 1 on the collapsed axes "
                f"{config.collapsed_slice_dims}"
            )
        return like(self, layout.walk(layout.domain(sizes), session).read(x, session))

    @named
    def scatter(
        self,
        indices: TensorBase[Integer],
        updates: Self,
        config: ScatterConfig,
        session: BackendSession,
        *,
        combine: Literal["set", "add", "mul", "min", "max"] = "add",
    ) -> Self:
        """With one window of `updates` combined in for each index vector, as StableHLO's scatter.

        A window that is partly out of range is dropped whole. Where `set` writes one place twice,
        the last update in column-major order wins.

        Below, y[i[n, 0] + w] += updates[n, w].

        >>> x = tn.TypedTensor.from_list([10, 20, 30, 40], tn.int64)
        >>> i = tn.TypedTensor.from_list([[1], [3]], tn.int64)
        >>> updates = tn.TypedTensor.from_list([[1, 2], [3, 4]], tn.int64)
        >>> x.scatter(i, updates, tn.ScatterConfig((1,), (), (0,), 1), s).to_list()
        [10, 21, 32, 40]
        """
        op = "scatter"
        _check_config(op, config, ScatterConfig)
        check_choice(op, "combine", combine, list(COMBINERS))
        x, domain = erased(self), tensor_argument(op, updates).shape
        layout = _Layout(op, x, indices, config)
        check_rank(f"{op} (updates)", domain, layout.rank, layout.rank)
        if without(domain, layout.window_dims) != layout.batch:
            raise ShapeMismatchError(
                f"{op}: updates {domain} must have shape {layout.batch}, as the indices do, "
                f"outside update_window_dims {layout.window_dims}"
            )
        _check_window(op, tuple(0 if dim is None else domain[dim] for dim in layout.dims), x.shape)
        return like(self, layout.walk(domain, session).write(op, x, updates, combine, session))


class _Layout:
    """The checked axis numbers of a gather or a scatter, whose configs mirror each other."""

    def __init__(
        self, op: str, x: Tensor, indices: Any, config: GatherConfig | ScatterConfig
    ) -> None:
        window_name, flat_name, map_name = (field.name for field in fields(config)[:3])
        self.op = op
        self.indices = tensor_argument(op, indices)
        shape = self.indices.shape
        require_kind(f"{op} (indices)", self.indices.dtype, Integer)
        given = config.index_vector_dim
        if given == len(shape):
            self.vector_dim = given
        else:
            self.vector_dim = as_axis(f"{op} (index_vector_dim)", given, len(shape))
        self.batch = without(shape, (self.vector_dim,))
        self.rank = len(self.batch) + len(getattr(config, window_name))

        def axes(name: str, rank: int) -> Shape:
            return as_axes(f"{op} ({name})", getattr(config, name), rank)

        self.window_dims = axes(window_name, self.rank)
        self.axes = axes(map_name, x.ndim)
        windowed = other_axes(x.ndim, axes(flat_name, x.ndim))
        if list(self.window_dims) != sorted(self.window_dims):
            raise InvalidArgumentError(f"{op}: {window_name} {self.window_dims} must ascend")
        if len(windowed) != len(self.window_dims):
            raise RankMismatchError(
                f"{op}: {window_name} {self.window_dims} and {flat_name} "
                f"{getattr(config, flat_name)} must have one entry between them for each axis "
                f"of shape {x.shape}"
            )
        if len(self.axes) != (*shape, 1)[self.vector_dim]:
            raise ShapeMismatchError(
                f"{op}: {map_name} {self.axes} needs one entry for each number of an index "
                f"vector, which is axis {self.vector_dim} of indices {shape}"
            )
        dim_of = dict(zip(windowed, self.window_dims, strict=True))
        self.dims: Dims = tuple(map(dim_of.get, range(x.ndim)))

    def domain(self, window: Shape) -> Shape:
        """The indices' batch shape, with the window's extents put in among it."""
        extents = list(self.batch)
        for size, dim in zip(window, self.dims, strict=True):
            if dim is not None:
                extents.insert(dim, size)
        return tuple(extents)

    def walk(self, domain: Shape, session: BackendSession) -> Walk:
        check_session(self.op, session)
        entries = [self.indices]
        if len(self.axes) != 1:
            count, axis = len(self.axes), self.vector_dim
            entries = [cut_along(self.indices, at, at + 1, axis, session) for at in range(count)]
        padded = self.domain((1,) * len(self.dims))
        columns = [entry.reshape(padded, session) for entry in entries]
        return Walk(domain, columns, self.axes, self.dims)


def _check_config(op: str, config: object, wanted: type) -> None:
    if not isinstance(config, wanted):
        raise InvalidArgumentError(
            f"{op}: expected a {wanted.__name__}, got {type(config).__name__}; "
            "`take_along_axis` and `put_along_axis` index along one axis"
        )


def _check_window(op: str, window: Shape, shape: Shape) -> None:
    if any(not 0 <= size <= extent for size, extent in zip(window, shape, strict=True)):
        raise ShapeMismatchError(f"{op}: a window of {window} does not fit in shape {shape}")


def _clamped(
    op: str, shape: Shape, starts: Any, window: Shape, session: BackendSession
) -> list[int | Tensor]:
    """Each start, moved as little as keeps the window inside `shape`."""
    check_session(op, session)
    _check_window(op, window, shape)
    if not isinstance(starts, Sequence):
        raise InvalidArgumentError(
            f"{op}: starts must be a sequence of ints or rank-0 tensors, "
            f"got {type(starts).__name__}"
        )
    if len(starts) != len(shape):
        raise RankMismatchError(f"{op}: got {len(starts)} starts for the axes of shape {shape}")
    corner: list[int | Tensor] = []
    for start, last in zip(
        starts, last_starts(shape, window, tuple(range(len(shape)))), strict=True
    ):
        if isinstance(start, TensorBase):
            at = erased(start)
            require_kind(f"{op} (starts)", at.dtype, Integer)
            check_rank(f"{op} (starts)", at.shape, 0, 0)
            greatest = min(last, integer_range(at.dtype)[1])
            corner.append(at.maximum(0, session).minimum(greatest, session))
        else:
            corner.append(min(max(as_int(op, "a start", start), 0), last))
    return corner
