"""The square-lattice Ising model: lnZ by CTMRG, and its derivatives by differentiating CTMRG.

The energy is -d lnZ/dβ and the specific heat β² d² lnZ/dβ². All three are per site.
"""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import integrate, special

import ctmrg
import tenferro as tn
from devices import parser_with_device
from physics import Floats, at_least, plot_file, report, tensor
from tenferro import BackendSession, ad

NAMES = ("lnZ", "energy", "specific heat")


class Thermodynamics(NamedTuple):
    """The three results at one temperature."""

    log_z: float
    energy: float
    specific_heat: float


def log_z(beta: Floats, bond: int, s: BackendSession, *, show: bool = False) -> Floats:
    """lnZ per site."""
    # w wᵀ holds the Boltzmann weights of a bond, so each site takes one w from each of its bonds.
    roots = tn.stack([beta.cosh(s), beta.sinh(s)], 0, s).sqrt(s)
    w = tensor([[1, 1], [1, -1]], s).mul(roots, s)
    site = tn.einsum("iu,il,id,ir->uldr", [w, w, w, w], s)
    # Aligned spins on the boundary choose one of the two ordered states.
    around = ctmrg.converged(ctmrg.boundary(roots, s), site, bond, s, show=show)
    half, edge = ctmrg.half_plane(around, s), around.edge
    # The lattice with a row and a column, times that with neither, over those with one of them.
    both = tn.einsum("alb,auc,uldr,bde,cre->", [half, edge, site, edge, half], s)
    neither, one = around.corner.pow(4, s).reduce_sum(None, s), half.vdot(half, s)
    return both.mul(neither, s).div(one.square(s), s).log(s)


def by_differentiation(
    beta: float, bond: int, s: BackendSession, *, show: bool = False
) -> Thermodynamics:
    """The three results, from one pass of forward mode over reverse mode."""

    def with_slope(x: Floats, s: BackendSession) -> tuple[Floats, Floats]:
        return ad.value_and_grad(log_z)(x, bond, s, show=show)

    (value, slope), (_, bend) = ad.jvp(with_slope, tensor(beta, s), tensor(1, s), s)
    return Thermodynamics(s.item(value), -s.item(slope), beta**2 * s.item(bend))


def onsager(beta: float) -> Thermodynamics:
    """The exact solution."""
    tanh = math.tanh(2 * beta)
    gap = 2 * tanh**2 - 1  # Zero at the critical point.
    k, e = float(special.ellipkm1(gap**2)), float(special.ellipe(1 - gap**2))

    def integrand(angle: float) -> float:
        return math.log((1 + math.hypot(math.cos(angle), gap * math.sin(angle))) / 2)

    integral, _ = integrate.quad(integrand, 0, math.pi / 2, epsabs=1e-13, epsrel=1e-13)
    return Thermodynamics(
        math.log(2 * math.cosh(2 * beta)) + integral / math.pi,
        -(1 + 2 / math.pi * gap * k) / tanh,
        2 / math.pi * (beta / tanh) ** 2 * (2 * (k - e) - (1 - gap) * (math.pi / 2 + gap * k)),
    )


def plot(file: Path, bond: int, s: BackendSession) -> None:
    """Draw the three results across the phase transition, over Onsager's curves."""
    from matplotlib.figure import Figure

    betas, fine, found = np.linspace(0.2, 0.7, 21), np.linspace(0.2, 0.7, 1001), []
    print("    β" + "".join(f"{name:>16}" for name in NAMES))
    for beta in betas:
        found.append(by_differentiation(beta, bond, s))
        print(f"{beta:5.3f}" + "".join(f"{x:16.10f}" for x in found[-1]), flush=True)
    exact, figure = [onsager(beta) for beta in fine], Figure((12, 3.8), layout="constrained")
    for column, name in enumerate(NAMES):
        axes = figure.add_subplot(1, 3, column + 1, xlabel="β", ylabel=f"{name} per site")
        axes.plot(fine, [row[column] for row in exact], label="Onsager")
        axes.plot(betas, [row[column] for row in found], "o", label=f"CTMRG, bond {bond}")
    figure.axes[0].legend()
    figure.savefig(file)
    print(f"wrote {file}")


def main() -> None:
    """Print the results at one temperature, or plot them at many."""
    parser = parser_with_device(__doc__)
    parser.add_argument("--beta", type=float, default=0.5, help="1 / temperature, default 0.5")
    parser.add_argument("--bond", type=at_least(1), default=24, help="default 24")
    parser.add_argument("--plot", type=plot_file, metavar="FILE", help="a .png, .pdf or .svg")
    options = parser.parse_args()
    if not 0.001 <= options.beta <= 20:
        parser.error(f"argument --beta: expected a number from 0.001 to 20, got {options.beta}")
    with options.backend.session() as s:
        if options.plot:
            plot(options.plot, options.bond, s)
            return
        print(f"Ising model at β = {options.beta}, by differentiating CTMRG twice", flush=True)
        found = by_differentiation(options.beta, options.bond, s, show=True)
    for name, ours, exact in zip(NAMES, found, onsager(options.beta), strict=True):
        report(name, ours, exact, "Onsager")


if __name__ == "__main__":
    main()
