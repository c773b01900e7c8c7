"""Whole programs on symmetric tensors: the Krylov solvers, TEBD, and threads."""

import functools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.linalg

import tenferro as tn
from tenferro import ad, factorize, krylov
from tenferro import symmetric as sym

from .making import dense, graded_einsum, some_network

BOND = sym.Leg(sym.U1, {1: 1, 0: 2, -1: 2})
SITE = sym.Leg(sym.U1, {0: 1, 1: 1})


@pytest.fixture
def s():
    """The other files compare the CPU's two paths."""
    with tn.CpuBackend().session() as session:
        yield session


def normal(seed, legs, s, dtype=tn.float64, charge=0):
    return sym.normal(tn.random.key(seed), legs, dtype, s, charge=charge)


def times(a):
    return lambda x, s: tn.einsum("...bj,bj->...", [a, x], s)


def in_the_sector(a, x, s):
    """The dense matrix of `times(a)`, on the entries that x and its image allow."""
    rows, columns = (dense(y, s).ravel() != 0 for y in (times(a)(x, s), x))
    return dense(a, s).reshape(len(rows), -1)[rows][:, columns], dense(x, s).ravel()[columns]


def test_solvers_and_their_derivatives_stay_in_the_sector(s):
    a, x = normal(0, (BOND, SITE, BOND.dual, SITE.dual), s), normal(1, (BOND, SITE), s)
    matrix, vector = in_the_sector(a, x, s)

    def magnitude(a, s):
        return krylov.eigs(times(a), x, s).values.abs(s).reduce_sum(None, s)

    def evolved(a, s):
        return krylov.expm_multiply(times(a), x, 0.3, s).vdot(x, s)

    def solved(a, s):
        return krylov.gmres(times(a), x, s).x.vdot(x, s)

    for f, wanted in (
        (magnitude, np.abs(np.linalg.eigvals(matrix)).max()),
        (evolved, vector @ scipy.linalg.expm(0.3 * matrix) @ vector),
        (solved, vector @ np.linalg.solve(matrix, vector)),
    ):
        assert f(a, s).item() == pytest.approx(wanted)
        ad.check_grads(f, a, s, order=1)


def test_svds_between_two_spaces(s):
    other = sym.Leg(sym.U1, {0: 3, 1: 2})
    a, x = normal(0, (other, BOND.dual, SITE.dual), s, charge=1), normal(1, (BOND, SITE), s)
    u, values, v = krylov.svds(times(a), x, s, k=2)
    np.testing.assert_allclose(values, scipy.linalg.svdvals(in_the_sector(a, x, s)[0]))
    assert (u[0].legs, u[0].charge, v[0].legs) == ((other,), 1, x.legs)
    ad.check_grads(lambda a, s: krylov.svds(times(a), x, s).s.reduce_sum(None, s), a, s, order=1)


@pytest.mark.parametrize("group", [sym.U1, sym.fermionic(sym.U1)])
def test_tebd_agrees_with_jordan_wigner(group, s):
    site, raising = sym.Leg(group, {0: 1, 1: 1}), np.array([[0, 0], [1, 0]], complex)
    string = np.diag([1, -1 if group.is_fermionic else 1])
    creators = [
        functools.reduce(np.kron, [*[string] * i, raising, *[np.eye(2)] * (3 - i)])
        for i in range(4)
    ]

    def dense_gate(i, j):
        hop = (0.3 + 0.4j) * creators[i] @ creators[j].T
        return scipy.linalg.expm(-1j * (hop + hop.conj().T))

    create = sym.from_dense(tn.TypedTensor.from_numpy(raising), (site, site.dual), s, charge=1)
    hop = tn.einsum("Aa,bB->ABab", [create, create.conj(s)], s).mul(0.3 + 0.4j, s)
    h = hop.add(hop.conj(s).transpose((2, 3, 0, 1), s), s)
    gate = factorize.expm("ABab->AB,ab", h.mul(-1j, s), s)

    # An odd state, so that the chain has an odd tensor, whose charge moves with each split.
    rest = normal(0, [site] * 4, s, tn.complex128, charge=3)
    wanted, chain = dense(rest, s).ravel(), []
    ends = sym.eye(sym.Leg(group, {0: 1}), tn.complex128, s)
    rest = tn.einsum("lr,abcd->labcdr", [ends, rest], s)
    for others in ("bcdr", "cdr", "dr"):
        first, rest = factorize.qr(f"la{others}->lax,x{others}", rest, s)
        chain.append(first)
    chain.append(rest)
    for i, absorb in ((2, "left"), (1, "both"), (0, "right"), (2, "both"), (1, "right")):
        theta = tn.einsum("ABab,lax,xbr->lABr", [gate, *chain[i : i + 2]], s)
        chain[i], _, chain[i + 1], _ = factorize.svd("labr->lax,xbr", theta, s, absorb=absorb)
        wanted = dense_gate(i, i + 1) @ wanted
    # A gate on distant sites, in reverse order, needs no string written.
    state = tn.einsum("DAda,lax,xby,ycz,zdl->AbcD", [gate, *chain], s)
    np.testing.assert_allclose(dense(state, s).ravel(), dense_gate(3, 0) @ wanted, atol=1e-13)


def test_threads_plan_the_same_networks_at_once(s):
    rng, backend = np.random.default_rng(7), tn.CpuBackend()
    networks = [some_network("fU1xZ4", rng, s) for _ in range(10)]

    def contract_all(_):
        with backend.session() as s:
            return [dense(tn.einsum(network[:2], network[2], s), s) for network in networks]

    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(contract_all, range(4)))
    for network, *found in zip(networks, *results, strict=True):
        np.testing.assert_allclose(found, [graded_einsum("fU1xZ4", *network, s)] * 4, atol=1e-11)
