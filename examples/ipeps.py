"""The square-lattice Heisenberg antiferromagnet, as an infinite PEPS of one symmetric tensor.

SciPy's L-BFGS lowers the energy per site, with gradients taken through every step of CTMRG.
"""

import numpy as np

import ctmrg
import tenferro as tn
from descent import lowest_energy
from devices import parser_with_device
from physics import Floats, at_least, normalised, report, tensor
from tenferro import BackendSession, ad

# By the bonds of the state and of its environment, from Hasik's j1j2_ipeps_states.
PUBLISHED = {(2, 16): -0.6602310935}

# S·S with every other spin turned by π about y, so that one tensor serves both sublattices.
_X, _Z = np.array([[0, 0.5], [0.5, 0]]), np.diag([0.5, -0.5])
_IY = np.array([[0, 0.5], [-0.5, 0]])
COUPLING = -sum(np.multiply.outer(spin, spin) for spin in (_X, _IY, _Z))


def symmetric(x: Floats, s: BackendSession) -> Floats:
    """The part of a tensor [spin, up, left, down, right] that has the symmetries of a square."""
    for mirror in ((0, 1, 4, 3, 2), (0, 3, 2, 1, 4), (0, 2, 1, 4, 3)):
        x = x.add(x.transpose(mirror, s), s)
    return normalised(x, s)


def energy(x: Floats, bond: int, s: BackendSession) -> Floats:
    """The energy per site, in an environment of this bond dimension."""
    ket, d = symmetric(x, s), x.shape[1]
    both = tn.einsum("iuldr,IULDR->iIuUlLdDrR", [ket, ket], s).reshape((2, 2, *[d * d] * 4), s)
    site, start = both.trace(s), ctmrg.boundary(tn.eye(d, tn.float64, s), s)
    around = ctmrg.converged(start, site, bond, s)
    half, edge = ctmrg.half_plane(around, s), around.edge
    side = tn.einsum("alb,auc,iIuldr,bde->iIcre", [half, edge, both, edge], s)
    density = tn.einsum("iIcre,jJcre->iIjJ", [side, side], s)
    per_bond = density.vdot(tensor(COUPLING, s), s).div(tn.einsum("iijj->", [density], s), s)
    return per_bond.mul(2, s)


def optimised(d: int, bond: int, iterations: int, s: BackendSession) -> float:
    """The lowest energy that L-BFGS finds from a seeded random tensor, printing its progress."""
    start = np.random.default_rng(0).random((2, d, d, d, d))
    differentiated = ad.value_and_grad(energy)
    return lowest_energy(lambda x, s: differentiated(x, bond, s), tensor(start, s), iterations, s)


def main() -> None:
    """Optimise, and print the energy."""
    parser = parser_with_device(__doc__)
    parser.add_argument("--bond", type=at_least(1), default=2, help="of the state, default 2")
    parser.add_argument("--environment", type=at_least(1), default=16, help="its bond, default 16")
    parser.add_argument("--iterations", type=at_least(1), default=100, help="at most, default 100")
    options = parser.parse_args()
    bonds = options.bond, options.environment
    print(f"Heisenberg iPEPS of bond {options.bond}, in an environment of {options.environment}")
    with options.backend.session() as s:
        found = optimised(*bonds, options.iterations, s)
    report("energy per site", found, PUBLISHED.get(bonds), "Hasik")


if __name__ == "__main__":
    main()
