"""`Array` as a backend of autoray, and so of quimb and cotengra."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import autoray
import numpy as np

from tenferro_typed.dtypes import DTYPES, DType, dtype_from_numpy

from .._array import Array
from .._base import ArrayBase
from .numpy_like import numpy_like

_BACKEND = "tenferro.array_api"
# What NumPy takes by position after the first argument, and the standard by keyword alone.
_POSITIONAL = {
    **dict.fromkeys(
        (
            *("all", "any", "argmax", "argmin", "argsort", "concatenate", "count_nonzero"),
            *("cumsum", "flip", "max", "mean", "min", "prod", "sort", "stack", "sum"),
        ),
        (1, "axis"),
    ),
    **dict.fromkeys(("take", "take_along_axis", "repeat", "roll"), (2, "axis")),
    **dict.fromkeys(("array", "asarray", "empty", "ones", "zeros"), (1, "dtype")),
    **dict.fromkeys(("tril", "triu"), (1, "k")),
}


def _our_dtype(given: Any) -> DType:
    """autoray names a dtype in any of NumPy's ways."""
    return given if given in DTYPES else dtype_from_numpy("dtype", np.dtype(given))


def _as_numpy_calls(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    count, keyword = _POSITIONAL.get(name, (-1, ""))

    def call(*arguments: Any, **options: Any) -> Any:
        if len(arguments) == count + 1 > 0:
            arguments, options[keyword] = arguments[:count], arguments[count]
        if options.get("dtype") is not None:
            options["dtype"] = _our_dtype(options["dtype"])
        return function(*arguments, **options)

    return call


def _astype(x: ArrayBase[Any], dtype: object) -> Array[Any]:
    return numpy_like().astype(x, _our_dtype(dtype))


def _to_numpy(x: Array[Any]) -> Any:
    x._refuse_traced("to_numpy")
    return x._on_host().to_numpy()


def _register() -> None:
    xp = numpy_like()
    autoray.register_backend(Array, _BACKEND)
    for prefix, functions in (("", xp), ("linalg.", xp.linalg), ("fft.", xp.fft)):
        for name in dir(functions):
            if not name.startswith("_") and callable(function := getattr(functions, name)):
                if not isinstance(function, type):
                    function = _as_numpy_calls(name, function)
                autoray.register_function(_BACKEND, prefix + name, function)
    others: dict[str, Callable[..., Any]] = {
        "astype": _astype,
        "to_numpy": _to_numpy,
        "scipy.linalg.expm": xp.linalg.expm,
        "scipy.linalg.solve_triangular": xp.linalg.solve_triangular,
    }
    for name, function in others.items():
        autoray.register_function(_BACKEND, name, function)


_register()
