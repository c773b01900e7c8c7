"""Factorizations by legs against dense NumPy and SciPy, and their derivatives."""

import numpy as np
import pytest
import scipy.linalg

import tenferro as tn
from tenferro import ad, factorize
from tenferro import symmetric as sym

from .making import GROUPS, dense, graded_transpose, parities, some_leg, some_tensor

groups = pytest.mark.parametrize("name", GROUPS)
SPLIT = "aijb->jca,bci"


def four_legs(name, seed, s, dtype=tn.complex128):
    rng = np.random.default_rng(seed)
    return some_tensor(name, [some_leg(name, rng) for _ in range(4)], rng, s, dtype)


def hermitian(name, seed, s, dtype=tn.complex128):
    rng = np.random.default_rng(seed)
    a, b = some_leg(name, rng), some_leg(name, rng)
    zero = sym.zeros([a], dtype, s).charge
    x = some_tensor(name, [a, b, a.dual, b.dual], rng, s, dtype, zero)
    return x.add(x.conj(s).transpose((2, 3, 0, 1), s), s)


def as_matrix(name, x, order, s):
    array = graded_transpose(dense(x, s), [parities(name, leg) for leg in x.legs], order)
    return array.reshape(array.shape[0] * array.shape[1], -1)


def assert_same(x, y, s):
    assert (x.legs, x.charge) == (y.legs, y.charge)
    np.testing.assert_allclose(dense(x, s), dense(y, s), atol=1e-11)


