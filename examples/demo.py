"""Four results beside their references, and a plot. It needs no network."""

import contextlib
import functools
import io
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import dmrg
import fermionic_peps as peps
import hubbard
import ising
import tenferro as tn
from devices import parser_with_device
from physics import Floats, plot_file, tensor
from tenferro import BackendSession, ad, krylov
from tenferro import symmetric as sym

RING_SITES, RING_FERMIONS = 11, 6


class Finding(NamedTuple):
    """One line of the summary."""

    what: str
    value: float
    reference: float
    source: str


def ring_energy(t: Floats, s: BackendSession) -> Floats:
    """The README's program on a longer ring, where the bond that closes it has the strength t."""
    hop, free = peps.coupling(0, s).neg(s), range(-1, -RING_SITES - 1, -1)

    def hamiltonian(x: peps.Graded, s: BackendSession) -> peps.Graded:
        closing, *others = (
            tn.ncon([hop, x], [[a, b, 1, 2], [{a: 1, b: 2}.get(leg, leg) for leg in free]], s)
            for a, b in zip([free[-1], *free], free, strict=False)
        )
        return functools.reduce(lambda total, y: total.add(y, s), others, closing.mul(t, s))

    legs = [peps.SITE] * RING_SITES
    start = sym.normal(tn.random.key(0), legs, tn.float64, s, charge=RING_FERMIONS)
    return krylov.eigsh(hamiltonian, start, s).values.reduce_sum(0, s)


def _exact_ring_slope(t: float) -> float:
    """The fermions fill the lowest orbitals, and the slope is what they give the last bond."""
    hopping = np.eye(RING_SITES, k=1)
    hopping[0, -1] = t
    filled = np.linalg.eigh(hopping, "U").eigenvectors[:, :RING_FERMIONS]
    return float(2 * filled[0] @ filled[-1])


def ring(axes: Axes, s: BackendSession) -> Finding:
    """A derivative through an eigensolver on fermionic tensors."""
    strengths, fine = np.linspace(0, 2, 9), np.linspace(0, 2, 101)
    slopes = [s.item(ad.grad(ring_energy)(tensor(t, s), s)) for t in strengths]
    axes.plot(fine, list(map(_exact_ring_slope, fine)), label="free fermions")
    axes.plot(strengths, slopes, "o", label="grad of eigsh")
    axes.set(title="Fermions on a ring", xlabel="strength t of one bond", ylabel="dE/dt")
    what = f"dE/dt of {RING_FERMIONS} fermions on a ring, through eigsh"
    return Finding(what, slopes[-1], _exact_ring_slope(strengths[-1]), "exact")


def chain(axes: Axes, s: BackendSession) -> Finding:
    """DMRG that conserves charge and spin."""
    (reference, source), began = hubbard.PUBLISHED[20, 16, 4], time.perf_counter()
    sweeps = dmrg.sweeps(*hubbard.start(20, 16, 4, s), dmrg.bonds(256, 14), s)
    seconds, energies = np.transpose([(time.perf_counter() - began, x.energy) for x in sweeps])
    axes.semilogy(seconds, abs(energies - reference), "o-", label="sweeps, to bond 256")
    axes.set(title="Hubbard chain by DMRG", xlabel="seconds", ylabel="error in the energy")
    return Finding("Energy of a 20-site Hubbard chain, by DMRG", energies[-1], reference, source)


def lattice(axes: Axes, s: BackendSession) -> Finding:
    """A second derivative through a whole contraction."""
    betas, fine = [0.25, 0.3, 0.35, 0.4, 0.6, 0.55, 0.5], np.linspace(0.22, 0.63, 301)
    heats = [ising.by_differentiation(beta, 16, s).specific_heat for beta in betas]
    axes.plot(fine, [ising.onsager(beta).specific_heat for beta in fine], label="Onsager")
    axes.plot(betas, heats, "o", label="CTMRG")
    axes.set(title="Ising model", xlabel="β", ylabel="specific heat per site")
    exact = ising.onsager(betas[-1]).specific_heat
    return Finding("Ising specific heat, as a second derivative", heats[-1], exact, "Onsager")


def variational(s: BackendSession) -> Finding:
    """Descent along a compiled gradient of a fermionic network."""
    edges = peps.edges_of(2, 3)
    start, h = peps.random_peps(6, edges, 3, 4, s), peps.coupling(1, s)
    with contextlib.redirect_stdout(io.StringIO()):
        energy = peps.optimised(start, edges, h, 500, s)
    what = "Energy of a fermionic PEPS, by a compiled gradient"
    return Finding(what, energy, peps.EXACT[2, 3, 3, 1], "exact")


def _show(job: Callable[[], Finding]) -> None:
    began = time.perf_counter()
    what, value, reference, source = job()
    seconds, error = time.perf_counter() - began, abs(value - reference)
    print(f"{what:<51} {value:14.9f} {seconds:7.1f} {error:10.0e} from {source}", flush=True)


def main() -> None:
    """Print a line for each result, and write the plot."""
    parser = parser_with_device(__doc__)
    parser.add_argument("--plot", type=plot_file, default="demo.png", help="default demo.png")
    options, figure = parser.parse_args(), Figure((12, 3.8), layout="constrained")
    print(f"{'':<51} {'result':>14} {'seconds':>7} {'distance':>10}", flush=True)
    with options.backend.session() as s:
        for place, panel in enumerate((ring, chain, lattice), 1):
            axes = figure.add_subplot(1, 3, place)
            _show(functools.partial(panel, axes, s))
            axes.legend()
        _show(functools.partial(variational, s))
    figure.savefig(options.plot)
    print(f"wrote {options.plot}")


if __name__ == "__main__":
    main()
