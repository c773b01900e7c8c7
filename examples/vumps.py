"""The infinite Ising chain in a transverse field, H = -Σ ZZ - g Σ X, by VUMPS.

The state is … L L C R R …, where the isometries L and R repeat without end, and L C = C R = A.
Each step finds the lowest A and C in the surroundings that L and R make, and then the isometries
that fit those best (Zauner-Stauber et al., 2018).

A site is [left, spin, right]. R is held mirrored, so that one function serves both halves.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

import tenferro as tn
from devices import parser_with_device
from physics import Floats, at_least, normalised, report, tensor
from tenferro import BackendSession, factorize, krylov

TOLERANCE, MAX_STEPS = 1e-8, 500


class Step(NamedTuple):
    """The state after one step."""

    energy: float
    """Per site."""
    error: float
    """How far L C and C R are from A."""
    isometry: Floats
    centre: Floats


def coupling(field: float, s: BackendSession) -> Floats:
    """One bond of H, with half the field of each of its sites: [row, row, column, column]."""
    x, z, one = np.array([[0, 1], [1, 0]]), np.diag([1, -1]), np.eye(2)
    h = -field / 2 * (np.kron(x, one) + np.kron(one, x)) - np.kron(z, z)
    return tensor(h.reshape(2, 2, 2, 2), s)


def exact_energy(field: float) -> float:
    """The energy per site of the free fermions."""
    g = abs(field)
    return -2 / math.pi * (1 + g) * float(special.ellipe(min(4 * g / (1 + g) ** 2, 1)))


def transferred(x: Floats, isometry: Floats, s: BackendSession) -> Floats:
    """An operator on a bond, [ket, bra], moved one site inward."""
    return tn.einsum("aA,aib,AiB->bB", [x, isometry, isometry], s)


def half_chain(
    isometry: Floats, centre: Floats, h: Floats, start: Floats, tol: float, s: BackendSession
) -> tuple[Floats, Floats]:
    """H on all sites to the left of a bond, less its mean; and the term that crosses that bond.

    The first is a geometric series in the transfer matrix. Its eigenvalue 1, for the identity,
    would make that diverge, and is projected out with the bond's density matrix.
    """
    crossing = tn.einsum("aib,IJij,aIB->bjBJ", [isometry, h, isometry], s)
    term = tn.einsum("bjBJ,bjc,BJC->cC", [crossing, isometry, isometry], s)
    density, one = tn.einsum("ac,Ac->aA", [centre, centre], s), tn.eye(term.shape[0], tn.float64, s)

    def mean(x: Floats, s: BackendSession) -> Floats:
        return one.mul(density.vdot(x, s), s)

    def operator(x: Floats, s: BackendSession) -> Floats:
        return x.sub(transferred(x, isometry, s), s).add(mean(x, s), s)

    source = term.sub(mean(term, s), s)
    total = krylov.gmres(operator, source, s, start=start, tol=tol, must_converge=False).x
    return total.add(total.transpose((1, 0), s), s).mul(0.5, s), crossing


def fitted(site: Floats, centre: Floats, s: BackendSession) -> tuple[Floats, float]:
    """The isometry L for which L C is nearest to A, and that distance."""
    outer, inner = factorize.polar("aib->aic,cb", site, s), factorize.polar("ab->ac,cb", centre, s)
    isometry = tn.einsum("aic,bc->aib", [outer.u, inner.u], s)
    return isometry, s.item(outer.p.sub(inner.p, s).norm(None, s))


def lowest(
    site: Floats,
    centre: Floats,
    halves: list[tuple[Floats, Floats]],
    right: Floats,
    tol: float,
    s: BackendSession,
) -> tuple[Floats, Floats]:
    """The lowest A and C between two `half_chain`s."""
    (on_left, into_left), (on_right, into_right) = halves

    def on_site(x: Floats, s: BackendSession) -> Floats:
        leftward = tn.einsum("aA,aib->Aib", [on_left, x], s)
        leftward = leftward.add(tn.einsum("aiAI,aib->AIb", [into_left, x], s), s)
        rightward = tn.einsum("aib,bB->aiB", [x, on_right], s)
        rightward = rightward.add(tn.einsum("aib,biBI->aIB", [x, into_right], s), s)
        return leftward.add(rightward, s)

    def on_centre(x: Floats, s: BackendSession) -> Floats:
        across = tn.einsum("aiAI,ac,bic,bIC->AC", [into_left, x, right, right], s)
        return across.add(on_left.matmul(x, s), s).add(x.matmul(on_right, s), s)

    (site,), (centre,) = (
        krylov.eigsh(operator, start, s, tol=tol, must_converge=False, confined=True).vectors
        for operator, start in ((on_site, site), (on_centre, centre))
    )
    return site, centre


def vumps(field: float, bond: int, s: BackendSession) -> Iterator[Step]:
    """Steps from a seeded random state, until the error is below `TOLERANCE`."""
    h, rng = coupling(field, s), np.random.default_rng(0)
    site = normalised(tensor(rng.random((bond, 2, bond)), s), s)
    centre = normalised(tensor(np.diag(0.5 ** np.arange(bond)), s), s)
    sums = [centre.zeros_like(s)] * 2
    for _ in range(MAX_STEPS):
        centres = centre, centre.transpose((1, 0), s)
        left, left_error = fitted(site, centres[0], s)
        right, right_error = fitted(site.transpose((2, 1, 0), s), centres[1], s)
        pair = tn.einsum("aib,bjc->aijc", [left, site], s)
        energy = s.item(tn.einsum("aijc,IJij,aIJc->", [pair, h, pair], s))
        error = max(left_error, right_error)
        yield Step(energy, error, left, centre)
        if error < TOLERANCE:
            return
        # No solve need be much more exact than the state is.
        tol = min(error, 0.1) / 1000
        halves = [
            half_chain(isometry, own, h, start, tol, s)
            for isometry, own, start in zip((left, right), centres, sums, strict=True)
        ]
        sums = [total for total, _ in halves]
        site, centre = lowest(site, centre, halves, right, tol, s)


def correlation_length(step: Step, s: BackendSession) -> float:
    """In sites, from the transfer matrix's two greatest eigenvalues."""
    # Nothing determines the isometry on states of the bond that have no weight.
    used = factorize.svd("ab->ac,cb", step.centre, s, rtol=1e-6).u
    if (bond := used.shape[1]) == 1:
        return 0
    isometry = tn.einsum("ac,aib,bd->cid", [used, step.isometry, used], s)
    start = tensor(np.random.default_rng(0).random((bond, bond)), s)
    values = krylov.eigs(lambda x, s: transferred(x, isometry, s), start, s, k=2).values
    first, second = s.download(values.abs(s)).to_numpy().tolist()
    return 1 / math.log(first / second) if first > second else math.inf


def main() -> None:
    """Print the progress, then the energy."""
    parser = parser_with_device(__doc__)
    parser.add_argument("--field", type=float, default=1.5, help="g, default 1.5; 1 is critical")
    parser.add_argument("--bond", type=at_least(2), default=16, help="default 16")
    options = parser.parse_args()
    if not abs(options.field) <= 1000:
        parser.error(f"argument --field: expected a number from -1000 to 1000, got {options.field}")
    print(f"Ising chain in a transverse field of {options.field}, by VUMPS at bond {options.bond}")
    print("step    error           energy")
    with options.backend.session() as s:
        for number, step in enumerate(vumps(options.field, options.bond, s)):
            if number % 5 == 0 or step.error < TOLERANCE:
                print(f"{number:4} {step.error:8.1e} {step.energy:16.12f}", flush=True)
        print("converged" if step.error < TOLERANCE else "VUMPS has not converged")
        print(f"correlation length {correlation_length(step, s):.3g}")
    report("energy per site", step.energy, exact_energy(options.field), "exact")


if __name__ == "__main__":
    main()
