"""Einsum's notation, orders and errors, against NumPy."""

import json
import math
import pickle
from pathlib import Path

import numpy as np
import pytest

import tenferro as tn
from tenferro import ad

from .networks import assert_close, draw, random_equation, tensors

INSTANCES = Path(__file__).resolve().parents[3] / "shared" / "data" / "einsum"


def arrays_of(*shapes, dtype=np.float64):
    rng = np.random.default_rng(0)
    return [draw(rng, shape, dtype) for shape in shapes]


@pytest.mark.parametrize("dtype", [np.float64, np.complex128, np.int8, np.uint64])
def test_random_equations(dtype, s):
    rng = np.random.default_rng(1)
    for number in range(60):
        extents = [1, 2, 3, 5] if number % 8 else [0, 2, 3]
        equation, shapes = random_equation(rng, rng.integers(1, 11), rng.integers(1, 7), extents)
        arrays = [draw(rng, shape, dtype) for shape in shapes]
        for written in (equation, equation.partition("->")[0]):
            expected = np.einsum(written, *arrays)
            found = tn.einsum(written, tensors(arrays), s)
            assert_close(found, expected, 1e-12 * (expected.dtype.kind in "fc"))


@pytest.mark.parametrize("dtype", [np.float32, np.complex128, np.int16])
def test_large_pairs_in_every_axis_order(dtype):
    rng, s = np.random.default_rng(2), tn.CpuBackend().session()
    for _ in range(120):
        extents = dict(enumerate(rng.choice([1, 2, 3, 4, 8, 17, 70], 9).tolist()))
        while math.prod(extents.values()) > 400_000:
            extents.popitem()
        # Each label is missing from one of the three tensors, or from none.
        lacking = {x: rng.integers(4) for x in extents}
        a, b, c = (
            [x for x in rng.permutation([*extents]).tolist() if lacking[x] != n] for n in range(3)
        )
        x, y = (draw(rng, [extents[label] for label in term], dtype) for term in (a, b))
        found = tn.einsum(([a, b], c), tensors([x, y]), s)
        tolerance = {np.float32: 1e-4, np.complex128: 1e-12, np.int16: 0}[dtype]
        assert_close(found, np.einsum(x, a, y, b, c), tolerance)


def test_large_networks():
    rng, s = np.random.default_rng(3), tn.CpuBackend().session()
    for _ in range(25):
        equation, shapes = random_equation(rng, 12, 8, [3, 6, 8], rank=6)
        arrays = [draw(rng, shape) for shape in shapes]
        expected = np.einsum(equation, *arrays, optimize=("greedy", 10**8))
        assert_close(tn.einsum(equation, tensors(arrays), s), expected)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("...ij,...jk", [(5, 1, 2, 3), (4, 3, 2)]),
        ("i...j, j... -> ...i", [(2, 4, 5, 3), (3, 5)]),
        ("i...i", [(3, 2, 3)]),
        ("...,...", [(), (2,)]),
        ("ij...->ji", [(2, 3)]),
        ("ij->...j", [(2, 3)]),
        ("bA", [(2, 3)]),
        ("ij,j", [(2, 1), (3,)]),
        ("ij,j", [(2, 1), (0,)]),
        (",", [(), ()]),
        ("", [()]),
        ("ij,jk", [(2, 0), (0, 3)]),
    ],
)
def test_numpys_notation(equation, shapes, s):
    arrays = arrays_of(*shapes)
    assert_close(tn.einsum(equation, tensors(arrays), s), np.einsum(equation, *arrays))


def test_labels_beyond_numpys(s):
    a, b = arrays_of((2, 3), (3, 4))
    operands = tensors([a, b])
    assert_close(tn.einsum("→7,7語->語→", operands, s), (a @ b).T)
    assert_close(tn.einsum(([(900, -1), (-1, 5)], None), operands, s), (a @ b).T)
    assert_close(tn.einsum(([(..., "bond"), ("bond", "up")], (..., "up")), operands, s), a @ b)
    assert_close(tn.einsum("ij->ii", operands[:1], s), np.diag(a.sum(1)))
    assert_close(tn.einsum("ij,jk->iki", operands, s), np.einsum("ik,il->ikl", a @ b, np.eye(2)))


