"""The functions that rearrange an array. Flat order is row-major."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, overload

from tenferro_typed import spec
from tenferro_typed.dtypes import Integer
from tenferro_typed.errors import AxisOutOfBoundsError
from tenferro_typed.ops import movement
from tenferro_typed.tensor_base import T

from ._array import Array
from ._base import AnyArray, ArrayBase, Axes, standard
from ._parts import note_reshape
from ._promotion import innermost, tensor_on, together


class Manipulation:
    """The functions of a namespace that rearrange arrays."""

    @overload
    def broadcast_arrays(self, *arrays: Array[T]) -> tuple[Array[T], ...]: ...
    @overload
    def broadcast_arrays(self, *arrays: AnyArray) -> tuple[Array[Any], ...]: ...
    @standard
    def broadcast_arrays(self, *arrays: Any) -> tuple[Array[Any], ...]:
        """Each array repeated to fill the shape that they broadcast to."""
        shape = spec.broadcast_shapes("broadcast_arrays", (), *(x._value.shape for x in arrays))
        return tuple(self.broadcast_to(x, shape) for x in arrays)

    def broadcast_shapes(self, *shapes: Sequence[int]) -> tuple[int, ...]:
        """The shape that these broadcast to."""
        op = "broadcast_shapes"
        return spec.broadcast_shapes(op, (), *(spec.as_ints(op, "shape", each) for each in shapes))

    @standard
    def broadcast_to(self, x: Array[T], /, shape: Sequence[int]) -> Array[T]:
        """x repeated to fill `shape`, with last axes aligned."""
        return x._holding(x._value.broadcast_to(shape, x._session))

    @overload
    def concat(self, arrays: Sequence[Array[T]], /, *, axis: int | None = 0) -> Array[T]: ...
    @overload
    def concat(self, arrays: Sequence[AnyArray], /, *, axis: int | None = 0) -> Array[Any]: ...
    @standard
    def concat(self, arrays: Sequence[Any], /, *, axis: int | None = 0) -> Array[Any]:
        """The arrays end to end along an axis, or for `None` each flattened."""
        lead, tensors = together("concat", list(arrays))
        s = lead._session
        if axis is None:
            tensors, axis = [x.flatten(s, order="C") for x in tensors], 0
        return lead._holding(movement.concatenate(tensors, axis, s))

    @standard
    def expand_dims(self, x: Array[T], /, axis: int | tuple[int, ...] = 0) -> Array[T]:
        """With a new axis of extent 1 at each of `axis`, which count in the result."""
        try:
            return x._holding(x._value.unsqueeze(axis, x._session))
        except AxisOutOfBoundsError as error:
            raise _AxisIndexError(*error.args) from None

    @standard
    def flip(self, x: Array[T], /, *, axis: Axes = None) -> Array[T]:
        """With the order of elements reversed along `axis`, by default along all."""
        return x._holding(x._value.reverse(axis, x._session))

    @standard
    def moveaxis(
        self, x: Array[T], source: int | tuple[int, ...], destination: int | tuple[int, ...], /
    ) -> Array[T]:
        """With the axes `source` moved to `destination`. The others keep their order."""
        return x._holding(x._value.moveaxis(source, destination, x._session))

    @standard
    def permute_dims(self, x: Array[T], /, axes: Sequence[int]) -> Array[T]:
        """The array whose axis `i` is the axis `axes[i]` of x."""
        return x._holding(x._value.transpose(axes, x._session))

    @standard
    def repeat(
        self, x: Array[T], repeats: int | ArrayBase[Integer], /, *, axis: int | None = None
    ) -> Array[T]:
        """Each element repeated in place along `axis`, or for `None` in the flattened array."""
        lead = innermost("repeat", (x, repeats))
        s = lead._session
        counts = tensor_on("repeat", repeats, s) if isinstance(repeats, ArrayBase) else repeats
        return lead._holding(tensor_on("repeat", x, s).repeat(counts, axis, s, order="C"))

    @standard
    def reshape(
        self, x: Array[T], /, shape: Sequence[int], *, copy: bool | None = None
    ) -> Array[T]:
        """The same elements in a new shape, of which one extent may be -1.

        With `copy=False`, a write to the result also goes to x.
        """
        result = x._holding(x._value.reshape(shape, x._session, order="C"))
        if copy is False:
            note_reshape(result, x)
        return result

    @standard
    def roll(self, x: Array[T], /, shift: int | tuple[int, ...], *, axis: Axes = None) -> Array[T]:
        """Elements moved up by `shift` along `axis`, wrapping round. `None` rolls it flat."""
        return x._holding(x._value.roll(shift, axis, x._session, order="C"))

    @standard
    def squeeze(self, x: Array[T], /, axis: int | tuple[int, ...]) -> Array[T]:
        """Without the axes `axis`, which must have extent 1."""
        return x._holding(x._value.squeeze(axis, x._session))

    @overload
    def stack(self, arrays: Sequence[Array[T]], /, *, axis: int = 0) -> Array[T]: ...
    @overload
    def stack(self, arrays: Sequence[AnyArray], /, *, axis: int = 0) -> Array[Any]: ...
    @standard
    def stack(self, arrays: Sequence[Any], /, *, axis: int = 0) -> Array[Any]:
        """Arrays of one shape side by side along a new axis."""
        lead, tensors = together("stack", list(arrays))
        return lead._holding(movement.stack(tensors, axis, lead._session))

    @standard
    def tile(self, x: Array[T], repetitions: Sequence[int], /) -> Array[T]:
        """The whole array laid `repetitions[i]` times along each axis, with last axes aligned."""
        return x._holding(x._value.tile(repetitions, x._session))

    @standard
    def unstack(self, x: Array[T], /, *, axis: int = 0) -> tuple[Array[T], ...]:
        """The slices across `axis`, each without that axis."""
        return tuple(map(x._holding, x._value.unstack(axis, x._session)))


class _AxisIndexError(AxisOutOfBoundsError, IndexError):
    """The standard asks `expand_dims` for an `IndexError`."""
