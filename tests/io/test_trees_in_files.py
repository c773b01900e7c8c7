"""A nested checkpoint comes back whole, and its file stays open to NumPy and safetensors."""

import collections
import dataclasses
import json
import math

import numpy as np
import pytest
import safetensors.numpy

import tenferro as tn
from tenferro import TypedTensor

Z = np.array([[1 + 2j, -0.0], [np.inf, 1e-300j]])
Pair = collections.namedtuple("Pair", "left right")


@dataclasses.dataclass(frozen=True)
class Model:
    w: object
    sizes: object = tn.tree.static(default=(1, 2))
    activation: object = tn.tree.static(default=TypedTensor.tanh)


class Blocks:
    def __init__(self, sizes, data):
        self.sizes, self.data = sizes, data


def checked_blocks(sizes, children):
    if sum(sizes) != children[0].size:
        raise ValueError("the sizes do not add up")
    return Blocks(frozenset(sizes), *children)


tn.tree.register(
    Blocks,
    lambda x: ((x.data,), x.sizes),
    lambda sizes, children: Blocks(sizes, *children),
    name="tests.Blocks",
    to_data=sorted,
    from_data=checked_blocks,
)


@pytest.fixture(params=[".safetensors", ".npz"])
def path(request, tmp_path):
    return tmp_path / f"state{request.param}"


def tensor(values, dtype=tn.float64):
    return TypedTensor.from_list(values, dtype)


def shown(tree):
    return repr(
        tn.tree.map(lambda x: (x.spec, x.to_bytes()) if type(x) is TypedTensor else x, tree)
    )


def stored(path):
    """The arrays and the layout's text, by the format's own library."""
    if path.suffix == ".npz":
        with np.load(path) as archive:
            arrays = dict(archive)
        return arrays, arrays.pop("tenferro.layout").tobytes().decode()
    with safetensors.safe_open(path, "numpy") as file:
        return safetensors.numpy.load_file(path), file.metadata()["tenferro.layout"]


def rewrite(path, old, new):
    arrays, text = stored(path)
    assert old in text
    text = text.replace(old, new)
    if path.suffix == ".npz":
        np.savez(path, **arrays, **{"tenferro.layout": np.frombuffer(text.encode(), np.uint8)})
    else:
        safetensors.numpy.save_file(arrays, path, {"tenferro.layout": text})


def test_a_checkpoint_comes_back(path, s):
    odd = [1, "1", (2, None), None, 2.5, "", "a\0b", "\udc80", "é.∑", b"x"]
    keys = (
        tn.random.key(2**127 + 1),
        tn.random.fold_in(tn.random.key(0), tensor([1, 2], tn.int8), s),
    )
    state = {
        "sites": [TypedTensor.from_numpy(Z), (tensor([1.5, -3e38], tn.bfloat16), [], {})],
        "sites.0": tensor(7),
        "__metadata__": tensor(8),
        "tenferro": collections.OrderedDict(layout=tensor([])),
        "odd": {key: tensor(i) for i, key in enumerate(odd)},
        "plain": [
            None,
            True,
            2**80,
            -0.0,
            1.0,
            math.nan,
            -math.inf,
            1j,
            "tensor",
            b"\xff",
            tn.int8,
        ],
        "numpy": collections.deque([np.float64(0.1), np.bool_(True), np.complex64(1j)], 5),
        "keys": keys,
    }
    tn.io.save(path, state, metadata={"step": "3"})
    with tn.io.load(path) as file:
        found = file.tree()
        assert shown(found) == shown(file.tree(like=state)) == shown(state)
        assert (found["keys"], file.metadata) == (keys, {"step": "3"})
        assert file["sites.0"].to_list() == Z.tolist()
    arrays, text = stored(path)
    assert json.loads(text)["version"] == 1
    pairs = np.stack([Z.real, Z.imag], -1)
    np.testing.assert_array_equal(arrays["sites.0"], Z if path.suffix == ".npz" else pairs)
    assert arrays["sites.1.0"][0] == 1.5


def test_flat_tensors_need_no_layout(path):
    tn.io.save(path, {"a.b": tensor([1])})
    assert b"tenferro" not in path.read_bytes()
    assert shown(tn.io.load(path).tree()) == shown({"a.b": tensor([1])})
    tn.io.save(path, tensor([2]))
    assert tn.io.load(path).tree(like=tensor(0)).to_list() == [2]


def test_classes_come_from_a_template(path):
    state = [Model(Pair(tensor([i, 2]), 3), (4, 5)) for i in range(3)]
    tn.io.save(path, state)
    file = tn.io.load(path)
    assert shown(file.tree(like=[Model(Pair(tensor(0), 0))])) == shown(state)
    for like, message in [
        (None, r"a Model at \[0\]; pass `like`"),
        ([Model((tensor(0), 0))], r"a Pair at \[0\]\['w'\]; `like` has tuple"),
        ([Model(Pair(tensor(0, tn.int8), 0))], "float64 at .* has int8"),
        ([Model(None, activation=abs)], "a Pair"),
        ([Model(Pair(None, 0), activation=abs)], "tanh at .* has abs"),
    ]:
        with pytest.raises(tn.ValidationError, match=f"^load: .*{path.name} holds {message}"):
            file.tree(like=like)


def test_a_registered_class_needs_no_template(path):
    tn.io.save(path, Blocks(frozenset({1, 2}), tensor([1, 2, 3])))
    for like in (None, Blocks(frozenset({1}), tensor([0]))):
        found = tn.io.load(path).tree(like=like)
        assert (type(found), found.sizes, found.data.to_list()) == (Blocks, {1, 2}, [1, 2, 3])
    rewrite(path, "[1, 2]", "[1, 9]")
    with pytest.raises(tn.FileFormatError, match="do not add up"):
        tn.io.load(path).tree()
    rewrite(path, "tests.Blocks", "builtins.print")
    with pytest.raises(tn.InvalidArgumentError, match=r"builtins\.print, which is not registered"):
        tn.io.load(path).tree()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "version 2.*upgrade"),
        ('"version": 1', '"version": "1"', "damaged"),
        ('"tree"', "tree", "damaged"),
        ('"converted"', '"other"', "damaged"),
        ('"list"', '"set"', "damaged"),
        ('"tensor", "1"', '"tensor", "0"', r"damaged at \[1\]"),
        ('["tensor", "1"]', "null", "damaged.*'1'"),
    ],
)
def test_a_damaged_or_newer_layout(path, old, new, message):
    tn.io.save(path, [tensor(1), tensor(2)])
    rewrite(path, old, new)
    with pytest.raises(tn.FileFormatError, match=f"^load: .*{path.name}.*{message}"):
        tn.io.load(path).tree()


def test_what_cannot_be_saved_is_named(path):
    with pytest.raises(tn.InvalidArgumentError, match=r"^save: .* set at \['a'\]\[0\]"):
        tn.io.save(path, {"a": [{1}]})
    assert not path.exists()


def test_reading_without_pread(tmp_path, monkeypatch):
    tn.io.save(path := tmp_path / "x.npz", [tensor([1, 2]), "text"])
    monkeypatch.delattr("os.pread", raising=False)
    assert shown(tn.io.load(path).tree()) == shown([tensor([1, 2]), "text"])
