"""Mistakes with compiled functions."""

# The variables are declared and never assigned, since this file is only checked.
# ruff: noqa: F821

from collections.abc import Callable

import tenferro as tn
from tenferro import BackendSession, TypedTensor

s: BackendSession
x: TypedTensor[tn.float32]
wide: TypedTensor[tn.float64]
layer: Callable[[TypedTensor[tn.float32], BackendSession], TypedTensor[tn.float32]]


class Model:
    @tn.compile
    def run(
        self, x: TypedTensor[tn.float32], s: BackendSession, *, scale: float = 1
    ) -> TypedTensor[tn.float32]:
        return x.mul(scale, s)


def calls() -> None:
    tn.compile(x)
    tn.compile(layer)(x)
    tn.compile(layer)(wide, s)
    tn.compile(layer)(x, s).add(wide, s)
    tn.compile(layer).explain(wide, s)
    tn.ad.grad(tn.compile(layer))(wide, s)
    Model().run(wide, s)
    Model().run(x, s, scale="2")
    Model().run(x, s, shift=2)
