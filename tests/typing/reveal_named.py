"""The exact types of ops on named tensors. The generated methods are in `named_chains.py`."""

from typing import Never, assert_type

from accept_named import (
    Batch,
    Bond,
    Dim,
    Embed,
    Head,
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
    centred,
    loss,
    total,
)

import tenferro as tn
from tenferro import BackendSession as S
from tenferro import TypedTensor, bool_, complex128, float32, float64, int64
from tenferro.named import Named, axes


def constructors(plain: TypedTensor[float32], s: S) -> None:
    key = tn.random.key(0)
    assert_type(axes(L, P).label(plain), Named[float32, L | P])
    assert_type(axes().label(plain), Named[float32, Never])
    assert_type(axes(L, P).zeros((2, 3), int64, s), Named[int64, L | P])
    assert_type(axes(L).ones(2, bool_, s), Named[bool_, L])
    assert_type(axes(L).full(2, 1j, complex128, s), Named[complex128, L])
    assert_type(axes(L, R).eye(2, float64, s), Named[float64, L | R])
    assert_type(axes(L).iota(2, int64, s), Named[int64, L])
    assert_type(axes(L).uniform(key, 2, float32, s), Named[float32, L])
    six = axes(L, P, R) + axes(Lb, Pb, Rb)
    assert_type(six.normal(key, [2] * 6, float64, s), Named[float64, L | P | R | Lb | Pb | Rb])


def elements(z: Site[complex128], x: Site[float64], v: Named[float64, P], s: S) -> None:
    assert_type(x.ordered(axes(R, L, P), s), TypedTensor[float64])
    assert_type(x.extent(P), int)
    assert_type(x.dtype, type[float64])
    assert_type(z.vdot(z, s), TypedTensor[complex128])
    assert_type(x.where(v.gt(0, s), v, s), Named[float64, L | P | R])
    assert_type(x.gt(v, s).where_select(v, 0, s), Named[float64, L | P | R])
    assert_type(x.cast(float32, s), Named[float32, L | P | R])
    assert_type(z.abs(s), Named[float64, L | P | R])
    assert_type(z.mul_real(v, s), Named[complex128, L | P | R])
    assert_type(axes(P).of(z).norm(s), Named[float64, L | R])
    assert_type(axes(P).of(x).layer_norm(v, None, 1e-5, s), Named[float64, L | P | R])


def rank_0(x: Site[float64], v: Named[float64, P], s: S) -> None:
    assert_type(axes(P).of(v).sum(s), Named[float64, Never])
    assert_type(axes(P).of(v).softmax(s), Named[float64, P])
    assert_type(axes(P).between(v, v).contract(s).scalar(), TypedTensor[float64])
    assert_type(x.div(axes(P).of(v).sum(s), s), Named[float64, L | P | R])


def moves(x: Site[float64], ids: Named[int64, Seq | L], i: Named[int64, Never], s: S) -> None:
    assert_type(axes(P).of(x).at(ids).take(s), Named[float64, Seq | L | R])
    assert_type(axes(P).of(x).pick(i, s), Named[float64, L | R])
    assert_type(axes(P).of(x).unstack(s), tuple[Named[float64, L | R], ...])
    assert_type(axes(L, R).of(x).trace(s), Named[float64, P])
    assert_type(axes(Seq).onto(x).stack([x], s), Named[float64, Seq | L | P | R])
    assert_type(axes(P).of(x).to(Head, Dim).split((2, -1), s), Named[float64, Head | Dim | L | R])


def factors(z: Site[complex128], rho: Named[float32, L | P | Lb | Pb], s: S) -> None:
    u, values, vh, discarded = axes(L).of(z).bond(Bond).truncated_svd(s, max_rank=2)
    assert_type(u, Named[complex128, L | Bond])
    assert_type(values, Named[float64, Bond])
    assert_type(vh, Named[complex128, Bond | P | R])
    assert_type(discarded, TypedTensor[float64])
    assert_type(axes(L, P).of(z).bond(Bond).qr(s).r, Named[complex128, Bond | R])
    cut = axes(L, P).of(rho).bond(Bond)
    assert_type(cut.eigh(axes(Lb, Pb), s).vectors, Named[float32, L | P | Bond])
    assert_type(cut.truncated_eigh(axes(Lb, Pb), s, max_rank=2).values, Named[float32, Bond])


def generic(x: Named[float64, Batch | Seq | Embed], site: Site[float64], s: S) -> None:
    assert_type(centred(x, s), Named[float64, Batch | Seq | Embed])
    assert_type(total(axes(P).of(site), s), Named[float64, L | R])


def one(x: Named[float64, Embed], s: S) -> Named[float64, Out]:
    raise NotImplementedError


def two(x: Named[float64, Embed], y: Named[int64, Out], s: S) -> Named[float64, Never]:
    raise NotImplementedError


def same(x: Site[float64], s: S) -> Site[float64]:
    raise NotImplementedError


def small(x: Site[float64], s: S) -> Named[bool_, Never]:
    raise NotImplementedError


def step(
    c: Site[float64], x: Named[float64, Embed], s: S
) -> tuple[Site[float64], Named[float64, Out]]:
    raise NotImplementedError


def tick(c: Site[float64], x: None, s: S) -> tuple[Site[float64], None]:
    raise NotImplementedError


def transforms(
    p: Mlp,
    x: Named[float64, Batch | Embed],
    y: Named[float64, Batch | Out],
    site: Site[float64],
    s: S,
) -> None:
    assert_type(tn.ad.grad(loss)(p, x, y, s), Mlp)
    assert_type(tn.compile(same)(site, s), Named[float64, L | P | R])
    assert_type(axes(Batch).vmap(one)(x, s), Named[float64, Batch | Out])
    assert_type(axes(Batch).vmap(two)(x, y.cast(int64, s), s), Named[float64, Batch])
    carry, ys = axes(Batch).scan(step)(site, x, s)
    assert_type(carry, Named[float64, L | P | R])
    assert_type(ys, Named[float64, Batch | Out])
    assert_type(tn.scan(tick, site, None, s, length=3)[0], Named[float64, L | P | R])
    assert_type(tn.while_loop(small, same, site, s), Named[float64, L | P | R])
    assert_type(tn.cond(small(site, s), same, same, site, s), Named[float64, L | P | R])
    assert_type(tn.krylov.cg(same, site, s).x, Named[float64, L | P | R])
    assert_type(tn.krylov.eigsh(same, site, s).vectors[0], Named[float64, L | P | R])
    assert_type(tn.krylov.eigsh(same, site, s).values, TypedTensor[float64])
    assert_type(tn.krylov.expm_multiply(same, site, 0.1, s), Named[float64, L | P | R])
    assert_type(s.upload(site), Named[float64, L | P | R])
