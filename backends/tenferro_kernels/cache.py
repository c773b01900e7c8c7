"""Object code on disk. A damaged or unwritable cache costs only time."""

from __future__ import annotations

import contextlib
import hashlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

_DIGEST_BYTES = hashlib.sha256().digest_size


def _directory() -> Path:
    if chosen := os.environ.get("TENFERRO_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "tenferro")


def cached(key: str, build: Callable[[], bytes]) -> bytes:
    """What `build` gives. `key` must hold everything that the answer depends on."""
    if (code := stored(key)) is None:
        store(key, code := build())
    return code


def stored(key: str) -> bytes | None:
    """What was stored under a key, unless it is gone or damaged."""
    name = _name(key)
    # Path.home raises RuntimeError for a user with no home.
    with contextlib.suppress(OSError, RuntimeError):
        content = (_directory() / name).read_bytes()
        if content[:_DIGEST_BYTES] == _digest(name, content[_DIGEST_BYTES:]):
            return content[_DIGEST_BYTES:]
    return None


def store(key: str, code: bytes) -> None:
    """Keep some code for later processes, if the cache can be written."""
    name = _name(key)
    with contextlib.suppress(OSError, RuntimeError):
        _write(_directory() / name, _digest(name, code) + code)


def _name(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()


def _digest(name: str, code: bytes) -> bytes:
    return hashlib.sha256(name.encode() + code).digest()


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=path.parent)
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