def test_a_chain_of_sixty_matrices(s):
    (shear,) = tensors([[[1, 1], [0, 1]]])
    found = tn.einsum(([(n, n + 1) for n in range(60)], (0, 60)), [shear] * 60, s)
    assert found.to_numpy().tolist() == [[1, 60], [0, 1]]


def test_a_thousand_operands_that_share_a_label(s):
    turns = np.random.default_rng(0).random((1000, 3))
    rotations = np.moveaxis([[np.cos(turns), -np.sin(turns)], [np.sin(turns), np.cos(turns)]], 2, 0)
    equation = [(n, (n + 1) % 1000, -1) for n in range(1000)], (-1,)
    assert_close(tn.einsum(equation, tensors(rotations), s), 2 * np.cos(turns.sum(0)), 1e-10)


def test_unit_axes_do_not_count_toward_the_rank_of_intermediates(s):
    x = tn.full((1,) * 60, 2.0, tn.float64, s)
    terms = [range(60), range(60, 120)] * 2
    assert tn.einsum((terms, ()), [x] * 4, s, path=[(0, 1)] * 3).item() == 16


def test_halves_are_rounded_once(s):
    x = tn.full((300,), 16.0, tn.float16, s)
    # The first product is beyond float16.
    found = tn.einsum("i,i,->", [x, x, tn.full((), 2**-8, tn.float16, s)], s, path=[(0, 1), (0, 1)])
    assert (found.dtype, found.item()) == (tn.float16, 300)


def test_ncon(s):
    a, b, c = arrays = arrays_of((2, 3, 4), (4, 5, 5), (3, 6))
    found = tn.ncon(tensors(arrays), [(-2, 1, 2), (2, 3, 3), (1, -1)], s)
    assert_close(found, np.einsum("aij,jkk,ib->ba", a, b, c))
    for labels, named in (([(1, -1)], 1), ([(-1, -1)], -1), ([(0, 0)], 0)):
        with pytest.raises(tn.InvalidArgumentError, match=rf"^ncon: label {named} is on"):
            tn.ncon(tensors([c]), labels, s)


def test_a_plan_reports_its_order_and_is_reused(s):
    shapes = [(10, 20), (20, 30), (30, 2)]
    plan, arrays = tn.einsum_plan("ij,jk,kl", shapes), arrays_of(*shapes)
    assert plan is tn.einsum_plan("ij,jk,kl", shapes)
    assert (plan.path, plan.shape, plan.slices) == ([(1, 2), (0, 1)], (10, 2), 1)
    assert plan.flops == 2 * (20 * 30 * 2 + 10 * 20 * 2)
    assert "3,200 flops, peak memory" in str(plan)
    assert str(plan).splitlines()[2].split() == ["0", "2,400", "40", "jk,kl->jl"]
    assert_close(pickle.loads(pickle.dumps(plan))(tensors(arrays), s), np.linalg.multi_dot(arrays))
    for path in ([(0, 1), (0, 1)], [(0, 1, 2)], [(2,), (0, 1), (0, 1)]):
        assert tn.einsum_plan("ij,jk,kl", shapes, path=path).flops == 2 * (6000 + 600)
    with pytest.raises(tn.ShapeMismatchError, match=r"operand 0 has shape \(30, 2\).*\(10, 20\)"):
        plan(tensors(arrays[::-1]), s)
    with pytest.raises(tn.InvalidArgumentError, match="for 3 operands, got 2"):
        plan(tensors(arrays[:2]), s)


