"""Two-site DMRG: the lowest state of an operator on an open chain, as a matrix product state.

A site of the state is [left, physical, right], and one of the operator [left, right, row, column].
A block is the operator on all sites to one side, [ket, operator, bra]. Nothing here looks inside a
tensor, and each label joins a leg to its dual, so the tensors may be dense or symmetric.
"""

import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

import tenferro as tn
from physics import Floats
from tenferro import BackendSession, factorize, float64, krylov
from tenferro.symmetric import SymmetricTensor

Site = TypeVar("Site", Floats, SymmetricTensor[float64])

# Singular values below this are dropped.
CUTOFF = 1e-6
# Later sweeps refine each pair again, so a few Lanczos steps at a time are enough.
LANCZOS_STEPS = 5


class Hamiltonian(NamedTuple, Generic[Site]):
    """A matrix product operator, and the blocks of no sites that close its two ends."""

    left: Site
    sites: Sequence[Site]
    right: Site


class Sweep(NamedTuple, Generic[Site]):
    """The result of one pass along the chain."""

    energy: float
    discarded: float
    """The most weight that any one truncation dropped."""
    state: list[Site]


def grown_left(block: Site, site: Site, w: Site, s: BackendSession) -> Site:
    """A left block with one more site."""
    return tn.einsum("awA,aib,wxIi,AIB->bxB", [block, site, w, site.conj(s)], s)


def grown_right(block: Site, site: Site, w: Site, s: BackendSession) -> Site:
    """A right block with one more site."""
    return tn.einsum("aib,wxIi,bxB,AIB->awA", [site, w, block, site.conj(s)], s)


def lowest_pair(
    left: Site, ws: Sequence[Site], right: Site, pair: Site, s: BackendSession
) -> tuple[float, Site]:
    """A lower energy and its tensor for two sites, with the blocks on either side held fixed."""
    if isinstance(right, SymmetricTensor):
        # Closing the pair's dual leg gives fermions a sign, which the solver's `vdot` does not.
        right = right.twist(2, s)
    first, second = ws

    def operator(x: Site, s: BackendSession) -> Site:
        return tn.einsum("awA,aijb,wxIi,xyJj,byB->AIJB", [left, x, first, second, right], s)

    found = krylov.eigsh(
        operator, pair, s, max_steps=LANCZOS_STEPS, must_converge=False, confined=True
    )
    return s.item(found.values), found.vectors[0]


def sweeps(
    h: Hamiltonian[Site],
    start: Sequence[Site],
    limits: Iterable[int],
    s: BackendSession,
    *,
    rightward: bool = True,
    cutoff: float = CUTOFF,
) -> Iterator[Sweep[Site]]:
    """Sweep once for each limit on the bonds, in each direction by turns.

    The sites of `start` must be isometries toward the end where the first sweep begins, as those
    of a product state are, and as each sweep leaves them for the next.
    """
    state, pairs = list(start), range(len(start) - 1)
    # The blocks on each side of the pair, from the chain's ends inward.
    lefts, rights = [h.left], [h.right]

    def pass_right(j: int) -> None:
        lefts.append(grown_left(lefts[-1], state[j], h.sites[j], s))

    def pass_left(j: int) -> None:
        rights.append(grown_right(rights[-1], state[j + 1], h.sites[j + 1], s))

    for j in pairs[:0:-1] if rightward else pairs[:-1]:
        (pass_left if rightward else pass_right)(j)

    for limit in limits:
        worst, order = 0.0, pairs if rightward else pairs[::-1]
        for j in order:
            pair = tn.einsum("aic,cjb->aijb", state[j : j + 2], s)
            energy, pair = lowest_pair(lefts[-1], h.sites[j : j + 2], rights[-1], pair, s)
            state[j], _, state[j + 1], discarded = factorize.svd(
                "aijb->aic,cjb",
                pair,
                s,
                max_rank=limit,
                atol=cutoff,
                absorb="right" if rightward else "left",
            )
            worst = max(worst, s.item(discarded))
            if j != order[-1]:
                (pass_right if rightward else pass_left)(j)
                (rights if rightward else lefts).pop()
        yield Sweep(energy, worst, state.copy())
        rightward = not rightward


def bonds(largest: int, count: int) -> list[int]:
    """The limit on the bonds in each sweep. It starts low, where sweeps are cheap."""
    return [max(min(largest, 8), largest >> (later // 2)) for later in reversed(range(count))]


def printed(results: Iterable[Sweep[Site]], first: int = 1) -> Iterator[Sweep[Site]]:
    """The same sweeps, with a line printed for each."""
    print("sweep  bond  discarded           energy  seconds")
    start = time.perf_counter()
    for number, sweep in enumerate(results, first):
        bond, seconds = max(site.shape[0] for site in sweep.state), time.perf_counter() - start
        line = f"{number:5} {bond:5} {sweep.discarded:10.1e} {sweep.energy:16.10f} {seconds:8.1f}"
        print(line, flush=True)
        yield sweep
