"""`save`, which replaces a file whole or not at all."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from tenferro_typed.dtypes import Scalar
from tenferro_typed.errors import FileFormatError, InvalidArgumentError
from tenferro_typed.host_buffers import host_memory
from tenferro_typed.ops.dispatch import tensor_argument
from tenferro_typed.ops.host import host_array
from tenferro_typed.tensor_base import TensorBase
from tenferro_typed.values import Array

from ._formats import NPY, SAFETENSORS, Format, locate


def save(
    path: str | os.PathLike[str],
    tensors: Mapping[str, TensorBase[Scalar]] | TensorBase[Scalar],
    *,
    metadata: Mapping[str, str] | None = None,
) -> None:
    """Write host tensors to a `.safetensors`, `.npz` or `.npy` file.

    A failure or a kill leaves the old file whole. A lone tensor is named by the file's stem, as
    the one entry of a `.npy` file always is. Only safetensors holds `metadata`.
    """
    target, file_format = locate("save", path)
    if isinstance(tensors, TensorBase):
        tensors = {target.stem: tensors}
    if not isinstance(tensors, Mapping):
        raise InvalidArgumentError(
            f"save: expected a tensor or a mapping of tensors, got {type(tensors).__name__}"
        )
    if file_format is NPY and len(tensors) != 1:
        raise FileFormatError(f"save: {target} holds one tensor, not {len(tensors)}; use .npz")
    if metadata is not None:
        _check_metadata(metadata, target, file_format)
    arrays = {name: _storable(name, x, target, file_format) for name, x in tensors.items()}
    with host_memory("save"), _replacing(target) as draft:
        file_format.write(draft, arrays, dict(metadata) if metadata else None)


def _is_text(value: object) -> bool:
    return isinstance(value, str) and not any("\ud800" <= c <= "\udfff" for c in value)


def _check_metadata(metadata: object, target: Path, file_format: Format) -> None:
    if not isinstance(metadata, Mapping) or not all(map(_is_text, [*metadata, *metadata.values()])):
        raise InvalidArgumentError(f"save: metadata must map text to text, got {metadata!r}")
    if metadata and file_format is not SAFETENSORS:
        raise FileFormatError(f"save: {target} cannot hold metadata; use .safetensors")


def _storable(name: str, x: TensorBase[Scalar], target: Path, file_format: Format) -> Array:
    if not _is_text(name):
        raise InvalidArgumentError(f"save: a tensor's name must be text, got {name!r}")
    if name == "__metadata__" if file_format is SAFETENSORS else "\0" in name:
        raise FileFormatError(f"save: {target} cannot hold the name {name!r}; choose another")
    array = host_array("save", tensor_argument("save", x))
    if x.dtype is file_format.lacks:
        raise FileFormatError(
            f"save: {target} cannot hold {name!r}, since {file_format.suffix} has no {x.dtype}; "
            f"use {file_format.instead}"
        )
    return array


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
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
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        # The same kind of OSError, about the caller's file rather than the draft.
        if error.errno is None:
            raise OSError(f"save: cannot write {path}: {error}") from error
        raise OSError(error.errno, f"save: {error.strerror}", str(path)) from error
