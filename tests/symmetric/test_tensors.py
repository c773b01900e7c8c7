"""Making, reading, fusing and storing symmetric tensors."""

import itertools
import pickle
import subprocess
import sys

import numpy as np
import pytest

import tenferro as tn
from tenferro import TypedTensor
from tenferro import symmetric as sym

from .making import GROUPS, dense, graded_transpose, parities, some_leg, some_tensor

groups = pytest.mark.parametrize("name", GROUPS)
LEG = sym.Leg(sym.U1, {1: 1, 0: 2})


@pytest.mark.parametrize(("group", "order"), [(sym.U1, 100), (sym.Z(3), 3)])
def test_the_allowed_entries_are_those_whose_charges_add_up(group, order, s):
    legs = [sym.Leg(group, {2: 1, 0: 2, 1: 3}), sym.Leg(group, {1: 2, 2: 1}).dual] * 2
    x = sym.normal(tn.random.key(0), legs, tn.float64, s, charge=1)
    charges = [np.repeat(list(leg.sectors), list(leg.sectors.values())) for leg in legs]
    allowed = [(a - b + c - d - 1) % order == 0 for a, b, c, d in itertools.product(*charges)]
    assert (dense(x, s) != 0).ravel().tolist() == allowed and x.data.size == sum(allowed)
    assert np.array_equal(x.blocks(s)[1, 1, 2, 1], dense(x, s)[3:, :2, :1, :2])


@groups
@pytest.mark.parametrize("rank", range(5))
def test_round_trips(name, rank, s, tmp_path):
    rng = np.random.default_rng(rank)
    x = some_tensor(name, [some_leg(name, rng) for _ in range(rank)], rng, s, tn.complex128)
    options = {"charge": x.charge, "group": x.group}
    copies = [sym.from_dense(x.to_dense(s), x.legs, s, **options), pickle.loads(pickle.dumps(x))]
    copies += [sym.from_blocks(x.blocks(s), x.legs, s, **options)] if x.data.size else []
    for suffix in ("npz", "safetensors"):
        tn.io.save(tmp_path / f"x.{suffix}", {"state": [x]})
        copies.append(tn.io.load(tmp_path / f"x.{suffix}").tree()["state"][0])
    for copy in [*copies, s.download(s.upload(x))]:
        assert (copy.legs, copy.charge, copy.group) == (x.legs, x.charge, x.group)
        assert copy.data.to_list() == x.data.to_list()
    assert pickle.loads(pickle.dumps(x.legs)) == x.legs


def test_another_process_reads_files_and_pickles_with_no_import(tmp_path):
    s = tn.CpuBackend(kernels="numpy").session()
    x = sym.normal(tn.random.key(0), (LEG, LEG.dual), tn.float64, s)
    tn.io.save(tmp_path / "x.npz", x)
    (tmp_path / "more").write_bytes(pickle.dumps(({LEG: 7}, tn.factorize.qr("ab->ac,cb", x, s))))
    program = """
import pickle, tenferro as tn
x, (by_leg, factors) = tn.io.load("x.npz").tree(), pickle.load(open("more", "rb"))
s = tn.CpuBackend(kernels="numpy").session()
print(by_leg[x.legs[0]], tn.einsum("ac,cb", list(factors), s).sub(x, s).norm(s).item() < 1e-14)
"""
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert printed.split() == ["7", "True"]


@pytest.mark.parametrize(
    "damage",
    [
        {"group": []},
        {"group": [[-5, False]]},
        {"group": [[3, True]]},
        {"group": [[0.5, False]]},
        {"charge": [1]},
        {"legs": []},
        {"legs": [[[[1], [0]], [1, 2], True], [[[1], [0]], [1, 2], False]]},
        {"legs": [[[[1], [0]], [1, 2], False], [[[1], [0]], [2, 1], True]]},
        {"legs": [[[[1], [1], [0]], [5, 1, 2], dual] for dual in (False, True)]},
        {"diagonal": False},
    ],
)
def test_damaged_structure_is_refused(damage):
    s = tn.CpuBackend(kernels="numpy").session()
    values = tn.factorize.svd("ab->ac,cb", sym.eye(LEG, tn.float64, s), s, bond=LEG).s
    load, (structure, vectors) = values.__reduce__()
    assert load(structure, vectors).legs == values.legs
    with pytest.raises(tn.ValidationError):
        load(structure | damage, vectors)
    with pytest.raises(tn.UnsupportedDTypeError, match=r"^load: "):
        load(structure, [vectors[0].cast(tn.int64, s)])


def test_the_order_of_the_entries_is_fixed_since_files_hold_it(s):
    x = sym.zeros((LEG.dual, LEG, LEG), tn.float64, s)
    x = x.with_data(TypedTensor.from_numpy(np.arange(1.0, 13)))
    blocks = {charges: block.host_data().tolist() for charges, block in x.blocks(s).items()}
    assert blocks == {(1, 1, 0): [1, 6], (0, 0, 0): [2, 3, 4, 5, 7, 8, 9, 10], (1, 0, 1): [11, 12]}


