"""Running code once another package has been imported, whenever that happens."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from typing import Any


def after_import(names: Sequence[str], then: Callable[[str], object]) -> None:
    """Call `then(name)` for each package that is loaded, and for each other when it has loaded."""
    # The watcher goes first, so that it sees what another thread imports meanwhile.
    if not all(name in sys.modules for name in names):
        sys.meta_path.insert(0, _Watcher(set(names), then))
    for name in names:
        if sys.modules.get(name) is not None:
            then(name)


class _Watcher:
    """A finder that lets the others find a package, and only follows its loading."""

    def __init__(self, awaited: set[str], then: Callable[[str], object]) -> None:
        self._awaited, self._then = awaited, then

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self._awaited or name in sys.modules:
            return None
        # The search comes back here. Python holds its import lock, so no other thread does.
        self._awaited.remove(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._awaited.add(name)
        if spec is not None and spec.loader is not None:
            spec.loader = _Following(spec.loader, self._then)  # type: ignore[assignment]
        return spec


class _Following:
    """A loader that steps aside as the module runs, and calls `then` afterwards."""

    def __init__(self, loader: Any, then: Callable[[str], object]) -> None:
        self._loader, self._then = loader, then

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._then(module.__name__)
