"""Two derivatives through renormalisation, whose spectra repeat values and fall to zero."""

import math

import numpy as np
import pytest

import tenferro as tn
from ad.helpers import tensor
from tenferro import ad, linalg

# Onsager's lnZ, energy and specific heat per site.
EXACT = {
    0.4: (0.8793638207749, -1.1060792037458, 0.861698356831),
    0.5: (1.0257928126949, -1.7455645753126, 0.724871448602),
}


def spin_factor(beta, s):
    """W with W Wᵀ the Boltzmann weights of a bond."""
    roots = tn.stack([beta.cosh(s).sqrt(s), beta.sinh(s).sqrt(s)], 0, s)
    return tensor([[1, 1], [1, -1]]).mul(roots, s)


def trg(beta, s, **cut):
    w = spin_factor(beta, s)
    t, total = tn.einsum("ia,ib,ic,id->abcd", [w] * 4, s), beta.mul(0, s)

    def halves(x):
        u, values, vh, _ = linalg.truncated_svd(
            x.reshape((math.prod(x.shape[:2]), -1), s), s, **cut
        )
        root = values.sqrt(s)
        left, right = u.mul(root, s), vh.transpose((1, 0), s).mul(root, s)
        return left.reshape((*x.shape[:2], -1), s), right.reshape((*x.shape[2:], -1), s)

    for step in range(24):
        size = t.norm(None, s)
        t, total = t.div(size, s), total.add(size.log(s).div(2**step, s), s)
        (ul, dr), (ld, ru) = halves(t), halves(t.transpose((1, 2, 3, 0), s))
        t = tn.einsum("wxa,zwb,yzc,xyd->abcd", [dr, ru, ul, ld], s)
    return total


def ctmrg(beta, s, **cut):
    w = spin_factor(beta, s)
    t = tn.einsum("ia,ib,ic,id->abcd", [w] * 4, s)
    # A boundary of aligned spins, so that the ordered phase converges.
    corner, edge = (
        tn.einsum(e, [tensor([1, 0]), *[w] * n], s)
        for e, n in (("i,ia,ib->ab", 2), ("i,ia,ib,ic->abc", 3))
    )
    for _ in range(60):
        grown = tn.einsum("ab,acu,bdl,ulxy->cxdy", [corner, edge, edge, t], s)
        side = grown.shape[0] * 2
        values, vectors, _ = linalg.truncated_eigh(grown.reshape((side, side), s), s, **cut)
        p = vectors.reshape((side // 2, 2, -1), s)
        edge = tn.einsum("axi,abu,uxvy,byj->ijv", [p, edge, t, p], s)
        corner, edge = (x.div(x.norm(None, s), s) for x in (values.embed_diagonal(s), edge))
    half = tn.einsum("ab,bcu,cd->adu", [corner, edge, corner], s)
    whole = tn.einsum("adu,abl,ulvr,der,bev->", [half, edge, t, edge, half], s)
    corners = tn.einsum("ab,bc,cd,da->", [corner] * 4, s)
    return whole.mul(corners, s).div(half.vdot(half, s).square(s), s).log(s)


@pytest.mark.parametrize(
    ("method", "max_rank", "beta", "errors"),
    [
        (trg, 12, 0.5, (2e-6, 5e-5, 2e-4)),
        (ctmrg, 24, 0.5, (1e-11, 1e-9, 1e-7)),
        (ctmrg, 24, 0.4, (1e-7, 1e-5, 1e-3)),
    ],
)
def test_energy_and_specific_heat_are_onsagers(method, max_rank, beta, errors):
    s, x = tn.CpuBackend().session(), tensor(beta)
    both = ad.value_and_grad(lambda x, s: method(x, s, max_rank=max_rank))
    (value, slope), (_, bend) = ad.jvp(both, x, tensor(1.0), s)
    found = value.item(), -slope.item(), beta**2 * bend.item()
    np.testing.assert_array_less(np.abs(np.subtract(found, EXACT[beta])), errors)
    # The errors above are the method's own; its derivative is far more exact than they are.
    above, below = (both(tensor(beta + step), s)[1].item() for step in (1e-5, -1e-5))
    assert bend.item() == pytest.approx((above - below) / 2e-5, abs=1e-6)
