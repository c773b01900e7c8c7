"""DMRG from examples/, beside the same algorithm written plainly."""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import torch

from .report import Result, print_table
from .timing import OURS, Contender, Peer, medians, timed

sys.path.append(str(Path(__file__).parent.parent / "examples"))
import dmrg
import heisenberg_dmrg as chain

# Sites, spin, largest bond and sweeps. An even chain of spin 1 has two nearly equal lowest states,
# so rounding would decide how far each library gets.
CHAINS = {
    "DMRG, 20 sites of spin 1/2, bond 32": (20, 0.5, 32, 8),
    "DMRG, 100 sites of spin 1/2, bond 64": (100, 0.5, 64, 8),
    "DMRG, 100 sites of spin 1/2, bond 128": (100, 0.5, 128, 12),
    "DMRG, 31 sites of spin 1, bond 128": (31, 1.0, 128, 8),
}
PEERS = ("NumPy", "PyTorch")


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


def _race(name, options):
    sites, spin, bond, sweeps = CHAINS[name]
    problem = sites, spin, dmrg.bonds(bond, sweeps)
    with options.backend.session() as s:
        contenders = {
            OURS: Contender(lambda: list(chain.sweeps(*problem, s))[-1].energy),
            "NumPy": Peer(partial(plain_dmrg, np, *problem)),
            "PyTorch": Peer(partial(plain_dmrg, torch, *problem)),
        }
        first_call, found = timed(contenders[OURS])
        for peer in PEERS:
            expected = contenders[peer].call()
            np.testing.assert_allclose(found, expected, atol=1e-6, rtol=0, err_msg=peer)
        return Result(name, medians(contenders, options.effort, PEERS), first_call)


@torch.inference_mode()
def run(options):
    results = (_race(name, options) for name in CHAINS if options.only in name)
    print_table("DMRG, every sweep from a product state", results, PEERS, PEERS)
