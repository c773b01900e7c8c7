"""Sorts stay whole, since a backend has better ways than their decompositions."""

from tenferro_typed.primitives import ordering

from ..rules import register_batching

for _primitive in (ordering.argsort, ordering.sort, ordering.argtopk):
    register_batching(_primitive)
