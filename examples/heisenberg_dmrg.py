"""The ground-state energy of an open Heisenberg chain, H = Σ Sⱼ·Sⱼ₊₁, by two-site DMRG."""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

import dmrg
from conserving import Symmetric, conserving_chain
from devices import parser_with_device
from physics import Floats, at_least, report, tensor
from tenferro import BackendSession
from tenferro import symmetric as sym

# By number of sites and spin.
PUBLISHED = {
    (10, 0.5): (-4.258035207283, "exact diagonalisation"),
    (64, 0.5): (-28.1754248597, "TeNPy"),
    (100, 0.5): (-44.127739893217, "pyblock3"),
    (100, 1.0): (-138.94008605883985, "ITensorMPS.jl"),
}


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


def sweeps(
    sites: int, spin: float, limits: list[int], s: BackendSession
) -> Iterator[dmrg.Sweep[Floats]]:
    """DMRG from the Néel state, with one sweep for each limit on the bonds."""
    left, right = (tensor(np.eye(5)[end].reshape(1, 5, 1), s) for end in (0, 4))
    h = dmrg.Hamiltonian(left, [tensor(site_operator(spin), s)] * sites, right)
    return dmrg.sweeps(h, [tensor(site, s) for site in neel_state(sites, spin)], limits, s)


def conserving_start(
    sites: int, spin: float, s: BackendSession
) -> tuple[dmrg.Hamiltonian[Symmetric], list[Symmetric]]:
    """H and the Néel state, with 2 Sᶻ as the charge."""
    top = round(2 * spin)
    leg = sym.Leg(sym.U1, dict.fromkeys(range(top, -top - 1, -2), 1))
    charges = [(top, -top)[site % 2] for site in range(sites)]
    return conserving_chain(site_operator(spin), [0, 2, -2, 0, 0], leg, charges, s)


def main() -> None:
    """Print each sweep, then the energy."""
    parser = parser_with_device(__doc__)
    parser.add_argument("--sites", type=at_least(2), default=100, help="default 100")
    parser.add_argument(
        "--spin", choices=("1/2", "0.5", "1", "3/2", "1.5", "2"), default="1/2", help="default 1/2"
    )
    parser.add_argument("--bond", type=at_least(1), default=128, help="the largest, default 128")
    parser.add_argument("--sweeps", type=at_least(1), default=12, help="default 12")
    parser.add_argument("--conserve", action="store_true", help="use tensors that conserve Sz")
    options = parser.parse_args()
    spin = float(Fraction(options.spin))
    print(f"Heisenberg chain of {options.sites} sites of spin {Fraction(spin)}, by DMRG")
    with options.backend.session() as s:
        limits = dmrg.bonds(options.bond, options.sweeps)
        if options.conserve:
            results = dmrg.sweeps(*conserving_start(options.sites, spin, s), limits, s)
            energy = [x.energy for x in dmrg.printed(results)][-1]
        else:
            energy = [x.energy for x in dmrg.printed(sweeps(options.sites, spin, limits, s))][-1]
    report("energy", energy, *PUBLISHED.get((options.sites, spin), (None, "")))


if __name__ == "__main__":
    main()
