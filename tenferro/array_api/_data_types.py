"""The functions of dtypes, and what a namespace tells of itself."""

from __future__ import annotations

from typing import Any, TypeAlias

from tenferro_typed import dtypes, limits
from tenferro_typed.dtypes import DTYPES, DType, Inexact, Integer, check_dtype
from tenferro_typed.errors import InvalidArgumentError
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import MAX_RANK, check_choice
from tenferro_typed.tensor_base import U

from ._array import Array
from ._base import AnyArray, ArrayBase, standard
from ._promotion import NUMBERS, common_dtype, converted, promoted

Kind: TypeAlias = DType | str | tuple[DType | str, ...]

_KINDS: dict[str, dtypes.Kinds] = {
    "bool": dtypes.bool_,
    "signed integer": dtypes.SIGNED,
    "unsigned integer": dtypes.UNSIGNED,
    "integral": Integer,
    "real floating": dtypes.Floating,
    "complex floating": dtypes.Complex,
    "numeric": dtypes.Number,
}


def _is_of(op: str, dtype: DType, kind: Kind) -> bool:
    if isinstance(kind, tuple):
        return any(_is_of(op, dtype, each) for each in kind)
    if isinstance(kind, str):
        check_choice(op, "kind", kind, list(_KINDS))
        return issubclass(dtype, _KINDS[kind])
    check_dtype(op, kind)
    return dtype is kind


def _dtype_of(op: str, given: Any) -> Any:
    dtype = given.dtype if isinstance(given, ArrayBase) else given
    check_dtype(op, dtype)
    return dtype


class DataTypes:
    """The functions of dtypes in a namespace."""

    @standard
    def astype(
        self,
        x: AnyArray,
        dtype: type[U],
        /,
        *,
        copy: bool = True,
        device: BackendSession | None = None,
    ) -> Array[U]:
        """The values in another dtype. NaN, or a float out of range, does not become an integer."""
        check_dtype("astype", dtype)
        y = converted(x._value, dtype, x._session)
        result: Any = x if y is x._value and not copy else x._holding(y)
        if device is not None and device is not x.device:
            result = result.to_device(device)
        return result  # type: ignore[no-any-return]

    def can_cast(self, from_: DType | AnyArray, to: DType, /) -> bool:
        """Whether the standard's promotion leads from one dtype to the other, of the same kind."""
        source, target = _dtype_of("can_cast", from_), _dtype_of("can_cast", to)
        kinds = dtypes.bool_, Integer, Inexact
        same_kind = any(issubclass(source, kind) and issubclass(target, kind) for kind in kinds)
        return same_kind and promoted(source, target) is target

    def finfo(self, type: type[Inexact] | ArrayBase[Inexact], /) -> limits.FloatInfo:
        """The limits of a float dtype, or of the parts of a complex one."""
        return limits.finfo(_dtype_of("finfo", type))

    def iinfo(self, type: type[Integer] | ArrayBase[Integer], /) -> limits.IntegerInfo:
        """The limits of an integer dtype."""
        return limits.iinfo(_dtype_of("iinfo", type))

    def isdtype(self, dtype: DType, kind: Kind) -> bool:
        """Whether a dtype is `kind`, is of a kind such as `"integral"`, or fits one of a tuple."""
        check_dtype("isdtype", dtype)
        return _is_of("isdtype", dtype, kind)

    def result_type(self, *arrays_and_dtypes: AnyArray | DType | complex) -> DType:
        """The dtype that an op on all of these has."""
        op = "result_type"
        given = [_dtype_of(op, x) for x in arrays_and_dtypes if not isinstance(x, NUMBERS)]
        if not given:
            raise InvalidArgumentError(f"{op}: needs at least one array or dtype")
        return common_dtype(given, [x for x in arrays_and_dtypes if isinstance(x, NUMBERS)])


class Info:
    """What `__array_namespace_info__` gives."""

    def __init__(self, root: BackendSession) -> None:
        self._root = root

    def capabilities(self) -> dict[str, bool | int]:
        """What the namespace can do outside `compile` and `vmap`."""
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": MAX_RANK}

    def default_device(self) -> BackendSession:
        """The namespace's session."""
        return self._root

    def devices(self) -> tuple[BackendSession, ...]:
        """The namespace's session alone. Any other has a namespace of its own."""
        return (self._root,)

    def default_dtypes(self, *, device: BackendSession | None = None) -> dict[str, DType]:
        """The 64-bit dtypes, on every device."""
        return {
            "real floating": dtypes.float64,
            "complex floating": dtypes.complex128,
            "integral": dtypes.int64,
            "indexing": dtypes.int64,
        }

    def dtypes(
        self, *, device: BackendSession | None = None, kind: Kind | None = None
    ) -> dict[str, DType]:
        """The standard's dtypes of a kind, by name. The half types are not among them."""
        return {
            dtype.__name__.rstrip("_"): dtype
            for dtype in DTYPES
            if dtype not in dtypes.HALVES and (kind is None or _is_of("dtypes", dtype, kind))
        }
