"""Mistakes with named axes. Every checker must refuse each line of each function."""

from accept_named import (
    P2,
    Batch,
    Bond,
    Dim,
    Embed,
    Env,
    Head,
    Hidden,
    Key,
    L,
    Lb,
    Mlp,
    Out,
    P,
    Pb,
    R,
    Rb,
    Seq,
    Site,
    Wl,
    Wr,
    forward,
    grow,
)
from reveal_named import one, same

import tenferro as tn
from tenferro import BackendSession as S
from tenferro import TypedTensor, bool_, complex128, float32, float64, int64
from tenferro.named import Named, axes


def broadcasting(
    x: Named[float64, Batch | Embed],
    h: Named[float64, Batch | Hidden],
    b: Named[float64, Batch],
    mask: Named[bool_, Out],
    s: S,
) -> None:
    x.add(h, s)
    b.add(x, s)
    x.lt(h, s)
    x.clamp(h, None, s)
    x.where(mask, 0, s)
    x.where(b.gt(0, s), h, s)
    x.vdot(b, s)
    axes(Embed).of(x).masked_softmax(mask, s)
    axes(Embed).of(x).layer_norm(b, None, 1e-5, s)


def absent_axes(x: Named[float64, Batch | Embed], w: Named[float64, Hidden | Out], s: S) -> None:
    axes(Hidden).of(x).sum(s)
    axes(Embed, Hidden).of(x).sum(s)
    axes(Embed).of(axes(Embed).of(x).sum(s)).sum(s)
    axes(Embed).between(x, w).contract(s)
    axes(Hidden).between(x, w).contract(s)
    x.extent(Hidden)


def ways_out(ket: Site[float64], s: S) -> None:
    ket.ordered(axes(R, P, Wl), s)
    ket.ordered(axes(P, L), s)
    axes(L, P).of(ket).sum(s).scalar()
    tn.linalg.svd(ket, s)
    ket + ket
    ket[0]


def declared_wrongly(x: Named[float64, Batch | Embed], ids: Named[int64, Seq], s: S) -> None:
    _a: Named[float64, Batch] = axes(Batch).of(x).sum(s)
    _b: Named[float64, Batch | Embed] = axes(Embed).of(x).sum(s)
    _c: Named[float64, Batch | Out] = axes(Embed).of(x).to(Hidden).rename()
    _d: Named[float64, Batch | Embed | Seq] = axes(Embed).of(x).at(ids).take(s)
    _e: Named[float64, Batch | Embed | Seq] = axes(Key).onto(x).broadcast(2, s)
    _f: Named[float64, Batch | Embed] = axes(Batch).zeros(2, float64, s)
    _g: Named[float64, Batch | Head] = axes(Embed).of(x).to(Head, Dim).split((2, 2), s)
    _h: Named[float64, Batch | Embed] = axes(Batch).vmap(one)(x, s)


def networks(
    env: Env[float64],
    ket: Site[float64],
    w: Named[float64, Wl | P | Pb | Wr],
    theta: Named[float64, L | P | P2 | R],
    s: S,
) -> None:
    axes(R).between(env, ket).contract(s)
    axes(Lb).between(env, ket).contract(s)
    axes(Wl, Pb).between(axes(L).between(env, ket).contract(s), w).contract(s)
    grow(ket, env, w, s)
    _u: Named[float64, L | P | Bond] = axes(L, P2).of(theta).bond(Bond).svd(s).u
    ket.mul(axes(L).of(ket).bond(Bond).svd(s).s, s)
    axes(L, P).of(theta).bond(Bond).eigh(axes(R, Rb), s)
    axes(L).of(ket).concatenate([env], s)
    axes(Batch).onto(ket).stack([theta], s)


def transforms(
    p: Mlp, env: Env[float64], y: Named[float64, Batch | Out], plain: TypedTensor[float64], s: S
) -> None:
    forward(p, plain, s)
    forward(p, y, s)
    tn.compile(same)(env, s)
    axes(Batch).vmap(one)(y, s)


def dtypes(
    x: Named[float64, L | R],
    y: Named[float32, R],
    i: Named[int64, L],
    z: Named[complex128, L],
    s: S,
) -> None:
    x.add(y, s)
    axes(R).between(x, y).contract(s)
    i.tanh(s)
    axes(L).of(z).max(s)
    axes(L).of(i).bond(Bond).svd(s)
    axes(L).of(x).at(y).take(s)
