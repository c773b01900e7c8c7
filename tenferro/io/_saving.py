"""`save`, which replaces a file whole or not at all."""

from __future__ import annotations

import os
from collections.abc import Mapping

from tenferro_typed.errors import FileFormatError, InvalidArgumentError
from tenferro_typed.host_buffers import host_memory
from tenferro_typed.node_types import SessionBound
from tenferro_typed.ops.host import host_array
from tenferro_typed.tensor_base import TensorBase
from tenferro_typed.trees import AnyTree

from . import _layout
from ._encoding import Encoder
from ._formats import NPY, SAFETENSORS, as_path, format_of
from ._replacing import replacing


def save(
    path: str | os.PathLike[str], tensors: AnyTree, *, metadata: Mapping[str, str] | None = None
) -> None:
    """Write a tree of host tensors, keys and plain values to a `.safetensors` or `.npz` file.

    A failure or a kill leaves the old file whole. A lone tensor is named by the file's stem. A
    `.npy` file holds one tensor, always named so, and no `metadata`.
    """
    target = as_path("save", path)
    file_format = format_of("save", target)
    if isinstance(tensors, TensorBase | SessionBound):
        tensors = {target.stem: tensors}
    texts = _checked_metadata({} if metadata is None else metadata)
    encoder = Encoder()
    try:
        entry = encoder.entry(tensors)
    except RecursionError:
        raise InvalidArgumentError("save: the tree contains itself, or is too deep") from None
    arrays = {name: host_array("save", x) for name, x in encoder.tensors.items()}
    lacking = {name: x for name, x in encoder.tensors.items() if x.dtype is file_format.lacks}
    # What a format can hold by itself is written with no layout.
    flat = [[name, ["tensor", name]] for name in arrays]
    is_flat = entry in (["dict", flat], ["OrderedDict", flat])
    needs_layout = not is_flat or lacking or (texts and file_format is not SAFETENSORS)
    if file_format is NPY and (needs_layout or len(arrays) != 1):
        raise FileFormatError(
            f"save: {target} holds one tensor, with no nesting, no metadata and no "
            f"{file_format.lacks}; use .safetensors or .npz"
        )
    with host_memory("save"), replacing(target) as draft:
        if needs_layout:
            arrays |= {
                name: _layout.converted(arrays[name], x.dtype) for name, x in lacking.items()
            }
            converted = {name: [x.dtype.__name__, x.shape] for name, x in lacking.items()}
            header, inside = (texts, {}) if file_format is SAFETENSORS else ({}, texts)
            texts = header | {_layout.NAME: _layout.Layout(entry, converted, inside).text()}
        file_format.write(draft, arrays, texts)


def _is_text(value: object) -> bool:
    return isinstance(value, str) and not any("\ud800" <= c <= "\udfff" for c in value)


def _checked_metadata(metadata: object) -> dict[str, str]:
    if not isinstance(metadata, Mapping) or not all(map(_is_text, [*metadata, *metadata.values()])):
        raise InvalidArgumentError(f"save: metadata must map text to text, got {metadata!r}")
    if _layout.NAME in metadata:
        raise InvalidArgumentError(f"save: {_layout.NAME!r} is reserved; rename that metadata")
    return dict(metadata)
