"""The two factorisations that StableHLO has. Its matrices are the last two axes."""

from __future__ import annotations

from tenferro_typed.primitive import Call
from tenferro_typed.primitives import linalg as p
from tenferro_typed.primitives.matrices import hermitian_part
from tenferro_typed.tensor import Tensor

from .syntax import choice
from .writer import Rules, Writer


def _on_matrices(w: Writer, name: str, *operands: Tensor, **attributes: object) -> Tensor:
    rank = operands[0].ndim
    moved = [x.transpose((*range(2, rank), 0, 1), w) for x in operands]
    result = w.op(name, moved, moved[-1].spec, **attributes)
    return result.transpose((rank - 2, rank - 1, *range(rank - 2)), w)


def _cholesky(w: Writer, call: Call, a: Tensor) -> Tensor:
    # The op leaves the other triangle undefined.
    return _on_matrices(w, "cholesky", hermitian_part(a, w), lower="true").tril(w)


def _triangular_solve(w: Writer, call: Call, a: Tensor, b: Tensor) -> Tensor:
    flags = {name: str(call.params[name]).lower() for name in ("lower", "unit_diagonal")}
    transpose = choice("transpose", "ADJOINT" if call.params["adjoint"] else "NO_TRANSPOSE")
    return _on_matrices(
        w, "triangular_solve", a, b, left_side="true", transpose_a=transpose, **flags
    )


RULES: Rules = {p.cholesky: _cholesky, p.triangular_solve: _triangular_solve}
