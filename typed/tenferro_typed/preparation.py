"""The time that each thread spends getting ready to run ops."""

from __future__ import annotations

import threading
from contextlib import ContextDecorator
from time import perf_counter
from typing import NamedTuple


class PreparationTime(NamedTuple):
    """Seconds of work whose outcome is cached, and which a repeated call is spared."""

    planning: float = 0.0
    """Tracing and fusing functions, ordering contractions, and choosing and linking kernels."""
    compiling: float = 0.0
    """Making machine code, or loading it from the cache on disk."""


class _Clock(threading.local):
    """Charges time to the innermost phase that is running."""

    def __init__(self) -> None:
        self.seconds = [0.0, 0.0]
        self.running: list[int] = []
        self.since = 0.0

    def tick(self) -> None:
        now = perf_counter()
        if self.running:
            self.seconds[self.running[-1]] += now - self.since
        self.since = now


_clock = _Clock()


class _Phase(ContextDecorator):
    """A block, or a decorated function, whose time counts toward a field of `PreparationTime`."""

    def __init__(self, field: str) -> None:
        self._index = PreparationTime._fields.index(field)

    def __enter__(self) -> None:
        _clock.tick()
        _clock.running.append(self._index)

    def __exit__(self, *exception: object) -> None:
        _clock.tick()
        _clock.running.pop()


planning, compiling = _Phase("planning"), _Phase("compiling")


def preparation_time() -> PreparationTime:
    """The seconds that this thread has spent planning and compiling, on any session."""
    _clock.tick()
    return PreparationTime(*_clock.seconds)
