"""The functions that make arrays. They alone use the namespace's session."""

# An int is also a float to a type checker, so the overloads on numbers overlap.
# mypy: disable-error-code="overload-overlap"

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, Literal, TypeAlias, overload

import numpy as np

from tenferro_typed.dtypes import DType, bool_, check_dtype, complex128, float64, int64
from tenferro_typed.errors import InvalidArgumentError
from tenferro_typed.node_types import SessionBound
from tenferro_typed.ops import creation, movement
from tenferro_typed.ops.dispatch import check_session
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import check_choice, check_rank
from tenferro_typed.tensor import TypedTensor
from tenferro_typed.tensor_base import HOST, T, U

from ._array import Array, wrap
from ._base import AnyArray, E, R, not_an_array, standard
from ._promotion import NUMBERS, common_dtype, converted, together, with_number
from ._sessions import root_of, session_for

Device: TypeAlias = BackendSession | None
Extents: TypeAlias = int | Sequence[int]


class Bound:
    """Functions that know the session on which to make an array."""

    def __init__(self, root: BackendSession) -> None:
        self._root = root

    def _on(self, device: Device) -> BackendSession:
        if device is None:
            return self._root
        check_session("device", device)
        return root_of(device)


class Creation(Bound):
    """The functions of a namespace that make arrays."""

    @overload
    def asarray(
        self,
        obj: Array[T] | TypedTensor[T],
        /,
        *,
        dtype: None = None,
        device: Device = None,
        copy: bool | None = None,
    ) -> Array[T]: ...
    @overload
    def asarray(
        self, obj: object, /, *, dtype: type[U], device: Device = None, copy: bool | None = None
    ) -> Array[U]: ...
    @overload
    def asarray(
        self, obj: object, /, *, dtype: None = None, device: Device = None, copy: bool | None = None
    ) -> Array[Any]: ...
    @standard
    def asarray(
        self, obj: Any, /, *, dtype: Any = None, device: Device = None, copy: bool | None = None
    ) -> Array[Any]:
        """An array from an array, a `TypedTensor`, a buffer, a number or nested sequences.

        With `copy=False` it reads a buffer in place, and sees later writes to that.
        """
        if dtype is not None:
            check_dtype("asarray", dtype)
        if type(obj) is not Array:
            x = _array_of(obj, dtype, self._on(device), copy)
        elif device is None or device is obj.device:
            x = obj
        else:
            x = obj.to_device(device)
            _check_no_copy(copy, x._value is not obj._value, "moving to another device")
        if dtype is None or dtype is x._value._spec[1]:
            return x._holding(x._value) if copy else x
        _check_no_copy(copy, True, f"converting {x.dtype} to {dtype}")
        return x._holding(converted(x._value, dtype, x._session))

    @standard
    def from_dlpack(
        self, x: object, /, *, device: Device = None, copy: bool | None = None
    ) -> Array[Any]:
        """An array from another library's, on the host. Only `copy=False` shares its memory."""
        if type(x) is not Array:
            x = TypedTensor.from_dlpack(x, copy=copy is not False)
        return self.asarray(x, device=device, copy=copy)

    @overload
    def arange(
        self,
        start: int,
        /,
        stop: int | None = None,
        step: int = 1,
        *,
        dtype: None = None,
        device: Device = None,
    ) -> Array[int64]: ...
    @overload
    def arange(
        self,
        start: float,
        /,
        stop: float | None = None,
        step: float = 1,
        *,
        dtype: None = None,
        device: Device = None,
    ) -> Array[float64]: ...
    @overload
    def arange(
        self,
        start: float,
        /,
        stop: float | None = None,
        step: float = 1,
        *,
        dtype: type[R],
        device: Device = None,
    ) -> Array[R]: ...
    @standard
    def arange(
        self,
        start: Any,
        /,
        stop: Any = None,
        step: Any = 1,
        *,
        dtype: Any = None,
        device: Device = None,
    ) -> Array[Any]:
        """start, start + step, and so on, up to but without `stop`. One number is the stop."""
        ends = (0, start, step) if stop is None else (start, stop, step)
        start, stop, step = map(_number, ends)
        dtype = dtype or common_dtype([int64], (start, stop, step))
        s = self._on(device)
        return wrap(creation.arange(start, stop, step, dtype, s), s)

    @overload
    def linspace(
        self,
        start: float,
        stop: float,
        /,
        num: int,
        *,
        dtype: None = None,
        device: Device = None,
        endpoint: bool = True,
    ) -> Array[float64]: ...
    @overload
    def linspace(
        self,
        start: complex,
        stop: complex,
        /,
        num: int,
        *,
        dtype: None = None,
        device: Device = None,
        endpoint: bool = True,
    ) -> Array[complex128]: ...
    @overload
    def linspace(
        self,
        start: complex,
        stop: complex,
        /,
        num: int,
        *,
        dtype: type[E],
        device: Device = None,
        endpoint: bool = True,
    ) -> Array[E]: ...
    @standard
    def linspace(
        self,
        start: Any,
        stop: Any,
        /,
        num: int,
        *,
        dtype: Any = None,
        device: Device = None,
        endpoint: bool = True,
    ) -> Array[Any]:
        """`num` evenly spaced values from `start` to `stop`, the last only with `endpoint`."""
        start, stop, s = _number(start), _number(stop), self._on(device)
        dtype = dtype or common_dtype([float64], (start, stop))
        return wrap(creation.linspace(start, stop, num, dtype, s, endpoint=endpoint), s)

    @overload
    def zeros(
        self, shape: Extents, *, dtype: None = None, device: Device = None
    ) -> Array[float64]: ...
    @overload
    def zeros(self, shape: Extents, *, dtype: type[U], device: Device = None) -> Array[U]: ...
    @standard
    def zeros(self, shape: Extents, *, dtype: Any = None, device: Device = None) -> Array[Any]:
        """An array of zeros."""
        return _filled(shape, 0, dtype or float64, self._on(device))

    @overload
    def ones(
        self, shape: Extents, *, dtype: None = None, device: Device = None
    ) -> Array[float64]: ...
    @overload
    def ones(self, shape: Extents, *, dtype: type[U], device: Device = None) -> Array[U]: ...
    @standard
    def ones(self, shape: Extents, *, dtype: Any = None, device: Device = None) -> Array[Any]:
        """An array of ones."""
        return _filled(shape, 1, dtype or float64, self._on(device))

    @overload
    def empty(
        self, shape: Extents, *, dtype: None = None, device: Device = None
    ) -> Array[float64]: ...
    @overload
    def empty(self, shape: Extents, *, dtype: type[U], device: Device = None) -> Array[U]: ...
    @standard
    def empty(self, shape: Extents, *, dtype: Any = None, device: Device = None) -> Array[Any]:
        """An array to be filled. It holds zeros."""
        return _filled(shape, 0, dtype or float64, self._on(device))

    @overload
    def full(
        self, shape: Extents, fill_value: bool, *, dtype: None = None, device: Device = None
    ) -> Array[bool_]: ...
    @overload
    def full(
        self, shape: Extents, fill_value: int, *, dtype: None = None, device: Device = None
    ) -> Array[int64]: ...
    @overload
    def full(
        self, shape: Extents, fill_value: float, *, dtype: None = None, device: Device = None
    ) -> Array[float64]: ...
    @overload
    def full(
        self, shape: Extents, fill_value: complex, *, dtype: None = None, device: Device = None
    ) -> Array[complex128]: ...
    @overload
    def full(
        self, shape: Extents, fill_value: complex, *, dtype: type[U], device: Device = None
    ) -> Array[U]: ...
    @standard
    def full(
        self, shape: Extents, fill_value: Any, *, dtype: Any = None, device: Device = None
    ) -> Array[Any]:
        """An array that holds one number everywhere."""
        if dtype is None:
            dtype = (
                fill_value.dtype if type(fill_value) is Array else with_number(bool_, fill_value)
            )
        return _filled(shape, fill_value, dtype, self._on(device))

    @overload
    def zeros_like(
        self, x: Array[T], /, *, dtype: None = None, device: Device = None
    ) -> Array[T]: ...
    @overload
    def zeros_like(self, x: AnyArray, /, *, dtype: type[U], device: Device = None) -> Array[U]: ...
    @standard
    def zeros_like(self, x: AnyArray, /, *, dtype: Any = None, device: Device = None) -> Array[Any]:
        """Zeros in the shape of x."""
        return self._filled_like(x, 0, dtype, device)

    @overload
    def ones_like(
        self, x: Array[T], /, *, dtype: None = None, device: Device = None
    ) -> Array[T]: ...
    @overload
    def ones_like(self, x: AnyArray, /, *, dtype: type[U], device: Device = None) -> Array[U]: ...
    @standard
    def ones_like(self, x: AnyArray, /, *, dtype: Any = None, device: Device = None) -> Array[Any]:
        """Ones in the shape of x."""
        return self._filled_like(x, 1, dtype, device)

    @overload
    def empty_like(
        self, x: Array[T], /, *, dtype: None = None, device: Device = None
    ) -> Array[T]: ...
    @overload
    def empty_like(self, x: AnyArray, /, *, dtype: type[U], device: Device = None) -> Array[U]: ...
    @standard
    def empty_like(self, x: AnyArray, /, *, dtype: Any = None, device: Device = None) -> Array[Any]:
        """An array to be filled, in the shape of x. It holds zeros."""
        return self._filled_like(x, 0, dtype, device)

    @overload
    def full_like(
        self, x: Array[T], /, fill_value: complex, *, dtype: None = None, device: Device = None
    ) -> Array[T]: ...
    @overload
    def full_like(
        self, x: AnyArray, /, fill_value: complex, *, dtype: type[U], device: Device = None
    ) -> Array[U]: ...
    @standard
    def full_like(
        self, x: AnyArray, /, fill_value: complex, *, dtype: Any = None, device: Device = None
    ) -> Array[Any]:
        """One number in the shape of x."""
        return self._filled_like(x, fill_value, dtype, device)

    @overload
    def eye(
        self,
        n_rows: int,
        n_cols: int | None = None,
        /,
        *,
        k: int = 0,
        dtype: None = None,
        device: Device = None,
    ) -> Array[float64]: ...
    @overload
    def eye(
        self,
        n_rows: int,
        n_cols: int | None = None,
        /,
        *,
        k: int = 0,
        dtype: type[U],
        device: Device = None,
    ) -> Array[U]: ...
    @standard
    def eye(
        self,
        n_rows: int,
        n_cols: int | None = None,
        /,
        *,
        k: int = 0,
        dtype: Any = None,
        device: Device = None,
    ) -> Array[Any]:
        """A matrix with ones on the diagonal `k`."""
        s = self._on(device)
        if n_cols is None and k == 0:
            return wrap(creation.eye(n_rows, dtype or float64, s), s)
        zeros = creation.zeros((n_rows, n_rows if n_cols is None else n_cols), dtype or float64, s)
        return wrap(zeros.diagonal_scatter(1, s, offset=k), s)

    @standard
    def meshgrid(
        self, *arrays: Array[T], indexing: Literal["xy", "ij"] = "xy"
    ) -> tuple[Array[T], ...]:
        """Each vector repeated along the axes of the others. `"xy"` exchanges the first two."""
        check_choice("meshgrid", "indexing", indexing, ("xy", "ij"))
        if not arrays:
            return ()
        lead, vectors = together("meshgrid", arrays)
        return tuple(
            map(lead._holding, movement.meshgrid(vectors, lead._session, indexing=indexing))
        )

    @standard
    def tril(self, x: Array[T], /, *, k: int = 0) -> Array[T]:
        """With zeros above the diagonal `k` of the last two axes."""
        check_rank("tril", x._value.shape, 2)
        return x._holding(x._value.tril(x._session, offset=k, axes=(-2, -1)))

    @standard
    def triu(self, x: Array[T], /, *, k: int = 0) -> Array[T]:
        """With zeros below the diagonal `k` of the last two axes."""
        check_rank("triu", x._value.shape, 2)
        return x._holding(x._value.triu(x._session, offset=k, axes=(-2, -1)))

    def _filled_like(
        self, x: AnyArray, value: object, dtype: DType | None, device: Device
    ) -> Array[Any]:
        shape, own = x._value._spec
        s = x._session if device is None or device is x.device else self._on(device)
        return _filled(shape, value, dtype or own, s)


