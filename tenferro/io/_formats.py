"""Each file format, through its own library. The libraries load on first use."""

from __future__ import annotations

import functools
import math
import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from tenferro_typed.dtypes import DType, bfloat16, complex128, dtype_from_numpy
from tenferro_typed.errors import FileFormatError, InvalidArgumentError
from tenferro_typed.values import Array

from . import _layout
from ._streams import open_movable, private_stream

# A smaller .npy file is read instead, so that nothing done to the file can reach the tensor.
MAP_FROM_BYTES = 64 << 20
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"


class Contents(NamedTuple):
    """An open file: its names in stored order, and how to read the array of one."""

    names: list[str]
    read: Callable[[str], Array]
    metadata: Mapping[str, str] | None = None
    layout: str | bytes | None = None


class Format(NamedTuple):
    """How to open and write one kind of file. `open` leaves its handles on the stack."""

    suffix: str
    open: Callable[[Path, ExitStack], Contents]
    write: Callable[[Path, dict[str, Array], dict[str, str]], None]
    """Takes the arrays, and texts by name: the layout, or any metadata if it is safetensors."""
    lacks: DType


def check_downloaded(path: Path) -> None:
    """Refuse the text that a clone without Git LFS has in the place of a large file."""
    with open_movable(path) as file:
        if file.read(len(_LFS_POINTER)) == _LFS_POINTER:
            raise ValueError("it is a Git LFS pointer, with no data; run `git lfs pull` to get it")


def _open_safetensors(path: Path, handles: ExitStack) -> Contents:
    import safetensors

    # Reading gives aligned memory of the tensor's own; a mapping would double the peak.
    library: Any = safetensors
    file = handles.enter_context(library.safe_open(path, "numpy", backend="pread"))

    def read(name: str) -> Array:
        stored = file.get_slice(name).get_dtype()
        if stored.startswith(("F4", "F6_", "F8_")):
            raise ValueError(f"its dtype is {stored}, which tenferro lacks")
        array: Array = file.get_tensor(name)
        return array

    metadata = file.metadata() or {}
    layout = metadata.pop(_layout.NAME, None)
    return Contents(file.offset_keys(), read, metadata, layout)


def _write_safetensors(path: Path, arrays: dict[str, Array], texts: dict[str, str]) -> None:
    from safetensors import SafetensorError
    from safetensors.numpy import save_file

    # The library writes the memory as it lies, so any other order would be scrambled.
    row_major = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    try:
        save_file(row_major, path, texts or None)
    except SafetensorError as error:
        raise OSError(str(error)) from error


class _NpyHeader(NamedTuple):
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype[Any]


def _npy_header(stream: IO[bytes], file_bytes: int) -> _NpyHeader:
    """The header, checked against the file's size before anything is allocated for it."""
    npy = np.lib.format
    major, _ = npy.read_magic(stream)
    header = _NpyHeader(
        *(npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0)(stream)
    )
    if header.dtype.hasobject:
        raise ValueError("it holds pickled Python objects, which are never loaded")
    if header.dtype == np.dtype("V2"):
        raise ValueError(
            "its elements are two bytes of no stated type, which is how NumPy saves bfloat16; if "
            "they are that, give array.view(ml_dtypes.bfloat16) to TypedTensor.from_numpy"
        )
    dtype_from_numpy("its dtype", header.dtype)
    if min(header.shape, default=0) < 0:
        raise ValueError(f"its shape {header.shape} has a negative extent")
    needed, held = math.prod(header.shape) * header.dtype.itemsize, file_bytes - stream.tell()
    if held < needed:
        raise ValueError(f"it is truncated: shape {header.shape} needs {needed} bytes, not {held}")
    return header


def _read_npy(stream: IO[bytes]) -> Array:
    stream.seek(0)
    return np.lib.format.read_array(stream, allow_pickle=False)


def _open_npy(path: Path, handles: ExitStack) -> Contents:
    file = handles.enter_context(open_movable(path))
    stream, file_bytes = private_stream(file), os.fstat(file.fileno()).st_size
    shape, fortran_order, dtype = _npy_header(stream, file_bytes)
    offset = stream.tell()

    def read(name: str) -> Array:
        if file_bytes < MAP_FROM_BYTES or not dtype.isnative or dtype == np.bool_:
            return _read_npy(private_stream(file))
        mapped = np.memmap(file, dtype, "r", offset, shape, "F" if fortran_order else "C")
        return np.asarray(mapped)

    return Contents([path.stem], read)


def _write_array(stream: IO[bytes], array: Array) -> None:
    # NumPy writes a strided view one element at a time, and not at all above rank 32.
    compact = array if array.flags.c_contiguous else np.asarray(array, order="F")
    np.lib.format.write_array(stream, compact, allow_pickle=False)


def _write_npy(path: Path, arrays: dict[str, Array], texts: object) -> None:
    (array,) = arrays.values()
    with path.open("wb") as stream:
        _write_array(stream, array)


def _open_npz(path: Path, handles: ExitStack) -> Contents:
    import zipfile

    file = handles.enter_context(open_movable(path))

    # An archive has a lock, which a fork may copy while another thread holds it.
    @functools.cache
    def archive_of(process: int) -> zipfile.ZipFile:
        return zipfile.ZipFile(private_stream(file))

    archive = archive_of(os.getpid())
    members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
    if members and not any(name.endswith(".npy") for name in archive.namelist()):
        raise ValueError("it is a zip archive with no .npy member")

    def read(name: str) -> Array:
        with archive_of(os.getpid()).open(members[name]) as stream:
            _npy_header(stream, members[name].file_size)
            return _read_npy(stream)

    layout = read(_layout.NAME).tobytes() if _layout.NAME in members else None
    return Contents([name for name in members if name != _layout.NAME], read, None, layout)


def _write_npz(path: Path, arrays: dict[str, Array], texts: dict[str, str]) -> None:
    import zipfile

    arrays = arrays | {name: np.frombuffer(text.encode(), np.uint8) for name, text in texts.items()}
    # np.savez takes names as keywords, so it cannot store one called "file".
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as stream:
                _write_array(stream, array)


SAFETENSORS = Format(".safetensors", _open_safetensors, _write_safetensors, complex128)
NPZ = Format(".npz", _open_npz, _write_npz, bfloat16)
NPY = Format(".npy", _open_npy, _write_npy, bfloat16)


def as_path(op: str, path: str | os.PathLike[str]) -> Path:
    """The caller's path, checked."""
    if not isinstance(path, str | os.PathLike):
        raise InvalidArgumentError(f"{op}: expected a path, got {type(path).__name__}")
    return Path(path)


def format_of(op: str, path: Path) -> Format:
    """The format that a path's suffix names."""
    for known in (SAFETENSORS, NPZ, NPY):
        if path.suffix.lower() == known.suffix:
            return known
    index = ", or be a model.safetensors.index.json" * (op == "load")
    raise FileFormatError(f"{op}: {path} must end in .safetensors, .npz or .npy{index}")
