"""Declarations that let a kernel written as text serve every float and complex dtype."""

from __future__ import annotations

from tenferro_typed.dtypes import DType, compute_dtype, real_dtype

from ..expr import named
from ..values import held_as
from .scalars import Scalars, c_type


def number_declarations(dtype: DType) -> str:
    """`Number`, which is `PARTS` of `Real`, and the functions `read` and `write` of a vector."""
    printer, real, (_, parts) = Scalars(), real_dtype(compute_dtype(dtype)), held_as(dtype)
    address = f"vector + {dtype.itemsize} * index"
    printer.do(f"typedef {c_type(real)} Real;")
    printer.do(f"constexpr int PARTS = {parts};")
    printer.do("struct alignas(PARTS * sizeof(Real)) Number { Real part[PARTS]; };")
    with printer.block("const auto read = [](const char* vector, i64 index)"):
        values = ", ".join(map(printer.value, printer.read_number(address, dtype)))
        printer.do(f"return Number{{{{{values}}}}};")
    printer.do(";")
    with printer.block("const auto write = [](char* vector, i64 index, Number x)"):
        printer.write_number(
            address, tuple(named(f"x.part[{n}]", real) for n in range(parts)), dtype
        )
    return printer.text() + ";\n"
