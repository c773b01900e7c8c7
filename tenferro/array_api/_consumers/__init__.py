"""Libraries that find an array's functions by its class, and so must be told of ours.

None is imported here. Each is told at once if it is loaded, and otherwise as soon as it loads.
"""

from __future__ import annotations

import importlib
import warnings

from .importing import after_import

# For each library's module, ours that registers with it.
_ADAPTERS = {"autoray": "for_autoray", "einops": "for_einops"}


def register() -> None:
    """Arrange for each library to know `Array`."""
    after_import(list(_ADAPTERS), _adapt)


def _adapt(name: str) -> None:
    try:
        importlib.import_module(f".{_ADAPTERS[name]}", __name__)
    except (ImportError, AttributeError) as error:
        # This runs inside the user's own import, which may have nothing to do with our arrays.
        warnings.warn(f"array_api: this {name} cannot take our arrays: {error}", stacklevel=1)
