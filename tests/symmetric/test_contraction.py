"""Networks against dense NumPy, and for fermions against explicit signs."""

import tracemalloc

import numpy as np
import pytest

import tenferro as tn
from tenferro import ad
from tenferro import symmetric as sym
from tenferro.symmetric import _patterns

from .making import GROUPS, dense, every_path, graded_einsum, some_leg, some_network, some_tensor

groups = pytest.mark.parametrize("name", GROUPS)
LEG = sym.Leg(sym.U1, {0: 2, 1: 2})


@groups
def test_random_networks_on_every_path(name, s):
    rng, nonzero = np.random.default_rng(list(name.encode())), 0
    for case in range(30):
        terms, output, operands = some_network(name, rng, s, (tn.float64, tn.complex128)[case % 2])
        wanted = graded_einsum(name, terms, output, operands, s)
        if not operands[0].group.is_fermionic:
            pairs = [
                x for pair in zip([dense(x, s) for x in operands], terms, strict=True) for x in pair
            ]
            np.testing.assert_allclose(wanted, np.einsum(*pairs, output), atol=1e-11)
        nonzero += wanted.any()
        for path in [None, *every_path(len(operands))] if len(operands) > 1 else [None]:
            found = tn.einsum((terms, output), operands, s, path=path)
            np.testing.assert_allclose(dense(found, s), wanted, atol=1e-11)
    assert nonzero >= 8


def test_pruning_the_tuples_changes_nothing(s, monkeypatch):
    monkeypatch.setattr(_patterns, "_FEW_TUPLES", 1)
    rng = np.random.default_rng(1)
    for name in [*GROUPS] * 4:
        terms, output, operands = some_network(name, rng, s)
        found = dense(tn.einsum((terms, output), operands, s), s)
        np.testing.assert_allclose(
            found, graded_einsum(name, terms, output, operands, s), atol=1e-11
        )


def test_creation_operators_anticommute(s):
    site = sym.Leg(sym.fermionic(sym.U1), {0: 1, 1: 1})
    up = tn.TypedTensor.from_list([[0, 0], [1, 0]], tn.float64)
    create = sym.from_dense(up, (site, site.dual), s, charge=1)
    vacuum = sym.from_blocks({(0, 0): tn.ones((1, 1), tn.float64, s)}, (site, site), s)
    first, second = (
        tn.einsum(eq, [create, create, vacuum], s) for eq in ("Ii,Jj,ij->IJ", "Jj,Ii,ij->IJ")
    )
    assert dense(first, s).tolist() == [[0, 0], [0, 1]] == (-dense(second, s)).tolist()
    assert first.charge == 2


@groups
def test_conjugation_passes_through_a_network(name, s):
    rng = np.random.default_rng(2)
    for _ in range(8):
        terms, output, operands = some_network(name, rng, s, tn.complex128)
        whole = tn.einsum((terms, output), operands, s).conj(s)
        parts = tn.einsum((terms[::-1], output), [x.conj(s) for x in operands[::-1]], s)
        assert (whole.legs, whole.charge) == (parts.legs, parts.charge)
        np.testing.assert_allclose(dense(whole, s), dense(parts, s), atol=1e-11)


@groups
def test_the_twisted_contraction_is_vdot(name, s):
    rng = np.random.default_rng(3)
    x = some_tensor(name, [some_leg(name, rng) for _ in range(4)], rng, s, tn.complex128)
    twisted = x.twist([axis for axis, leg in enumerate(x.legs) if leg.is_dual], s)
    square = tn.ncon([x.conj(s), twisted], [[1, 2, 3, 4]] * 2, s).item()
    assert square == pytest.approx(x.vdot(x, s).item()) == np.linalg.norm(dense(x, s)) ** 2


@groups
def test_eye_changes_nothing_on_either_kind_of_leg(name, s):
    rng = np.random.default_rng(4)
    leg = some_leg(name, rng)
    x = some_tensor(name, [leg, leg.dual, some_leg(name, rng)], rng, s)
    eyes = [sym.eye(each, tn.float64, s) for each in (leg, leg.dual)]
    assert np.array_equal(dense(tn.einsum("Aa,Bb,abc->ABc", [*eyes, x], s), s), dense(x, s))


@pytest.mark.parametrize("name", ["U1", "fU1xZ4"])
@pytest.mark.parametrize("dtype", [tn.float64, tn.complex128])
def test_derivatives_to_second_order_and_every_transform(name, dtype, s):
    rng = np.random.default_rng(5)
    group, charges, _ = GROUPS[name]
    a = sym.Leg(group, dict(zip(charges[1:4], (2, 1, 2), strict=True)))
    i, t = sym.Leg(group, dict.fromkeys(charges, 1)), a.dual
    x = some_tensor(name, [a, i, a.dual], rng, s, dtype, charges[1])
    y = some_tensor(name, [t, i.dual, t.dual, a], rng, s, dtype, charges[2])

    def f(pair, s):
        z = tn.einsum("aib,tjtb,Ajc->cAia", [pair[0], pair[1], pair[0]], s)
        return z.transpose((1, 0, 3, 2), s).conj(s).fuse((0, 2), s).norm(s)

    assert f((x, y), s).item() > 0
    ad.check_grads(f, (x, y), s, order=2)
    gradient = ad.grad(f)((x, y), s)
    assert gradient[1].legs == y.legs
    for other in (tn.compile(ad.grad(f)), ad.grad(ad.checkpoint(f)), ad.grad(tn.compile(f))):
        np.testing.assert_allclose(dense(other((x, y), s)[0], s), dense(gradient[0], s), atol=1e-10)


