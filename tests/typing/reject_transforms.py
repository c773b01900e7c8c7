"""Mistakes with `vmap`, `make_program` and the operators of `EagerTensor`."""

# The variables are declared and never assigned, since this file is only checked.
# ruff: noqa: F821, B015, B018
# pyright: reportUnusedExpression=false

import tenferro as tn
from tenferro import BackendSession, EagerTensor, TypedTensor

s: BackendSession
plain: TypedTensor[tn.float32]
wide: TypedTensor[tn.float64]
x: EagerTensor[tn.float32]
d: EagerTensor[tn.float64]
i: EagerTensor[tn.int32]
m: EagerTensor[tn.bool_]
z: EagerTensor[tn.complex64]


class Model:
    @staticmethod
    def run(x: TypedTensor[tn.float32], s: BackendSession) -> TypedTensor[tn.float32]:
        return x


def transforms() -> None:
    tn.vmap(Model.run)(plain)
    tn.vmap(Model.run)(wide, s)
    tn.vmap(Model.run)(plain, s).add(wide, s)
    tn.make_program(Model.run, plain)(wide, s)
    tn.make_program(Model.run, plain)(x, s)


def operators() -> None:
    x + d
    x + EagerTensor(wide, s)
    x @ d
    x @ 2
    x < d
    i / i
    2 / i
    z < z
    z % 2
    m + m
    -m
    ~x
    x & x
    x[0.5]
    x[x]
    x[0] = d
    x.add_(d)
    x.grad = d
    x.backward(d)
    x.exp(s)
    plain.add(x, s)
    EagerTensor(x, s)
    EagerTensor.stack([x, d], 0)
