"""Every error that tenferro raises. Each also derives from the builtin a caller would catch."""

from typing import Any


class TenferroError(Exception):
    """The base of every tenferro error."""


class ValidationError(TenferroError, ValueError):
    """An argument is wrong."""


class ShapeMismatchError(ValidationError):
    """Extents that must agree do not."""


class RankMismatchError(ValidationError):
    """A tensor or a list of axes has the wrong number of axes."""


class AxisOutOfBoundsError(ValidationError):
    """An axis does not exist in the tensor."""


class DuplicateAxisError(ValidationError):
    """An axis is named twice."""


class InvalidPermutationLengthError(ValidationError):
    """A permutation does not name every axis."""


class DTypeMismatchError(ValidationError, TypeError):
    """Dtypes that must agree do not. Nothing is promoted: use `cast`."""


class InvalidArgumentError(ValidationError):
    """An argument has a value or a type that the op cannot use."""


class IntegerOverflowError(ValidationError, OverflowError):
    """A size does not fit int64, or a Python integer does not fit the dtype."""


class IndexOutOfBoundsError(ValidationError, IndexError):
    """An index lies outside its axis."""


class UnsupportedError(TenferroError, NotImplementedError):
    """The backend lacks the op."""


class UnsupportedDTypeError(UnsupportedError, TypeError):
    """The op has no meaning for the dtype."""


class NumericalError(TenferroError, ArithmeticError):
    """The values admit no result, as with an integer divisor of zero."""


class SessionError(TenferroError, RuntimeError):
    """The session is closed, or is not the one that the tensor needs."""

    # For a traced tensor in the wrong place: its spec, and the number of its trace.
    _traced: tuple[Any, int] | None = None


class DeviceMismatchError(SessionError):
    """A tensor is on another device. Nothing moves by itself: use `upload` or `download`."""


class FileFormatError(TenferroError, ValueError):
    """A file is damaged, or its format cannot hold what is asked of it."""


class MissingTensorError(TenferroError, KeyError):
    """A file has no tensor of that name."""

    def __str__(self) -> str:
        # KeyError would print the message as a quoted key.
        return Exception.__str__(self)


class BackendError(TenferroError, RuntimeError):
    """The device or a library under the backend failed. The cause is chained."""


class OutOfMemoryError(BackendError, MemoryError):
    """A result does not fit in memory. The session stays usable."""
