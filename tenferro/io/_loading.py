"""`load`, and the lazy mapping that it gives."""

from __future__ import annotations

import os
import weakref
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any, Self, TypeVar, overload

import numpy as np

from tenferro_typed.dtypes import bool_, dtype_from_numpy
from tenferro_typed.errors import (
    FileFormatError,
    InvalidArgumentError,
    MissingTensorError,
    ValidationError,
)
from tenferro_typed.host_buffers import host_memory
from tenferro_typed.node_types import SessionBound
from tenferro_typed.tensor import Tensor, TypedTensor, host_tensor
from tenferro_typed.values import Array

from . import _layout
from ._decoding import Decoder
from ._formats import as_path, check_downloaded, format_of
from ._shards import INDEX_SUFFIX, open_sharded

_NAMES_SHOWN = 5
_Default = TypeVar("_Default")
_Tree = TypeVar("_Tree")


class TensorFile(Mapping[str, Tensor]):
    """The tensors of a file, each read when it is looked up. `load` makes one.

    It keeps the file open until it is closed or dropped, so it goes on reading the same tensors
    after `save` has replaced the file. Tensors outlive it.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = as_path("load", path)
        suffix = self._path.suffix.lower()
        is_index = suffix == INDEX_SUFFIX
        open_contents = open_sharded if is_index else format_of("load", self._path).open
        # A missing or unreadable file gets Python's own OSError, whatever the format.
        self._path.open("rb").close()
        source = f"{self._path} as {'an index of shards' if is_index else suffix}"
        with _reading(source), ExitStack() as opened:
            check_downloaded(self._path)
            self._contents = open_contents(self._path, opened)
            self._names = dict.fromkeys(self._contents.names)
            if self._contents.layout is None:
                flat = [[name, ["tensor", name]] for name in self._names]
                self._layout = _layout.Layout(["dict", flat], {}, {})
            else:
                self._layout = _layout.parse(self._contents.layout)
            self._release = weakref.finalize(self, opened.pop_all().close)

    @property
    def metadata(self) -> dict[str, str]:
        """The text that was saved as metadata, or that another program put in the header."""
        return {**(self._contents.metadata or {}), **self._layout.metadata}

    @overload
    def tree(self, *, like: None = None) -> Any: ...
    @overload
    def tree(self, *, like: _Tree) -> _Tree: ...
    def tree(self, *, like: object = None) -> object:
        """The whole tree that was saved, on the host. A file of named tensors gives a dict.

        Dataclasses, named tuples and static values that are not data come from the template
        `like`. It must match in nesting and dtypes, but shapes and the lengths of lists may differ.
        """
        if isinstance(like, TypedTensor | SessionBound) and len(self) == 1:
            (name,) = self
            return self.tree(like={name: like})[name]
        decoder = Decoder(str(self._path), self)
        with _reading(f"the tree in {self._path}", ValidationError):
            tree = decoder.value(self._layout.tree, like)
            if decoder.unread:
                raise ValueError(
                    f"its layout is damaged: it has no place for {min(decoder.unread)!r}"
                )
        return tree

    def __getitem__(self, name: str) -> Tensor:
        if name not in self:
            raise self._missing(name)
        if not self._release.alive:
            raise InvalidArgumentError(f"load: {self._path} is closed; read {name!r} before that")
        with _reading(f"{name!r} from {self._path}"):
            array = self._contents.read(name)
            if name in self._layout.converted:
                array = _layout.restored(array, *self._layout.converted[name])
            return _tensor(array).with_name(name)

    @overload
    def get(self, key: str) -> Tensor | None: ...
    @overload
    def get(self, key: str, default: _Default) -> Tensor | _Default: ...
    def get(self, key: str, default: object = None) -> object:
        """The tensor of that name, or `default` if the file has none."""
        # The inherited method would search for near names, for an error that it then drops.
        return self[key] if key in self else default  # noqa: SIM401

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return f"<TensorFile {self._path}: {self._listing()}>"

    def close(self) -> None:
        """Let go of the file. Tensors already read stay valid."""
        self._release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _listing(self) -> str:
        shown = ", ".join(map(repr, self._contents.names[:_NAMES_SHOWN])) or "no tensors"
        return shown + (f" and {len(self) - _NAMES_SHOWN} more" if len(self) > _NAMES_SHOWN else "")

    def _missing(self, name: object) -> MissingTensorError:
        from difflib import get_close_matches

        near = " or ".join(map(repr, get_close_matches(str(name), self._names)))
        hint = f"did you mean {near}?" if near else f"it holds {self._listing()}"
        return MissingTensorError(f"load: {self._path} has no tensor {name!r}; {hint}")


def load(path: str | os.PathLike[str]) -> TensorFile:
    """Open a `.safetensors`, `.npz` or `.npy` file as a lazy mapping of names to host tensors.

    A `model.safetensors.index.json` opens the shards that it lists, which must be in its folder.
    A tensor has the value at each index that NumPy or PyTorch would see, in the file's own layout.
    A `.npy` file has one entry, named by its stem; from 64 MiB up it is mapped, and must not be
    overwritten in place while the tensor lives. Nothing is ever unpickled or imported.
    """
    return TensorFile(path)


@contextmanager
def _reading(what: str, passed: type[Exception] = FileFormatError) -> Iterator[None]:
    with host_memory("load"):
        try:
            yield
        except (MemoryError, FileFormatError, passed):
            raise
        except Exception as error:
            # Damage surfaces as a dozen unrelated types, from zlib's to the tokenizer's.
            raise FileFormatError(f"load: cannot read {what}: {error}") from error


def _tensor(array: Array) -> Tensor:
    dtype = dtype_from_numpy("its dtype", array.dtype)
    if not array.dtype.isnative:
        array = array.byteswap(inplace=True)
    elif dtype is bool_:
        # A byte above 1 must not reach a kernel as a bool.
        raw = array.view(np.uint8)
        np.minimum(raw, 1, out=raw)
    return host_tensor(array.view(dtype.numpy), dtype)
