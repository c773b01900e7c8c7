"""Two-site DMRG: the lowest state of an operator on an open chain, as a matrix product state.

A site of the state is [left, physical, right], and one of the operator [left, right, row, column].
A block is the operator on all sites to one side, [ket, operator, bra]. Nothing here looks inside a
tensor, and each label joins a leg to its dual.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import tenferro as tn
from physics import Floats
from tenferro import BackendSession, factorize, krylov

# Singular values below this are dropped.
CUTOFF = 1e-6
# Later sweeps refine each pair again, so a few Lanczos steps at a time are enough.
LANCZOS_STEPS = 5


class Hamiltonian(NamedTuple):
    """A matrix product operator, and the blocks of no sites that close its two ends."""

    left: Floats
    sites: Sequence[Floats]
    right: Floats


class Sweep(NamedTuple):
    """The result of one pass along the chain."""

    energy: float
    discarded: float
    """The most weight that any one truncation dropped."""
    state: list[Floats]


def grown_left(block: Floats, site: Floats, w: Floats, s: BackendSession) -> Floats:
    """A left block with one more site."""
    return tn.einsum("awA,aib,wxIi,AIB->bxB", [block, site, w, site.conj(s)], s)


def grown_right(block: Floats, site: Floats, w: Floats, s: BackendSession) -> Floats:
    """A right block with one more site."""
    return tn.einsum("aib,wxIi,bxB,AIB->awA", [site, w, block, site.conj(s)], s)


def lowest_pair(
    left: Floats, ws: Sequence[Floats], right: Floats, pair: Floats, s: BackendSession
) -> tuple[float, Floats]:
    """A lower energy and its tensor for two sites, with the blocks on either side held fixed."""

    def operator(x: Floats, s: BackendSession) -> Floats:
        return tn.einsum("awA,aijb,wxIi,xyJj,byB->AIJB", [left, x, *ws, right], s)

    found = krylov.eigsh(
        operator, pair, s, max_steps=LANCZOS_STEPS, must_converge=False, confined=True
    )
    return s.item(found.values), found.vectors[0]


def sweeps(
    h: Hamiltonian,
    start: Sequence[Floats],
    limits: Iterable[int],
    s: BackendSession,
    *,
    rightward: bool = True,
) -> Iterator[Sweep]:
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
                atol=CUTOFF,
                absorb="right" if rightward else "left",
            )
            worst = max(worst, s.item(discarded))
            if j != order[-1]:
                (pass_right if rightward else pass_left)(j)
                (rights if rightward else lefts).pop()
        yield Sweep(energy, worst, state.copy())
        rightward = not rightward
