"""The ground-state energy of an open Heisenberg chain, H = Σ Sⱼ·Sⱼ₊₁, by two-site DMRG."""

import time
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import tenferro as tn
from devices import parser_with_device
from physics import Floats, at_least, report, tensor
from tenferro import BackendSession, linalg

# By number of sites and spin.
PUBLISHED = {
    (10, 0.5): (-4.258035207283, "exact diagonalisation"),
    (100, 0.5): (-44.127739893217, "pyblock3"),
    (100, 1.0): (-138.94008605883985, "ITensorMPS.jl"),
}
# Singular values below this are dropped.
CUTOFF = 1e-6
# Later sweeps refine each pair again, so a few Lanczos steps at a time are enough.
LANCZOS_STEPS = 5


class Sweep(NamedTuple):
    """The state after one pass along the chain."""

    energy: float
    bond: int
    discarded: float
    """The most weight that any one truncation dropped."""


def site_operator(spin: float) -> NDArray[np.float64]:
    """One site of H as a matrix product operator: [left, right, row, column]."""
    m = np.arange(spin, -spin - 1, -1)
    up = np.diag(np.sqrt(spin * (spin + 1) - m[1:] * m[:-1]), 1)
    w = np.zeros((5, 5, len(m), len(m)))
    w[0, 0] = w[4, 4] = np.eye(len(m))
    w[0, 1:4] = up / 2, up.T / 2, np.diag(m)
    w[1:4, 4] = up.T, up, np.diag(m)
    return w


def neel_state(sites: int, spin: float) -> list[NDArray[np.float64]]:
    """Spins that point up and down in turn, as tensors [left, spin, right]."""
    states = np.eye(round(2 * spin) + 1)
    return [states[-(site % 2)].reshape(1, -1, 1) for site in range(sites)]


def bonds(largest: int, sweeps: int) -> list[int]:
    """The limit on the bonds in each sweep. It starts low, where sweeps are cheap."""
    return [max(min(largest, 8), largest >> (later // 2)) for later in reversed(range(sweeps))]


def absorbed(block: Floats, site: Floats, w: Floats, s: BackendSession) -> Floats:
    """H on a block of sites, [ket, operator, bra], with one more site."""
    return tn.einsum("awA,aib,wxIi,AIB->bxB", [block, site, w, site], s)


def lowest_pair(
    left: Floats, w: Floats, right: Floats, pair: Floats, s: BackendSession
) -> tuple[float, Floats]:
    """A lower energy and its tensor for two sites, with the blocks on either side held fixed."""

    def hamiltonian(x: Floats, s: BackendSession) -> Floats:
        return tn.einsum("awA,aijb,wxIi,xyJj,byB->AIJB", [left, x, w, w, right], s)

    found = linalg.lanczos(hamiltonian, pair, s, max_steps=LANCZOS_STEPS, must_converge=False)
    return s.item(found.value), found.vector


def dmrg(sites: int, spin: float, limits: list[int], s: BackendSession) -> Iterator[Sweep]:
    """Sweep once for each limit on the bonds. The chain is turned round after each sweep."""
    state = [tensor(site, s) for site in neel_state(sites, spin)]
    w = tensor(site_operator(spin), s)
    mirrored = w.transpose((1, 0, 2, 3), s)
    # The blocks on each side of the pair, from the chain's ends inward.
    lefts, rights = ([tensor(np.eye(5)[end].reshape(1, 5, 1), s)] for end in (0, 4))
    for site in state[:1:-1]:
        rights.append(absorbed(rights[-1], site, mirrored, s))

    for limit in limits:
        worst = 0.0
        for j in range(sites - 1):
            if j > 0:
                lefts.append(absorbed(lefts[-1], state[j - 1], w, s))
                rights.pop()
            pair = tn.einsum("aic,cjb->aijb", state[j : j + 2], s)
            energy, pair = lowest_pair(lefts[-1], w, rights[-1], pair, s)
            a, d, _, b = pair.shape
            u, values, vh, discarded = linalg.truncated_svd(
                pair.reshape((a * d, d * b), s), s, max_rank=limit, atol=CUTOFF
            )
            state[j] = u.reshape((a, d, -1), s)
            state[j + 1] = tn.einsum("c,cjb->cjb", [values, vh.reshape((-1, d, b), s)], s)
            worst = max(worst, s.item(discarded))
        yield Sweep(energy, max(site.shape[0] for site in state), worst)
        state = [site.transpose((2, 1, 0), s) for site in reversed(state)]
        lefts, rights, w, mirrored = rights, lefts, mirrored, w


def main() -> None:
    """Print each sweep, then the energy."""
    parser = parser_with_device(__doc__)
    parser.add_argument("--sites", type=at_least(2), default=100, help="default 100")
    parser.add_argument(
        "--spin", choices=("1/2", "0.5", "1", "3/2", "1.5", "2"), default="1/2", help="default 1/2"
    )
    parser.add_argument("--bond", type=at_least(1), default=128, help="the largest, default 128")
    parser.add_argument("--sweeps", type=at_least(1), default=12, help="default 12")
    options = parser.parse_args()
    spin, start = float(Fraction(options.spin)), time.perf_counter()
    print(f"Heisenberg chain of {options.sites} sites of spin {Fraction(spin)}, by DMRG")
    print("sweep  bond  discarded           energy  seconds")
    with options.backend.session() as s:
        sweeps = dmrg(options.sites, spin, bonds(options.bond, options.sweeps), s)
        for number, (energy, bond, discarded) in enumerate(sweeps, 1):
            seconds = time.perf_counter() - start
            print(
                f"{number:5} {bond:5} {discarded:10.1e} {energy:16.10f} {seconds:8.1f}", flush=True
            )
    report("energy", energy, *PUBLISHED.get((options.sites, spin), (None, "")))


if __name__ == "__main__":
    main()
