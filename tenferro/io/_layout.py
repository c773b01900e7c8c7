"""The layout: a JSON text, kept beside a file's tensors, of all that its format cannot hold.

    {"version": 1, "tree": entry, "converted": {name: [dtype, shape]}, "metadata": {name: text}}

`_encoding.py` defines an entry. `converted` lists the tensors whose dtype the format lacks.
"""

from __future__ import annotations

import json
from typing import Any, NamedTuple

import numpy as np

from tenferro_typed.dtypes import DType, bfloat16, complex128
from tenferro_typed.values import Array

VERSION = 1
NAME = "tenferro.layout"
"""Its key in the metadata of a safetensors file, and its member in an `.npz` file."""
_MAX_RANK = 64


class Layout(NamedTuple):
    """A file's layout, less its version."""

    tree: Any
    converted: dict[str, Any]
    metadata: dict[str, str]

    def text(self) -> str:
        """The JSON, in ASCII."""
        return json.dumps({"version": VERSION, **self._asdict()}, allow_nan=False)


def parse(text: str | bytes) -> Layout:
    """The layout in a text, of which the tree is checked only as it is read."""
    try:
        fields = json.loads(text)
        version = fields.pop("version")
        if type(version) is not int or version < 1:
            raise ValueError(f"the version is {version!r}")
        if version == VERSION:
            layout = Layout(**fields)
            if not all(type(value) is str for value in layout.metadata.values()):
                raise ValueError("the metadata is not text")
            return layout._replace(converted=dict(layout.converted.items()))
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise ValueError(f"its layout is damaged: {error!r}") from error
    raise ValueError(
        f"its layout has version {version}, and this tenferro reads up to {VERSION}; upgrade it"
    )


def converted(array: Array, dtype: DType) -> Array:
    """The same values in a dtype that every format has: float32, or pairs of float64."""
    if dtype is bfloat16:
        return array.astype(np.float32)
    shape = array.shape if array.ndim < _MAX_RANK else (array.size,)
    return np.asarray(array, order="C").reshape(-1).view(np.float64).reshape(*shape, 2)


def restored(array: Array, dtype: str, shape: list[int]) -> Array:
    """The inverse of `converted`."""
    if dtype == bfloat16.__name__ and array.dtype == np.float32:
        return array.astype(bfloat16.numpy).reshape(shape)
    if dtype == complex128.__name__ and array.dtype == np.float64:
        return array.reshape(-1).view(np.complex128).reshape(shape)
    raise ValueError(f"its layout is damaged: {array.dtype} does not hold {dtype}")
