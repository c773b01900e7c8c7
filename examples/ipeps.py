"""The square-lattice Heisenberg antiferromagnet, as an infinite PEPS of one symmetric tensor.

SciPy's L-BFGS lowers the energy per site, with gradients taken through every step of CTMRG.
"""

import itertools
import time

import numpy as np
from numpy.typing import NDArray
from scipy import optimize

import ctmrg
import tenferro as tn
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
    shape, count, start = (2, d, d, d, d), itertools.count(1), time.perf_counter()

    def objective(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        value, gradient = ad.value_and_grad(energy)(tensor(flat.reshape(shape), s), bond, s)
        return s.item(value), s.download(gradient).to_numpy().ravel()

    def show(intermediate_result: optimize.OptimizeResult) -> None:
        seconds = time.perf_counter() - start
        print(f"{next(count):9} {intermediate_result.fun:15.10f} {seconds:8.1f}", flush=True)

    print("iteration          energy  seconds")
    result = optimize.minimize(
        objective,
        np.random.default_rng(0).random(shape).ravel(),
        jac=True,
        method="L-BFGS-B",
        callback=show,
        options={"maxiter": iterations, "ftol": 1e-12, "gtol": 1e-7},
    )
    return float(result.fun)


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
