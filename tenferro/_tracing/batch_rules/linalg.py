"""Batch axes trail in linear algebra, so a further one changes nothing."""

from tenferro_typed.primitive import Primitive
from tenferro_typed.primitives import linalg

from ..rules import register_batching

# The composites stay whole too, since they have kernels and derivatives of their own.
for _primitive in vars(linalg).values():
    if isinstance(_primitive, Primitive):
        register_batching(_primitive)
