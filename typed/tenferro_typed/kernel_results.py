"""Which kernels are trusted to give what their call's specs say, and the check of all others."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .errors import BackendError
from .primitive import Call
from .spec import TensorSpec
from .values import Array


@dataclass(eq=False, slots=True)
class BuiltinKernel:
    """One of our own kernels, with the backend and the call that it was made for."""

    backend: object
    call: Call
    run: Callable[..., Any]

    def __call__(self, *operands: object) -> Any:
        """The storage of the results."""
        return self.run(*operands)


def checked_array(source: str, array: object, spec: TensorSpec) -> Array:
    """`array` if it fits the spec. Generated code would read any other as garbage."""
    # A ufunc gives a NumPy scalar at rank 0.
    found = np.asarray(array) if isinstance(array, np.generic) else array
    if not isinstance(found, np.ndarray):
        raise BackendError(f"{source} must give a NumPy array, got {type(found).__name__}")
    if found.shape != spec.shape or found.dtype != spec.dtype.numpy:
        raise BackendError(f"{source} must give {spec}, got {found.dtype}{list(found.shape)}")
    return np.asarray(found)


def checked_kernel(
    owner: str, call: Call, kernel: Callable[..., Any], on_host: bool
) -> Callable[..., Any]:
    """A kernel whose results are counted, and on the host compared with their specs."""
    source, specs = f"{call.primitive}: {owner}'s {call.primitive} kernel", call.results
    if not callable(kernel):
        raise BackendError(f"{source} must be a function, got {type(kernel).__name__}")

    def run_many(*operands: object) -> tuple[object, ...]:
        results = kernel(*operands)
        listed = isinstance(results, tuple | list)
        if not listed or len(results) != len(specs):
            found = len(results) if listed else type(results).__name__
            raise BackendError(f"{source} must give a tuple of {len(specs)} results, got {found}")
        pairs = zip(results, specs, strict=True)
        return tuple([checked_array(source, *pair) for pair in pairs] if on_host else results)

    if call.primitive.multiple_results:
        return run_many
    return (lambda *xs: checked_array(source, kernel(*xs), specs[0])) if on_host else kernel
