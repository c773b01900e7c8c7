"""A chain's Hamiltonian and a product state, as tensors that conserve charges."""

from collections import Counter
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

import tenferro as tn
from dmrg import Hamiltonian
from physics import tensor
from tenferro import BackendSession, float64
from tenferro import symmetric as sym

Symmetric: TypeAlias = sym.SymmetricTensor[float64]


def product_state(
    site: sym.Leg, charges: Sequence[sym.Charge], s: BackendSession
) -> list[Symmetric]:
    """Each site in the one state of its charge. A bond has the charge of all to its left."""
    steps = np.reshape(charges, (len(charges), -1))
    totals = [tuple(row) for row in np.cumsum([0 * steps[0], *steps], 0).tolist()]
    one, state = tn.ones((1, 1, 1), float64, s), []
    for left, charge, right in zip(totals, charges, totals[1:], strict=False):
        legs = sym.Leg(site.group, {left: 1}), site, sym.Leg(site.group, {right: 1}).dual
        state.append(sym.from_blocks({(left, charge, right): one}, legs, s))
    return state


def conserving_chain(
    w: NDArray[np.float64],
    channels: Sequence[sym.Charge],
    site: sym.Leg,
    charges: Sequence[sym.Charge],
    s: BackendSession,
) -> tuple[Hamiltonian[Symmetric], list[Symmetric]]:
    """The operator whose sites are w[left, right, row, column], and the product state of `charges`.

    Terms begin in w's first channel and end in its last. `channels` has the charge that each has
    added so far.
    """
    order = sorted(range(len(w)), key=lambda channel: np.ravel(channels[channel]).tolist())
    bond = sym.Leg(site.group, Counter(channels[channel] for channel in order))
    # With a bond on either side of the operator, terms of fermions read as they are written.
    entries = tensor(w[np.ix_(order, order)].transpose(0, 2, 3, 1), s)
    operator = sym.from_dense(entries, (bond, site, site.dual, bond.dual), s)
    state = product_state(site, charges, s)

    def end(leg: sym.Leg, own: sym.Leg, channel: int) -> Symmetric:
        chosen = tensor(np.equal(order, channel).reshape(1, -1, 1), s)
        return sym.from_dense(chosen, (leg.dual, own, leg), s)

    left = end(state[0].legs[0], bond.dual, 0)
    # The twist undoes the sign of closing a state that has an odd number of fermions.
    right = end(state[-1].legs[2], bond, len(w) - 1).twist(2, s)
    return Hamiltonian(left, [operator.transpose((0, 3, 1, 2), s)] * len(state), right), state
