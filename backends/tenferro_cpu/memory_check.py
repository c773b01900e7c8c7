"""LLVM and OpenBLAS end the process when an allocation fails, so we look for room before them."""

from __future__ import annotations

import mmap

from .pool import making_way

BLAS_BYTES = 80 << 20
"""More than the buffers and stack that OpenBLAS takes when it first does a job."""


def check_memory(library: str, size: int) -> None:
    """Raise `MemoryError` unless the process may map `size` more bytes. Pools make way."""
    making_way(_try_mapping, library, size)


def has_room(size: int) -> bool:
    """Whether the process may map `size` more bytes, with the pools as they are."""
    try:
        mmap.mmap(-1, size, access=mmap.ACCESS_COPY).close()
    except OSError:
        return False
    return True


def _try_mapping(library: str, size: int) -> None:
    if not has_room(size):
        raise MemoryError(f"no room for the {size >> 20} MiB that {library} may need")