def test_scan_vmap_and_fixed_point_carry_symmetric_tensors(s):
    rng = np.random.default_rng(6)
    a = some_tensor("U1", [LEG, LEG.dual], rng, s, charge=0).mul(0.2, s)
    identity, matrix = sym.eye(LEG, tn.float64, s), dense(a, s)

    def step(x, a, s):
        return tn.einsum("ij,jk->ik", [a, x], s).add(identity, s)

    def steps(a, s):
        return tn.scan(lambda x, _, s: (step(x, a, s), x), identity, None, s, length=3)

    last, stacked = tn.compile(steps)(a, s)
    powers = [np.linalg.matrix_power(matrix, n) for n in range(4)]
    np.testing.assert_allclose(dense(last, s), sum(powers), atol=1e-13)
    each = tn.vmap(lambda x, s: x.transpose((1, 0), s).to_dense(s))(stacked, s).to_numpy()
    np.testing.assert_allclose(each.T, np.cumsum(powers[:3], 0), atol=1e-13)
    inverse = ad.fixed_point(step, identity, a, s)
    np.testing.assert_allclose(dense(inverse, s), np.linalg.inv(np.eye(4) - matrix), atol=1e-9)
    ad.check_grads(lambda a, s: ad.fixed_point(step, identity, a, s).norm(s), a, s, order=1)


def test_memory_follows_the_allowed_blocks():
    s, spin = tn.CpuBackend().session(), sym.Leg(sym.U1, {0: 1, 1: 1})
    tracemalloc.start()
    x = sym.normal(tn.random.key(0), [spin] * 40, tn.float64, s, charge=2)
    square = tn.ncon([x.conj(s), x], [range(1, 41)] * 2, s).item()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert x.data.size == 780 and square == pytest.approx(x.norm(s).item() ** 2)
    assert peak < 1 << 26


def test_a_tensor_with_no_allowed_block(s):
    empty = sym.zeros((LEG, LEG.dual), tn.float64, s, charge=5)
    full = sym.eye(LEG, tn.float64, s)
    assert empty.data.size == 0 and empty.blocks(s) == {} and empty.norm(s).item() == 0
    assert not dense(tn.einsum("ij,jk->ki", [empty, full], s), s).any()
    assert tn.einsum("ii", [empty], s).item() == 0
    nothing = sym.zeros((sym.Leg(sym.U1, {0: 0}), LEG), tn.float64, s)
    product = tn.einsum("ai,aj->ij", [nothing, nothing.conj(s)], s)
    assert dense(product, s).tolist() == [[0] * 4] * 4


@pytest.mark.parametrize(
    ("equation", "other", "message"),
    [
        ("ij,jk", (LEG.dual, LEG), r"'j' must join a leg to its dual.*2}\)\.dual.*2}\)\.dual"),
        ("ij,jk", (sym.Leg(sym.U1, {0: 2, 2: 2}), LEG), r"'j'.*1: 2}\)\.dual.*2: 2}\)$"),
        ("ij,jk", (sym.Leg(sym.U1, {1: 2, 0: 2}), LEG), "'j' must join"),
        ("ij,jk", (sym.Leg(sym.Z(2), {0: 2, 1: 2}),) * 2, r"group U1, but operand 1 of Z\(2\)"),
        ("ij,jk->i", (LEG, LEG), "'k' is on 1 legs"),
        ("ij,jk->ijk", (LEG, LEG), "'j' is on 2 legs of the operands and 1 of the output"),
        ("ij,j", (LEG, LEG), r"operand 1 has shape \(4, 4\)"),
    ],
)
def test_bad_networks_are_refused(equation, other, message, s):
    operands = [sym.zeros(legs, tn.float64, s) for legs in ((LEG, LEG.dual), other)]
    with pytest.raises(tn.ValidationError, match=f"^einsum: .*{message}"):
        tn.einsum(equation, operands, s)


def test_other_operands_and_functions_are_refused(s):
    x = sym.eye(LEG, tn.float64, s)
    with pytest.raises(tn.InvalidArgumentError, match=r"^einsum: .*TypedTensor.*from_dense"):
        tn.einsum("ij,jk", [x.to_dense(s), x], s)
    with pytest.raises(tn.DTypeMismatchError, match=r"^ncon: "):
        tn.ncon([x, x.cast(tn.complex128, s)], [[-1, 1], [1, -2]], s)
    with pytest.raises(tn.InvalidArgumentError, match=r"^svd: .*factorize"):
        tn.linalg.svd(x, s)
    with pytest.raises(tn.InvalidArgumentError, match=r"^einsum: .*path=plan.path"):
        tn.einsum_plan("ij,jk", [x.shape] * 2)([x, x], s)
    with pytest.raises(tn.InvalidArgumentError, match=r"^stack: .*`to_dense`"):
        tn.stack([x, x], 0, s)
    with pytest.raises(tn.InvalidArgumentError, match=r"^grad: .*`to_dense`"):
        ad.grad(lambda x, s: tn.einsum("ii", [x], s))(x, s)
    for function in (tn.factorize.svd, tn.factorize.eigh):
        with pytest.raises(TypeError, match=rf"^{function.__name__}\(\) .*'cutoff'"):
            function("ij->ik,kj", x, s, cutoff=1e-8)