def _filled(shape: Extents, value: Any, dtype: DType, s: BackendSession) -> Array[Any]:
    spec = creation.requested_spec("full", shape, dtype)
    if type(value) is Array:
        s = value._session
        value = converted(value._value, dtype, s)
    return wrap(creation.filled("full", spec, value, s), s)


def _number(given: Any) -> Any:
    """A number, for one that consumers pass as an array of rank 0."""
    if type(given) is not Array:
        return given
    given._refuse_traced("number")
    return given._number("number")


def _check_no_copy(copy: bool | None, copies: bool, why: str) -> None:
    if copy is False and copies:
        raise InvalidArgumentError(f"asarray: {why} needs a copy; leave out copy=False")


def _array_of(obj: Any, dtype: DType | None, s: BackendSession, copy: bool | None) -> Array[Any]:
    """An array from anything else. Only Python's numbers are read as `dtype` here."""
    if isinstance(obj, SessionBound):
        raise not_an_array("asarray", obj)
    if type(obj) is TypedTensor:
        s = session_for("asarray", obj, s)
        x = obj
    elif isinstance(obj, list | tuple | range | bool | int | float | complex):
        _check_no_copy(copy, True, f"reading a {type(obj).__name__}")
        if isinstance(obj, list | tuple) and any(_arrays_in(obj)):
            rows = [row if type(row) is Array else _array_of(row, dtype, s, None) for row in obj]
            lead, tensors = together("asarray", rows)
            return lead._holding(movement.stack(tensors, 0, lead._session))
        x = _from_numbers(obj, dtype)
    else:
        given = obj if isinstance(obj, np.ndarray) else np.asarray(obj)
        x = TypedTensor.from_numpy(given, copy=copy is not False)
    if x._owner == HOST:
        _check_no_copy(copy, s.device != HOST, f"moving to {s.device}")
    return wrap(s.upload(x), s)


def _from_numbers(rows: Any, dtype: DType | None) -> TypedTensor[Any]:
    if dtype is not None and dtype is not bool_:
        return TypedTensor.from_list(rows, dtype)
    try:
        given = np.asarray(rows)
    except ValueError as error:
        raise InvalidArgumentError("asarray: the rows differ in length or nest too deep") from error
    return TypedTensor.from_numpy(given)


def _arrays_in(rows: object) -> Iterator[bool]:
    """Whether each sequence among nested ones holds an array or a tensor."""
    if isinstance(rows, list | tuple):
        kinds = set(map(type, rows))
        yield any(issubclass(kind, SessionBound | TypedTensor) for kind in kinds)
        if not all(issubclass(kind, NUMBERS) for kind in kinds):
            for row in rows:
                yield from _arrays_in(row)
