"""Plans for new extents: the best order, shared layouts, and no memory of earlier calls."""

import itertools
import math

import numpy as np
import pytest

import tenferro as tn
from tenferro._contraction import functions, stages

from .networks import assert_close, draw, random_equation, tensors

DMRG = "awA,aijb,wxIi,xyJj,byB->AIJB"


def dmrg_arrays(a, b):
    rng = np.random.default_rng(0)
    shapes = (a, 5, a), (a, 2, 2, b), (5, 5, 2, 2), (5, 5, 2, 2), (b, 5, b)
    return [draw(rng, shape, np.float64) for shape in shapes]


def cost(terms, output, extents, path):
    """Terms multiplied, and 64 for each element written."""

    def needed(labels, others):
        return labels & set(output).union(*others)

    terms = [needed(set(term), terms[:n] + terms[n + 1 :]) for n, term in enumerate(terms)]
    total = 0
    for first, second in path:
        involved = terms.pop(second) | terms.pop(first)
        terms.append(needed(involved, terms))
        total += math.prod(map(extents.get, involved)) + 64 * math.prod(map(extents.get, terms[-1]))
    return total


def test_no_order_is_cheaper_whatever_extents_came_before():
    rng = np.random.default_rng(0)
    for _ in range(20):
        count = int(rng.integers(3, 6))
        equation, _ = random_equation(rng, count, 6, [2])
        left, output = equation.split("->")
        terms = left.split(",")
        pairs = [itertools.combinations(range(n), 2) for n in range(count, 1, -1)]
        paths = list(itertools.product(*pairs))
        for _ in range(3):
            extents = {x: int(rng.choice([1, 2, 9, 11, 23, 45, 300])) for x in sorted(left)}
            plan = tn.einsum_plan(equation, [[extents[x] for x in term] for term in terms])
            least = min(cost(terms, output, extents, path) for path in paths)
            assert cost(terms, output, extents, plan.path) == least


def test_neighbouring_extents_share_a_layout(monkeypatch, s):
    tn.einsum(DMRG, tensors(dmrg_arrays(30, 30)), s)
    monkeypatch.delattr(stages, "axis_orders")
    for bond in (25, 29, 33):
        arrays = dmrg_arrays(bond, bond)
        assert_close(tn.einsum(DMRG, tensors(arrays), s), np.einsum(DMRG, *arrays, optimize=True))


def test_the_bits_do_not_depend_on_earlier_calls(s):
    def last_of(*bonds):
        functions._plans.clear()
        stages._shared.clear()
        return [tn.einsum(DMRG, tensors(dmrg_arrays(*pair)), s).to_bytes() for pair in bonds][-1]

    assert last_of((24, 31)) == last_of((23, 45), (45, 23), (3, 60), (24, 31))


@pytest.mark.parametrize(
    ("shapes", "labels"),
    [
        ([(3, 1), (4, 2)], [(-1, 1), (1, -2)]),
        ([(3, 4), (1, 2)], [(-1, 1), (1, -2)]),
        ([(3, 1), (0, 2)], [(-1, 1), (1, -2)]),
        ([(1, 4)], [(1, 1)]),
        ([(2, 1), (2, 3), (3, 4)], [(2, 1), (2, 3), (3, 1)]),
    ],
)
def test_ncon_stretches_no_bond(shapes, labels, s):
    operands = [tn.ones(shape, tn.float64, s) for shape in shapes]
    if len(operands) > 1:
        # NumPy's notation does stretch, and its plan must not serve.
        output = sorted((x for term in labels for x in term if x < 0), reverse=True)
        tn.einsum((labels, output), operands, s)
    with pytest.raises(tn.ShapeMismatchError, match=r"^ncon: label 1 has extent"):
        tn.ncon(operands, labels, s)


@pytest.mark.parametrize(
    "product",
    [
        lambda x, y, s: x.matmul(y, s),
        lambda x, y, s: x.batch_matmul(y, s),
        lambda x, y, s: x.unsqueeze(2, s).batch_matmul(y.unsqueeze(2, s), s),
        lambda x, y, s: x.tensordot(y, 1, s),
        lambda x, y, s: x.dot_general(y, tn.DotGeneralConfig((), (), (1,), (0,)), s),
        lambda x, y, s: x.flatten(s).dot(y.flatten(s), s),
        lambda x, y, s: x.vdot(y, s),
        lambda x, y, s: tn.linalg.solve(x, y, s),
        lambda x, y, s: tn.linalg.lstsq(x, y, s),
        lambda x, y, s: tn.einsum_plan("ij,jk", [(1, 4), (4, 1)])([x, y], s),
    ],
)
def test_nor_does_another_product(product, s):
    with pytest.raises(tn.ShapeMismatchError):
        product(tn.ones((1, 1), tn.float64, s), tn.ones((4, 1), tn.float64, s), s)