@groups
@pytest.mark.parametrize("fix_gauge", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_truncation_keeps_the_largest_values_of_all_sectors(name, seed, fix_gauge, s):
    x = four_legs(name, seed, s)
    u, values, vh = np.linalg.svd(as_matrix(name, x, (2, 0, 3, 1), s))
    best = u[:, :4] * values[:4] @ vh[:4]
    for absorb in (None, "left", "right", "both"):
        found = factorize.svd(SPLIT, x, s, max_rank=4, absorb=absorb, fix_gauge=fix_gauge)
        np.testing.assert_allclose(np.sort(found.s.data)[::-1], values[: found.s.data.size])
        assert found.discarded.item() == pytest.approx(np.sum(values[4:] ** 2), abs=1e-12)
        middle, labels = ([], "") if absorb else ([found.s.cast(x.dtype, s)], "c,")
        product = tn.einsum(f"jca,{labels}bci->aijb", [found.u, *middle, found.vh], s)
        np.testing.assert_allclose(as_matrix(name, product, (2, 0, 3, 1), s), best, atol=1e-11)


@groups
def test_whole_factorizations_multiply_back(name, s):
    x = four_legs(name, 3, s)
    u, values, vh, _ = factorize.svd(SPLIT, x, s)
    assert values.is_diagonal and values.dtype is tn.float64
    assert_same(tn.einsum("jca,cd,bdi->aijb", [u, values.cast(x.dtype, s), vh], s), x, s)
    pairs = [factorize.qr(SPLIT, x, s, fix_gauge=fix) for fix in (False, True)]
    for pair in [*pairs, factorize.polar(SPLIT, x, s)]:
        assert_same(tn.einsum("jca,bci->aijb", list(pair), s), x, s)
    for isometry in (u, pairs[0].q):
        q = as_matrix(name, isometry, (0, 2, 1), s)
        np.testing.assert_allclose(q.conj().T @ q, np.eye(q.shape[1]), atol=1e-12)


@groups
@pytest.mark.parametrize("fix_gauge", [False, True])
def test_eigh(name, fix_gauge, s):
    x = hermitian(name, 4, s)
    values, vectors, _ = factorize.eigh("abAB->abc,cAB", x, s, fix_gauge=fix_gauge)
    factors = [vectors, values.cast(x.dtype, s), vectors.conj(s)]
    assert_same(tn.einsum("abc,c,ABc->abAB", factors, s), x, s)
    few = factorize.eigh("abAB->abc,cAB", x, s, max_rank=3, fix_gauge=fix_gauge)
    every = sorted(values.data.to_list(), key=abs)
    assert sorted(few.values.data.to_list(), key=abs) == pytest.approx(every[-3:])
    assert few.discarded.item() == pytest.approx(np.sum(np.square(every[:-3])))


def test_a_twist_gives_eigh_the_map_that_einsum_applies(s):
    leg = sym.Leg(sym.fermionic(sym.U1), {0: 2, 1: 2})
    x = sym.normal(tn.random.key(0), (leg, leg.dual, leg.dual, leg), tn.float64, s)
    values, vectors, _ = factorize.eigh("abAB->abc,cAB", x, s)
    matrix = tn.einsum("abc,c,ABc->abAB", [vectors, values, vectors.conj(s)], s)
    operator = matrix.twist(3, s)
    values, vectors, _ = factorize.eigh("abAB->abc,cAB", operator.twist(3, s), s)
    image = tn.einsum("abAB,ABc->abc", [operator, vectors], s)
    assert_same(image, tn.einsum("abc,c->abc", [vectors, values], s), s)


@groups
@pytest.mark.parametrize("seed", range(3))
def test_expm_is_the_series_of_products(name, seed, s):
    x = hermitian(name, seed, s).mul(0.05j, s)
    term = total = tn.einsum("aA,bB->abAB", [sym.eye(leg, x.dtype, s) for leg in x.legs[:2]], s)
    for power in range(1, 16):
        term = tn.einsum("abcd,cdAB->abAB", [x, term], s).div(power, s)
        total = total.add(term, s)
    assert_same(found := factorize.expm("abAB->ab,AB", x, s), total, s)
    if not x.group.is_fermionic:
        wanted = scipy.linalg.expm(as_matrix(name, x, range(4), s))
        np.testing.assert_allclose(as_matrix(name, found, range(4), s), wanted, atol=1e-12)


def test_a_multiplet_across_sectors_is_kept_or_dropped_whole(s):
    leg = sym.Leg(sym.U1, {-1: 1, 0: 2, 1: 1})
    x = sym.from_dense(tn.TypedTensor.from_numpy(np.diag([0.5, 1, 0.5, 0.5])), (leg, leg.dual), s)

    def kept(**options):
        return factorize.svd("ab->ac,cb", x, s, **options).s.legs[0].sectors

    assert kept(max_rank=3, keep_degenerate=True) == {0: 1}
    assert kept(max_discarded=0.2, keep_degenerate=True) == leg.sectors
    assert sum(kept(max_discarded=0.2).values()) == 3
    assert kept(max_rank=0) == {}


@pytest.mark.parametrize("name", ["U1", "fZ2"])
@pytest.mark.parametrize("dtype", [tn.float64, tn.complex128])
def test_derivatives_of_truncations_eager_and_compiled(name, dtype, s):
    x = four_legs(name, 5, s, dtype)
    weights = some_tensor(name, x.legs, np.random.default_rng(0), s, dtype, x.charge)

    def f(x, s, **cut):
        u, _, vh, discarded = factorize.svd(SPLIT, x, s, absorb="both", **cut)
        q, r = factorize.qr("jca->jd,cda", u, s)
        product = tn.einsum("jd,cda,bci->aijb", [q, r, vh], s)
        return product.vdot(weights, s).real(s).add(discarded, s)

    ad.check_grads(lambda x, s: f(x, s, max_rank=3), x, s, order=2)
    bond = factorize.svd(SPLIT, x, s, max_rank=3).s.legs[0]
    fixed = tn.compile(ad.grad(lambda x, s: f(x, s, bond=bond)))
    assert_same(fixed(x, s), ad.grad(lambda x, s: f(x, s, max_rank=3))(x, s), s)
    with pytest.raises(tn.SessionError, match=r"^svd: .*`bond`"):
        tn.compile(lambda x, s: f(x, s, max_rank=3))(x, s)


def test_the_derivative_of_a_truncated_eigh(s):
    x = hermitian("fU1xZ4", 1, s, tn.float64)

    def f(y, s):
        values, vectors, discarded = factorize.eigh("abAB->abc,cAB", y, s, max_rank=3)
        product = tn.einsum("abc,c,ABc->abAB", [vectors, values, vectors.conj(s)], s)
        return product.vdot(x.with_data(x.data.sin(s)), s).add(discarded, s)

    ad.check_grads(f, x, s, order=2)


def test_a_fixed_bond_keeps_its_own_order_and_is_checked(s):
    leg = sym.Leg(sym.U1, {0: 2, 1: 3})
    x = sym.normal(tn.random.key(0), (leg, leg.dual), tn.float64, s)
    bond = sym.Leg(sym.U1, {1: 2, 0: 1})
    values = factorize.svd("ab->ac,cb", x, s, bond=bond).s
    blocks = [np.linalg.svdvals(x.blocks(s)[q, q].to_numpy())[:n] for q, n in bond.sectors.items()]
    assert values.legs == (bond, bond.dual)
    assert values.data.to_list() == pytest.approx(np.concatenate(blocks))
    with pytest.raises(tn.ShapeMismatchError, match=r"^svd: .*3 values of charge 0.* are 2"):
        factorize.svd("ab->ac,cb", x, s, bond=sym.Leg(sym.U1, {0: 3}))
    with pytest.raises(tn.ShapeMismatchError, match=r"^eigh: .*other's dual"):
        factorize.eigh("ab->ac,cb", sym.zeros((leg, leg), tn.float64, s), s)


def test_a_discarded_weight_overflows_quietly(s):
    x = sym.eye(sym.Leg(sym.U1, {0: 2, 1: 1}), tn.float32, s).mul(1e25, s)
    assert factorize.svd("ab->ac,cb", x, s, max_rank=1).discarded.item() == np.inf


def test_values_that_repeat_or_vanish_in_different_sectors_leave_gradients_exact(s):
    leg = sym.Leg(sym.U1, {-1: 2, 0: 3, 1: 2})
    entries = tn.TypedTensor.from_numpy(np.diag([1.0, 0, 2, 1, 0, 1, 0]))
    x = sym.from_dense(entries, (leg, leg.dual), s)
    weights = sym.normal(tn.random.key(0), x.legs, tn.float64, s)

    def f(x, s):
        factors = factorize.svd("ab->ac,cb", x, s)[:3]
        return tn.einsum("ac,c,cb->ab", list(factors), s).vdot(weights, s)

    assert_same(ad.grad(f)(x, s), weights, s)


def test_a_tensor_with_no_block_has_an_empty_bond(s):
    leg = sym.Leg(sym.U1, {0: 2})
    x = sym.zeros((leg, leg), tn.float64, s, charge=1)
    u, values, vh, discarded = factorize.svd("ab->ac,cb", x, s, max_rank=2, atol=1e-3)
    assert (u.shape, values.shape, vh.shape, discarded.item()) == ((2, 0), (0, 0), (0, 2), 0)
    assert_same(tn.einsum("ac,cb", list(factorize.qr("ab->ac,cb", x, s)), s), x, s)