@groups
def test_transposes_and_arithmetic(name, s):
    rng = np.random.default_rng(1)
    x = some_tensor(name, [some_leg(name, rng) for _ in range(4)], rng, s, tn.complex128)
    y, a = some_tensor(name, x.legs, rng, s, x.dtype, x.charge), dense(x, s)
    odd = [parities(name, leg) for leg in x.legs]
    for order in itertools.permutations(range(4)):
        assert np.array_equal(dense(x.transpose(order, s), s), graded_transpose(a, odd, order))
    reversed_back = graded_transpose(a.conj().T, odd[::-1], (3, 2, 1, 0))
    assert np.array_equal(dense(x.conj(s), s), reversed_back)
    z = x.mul(2j, s).sub(y.div(4, s), s).add(x.neg(s), s).div_real(x.norm(s), s).mul_real(3, s)
    wanted = (2j * a - dense(y, s) / 4 - a) / np.linalg.norm(a) * 3
    np.testing.assert_allclose(dense(z, s), wanted, atol=1e-13)
    assert x.vdot(y, s).item() == pytest.approx(np.vdot(a, dense(y, s)))


@groups
def test_fused_legs_join_as_their_parts_do_and_split_again(name, s):
    rng = np.random.default_rng(2)
    for _ in range(6):
        a, b, c, d, e = (some_leg(name, rng) for _ in range(5))
        x = some_tensor(name, [a, b, c, d], rng, s)
        y = some_tensor(name, [e, d.dual, b.dual, c.dual], rng, s)
        left, right = x.fuse((3, 1, 2), s), y.fuse((1, 2, 3), s)
        assert left.shape == (a.size, b.size * c.size * d.size)
        joined = dense(tn.einsum("af,ef->ae", [left, right], s), s)
        np.testing.assert_allclose(joined, dense(tn.einsum("abcd,edbc", [x, y], s), s), atol=1e-12)
        again = left.split(1, (d, b, c), s).transpose((0, 2, 3, 1), s)
        assert np.array_equal(dense(again, s), dense(x, s))


def test_a_tensor_prints_its_legs_sectors_and_fill(s):
    assert repr(sym.eye(LEG, tn.float32, s)).splitlines() == [
        "SymmetricTensor[float32] of U1, charge 0, on cpu",
        "  leg 0: plain 3 {1: 1, 0: 2}",
        "  leg 1: dual 3 {1: 1, 0: 2}",
        "  2 blocks hold 5 of 9 entries (55.6%)",
    ]


@pytest.mark.parametrize("value", [1e-30, np.nan])
def test_a_forbidden_entry_is_named(value, s):
    a = np.eye(3)
    a[2, 0] = value
    x, legs = TypedTensor.from_numpy(a), (LEG, LEG.dual)
    with pytest.raises(tn.ValidationError, match=r"^from_dense: the entry at \(2, 0\).*charge -1"):
        sym.from_dense(x, legs, s)
    assert np.array_equal(dense(sym.from_dense(x, legs, s, atol=None), s), np.eye(3))
    with pytest.raises(tn.SessionError, match="atol=None"):
        tn.compile(lambda x, s: sym.from_dense(x, legs, s))(x, s)


def zeros(s, *legs, **options):
    return sym.zeros(legs or (LEG, LEG.dual), tn.float64, s, **options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: sym.Leg(sym.U1, {0.5: 1}), "Leg: .*half-integers"),
        (lambda s: sym.Leg(sym.U1 * sym.U1, {1: 1}), "Leg: .*tuple of 2"),
        (lambda s: sym.Leg(sym.Z(2), {0: 1, 2: 1}), "Leg: .*twice"),
        (lambda s: sym.Leg(sym.U1, {0: -1}), "Leg: .*negative"),
        (lambda s: sym.Leg(sym.U1 * sym.U1, {(1 << 40, 0): 1}), "Leg: .*less than"),
        (lambda s: sym.Leg(sym.U1, {0: 1 << 70}), "Leg: .*too many"),
        (lambda s: sym.Z(1 << 70), "Group: .*U1 for a large"),
        (lambda s: sym.Z(1 << 40) * sym.U1, "Group: with 2 factors"),
        (lambda s: sym.Group(()), "Group: make one"),
        (lambda s: sym.from_dense(zeros(s).to_dense(s), zeros(s).legs, s, atol=-1), ".*negative"),
        (lambda s: sym.fermionic(sym.Z(3)), "fermionic: .*even"),
        (lambda s: zeros(s, LEG, sym.Leg(sym.Z(2), {0: 1})), "zeros: leg 1 is of the group"),
        (lambda s: zeros(s, *[sym.Leg(sym.U1, {0: 1 << 30})] * 3), "zeros: .*too many"),
        (lambda s: sym.zeros((), tn.float64, s), "zeros: .*`group`"),
        (lambda s: sym.zeros((LEG,), tn.int32, s), "zeros: .*int32"),
        (lambda s: zeros(s).add(zeros(s, charge=1), s), "add: .*charges 0 and 1"),
        (lambda s: zeros(s).sub(zeros(s, LEG, LEG), s), "sub: leg 1 must be the same"),
        (lambda s: zeros(s).add(1.0, s), "add: .*float"),
        (lambda s: zeros(s).mul(zeros(s), s), "mul: .*einsum"),
        (lambda s: zeros(s).transpose((0,), s), "transpose: "),
        (lambda s: zeros(s).split(0, (LEG, LEG), s), "split: .*fuse to"),
        (lambda s: zeros(s).with_data(tn.ones((4,), tn.float64, s)), "with_data: .*5 entries"),
        (
            lambda s: sym.from_blocks({(0, 1): tn.ones((2, 1), tn.float64, s)}, zeros(s).legs, s),
            r"from_blocks: the block \(0, 1\) is not allowed",
        ),
    ],
)
def test_bad_input(call, message, s):
    with pytest.raises(tn.TenferroError, match=f"^{message}"):
        call(s)
