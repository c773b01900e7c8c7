"""DMRG and the Ising gradient from examples/, beside the same algorithms written plainly."""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import torch

from tenferro import ad

from .report import Result, print_table
from .timing import OURS, Contender, medians, timed

sys.path.append(str(Path(__file__).parent.parent / "examples"))
import ctmrg
import dmrg
import heisenberg_dmrg as chain
import ising
from physics import tensor

# Sites, spin, largest bond and sweeps. An even chain of spin 1 has two nearly equal lowest states,
# so rounding would decide how far each library gets.
CHAINS = {
    "DMRG, 20 sites of spin 1/2, bond 32": (20, 0.5, 32, 8),
    "DMRG, 100 sites of spin 1/2, bond 64": (100, 0.5, 64, 8),
    "DMRG, 100 sites of spin 1/2, bond 128": (100, 0.5, 128, 12),
    "DMRG, 31 sites of spin 1, bond 128": (31, 1.0, 128, 8),
}
# β and bond.
LATTICES = {f"Ising gradient, bond {bond}": (0.5, bond) for bond in (16, 32, 80)}


def permuted(x, *order):
    return x.transpose(order) if isinstance(x, np.ndarray) else x.permute(order)


def absorbed(xp, block, site, w):
    x = xp.tensordot(block, site, ([0], [0]))
    x = xp.tensordot(x, w, ([0, 2], [0, 3]))
    return xp.tensordot(x, site, ([0, 3], [0, 1]))


def hamiltonian(xp, left, w, right, x):
    x = xp.tensordot(left, x, ([0], [0]))
    x = xp.tensordot(x, w, ([0, 2], [0, 3]))
    x = xp.tensordot(x, w, ([3, 1], [0, 3]))
    return xp.tensordot(x, right, ([1, 3], [0, 1]))


def lanczos(xp, operator, start):
    """With full reorthogonalisation, and `krylov.eigsh`'s rule for stopping."""
    steps, size = dmrg.LANCZOS_STEPS, np.prod(start.shape)
    basis, projection = xp.empty((steps, size), dtype=start.dtype), np.zeros((steps, steps))
    w, length = start.reshape(-1), float(xp.linalg.norm(start))
    for count in range(1, min(steps, size) + 1):
        basis[count - 1] = w / length
        known, w = basis[:count], operator(basis[count - 1].reshape(start.shape)).reshape(-1)
        overlaps = known @ w
        w = w - overlaps @ known
        w = w - (known @ w) @ known
        length, projection[:count, count - 1] = float(xp.linalg.norm(w)), overlaps
        values, vectors = np.linalg.eigh(projection[:count, :count], "U")
        if length * abs(vectors[-1, 0]) <= np.finfo(float).eps ** (2 / 3) * abs(values).max():
            break
    return values[0], (xp.asarray(vectors[:, 0]) @ known).reshape(start.shape)


def plain_dmrg(xp, sites, spin, limits):
    """The final energy, from NumPy or PyTorch as `xp`."""
    state = [xp.asarray(site) for site in chain.neel_state(sites, spin)]
    w = xp.asarray(chain.site_operator(spin))
    mirrored = permuted(w, 1, 0, 2, 3)
    lefts, rights = ([xp.asarray(np.eye(5)[end].reshape(1, 5, 1))] for end in (0, 4))
    for site in state[:1:-1]:
        rights.append(absorbed(xp, rights[-1], site, mirrored))
    for limit in limits:
        for j in range(sites - 1):
            if j > 0:
                lefts.append(absorbed(xp, lefts[-1], state[j - 1], w))
                rights.pop()
            pair = xp.tensordot(state[j], state[j + 1], 1)
            energy, pair = lanczos(xp, partial(hamiltonian, xp, lefts[-1], w, rights[-1]), pair)
            a, d, _, b = pair.shape
            u, values, vh = xp.linalg.svd(pair.reshape(a * d, d * b), full_matrices=False)
            kept = min(limit, int((values > dmrg.CUTOFF).sum()))
            state[j] = u[:, :kept].reshape(a, d, kept)
            state[j + 1] = (values[:kept, None] * vh[:kept]).reshape(kept, d, b)
        state = [permuted(site, 2, 1, 0) for site in reversed(state)]
        lefts, rights, w, mirrored = rights, lefts, mirrored, w
    return energy


