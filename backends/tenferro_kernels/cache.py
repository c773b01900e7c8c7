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
    name = hashlib.sha256(key.encode()).hexdigest()

    def digest(code: bytes) -> bytes:
        return hashlib.sha256(name.encode() + code).digest()

    # Path.home raises RuntimeError for a user with no home.
    with contextlib.suppress(OSError, RuntimeError):
        stored = (_directory() / name).read_bytes()
        if stored[:_DIGEST_BYTES] == digest(stored[_DIGEST_BYTES:]):
            return stored[_DIGEST_BYTES:]
    code = build()
    with contextlib.suppress(OSError, RuntimeError):
        _write(_directory() / name, digest(code) + code)
    return code


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=path.parent)
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
