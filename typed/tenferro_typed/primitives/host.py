"""`host_call`, whose parameter is a function of NumPy arrays.

host_call(*operands, function=, results=) -> a tensor for each spec of `results`
"""

from __future__ import annotations

import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..errors import DTypeMismatchError, InvalidArgumentError, ShapeMismatchError
from ..primitive import Primitive
from ..spec import TensorSpec
from ..values import Array


@dataclass(frozen=True, eq=False, repr=False)
class HostFunction:
    """A function of arrays as a parameter, which is hashable even if the function is not."""

    name: str
    function: Callable[..., object]
    vectorized: bool
    """Whether it carries further last axes through, once every operand has them."""

    reusable: ClassVar[bool] = False
    """It may refer to any amount of data, so no cache may keep it alive."""

    def __call__(self, operands: Sequence[Array], specs: Sequence[TensorSpec]) -> list[Array]:
        """The checked results. Both sides are copied, so the function may keep or write them."""
        returned = _run_users(self.function, [np.array(x, order="F") for x in operands])
        if len(specs) == 1 and not isinstance(returned, tuple):
            returned = (returned,)
        if not isinstance(returned, tuple | list) or len(returned) != len(specs):
            found = len(returned) if isinstance(returned, tuple | list) else type(returned).__name__
            raise InvalidArgumentError(
                f"host_call: {self} must return one array for each of the results "
                f"{list(specs)}, got {found}"
            )
        return [self._checked(*pair) for pair in zip(returned, specs, strict=True)]

    def _checked(self, result: object, spec: TensorSpec) -> Array:
        if not isinstance(result, np.ndarray | np.generic | int | float | complex):
            raise InvalidArgumentError(
                f"host_call: {self} must return NumPy arrays or numbers, "
                f"got {type(result).__name__}"
            )
        array = np.array(result, order="F")
        if (array.shape, array.dtype) != (spec.shape, spec.dtype.numpy):
            error = DTypeMismatchError if array.shape == spec.shape else ShapeMismatchError
            raise error(
                f"host_call: {self} returned {array.dtype}{list(array.shape)}, but `results` says "
                f"{spec}; correct that, or {'convert' if array.shape == spec.shape else 'reshape'} "
                "the array"
            )
        return array

    def __repr__(self) -> str:
        return self.name


def _run_users(function: Callable[..., object], arrays: Sequence[Array]) -> object:
    """A frame of its own, by which a traceback tells a user's exception from a backend's."""
    return function(*arrays)


def is_from_host_function(error: BaseException) -> bool:
    """Whether the function of a `host_call` raised this."""
    frames = traceback.walk_tb(error.__traceback__)
    return any(frame.f_code is _run_users.__code__ for frame, _ in frames)


def _rule(
    *operands: TensorSpec, function: HostFunction, results: tuple[TensorSpec, ...]
) -> tuple[TensorSpec, ...]:
    return results


host_call = Primitive("host_call", _rule, multiple_results=True)
