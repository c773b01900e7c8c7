"""Train one attention block, written with named axes, to look a value up by its key.

Each sequence holds tokens that pair a key with a value, and every position must give the value of
the next key in turn. No position can tell that from its own token, so only attention solves it.

    python examples/named_attention.py
"""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

import tenferro as tn
from devices import parser_with_device
from tenferro import BackendSession, TypedTensor, float32, int64
from tenferro.named import Axis, Named, axes


class Batch(Axis):
    """Examples."""


class Seq(Axis):
    """The positions that ask."""


class Memory(Axis):
    """The positions that answer."""


class Vocab(Axis):
    """Tokens: each pair of a key and a value."""


class Embed(Axis):
    """Features of a token."""


class Head(Axis):
    """Attention heads."""


class Dim(Axis):
    """Features within a head."""


class Value(Axis):
    """The classes to predict."""


KEYS, VALUES, WIDTH, HEADS, HEAD_WIDTH = 4, 5, 16, 2, 8
Tokens: TypeAlias = Named[int64, Batch | Seq]
Projection: TypeAlias = Named[float32, Embed | Head | Dim]


@dataclass
class Block:
    """The parameters."""

    table: Named[float32, Vocab | Embed]
    query: Projection
    key: Projection
    value: Projection
    readout: Named[float32, Head | Dim | Value]


def initial(s: BackendSession) -> Block:
    """Random parameters."""
    first, last, *keys = tn.random.split(tn.random.key(0), 5)
    shape = WIDTH, HEADS, HEAD_WIDTH
    query, key, value = (
        axes(Embed, Head, Dim).normal(k, shape, float32, s).mul(WIDTH**-0.5, s) for k in keys
    )
    table = axes(Vocab, Embed).normal(first, (KEYS * VALUES, WIDTH), float32, s)
    readout = axes(Head, Dim, Value).normal(last, (HEADS, HEAD_WIDTH, VALUES), float32, s)
    return Block(table, query, key, value, readout.mul(0.1, s))


def logits(p: Block, tokens: Tokens, s: BackendSession) -> Named[float32, Batch | Seq | Value]:
    """The score of each value at each position."""
    x = axes(Vocab).of(p.table).at(tokens).take(s)
    x = axes(Embed).of(x).rms_norm(None, None, 1e-6, s)
    memory = axes(Seq).of(x).to(Memory).rename()
    q = axes(Embed).between(x, p.query).contract(s)
    k = axes(Embed).between(memory, p.key).contract(s)
    v = axes(Embed).between(memory, p.value).contract(s)
    scores = axes(Dim).between(q, k).contract(s).mul(HEAD_WIDTH**-0.5, s)
    heads = axes(Memory).between(axes(Memory).of(scores).softmax(s), v).contract(s)
    return axes(Head, Dim).between(heads, p.readout).contract(s)


def loss(p: Block, tokens: Tokens, targets: Tokens, s: BackendSession) -> TypedTensor[float32]:
    """The mean cross-entropy."""
    log_odds = axes(Value).of(logits(p, tokens, s)).log_softmax(s)
    right = axes(Value).of(log_odds).at(targets).take(s)
    return axes(Batch, Seq).of(right).mean(s).neg(s).scalar()


@tn.compile
def step(p: Block, tokens: Tokens, targets: Tokens, s: BackendSession) -> Block:
    """One step of gradient descent."""

    def descend(w: TypedTensor[float32], slope: TypedTensor[float32]) -> TypedTensor[float32]:
        return w.sub(slope.mul(0.5, s), s)

    return tn.tree.map(descend, p, tn.ad.grad(loss)(p, tokens, targets, s))


def batch(rng: np.random.Generator, size: int, s: BackendSession) -> tuple[Tokens, Tokens]:
    """Tokens with every key once, in a random order, and their targets."""
    keys = rng.random((size, KEYS)).argsort(1)
    values = rng.integers(VALUES, size=(size, KEYS))
    own, wanted = (np.take_along_axis(values, at % KEYS, 1) for at in (keys, keys + 1))
    tokens, targets = (
        axes(Batch, Seq).label(s.upload(TypedTensor.from_numpy(x.astype(np.int64))))
        for x in (keys * VALUES + own, wanted)
    )
    return tokens, targets


def train(steps: int, s: BackendSession) -> float:
    """The accuracy on new sequences after some steps. Guessing gives 1 / VALUES."""
    rng, p = np.random.default_rng(0), initial(s)
    for _ in range(steps):
        p = step(p, *batch(rng, 64, s), s)
    tokens, targets = batch(rng, 500, s)
    hits = axes(Value).of(logits(p, tokens, s)).argmax(s).eq(targets, s)
    return s.item(axes(Batch, Seq).of(hits.cast(float32, s)).mean(s).scalar())


if __name__ == "__main__":
    with parser_with_device(__doc__).parse_args().backend.session() as session:
        print(f"accuracy {train(600, session):.3f}")
