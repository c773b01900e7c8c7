"""d lnZ/dβ of the Ising model by CTMRG: eager beside PyTorch, and compiled beside `jax.jit`.

Eager code grows the corner until it settles. Compiled code takes as many steps, in a `scan`.
"""

import sys
from functools import partial
from pathlib import Path
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import torch

import tenferro as tn
from tenferro import ad

from .report import Result, print_table
from .timing import OURS, Contender, Peer, medians, timed

sys.path.append(str(Path(__file__).parent.parent / "examples"))
import ctmrg
import ising
from physics import tensor

jax.config.update("jax_enable_x64", True)

BETA, BONDS = 0.5, (16, 32, 80)
UNCOMPILED = ctmrg.grown.__wrapped__


def _eigh_vjp(xp, found, cotangents):
    """The usual remedy (Liao et al., 2019) for the peers' own rule, which divides by zero gaps."""
    (values, vectors), (d_values, d_vectors) = found, cotangents
    gaps = values - values[:, None]
    inner = vectors.T @ d_vectors * gaps / (gaps**2 + 1e-24) + xp.diag(d_values)
    return (vectors @ inner @ vectors.T,)


class TorchEigh(torch.autograd.Function):
    @staticmethod
    def forward(ctx, a):
        values, vectors = torch.linalg.eigh(a)
        ctx.save_for_backward(values, vectors)
        return values, vectors

    @staticmethod
    def backward(ctx, *cotangents):
        return _eigh_vjp(torch, ctx.saved_tensors, cotangents)


@jax.custom_vjp
def jax_eigh(a):
    return tuple(jnp.linalg.eigh(a, symmetrize_input=False))


jax_eigh.defvjp(lambda a: (jax_eigh(a),) * 2, partial(_eigh_vjp, jnp))


def _grown(xp, old, site, bond):
    (corner, edge), side = old, 2 * len(old[0])
    x = xp.tensordot(corner[:, None, None] * edge, edge, ([0], [0]))
    x = xp.moveaxis(xp.tensordot(x, site, ([0, 2], [0, 1])), 3, 1).reshape(side, side)
    values, vectors = (TorchEigh.apply if xp is torch else jax_eigh)((x + x.T) / 2)
    kept = abs(values).argsort(descending=True)[:bond]
    corner, basis = values[kept], vectors[:, kept].reshape(side // 2, 2, -1)
    x = xp.tensordot(xp.tensordot(basis, edge, ([0], [0])), site, ([2, 0], [0, 1]))
    edge = xp.tensordot(x, basis, ([1, 3], [0, 1]))
    return corner / xp.linalg.norm(corner), edge / xp.linalg.norm(edge)


def _log_z(xp, beta, converge):
    roots = xp.sqrt(xp.stack([xp.cosh(beta), xp.sinh(beta)]))
    w = xp.asarray([[1, 1], [1, -1]]) * roots
    site = xp.einsum("iu,il,id,ir->uldr", w, w, w, w)
    corner, edge = converge((xp.ones(1, dtype=beta.dtype), roots.reshape(1, 2, 1)), site)
    half = corner[:, None, None] * edge * corner
    x = xp.tensordot(xp.tensordot(half, edge, ([0], [0])), site, ([2, 0], [0, 1]))
    both = (xp.tensordot(x, edge, ([0, 2], [0, 1])) * half).sum()
    return xp.log(both * (corner**4).sum() / (half**2).sum() ** 2)


def _torch_slope(bond):
    def converge(new, site):
        for _ in range(ctmrg.MAX_STEPS):
            old, new = new, _grown(torch, new, site, bond)
            before, after = (corner.detach().abs() for corner, _ in (old, new))
            if before.shape == after.shape and (after - before).norm() < ctmrg.TOLERANCE:
                break
        return new

    beta = torch.tensor(BETA, dtype=torch.float64, requires_grad=True)
    return torch.autograd.grad(_log_z(torch, beta, converge), beta)[0].item()


def _our_slope(bond, s, grown=UNCOMPILED):
    with mock.patch.object(ctmrg, "grown", grown):
        return s.item(ad.grad(ising.log_z)(tensor(BETA, s), bond, s))


def _eager(bond, s):
    return Contender(partial(_our_slope, bond, s)), Peer(partial(_torch_slope, bond))


def _compiled(bond, s):
    _our_slope(bond, s, counted := mock.Mock(wraps=UNCOMPILED))
    steps = counted.call_count

    def converged(new, site, bond, s, show):
        left = steps
        while new.corner.shape[0] < bond:
            new, left = UNCOMPILED(new, site, bond, s), left - 1
        return tn.scan(
            lambda old, _, s: (UNCOMPILED(old, site, bond, s), None), new, None, s, length=left
        )[0]

    def converge(new, site):
        left = steps
        while len(new[0]) < bond:
            new, left = _grown(jnp, new, site, bond), left - 1
        return jax.lax.scan(lambda old, _: (_grown(jnp, old, site, bond), None), new, length=left)[
            0
        ]

    @tn.compile
    def ours(beta, s):
        with mock.patch.object(ctmrg, "converged", converged):
            return ad.grad(ising.log_z)(beta, bond, s)

    theirs, beta = jax.jit(jax.grad(lambda beta: _log_z(jnp, beta, converge))), tensor(BETA, s)
    return Contender(lambda: s.item(ours(beta, s))), Peer(lambda: float(theirs(BETA)))


def _race(name, make, bond, peer, options):
    with options.backend.session() as s:
        ours, theirs = make(bond, s)
        first_call, found = timed(ours)
        np.testing.assert_allclose(found, theirs.call(), atol=1e-6, rtol=0, err_msg=peer)
        return Result(name, medians({OURS: ours, peer: theirs}, options.effort, [peer]), first_call)


def run(options):
    for mode, make, peer in (("eager", _eager, "PyTorch"), ("compiled", _compiled, "jax.jit")):
        names = {f"Ising gradient, {mode}, bond {bond}": bond for bond in BONDS}
        results = (
            _race(name, make, bond, peer, options)
            for name, bond in names.items()
            if options.only in name
        )
        print_table(f"Gradient through CTMRG, {mode}", results, [peer], [peer])