@pytest.mark.parametrize(
    ("equation", "path", "error", "message"),
    [
        ("ij,jk", None, tn.ShapeMismatchError, "'j' has extent 3 in operand 0.* 4 in operand 1"),
        ("ii,jk", None, tn.ShapeMismatchError, "'i' has extents 2 and 3 in operand 0"),
        ("i...,j...", None, tn.ShapeMismatchError, "an axis of '...' has extent 3"),
        ("ijk,lm", None, tn.RankMismatchError, r"operand 0 has shape \(2, 3\), but 3 labels"),
        ("ij,klm...", None, tn.RankMismatchError, "operand 1"),
        ("ij", None, tn.InvalidArgumentError, "1 terms for 2 operands"),
        ("ij,kl->z", None, tn.InvalidArgumentError, "label 'z' is in no operand"),
        ("i...,kl->i", None, tn.InvalidArgumentError, "the output needs it"),
        ("......,kl", None, tn.InvalidArgumentError, "more than one ellipsis"),
        ("i..,kl", None, tn.InvalidArgumentError, "stray '.'"),
        ("ij,kl->i->j", None, tn.InvalidArgumentError, "stray '-'"),
        ([(0, 1), (2, 3)], None, tn.InvalidArgumentError, "or a pair of labels"),
        (([(0, 1.0), (2, 3)], ()), None, tn.InvalidArgumentError, "a label"),
        ("ij,kl", [(0, 0)], tn.InvalidArgumentError, "distinct positions"),
        ("ij,kl", [(0, 2)], tn.InvalidArgumentError, "among the 2 tensors"),
        ("ij,kl", [], tn.InvalidArgumentError, "leaves 2 tensors"),
        ("ij,kl", "greedy", tn.InvalidArgumentError, "list of pairs"),
    ],
)
def test_errors_name_the_fault(equation, path, error, message, s):
    with pytest.raises(error, match=f"^einsum: .*{message}"):
        tn.einsum(equation, tensors(arrays_of((2, 3), (4, 5))), s, path=path)


def test_the_gradient_of_a_trace_is_the_identity(s):
    gradient = ad.grad(lambda x, s: tn.einsum("ii->", [x], s))(*tensors(arrays_of((3, 3))), s)
    assert_close(gradient, np.eye(3))


@pytest.mark.parametrize("min_slices", [1, 5])
def test_under_transforms(min_slices, s):
    shapes = [(3, 4, 4), (4, 5, 2), (5, 3), (2,)]
    plan = tn.einsum_plan("ijj,jkb,ki,b->ibb", shapes, min_slices=min_slices)
    operands = tensors(arrays_of(*shapes, dtype=np.complex128))
    ad.check_grads(plan, operands, s, order=2)
    assert_close(tn.compile(plan)(operands, s), plan(operands, s).to_numpy())
    stacks = arrays_of(*[(*shape, 6) for shape in shapes])
    expected = np.einsum("ijjz,jkbz,kiz,bz,bc->ibcz", *stacks, np.eye(2))
    assert_close(tn.vmap(plan)(tensors(stacks), s).contiguous(s), expected)


def test_a_long_heavy_chain_under_transforms(s):
    plan = tn.einsum_plan(([(n, n + 1) for n in range(10)], (0, 10)), [(64, 64)] * 10)
    first, *rest = arrays = [x / 8 for x in arrays_of(*[(64, 64)] * 10)]
    gradient = ad.grad(lambda xs, s: plan(xs, s).reduce_sum(None, s))(tensors(arrays), s)
    assert_close(gradient[0], np.ones((64, 64)) @ np.linalg.multi_dot(rest).T)
    mapped = tn.vmap(lambda x, s: plan([x, *tensors(rest)], s))
    found = mapped(*tensors([np.stack([first, -first], -1)]), s).contiguous(s)
    assert_close(found, np.linalg.multi_dot(arrays)[..., None] * [1, -1])


@pytest.mark.skipif(not INSTANCES.is_dir(), reason="the Einsum Benchmark instances are absent")
@pytest.mark.parametrize(
    "name", ["lm_batch_likelihood_brackets_4_4d", "str_mps_varying_inner_product_200"]
)
def test_benchmark_instances(name, s):
    opt_einsum = pytest.importorskip("opt_einsum")
    instance = json.loads((INSTANCES / f"{name}.json").read_text(encoding="utf-8"))
    equation, path = instance["equation"], [tuple(pair) for pair in instance["path"]]
    rng = np.random.default_rng(0)
    arrays = [rng.random(shape) / math.prod(shape) ** 0.4 for shape in instance["shapes"]]
    expected = opt_einsum.contract(equation, *arrays, optimize=path)
    found = tn.einsum(equation, tensors(arrays), s, path=path)
    np.testing.assert_allclose(found.to_numpy(), expected, rtol=1e-11)
