"""Pausing Python's cycle collector while a program is built.

A program is many small objects that all survive. The collector would walk them again each time
their number grew by a quarter, for a third of the time of a long trace, and free nothing.
"""

from __future__ import annotations

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

_paused = False


@contextmanager
def collector_paused() -> Iterator[None]:
    """A block in which cycles are not collected. Blocks may nest, or overlap in threads."""
    global _paused
    if not gc.isenabled():
        yield
        return
    try:
        _paused = True
        gc.disable()
        yield
    finally:
        _paused = False
        gc.enable()


def _resume_in_child() -> None:
    # The thread that would end the pause may not have been copied.
    if _paused:
        gc.enable()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_resume_in_child)
