"""What the names on the command line stand for."""

from __future__ import annotations

import pkgutil
from typing import Any

import tenferro
from tenferro_typed.backend import Backend
from tenferro_typed.errors import InvalidArgumentError


def load(path: str) -> Any:
    """The object named by `package.module:name`."""
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InvalidArgumentError(f"conformance: cannot load {path}: {error}") from error


def load_backend(target: str) -> Backend:
    """Make the backend named by `cpu`, `numpy`, `cuda` or `package.module:factory`."""
    if target in ("cpu", "numpy"):
        return tenferro.CpuBackend(kernels="auto" if target == "cpu" else "numpy")
    path = "tenferro:CudaBackend" if target == "cuda" else target
    if ":" not in path:
        raise InvalidArgumentError(
            f"conformance: unknown backend {target!r}; use cpu, numpy, cuda or module:factory"
        )
    factory = load(path)
    backend = factory() if callable(factory) else None
    if not isinstance(backend, Backend):
        raise InvalidArgumentError(
            f"conformance: {target} must be a class or function that gives a Backend when called"
        )
    return backend
