"""Arithmetic on the host, for the small problem of a solver and for short vectors."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, TypeVar

from tenferro_typed.values import Array, quiet

_Result = TypeVar("_Result")


def length_of(x: Array) -> float:
    """The 2-norm of a few numbers, at any scale."""
    return math.hypot(*map(abs, x.tolist()))


@functools.cache
def routine(name: str, dtype: str) -> Any:
    """A routine of SciPy's BLAS or LAPACK for a dtype's character. Call it through `serially`."""
    from scipy.linalg import blas, lapack  # slow to import

    name = {"f": "s", "d": "d", "F": "c", "D": "z"}[dtype] + name
    return getattr(blas, name, None) or getattr(lapack, name)


@functools.cache
def _on_one_thread() -> Callable[..., Any]:
    from tenferro_cpu.lapack import on_threads

    return on_threads(1, lambda function, *arguments: function(*arguments))


def serially(function: Callable[..., _Result], *arguments: object) -> _Result:
    """A call with no floating-point warnings, and with SciPy's BLAS on one thread.

    Its threads would spin on the cores that the operator needs, and on a busy machine waiting for
    one of them costs a hundred times what such a call does.
    """
    return quiet().run(_on_one_thread(), function, *arguments)  # type: ignore[no-any-return]
