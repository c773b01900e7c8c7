"""Correct programs with named axes. No checker may complain."""

from dataclasses import dataclass
from typing import TypeAlias, TypeVar

import tenferro as tn
from tenferro import BackendSession as S
from tenferro import TypedTensor, float64
from tenferro.named import Along, Axis, Named, axes

F = TypeVar("F", bound=tn.Floating)
E = TypeVar("E", bound=tn.Inexact)
A = TypeVar("A", bound=Axis)
Rest = TypeVar("Rest", bound=Axis)


# fmt: off
class Batch(Axis): ...
class Seq(Axis): ...
class Key(Axis): ...
class Embed(Axis): ...
class Head(Axis): ...
class Dim(Axis): ...
class Hidden(Axis): ...
class Out(Axis): ...
class L(Axis): ...
class P(Axis): ...
class R(Axis): ...
class Lb(Axis): ...
class Pb(Axis): ...
class Rb(Axis): ...
class Wl(Axis): ...
class Wr(Axis): ...
class P2(Axis): ...
class Bond(Axis): ...
# fmt: on


Projection: TypeAlias = Named[F, Embed | Head | Dim]
Site: TypeAlias = Named[E, L | P | R]
Env: TypeAlias = Named[E, L | Wl | Lb]


def attention(
    x: Named[F, Batch | Seq | Embed], w: list[Projection[F]], bias: Named[F, Seq | Key], s: S
) -> Named[F, Batch | Seq | Embed]:
    memory = axes(Seq).of(x).to(Key).rename()
    q = axes(Embed).between(x, w[0]).contract(s)
    k = axes(Embed).between(memory, w[1]).contract(s)
    v = axes(Embed).between(memory, w[2]).contract(s)
    weights = axes(Key).of(axes(Dim).between(q, k).contract(s).add(bias, s)).softmax(s)
    heads = axes(Key).between(weights, v).contract(s)
    return x.add(axes(Head, Dim).between(heads, w[3]).contract(s), s)


@dataclass
class Mlp:
    w1: Named[float64, Embed | Hidden]
    b1: Named[float64, Hidden]
    w2: Named[float64, Hidden | Out]


def forward(p: Mlp, x: Named[float64, Embed | Rest], s: S) -> Named[float64, Out | Rest]:
    hidden = axes(Embed).between(x, p.w1).contract(s).add(p.b1, s).tanh(s)
    return axes(Hidden).between(hidden, p.w2).contract(s)


def loss(
    p: Mlp, x: Named[float64, Batch | Embed], y: Named[float64, Batch | Out], s: S
) -> TypedTensor[float64]:
    return axes(Batch, Out).of(forward(p, x, s).sub(y, s).square(s)).mean(s).scalar()


def grow(env: Env[E], ket: Site[E], w: Named[E, Wl | P | Pb | Wr], s: S) -> Env[E]:
    bra = axes(L, P, R).of(ket.conj(s)).to(Lb, Pb, Rb).rename()
    with_ket = axes(L).between(env, ket).contract(s)
    with_mpo = axes(Wl, P).between(with_ket, w).contract(s)
    grown = axes(Lb, Pb).between(with_mpo, bra).contract(s)
    return axes(R, Wr, Rb).of(grown).to(L, Wl, Lb).rename()


def split(theta: Named[F, L | P | P2 | R], s: S) -> tuple[Site[F], Site[F]]:
    u, values, vh = axes(L, P).of(theta).bond(Bond).svd(s)
    right = axes(Bond, P2).of(vh.mul(values, s)).to(L, P).rename()
    return axes(Bond).of(u).to(R).rename(), right


def total(x: Along[F, A, Rest], s: S) -> Named[F, Rest]:
    return x.sum(s)


def centred(x: Named[F, Embed | Rest], s: S) -> Named[F, Embed | Rest]:
    return x.sub(axes(Embed).of(x).mean(s), s)
