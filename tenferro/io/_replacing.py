"""Putting a new file in the place of an old one, so that one of them is always whole."""

from __future__ import annotations

import errno
import glob
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_LOCKS_OPEN_FILES = sys.platform == "win32"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A new file to fill, which then takes the place and permissions of `path`."""
    target = path.resolve()
    draft = target.with_name(f".tenferro-{os.urandom(8).hex()}.tmp")
    try:
        draft.touch(exist_ok=False)
        try:
            mode = stat.S_IMODE((target if target.exists() else draft).stat().st_mode)
            draft.chmod(0o600)
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            draft.chmod(mode)
            _move_over(draft, target)
        finally:
            with suppress(OSError):
                draft.chmod(0o600)  # Windows deletes no read-only file.
            draft.unlink(missing_ok=True)
    except OSError as error:
        # The same kind of OSError, about the caller's file rather than the draft.
        if error.errno is None:
            raise OSError(f"save: cannot write {path}: {error}") from error
        raise OSError(error.errno, f"save: {error.strerror}", str(path)) from error


def _move_over(draft: Path, target: Path) -> None:
    try:
        draft.replace(target)
    except PermissionError:
        if not (_LOCKS_OPEN_FILES and target.is_file() and os.access(target, os.W_OK)):
            raise
        _move_past_readers(draft, target)
    if _LOCKS_OPEN_FILES:
        _remove_set_aside(target)


def _move_past_readers(draft: Path, target: Path) -> None:
    """Windows replaces no open file, but renames one whose readers allow that, as ours do."""
    aside = target.with_name(f".{target.name}.{os.urandom(4).hex()}.old")
    try:
        target.rename(aside)
    except PermissionError as error:
        raise PermissionError(
            errno.EACCES,
            "the old file is in use, as by another program or an np.memmap, and is left as it "
            "was; close it, or save under another name",
        ) from error
    try:
        draft.replace(target)
    except BaseException:
        aside.rename(target)
        raise


def _remove_set_aside(target: Path) -> None:
    """One that is still mapped may refuse to go, and waits for the next save."""
    for old in target.parent.glob(f".{glob.escape(target.name)}.{'[0-9a-f]' * 8}.old"):
        with suppress(OSError):
            old.unlink()