class BroadenedEigh(torch.autograd.Function):
    """The usual remedy (Liao et al., 2019) for PyTorch's own rule, which divides by zero gaps."""

    @staticmethod
    def forward(ctx, a):
        values, vectors = torch.linalg.eigh(a)
        ctx.save_for_backward(values, vectors)
        return values, vectors

    @staticmethod
    def backward(ctx, d_values, d_vectors):
        values, vectors = ctx.saved_tensors
        gaps = values - values[:, None]
        inner = vectors.T @ d_vectors * gaps / (gaps**2 + 1e-24) + torch.diag(d_values)
        return vectors @ inner @ vectors.T


def plain_slope(beta, bond):
    """d lnZ/dβ from PyTorch."""
    beta = torch.tensor(beta, dtype=torch.float64, requires_grad=True)
    roots = torch.stack([beta.cosh(), beta.sinh()]).sqrt()
    w = torch.tensor([[1, 1], [1, -1]]) * roots
    site = torch.einsum("iu,il,id,ir->uldr", w, w, w, w)
    corner, edge = torch.ones(1, dtype=torch.float64), roots.reshape(1, 2, 1)
    for _ in range(ctmrg.MAX_STEPS):
        before, side = corner.detach().abs(), 2 * len(corner)
        x = torch.tensordot(corner[:, None, None] * edge, edge, ([0], [0]))
        x = torch.tensordot(x, site, ([0, 2], [0, 1])).permute(0, 3, 1, 2).reshape(side, side)
        values, vectors = BroadenedEigh.apply((x + x.T) / 2)
        kept = values.abs().argsort(descending=True)[:bond]
        corner, basis = values[kept], vectors[:, kept].reshape(side // 2, 2, -1)
        x = torch.tensordot(torch.tensordot(basis, edge, ([0], [0])), site, ([2, 0], [0, 1]))
        edge = torch.tensordot(x, basis, ([1, 3], [0, 1]))
        corner, edge = corner / corner.norm(), edge / edge.norm()
        after = corner.detach().abs()
        if before.shape == after.shape and (after - before).norm() < ctmrg.TOLERANCE:
            break
    half = corner[:, None, None] * edge * corner
    x = torch.tensordot(torch.tensordot(half, edge, ([0], [0])), site, ([2, 0], [0, 1]))
    both = (torch.tensordot(x, edge, ([0, 2], [0, 1])) * half).sum()
    log_z = (both * corner.pow(4).sum() / half.square().sum() ** 2).log()
    return torch.autograd.grad(log_z, beta)[0].item()


def dmrg_calls(sites, spin, bond, sweeps, s):
    problem = sites, spin, dmrg.bonds(bond, sweeps)
    return {
        OURS: lambda: list(chain.sweeps(*problem, s))[-1].energy,
        "NumPy": partial(plain_dmrg, np, *problem),
        "PyTorch": torch.inference_mode()(partial(plain_dmrg, torch, *problem)),
    }


def ising_calls(beta, bond, s):
    slope = ad.grad(ising.log_z)
    return {
        OURS: lambda: s.item(slope(tensor(beta, s), bond, s)),
        "PyTorch": partial(plain_slope, beta, bond),
    }


def measured(cases, calls, peers, options):
    for name in (name for name in cases if options.only in name):
        with options.backend.session() as s:
            contenders = {key: Contender(call) for key, call in calls(*cases[name], s).items()}
            first_call, found = timed(contenders[OURS])
            for peer in peers:
                np.testing.assert_allclose(
                    found, contenders[peer].call(), atol=1e-6, rtol=0, err_msg=peer
                )
            yield Result(name, medians(contenders, options.effort, peers), first_call)


def run(options):
    for title, cases, calls, peers in (
        ("DMRG, every sweep from a product state", CHAINS, dmrg_calls, ("NumPy", "PyTorch")),
        ("Gradient through CTMRG", LATTICES, ising_calls, ("PyTorch",)),
    ):
        print_table(title, measured(cases, calls, peers, options), peers, peers)
