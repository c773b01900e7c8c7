"""Sharing calls of LLVM among threads that last no longer than the calls do."""

from __future__ import annotations

import collections
import contextlib
import threading
from collections.abc import Callable, Iterable

from tenferro_typed.collector import collector_paused


def side_by_side(
    build: Callable[[str], bytes], texts: Iterable[str], threads: int
) -> dict[str, bytes]:
    """What `build` gives for each text, longest first. The caller is one of the threads."""
    waiting = collections.deque(sorted(texts, key=len))
    built: dict[str, bytes] = {}
    errors: list[Exception] = []

    def work() -> None:
        while not errors:
            try:
                text = waiting.pop()
            except IndexError:
                return
            try:
                built[text] = build(text)
            except Exception as error:
                errors.append(error)

    helpers = [threading.Thread(target=work, name="tenferro compiler") for _ in range(1, threads)]
    # A finalizer that ran on a helper might wait for a lock that the caller holds.
    with collector_paused():
        try:
            # The system may have no thread to give, and Python gives none while it exits.
            with contextlib.suppress(RuntimeError):
                for helper in helpers:
                    helper.start()
            work()
        finally:
            waiting.clear()
            for helper in filter(threading.Thread.is_alive, helpers):
                helper.join()
    if errors:
        raise errors[0]
    return built
