"""Running code once another package has been imported, whenever that happens."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def after_import(names: Iterable[str], then: Callable[[str], object]) -> None:
    """Call `then(name)` for each module that is loaded, and for each other when it has loaded."""
    awaited = set()
    for name in names:
        if sys.modules.get(name) is None:
            awaited.add(name)
        else:
            then(name)
    if awaited:
        sys.meta_path.insert(0, _Watcher(awaited, then))


class _Watcher:
    """A finder that lets the others find a module, and only follows its loading."""

    def __init__(self, awaited: set[str], then: Callable[[str], object]) -> None:
        self._awaited, self._then = awaited, then

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self._awaited:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if (spec := finder.find_spec(name, path, target)) is not None:
                if spec.loader is not None:
                    spec.loader = _Following(spec.loader, self._then)  # type: ignore[assignment]
                return spec
        return None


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
