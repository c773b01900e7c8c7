"""Reading a file without holding its name, or using the position that threads and forks share."""

from __future__ import annotations

import io
import os
import sys
import threading
from pathlib import Path
from typing import IO, cast

_SEEKING = threading.Lock()


def _descriptor(path: str, flags: int) -> int:
    if sys.platform == "win32":
        import ctypes
        import msvcrt
        from ctypes import wintypes

        # As os.open does, but with FILE_SHARE_DELETE, which also permits a rename.
        generic_read, share_all, open_existing = 0x80000000, 7, 3
        word, pointer = wintypes.DWORD, wintypes.LPVOID
        create = ctypes.WinDLL("kernel32", use_last_error=True).CreateFileW
        create.argtypes = wintypes.LPCWSTR, word, word, pointer, word, word, pointer
        create.restype = ctypes.c_ssize_t
        handle = create(os.fspath(path), generic_read, share_all, None, open_existing, 0, None)
        if handle == -1:
            raise ctypes.WinError(ctypes.get_last_error())
        return msvcrt.open_osfhandle(handle, os.O_RDONLY | os.O_NOINHERIT)
    return os.open(path, flags)


def open_movable(path: Path) -> IO[bytes]:
    """Open a file to read, such that it can be renamed meanwhile on Windows too."""
    return open(path, "rb", buffering=0, opener=_descriptor)


def _read_at(file: IO[bytes], size: int, position: int) -> bytes:
    if hasattr(os, "pread"):
        return os.pread(file.fileno(), size, position)
    # Windows has no pread, but no fork either, so only threads share the position.
    with _SEEKING:
        file.seek(position)
        return file.read(size)


class _PrivateStream(io.RawIOBase):
    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._position = file, 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        if whence != os.SEEK_SET:
            offset += self._position if whence == os.SEEK_CUR else self._size()
        if offset < 0:
            raise OSError("the position is before the start of the file")
        self._position = offset
        return offset

    def read(self, size: int = -1, /) -> bytes:
        # A damaged header may ask for any amount.
        left = max(self._size() - self._position, 0)
        data = _read_at(self._file, left if size < 0 else min(size, left), self._position)
        self._position += len(data)
        return data

    def _size(self) -> int:
        return os.fstat(self._file.fileno()).st_size


def private_stream(file: IO[bytes]) -> IO[bytes]:
    """A stream over an open file, from its start, with a position of its own."""
    return cast("IO[bytes]", _PrivateStream(file))
