"""An infinite square lattice of one tensor, by the corner transfer matrix renormalisation group.

The tensor's axes are [up, left, down, right], and it must have all the symmetries of a square.
"""

import math
from typing import NamedTuple

import tenferro as tn
from physics import Floats, normalised
from tenferro import BackendSession, factorize

TOLERANCE, MAX_STEPS = 1e-10, 500


class Environment(NamedTuple):
    """What stands for the rest of the lattice."""

    corner: Floats
    """A quadrant is a diagonal matrix, and this is its diagonal."""
    edge: Floats
    """Half of a row or column: [side, inward, side]."""


def boundary(edge: Floats, s: BackendSession) -> Environment:
    """The environment that ends every bond with this vector."""
    return Environment(tn.ones((1,), tn.float64, s), edge.reshape((1, -1, 1), s))


@tn.compile
def grown(old: Environment, site: Floats, bond: int, s: BackendSession) -> Environment:
    """Add a row and a column to each quadrant, and keep its `bond` largest eigenvalues."""
    corner, edge = old
    quadrant = tn.einsum("a,aub,alc,uldr->brcd", [corner, edge, edge, site], s)
    corner, basis, _ = factorize.eigh("brcd->brj,jcd", quadrant, s, max_rank=bond)
    edge = tn.einsum("ali,aub,uldr,brj->idj", [basis, edge, site, basis], s)
    return Environment(normalised(corner, s), normalised(edge, s))


def converged(
    start: Environment, site: Floats, bond: int, s: BackendSession, *, show: bool = False
) -> Environment:
    """Grow until the corner settles. With `show`, print the progress."""
    new, change = start, math.inf
    for step in range(1, MAX_STEPS + 1):
        old, new = new, grown(new, site, bond, s)
        if old.corner.shape == new.corner.shape:
            before, after = (x.corner.stop_gradient(s).abs(s) for x in (old, new))
            change = s.item(after.sub(before, s).norm(None, s))
        if show and (step % 20 == 0 or change < TOLERANCE):
            print(f"step {step:3}: the corner changes by {change:.1e}", flush=True)
        if change < TOLERANCE:
            return new
    print(f"CTMRG has not converged: at step {MAX_STEPS} the corner still changes by {change:.1e}")
    return new


def half_plane(environment: Environment, s: BackendSession) -> Floats:
    """An edge between two corners."""
    corner, edge = environment
    return tn.einsum("a,alb,b->alb", [corner, edge, corner], s)
