"""A Heisenberg chain after a quench from the Néel state, by two-site TDVP.

The time-dependent variational principle projects the Schrödinger equation on matrix product
states. A sweep evolves each pair of sites forward, and the site that two pairs share backward
(Haegeman et al., 2016). One sweep each way makes a step of second order.
"""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

import tenferro as tn
from devices import parser_with_device
from heisenberg_dmrg import neel_state, site_operator
from physics import at_least, plot_file, report
from tenferro import BackendSession, TypedTensor, complex128, factorize, krylov

Amplitudes: TypeAlias = TypedTensor[complex128]

# ⟨Sᶻ₀⟩ by number of sites and time.
EXACT = {(10, 1.0): 0.2924128658}
# The share of the state's weight that one truncation may drop.
MAX_DISCARDED = 1e-24


class Moment(NamedTuple):
    """The state at one time."""

    time: float
    magnetisation: float
    """⟨Sᶻ₀⟩."""
    bond: int
    discarded: float
    """The weight that the truncations have dropped so far."""


def amplitudes(values: ArrayLike, s: BackendSession) -> Amplitudes:
    """The values, on the session's device."""
    return s.upload(TypedTensor.from_numpy(np.asarray(values, np.complex128)))


def absorbed(block: Amplitudes, site: Amplitudes, w: Amplitudes, s: BackendSession) -> Amplitudes:
    """H on a block of sites, [ket, operator, bra], with one more site."""
    return tn.einsum("awA,aib,wxIi,AIB->bxB", [block, site, w, site.conj(s)], s)


def evolved(
    equation: str, parts: Sequence[Amplitudes], x: Amplitudes, time: float, s: BackendSession
) -> Amplitudes:
    """exp(-i time H) x, where H contracts x with `parts`."""

    def hamiltonian(x: Amplitudes, s: BackendSession) -> Amplitudes:
        return tn.einsum(equation, [x, *parts], s)

    return krylov.expm_multiply(hamiltonian, x, -1j * time, s, hermitian=True)


def tdvp(sites: int, time: float, steps: int, bond: int, s: BackendSession) -> Iterator[Moment]:
    """The start, and the state after each step. The chain is turned round after each sweep."""
    state = [amplitudes(site, s) for site in neel_state(sites, 0.5)]
    w, spin = amplitudes(site_operator(0.5), s), amplitudes([0.5, -0.5], s)
    mirrored = w.transpose((1, 0, 2, 3), s)
    # The blocks on each side of the pair, from the chain's ends inward.
    lefts, rights = ([amplitudes(np.eye(5)[end].reshape(1, 5, 1), s)] for end in (0, 4))
    for site in state[:1:-1]:
        rights.append(absorbed(rights[-1], site.transpose((2, 1, 0), s), mirrored, s))

    half, lost = time / steps / 2, 0.0
    for sweep in range(2 * steps + 1):
        if sweep % 2 == 0:
            # The other sites are isometries, so the first holds its own density matrix.
            mean = tn.einsum("aib,i,aib->", [state[0].conj(s), spin, state[0]], s)
            magnetisation = s.item(mean).real / s.item(state[0].norm(None, s)) ** 2
            yield Moment(sweep * half, magnetisation, max(x.shape[0] for x in state), lost)
        if sweep == 2 * steps:
            return
        for j in range(sites - 1):
            if j > 0:
                lefts.append(absorbed(lefts[-1], state[j - 1], w, s))
                parts = [lefts[-1], w, rights.pop()]
                state[j] = evolved("aib,awA,wxIi,bxB->AIB", parts, state[j], -half, s)
            pair = tn.einsum("aic,cjb->aijb", state[j : j + 2], s)
            parts = [lefts[-1], w, w, rights[-1]]
            pair = evolved("aijb,awA,wxIi,xyJj,byB->AIJB", parts, pair, half, s)
            state[j], _, state[j + 1], discarded = factorize.svd(
                "aijb->aic,cjb", pair, s, max_rank=bond, max_discarded=MAX_DISCARDED, absorb="right"
            )
            lost += s.item(discarded)
        state = [site.transpose((2, 1, 0), s) for site in reversed(state)]
        lefts, rights, w, mirrored = rights, lefts, mirrored, w


def plot(moments: Sequence[Moment], sites: int, file: Path) -> None:
    """Draw ⟨Sᶻ₀⟩ against time."""
    from matplotlib.figure import Figure

    figure = Figure((6, 4), layout="constrained")
    axes = figure.add_subplot(
        xlabel="time", ylabel=r"$\langle S^z_0 \rangle$", title=f"Néel quench, {sites} sites"
    )
    axes.plot([moment.time for moment in moments], [moment.magnetisation for moment in moments])
    figure.savefig(file)
    print(f"wrote {file}")


def main() -> None:
    """Print each step, then the last magnetisation."""
    parser = parser_with_device(__doc__)
    parser.add_argument("--sites", type=at_least(2), default=10, help="default 10")
    parser.add_argument("--time", type=float, default=1.0, help="default 1")
    parser.add_argument("--step", type=float, default=0.05, help="the longest, default 0.05")
    parser.add_argument("--bond", type=at_least(1), default=64, help="the largest, default 64")
    parser.add_argument("--plot", type=plot_file, metavar="FILE", help="a .png, .pdf or .svg")
    options = parser.parse_args()
    for name in ("time", "step"):
        if not 0 < (value := getattr(options, name)) < math.inf:
            parser.error(f"argument --{name}: expected a positive number, got {value}")
    steps, moments = math.ceil(options.time / options.step), []
    print(f"Heisenberg chain of {options.sites} sites from the Néel state, by TDVP")
    print("   time  bond  discarded  Sz at site 0")
    with options.backend.session() as s:
        for moment in tdvp(options.sites, options.time, steps, options.bond, s):
            time, magnetisation, bond, discarded = moment
            print(f"{time:7.3f} {bond:5} {discarded:10.1e} {magnetisation:13.10f}", flush=True)
            moments.append(moment)
    exact = EXACT.get((options.sites, options.time))
    report("Sz at site 0", magnetisation, exact, "exact diagonalisation")
    if options.plot:
        plot(moments, options.sites, options.plot)


if __name__ == "__main__":
    main()
