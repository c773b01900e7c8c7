"""Sorts and searches stay whole, since a backend has better ways than their decompositions."""

from __future__ import annotations

import functools

from tenferro_typed.primitive import Primitive
from tenferro_typed.primitives import ordering, searching
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor

from .. import batching
from ..rules import Batch, register_batching


def _search(
    primitive: Primitive,
    table: int,
    s: BackendSession,
    batch: Batch,
    *operands: Tensor,
    **params: object,
) -> Tensor:
    """One search serves all examples if they share the operand at `table`."""
    if not batch.mapped[table]:
        return s.apply(primitive, *operands, **params)

    def in_steps(inner: BackendSession, *examples: Tensor) -> list[Tensor]:
        assert primitive.decomposition is not None
        return [primitive.decomposition(inner, *examples, **params)]

    return batching.run_batched(in_steps, operands, batch.mapped, batch.size, s)[0]


for _primitive in (ordering.argsort, ordering.sort, ordering.argtopk):
    register_batching(_primitive)
for _primitive, _table in ((searching.searchsorted, 0), (searching.isin, 1)):
    register_batching(_primitive, functools.partial(_search, _primitive, _table))
