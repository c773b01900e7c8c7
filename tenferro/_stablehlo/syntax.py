"""How MLIR spells types, literals and attributes."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from tenferro_typed import dtypes
from tenferro_typed.dtypes import DType
from tenferro_typed.spec import TensorSpec
from tenferro_typed.values import Array

_ELEMENTS: dict[DType, str] = {
    dtypes.bool_: "i1",
    **{dtype: f"i{8 * dtype.itemsize}" for dtype in dtypes.SIGNED},
    **{dtype: f"ui{8 * dtype.itemsize}" for dtype in dtypes.UNSIGNED},
    dtypes.float16: "f16",
    dtypes.bfloat16: "bf16",
    dtypes.float32: "f32",
    dtypes.float64: "f64",
    dtypes.complex64: "complex<f32>",
    dtypes.complex128: "complex<f64>",
}


def tensor_type(spec: TensorSpec) -> str:
    """As in `tensor<2x3xf32>`."""
    return f"tensor<{'x'.join([*map(str, spec.shape), _ELEMENTS[spec.dtype]])}>"


def quoted(text: str) -> str:
    """A string literal, in which every byte that could end it or its line is escaped."""
    escaped = (
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:02X}"
        for byte in text.encode(errors="backslashreplace")
    )
    return f'"{"".join(escaped)}"'


def dense(values: Array) -> str:
    """An exact literal. Bools must have rank 0, since MLIR's versions pack them differently."""
    if values.size == 0:
        return "dense<>"
    if values.ndim == 0 and values.dtype.kind in "biu":
        return f"dense<{str(values.item()).lower()}>"
    if values.ndim == 0 and values.dtype.kind != "c" and np.isfinite(value := float(values)):
        return f"dense<{np.format_float_scientific(value, trim='0')}>"
    return f'dense<"0x{values.ravel().tobytes().hex()}">'


def integers(values: Iterable[int]) -> str:
    """An attribute that lists integers."""
    listed = ", ".join(map(str, values))
    return f"array<i64: {listed}>" if listed else "array<i64>"


def choice(kind: str, name: str) -> str:
    """An attribute that is a member of one of StableHLO's enumerations."""
    return f"#stablehlo<{kind} {name}>"


def dimension_numbers(kind: str, **fields: int | Iterable[int]) -> str:
    """The attribute that says what each axis of a product, gather or scatter is for."""
    values = {name: v if isinstance(v, int) else list(v) for name, v in fields.items()}
    listed = ", ".join(f"{name} = {value}" for name, value in values.items() if value != [])
    return f"#stablehlo.{kind}<{listed}>"
