"""The functions of `tn.tree`."""

import collections
import copy
import dataclasses
import pickle

import numpy as np
import pytest
from scipy import optimize

import tenferro as tn
from tenferro import TypedTensor, ad, tree

Pair = collections.namedtuple("Pair", "first second")


@dataclasses.dataclass(slots=True)
class Slotted:
    x: object
    n: int = dataclasses.field(metadata={"static": True})


def nested(a, b, c):
    return {
        "z": [a, None, ()],
        3: Pair(collections.deque([b], 2), collections.OrderedDict(y=c, x=a)),
        None: collections.defaultdict(list, q=Slotted(b, 7)),
    }


def tensor(values):
    return TypedTensor.from_numpy(np.array(values, float))


def test_every_kind_of_node_comes_back():
    leaves, structure = tree.flatten(nested(1, "b", 2.5))
    assert leaves == ["b", "b", 2.5, 1, 1] and len(structure) == 5
    assert repr(tree.unflatten(structure, leaves)) == repr(nested(1, "b", 2.5))
    assert tree.map(lambda x, y: x * y, nested(1, 2, 3), nested(4, 5, 6)) == nested(4, 10, 18)
    assert tree.unflatten(tree.flatten(5)[1], [6]) == 6


def test_dicts_are_matched_by_key():
    first, second = {"b": 1, "a": 2}, {"a": 10, "b": 20}
    assert len({tree.flatten(first)[1], tree.flatten(second)[1]}) == 1
    assert list(tree.map(int.__add__, first, second).items()) == [("b", 21), ("a", 12)]


def test_what_is_a_leaf():
    key = tn.random.key(0)
    assert tree.leaves([key, "text", {1}]) == [key, "text", {1}]
    assert tree.leaves([(1, 2), [3]], is_leaf=lambda node: type(node) is tuple) == [(1, 2), 3]


def test_ravel(s):
    given = {"w": tensor([[1, 2], [3, 4]]), "b": tensor(5), "e": tensor([]), "k": tn.random.key(1)}
    vector, unravel = tree.ravel(given, s)
    assert vector.to_list() == [5, 1, 3, 2, 4]
    back = unravel(vector, s)
    assert back.pop("k") == given.pop("k")
    assert tree.map(TypedTensor.to_list, back) == tree.map(TypedTensor.to_list, given)


def test_ravel_serves_scipy(s):
    def loss(vector, s):
        x = unravel(vector, s)
        return x[0].sub(3, s).square(s).add(x[1]["y"].add(x[0], s).square(s).reduce_sum(0, s), s)

    def both(array):
        value, gradient = compiled(tensor(array), s)
        return value.item(), gradient.to_numpy()

    start, unravel = tree.ravel((tensor(0), {"y": tensor([1, 2])}), s)
    compiled = tn.compile(ad.value_and_grad(loss))
    found = optimize.minimize(both, start.to_numpy(), jac=True, method="L-BFGS-B")
    np.testing.assert_allclose(found.x, [3, -3, -3], atol=1e-4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda s: tree.map(max, [1], (1,)),
            r"tree.map: tree 2 is nested as \(\*,\), but .*\[\*\]",
        ),
        (lambda s: tree.map([1], max), "tree.map: f must be a function"),
        (lambda s: tree.unflatten(tree.flatten([1])[1], [1, 2]), "tree.unflatten: .* got 2"),
        (lambda s: tree.unflatten([1], tree.flatten([1])[1]), "tree.unflatten: .* list first"),
        (lambda s: tree.ravel([], s), "ravel: the tree holds no tensor"),
        (lambda s: tree.ravel([tensor(1), 2.0], s), r"ravel: .* found float at \[1\]"),
        (lambda s: tree.ravel([tensor(1), tn.ones((), tn.int8, s)], s), r"ravel: .*\[1\] is int8"),
        (lambda s: tree.ravel(tensor(1), s)[1](tensor([1, 2]), s), r"unravel: .*float64\[1\]"),
        (lambda s: tree.register(dict, tuple, tuple), "tree.register: trees already know dict"),
        (lambda s: tree.register(Pair(1, 2), tuple, tuple), "tree.register: expected a class"),
    ],
)
def test_bad_arguments(call, message, s):
    with pytest.raises(tn.ValidationError, match=f"^{message}"):
        call(s)


def test_a_copied_structure_equals_the_original():
    structure = tn.tree.flatten({"a": [1, None], "b": (2,)})[1]
    for copied in (copy.deepcopy(structure), pickle.loads(pickle.dumps(structure))):
        assert copied == structure
        assert copied.unflatten([3, 4]) == {"a": [3, None], "b": (4,)}
