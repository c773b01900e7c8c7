"""Forward and backward passes, beside PyTorch's autograd."""

from functools import partial

import numpy as np
import torch
from torch.nn import functional

from tenferro import DotGeneralConfig, TypedTensor, ad

from .report import Result, print_table
from .rows import assert_close
from .timing import OURS, Contender, Peer, medians, timed

RATE = 0.01
# With the batch axes trailing, these are PyTorch's q @ k.mT and p @ v.
SCORES = DotGeneralConfig((0,), (0,), (1, 3), (1, 3))
MIXED = DotGeneralConfig((2,), (0,), (1, 3), (2, 3))
LINEAR = DotGeneralConfig((0,), (0,))


def draw(dtype, *shapes):
    """Weights and inputs of the usual scale."""
    rng = np.random.default_rng(0)
    return [(rng.standard_normal(shape) / shape[-1] ** 0.5).astype(dtype) for shape in shapes]


def chain():
    """Five kinds of op in turn, 1,000 in all."""

    def ours(params, s):
        x, w = params
        y = x
        for _ in range(200):
            y = y.mul(w, s).sin(s).add(x, s).tanh(s).mul(1.5, s)
        return y.reduce_sum(None, s)

    def theirs(params):
        x, w = params
        y = x
        for _ in range(200):
            y = ((y * w).sin() + x).tanh() * 1.5
        return y.sum()

    return draw(np.float64, (16,), (16,)), [], ours, theirs


def linear(x, weight, bias, s):
    y = weight.dot_general(x, LINEAR, s)
    return y.add(bias.broadcast_in_dim(y.shape, (0,), s), s)


def mlp(batch, inputs, hidden, classes):
    def ours(params, x, labels, s):
        logits = linear(linear(x, *params[:2], s).relu(s), *params[2:], s)
        picked = logits.log_softmax(0, s).take_along_axis(labels, 0, s)
        return picked.reduce_mean(None, s).neg(s)

    def theirs(params, x, labels):
        logits = functional.linear(functional.linear(x, *params[:2]).relu(), *params[2:])
        return functional.cross_entropy(logits, labels[:, 0])

    shapes = (hidden, inputs), (hidden,), (classes, hidden), (classes,), (batch, inputs)
    *params, x = draw(np.float32, *shapes)
    return params, [x, np.random.default_rng(1).integers(0, classes, (batch, 1))], ours, theirs


def transformer(batch, length, width, heads):
    """A pre-norm block with causal attention and GELU, under a mean square loss."""
    size = width // heads

    def ours(params, x, mask, s):
        norm1, q, k, v, out, norm2, up, down = zip(params[::2], params[1::2], strict=True)
        h = x.layer_norm(0, *norm1, 1e-5, s)
        q, k, v = (linear(h, *p, s).reshape((size, heads, length, batch), s) for p in (q, k, v))
        scores = k.dot_general(q.mul(size**-0.5, s), SCORES, s)
        weights = scores.masked_softmax(mask.reshape((length, length, 1, 1), s), 0, s)
        mixed = v.dot_general(weights, MIXED, s).transpose((0, 2, 1, 3), s).reshape(x.shape, s)
        x = x.add(linear(mixed, *out, s), s)
        h = linear(x.layer_norm(0, *norm2, 1e-5, s), *up, s).gelu(s)
        return x.add(linear(h, *down, s), s).square(s).reduce_mean(None, s)

    def theirs(params, x, mask):
        norm1, q, k, v, out, norm2, up, down = zip(params[::2], params[1::2], strict=True)
        h = functional.layer_norm(x, (width,), *norm1)
        split = (batch, length, heads, size)
        q, k, v = (functional.linear(h, *p).view(split).transpose(1, 2) for p in (q, k, v))
        mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + functional.linear(mixed.transpose(1, 2).reshape(x.shape), *out)
        h = functional.gelu(functional.linear(functional.layer_norm(x, (width,), *norm2), *up))
        return (x + functional.linear(h, *down)).square().mean()

    norm, square = [(width,), (width,)], [(width, width), (width,)]
    feed = [(4 * width, width), (4 * width,), (width, 4 * width), (width,)]
    *params, x = draw(np.float32, *norm, *square * 4, *norm, *feed, (batch, length, width))
    return params, [x, np.tri(length, dtype=bool)], ours, theirs


# Each has a flag for whether a step of gradient descent follows.
ROWS = {
    "chain of 1,000 ops on 16 float64": (chain, False),
    "MLP step, 64-128-10, batch 64": (partial(mlp, 64, 64, 128, 10), True),
    "MLP step, 784-512-10, batch 256": (partial(mlp, 256, 784, 512, 10), True),
    "transformer block step, width 256, 8x128 tokens": (partial(transformer, 8, 128, 256, 4), True),
    "transformer block step, width 768, 2x256 tokens": (
        partial(transformer, 2, 256, 768, 12),
        True,
    ),
}


def our_step(loss, params, data, descends, s):
    """As for every row, our axes are PyTorch's reversed."""
    params, data = ([s.upload(TypedTensor.from_numpy(x.T)) for x in xs] for xs in (params, data))
    gradient = ad.grad(loss)

    def step():
        slopes = gradient(params, *data, s)
        if descends:
            params[:] = [p.sub(g.mul(RATE, s), s) for p, g in zip(params, slopes, strict=True)]
        return slopes

    return step


def their_step(loss, params, data, descends):
    params = [torch.tensor(x, requires_grad=True) for x in params]
    data = [torch.tensor(x) for x in data]

    def step():
        slopes = torch.autograd.grad(loss(params, *data), params)
        if descends:
            with torch.no_grad():
                for p, g in zip(params, slopes, strict=True):
                    p.sub_(g, alpha=RATE)
        return slopes

    return step


def measure(name, options):
    make, descends = ROWS[name]
    params, data, ours, theirs = make()
    with options.backend.session() as s:
        contenders = {
            OURS: Contender(our_step(ours, params, data, descends, s), s.synchronize),
            "PyTorch": Peer(their_step(theirs, params, data, descends)),
        }
        first_call, slopes = timed(contenders[OURS])
        assert_close(
            np.concatenate([s.download(g).host_data() for g in slopes]),
            np.concatenate([g.numpy().ravel() for g in contenders["PyTorch"].call()]),
        )
        return Result(name, medians(contenders, options.effort, ("PyTorch",)), first_call)


def run(options):
    results = (measure(name, options) for name in ROWS if options.only in name)
    print_table("Gradients", results, ("PyTorch",), ("PyTorch",))
