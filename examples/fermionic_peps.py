"""Spinless fermions on a small open lattice, H = -Σ (c†c + h.c.) + V Σ n n, as a fermionic PEPS.

The network is contracted exactly, and SciPy's L-BFGS follows the compiled gradient of its energy.
Every fermionic sign comes from the group of the charges.
"""

import collections
import itertools
import math
from collections.abc import Sequence
from typing import TypeAlias

import tenferro as tn
from descent import lowest_energy
from devices import parser_with_device
from physics import Floats, at_least, report, tensor
from tenferro import BackendSession, ad
from tenferro import symmetric as sym

Graded: TypeAlias = sym.SymmetricTensor[tn.float64]
Edges: TypeAlias = Sequence[tuple[int, int]]

# By rows, columns, particles and V, from exact diagonalisation.
EXACT = {(2, 3, 3, 1.0): -2.870451894467, (3, 3, 4, 1.0): -4.443524850017}
MOST_SITES = 16

NUMBER = sym.fermionic(sym.U1)
SITE = sym.Leg(NUMBER, {0: 1, 1: 1})


def edges_of(rows: int, columns: int) -> Edges:
    """The pairs of neighbours, with sites numbered row by row."""
    sites = rows * columns
    along = [(i, i + 1) for i in range(sites) if (i + 1) % columns]
    return along + [(i, i + columns) for i in range(sites - columns)]


def coupling(v: float, s: BackendSession) -> Graded:
    """The Hamiltonian of two neighbours, [out, out, in, in]."""
    create = sym.from_dense(tensor([[0, 0], [1, 0]], s), (SITE, SITE.dual), s, charge=1)
    destroy = create.conj(s).transpose((1, 0), s)
    number = tn.einsum("ij,jk->ik", [create, destroy], s)
    # Operands are written in the order of their operators.
    leftward = tn.einsum("iI,jJ->ijIJ", [create, destroy], s)
    rightward = tn.einsum("jJ,iI->ijIJ", [create, destroy], s)
    repulsion = tn.einsum("iI,jJ->ijIJ", [number, number], s)
    return repulsion.mul(v, s).sub(leftward.add(rightward, s), s)


def random_peps(
    sites: int, edges: Edges, particles: int, bond: int, s: BackendSession
) -> list[Graded]:
    """A tensor for each site, [site, *its edges]. Their charges spread the particles evenly."""
    flows = itertools.islice(itertools.cycle((0, 1, -1, 0)), bond)
    link, peps = sym.Leg(NUMBER, collections.Counter(flows)), []
    for i, key in enumerate(tn.random.split(tn.random.key(0), sites)):
        legs = [SITE, *(link if i == edge[0] else link.dual for edge in edges if i in edge)]
        charge = (i + 1) * particles // sites - i * particles // sites
        peps.append(sym.normal(key, legs, tn.float64, s, charge=charge))
    return peps


def energy(peps: Sequence[Graded], edges: Edges, h: Graded, s: BackendSession) -> Floats:
    """The expectation of the sum of h over the edges."""
    free = [-1 - i for i in range(len(peps))]
    links = [[n for n, edge in enumerate(edges, 1) if i in edge] for i in range(len(peps))]
    state = tn.ncon(peps, [[label, *own] for label, own in zip(free, links, strict=True)], s)
    terms = []
    for i, j in edges:
        joined = [{i: 1, j: 2}.get(site, label) for site, label in enumerate(free)]
        terms.append(state.vdot(tn.ncon([h, state], [[free[i], free[j], 1, 2], joined], s), s))
    return tn.stack(terms, 0, s).reduce_sum(0, s).div(state.vdot(state, s), s)


def optimised(
    peps: list[Graded], edges: Edges, h: Graded, iterations: int, s: BackendSession
) -> float:
    """The lowest energy that L-BFGS finds from these tensors, printing its progress."""
    start, unravel = tn.tree.ravel(peps, s)

    @tn.compile
    @ad.value_and_grad
    def of_vector(flat: Floats, s: BackendSession) -> Floats:
        return energy(unravel(flat, s), edges, h, s)

    return lowest_energy(of_vector, start, iterations, s, show_every=20)


def main() -> None:
    """Optimise, and print the energy."""
    parser = parser_with_device(__doc__)
    parser.add_argument("--rows", type=at_least(1), default=2, help="default 2")
    parser.add_argument("--columns", type=at_least(1), default=3, help="default 3")
    parser.add_argument("--particles", type=at_least(0), default=3, help="default 3")
    parser.add_argument("--v", type=float, default=1.0, help="the repulsion, default 1")
    parser.add_argument("--bond", type=at_least(1), default=4, help="of the state, default 4")
    parser.add_argument("--iterations", type=at_least(1), default=500, help="at most, default 500")
    options = parser.parse_args()
    rows, columns, particles = options.rows, options.columns, options.particles
    if not 2 <= (sites := rows * columns) <= MOST_SITES:
        parser.error(f"exact contraction is for 2 to {MOST_SITES} sites, got {sites}")
    if particles > sites:
        parser.error(f"--particles: {sites} sites hold at most {sites} fermions, got {particles}")
    if not math.isfinite(options.v):
        parser.error(f"--v: expected a finite number, got {options.v}")
    print(f"{particles} fermions on {rows} by {columns} sites, in a PEPS of bond {options.bond}")
    with options.backend.session() as s:
        edges = edges_of(rows, columns)
        peps = random_peps(sites, edges, particles, options.bond, s)
        found = optimised(peps, edges, coupling(options.v, s), options.iterations, s)
    report("energy", found, EXACT.get((rows, columns, particles, options.v)), "exact")


if __name__ == "__main__":
    main()
