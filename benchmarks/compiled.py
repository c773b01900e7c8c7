"""`tn.compile` beside `jax.jit`: warm, on a first call, and on a new shape."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

import tenferro as tn
from tenferro import TypedTensor, ad

from . import gradients
from .gradients import RATE, draw
from .report import Result, duration, print_header, print_row, print_summary, print_table
from .rows import assert_close, start_compilers
from .timing import OURS, Contender, Peer, medians, timed

JAX = "jax.jit"

# Each case gives the peer's row-major arguments, our function of them transposed, and the peer's.


def chain(rows):
    def ours(x, y, s):
        a = x.mul(y, s).add(1, s).tanh(s)
        return a.sub(y.square(s).neg(s).exp(s).mul(x, s), s).abs(s).sqrt(s)

    def theirs(x, y):
        return jnp.sqrt(jnp.abs(jnp.tanh(x * y + 1) - jnp.exp(-(y * y)) * x))

    return draw(np.float32, (rows, 1024), (rows, 1024)), ours, theirs


def stencil(n):
    """One explicit step of the heat equation, with the edges held at zero."""

    def ours(u, s):
        middle, *around = (
            u.slice((1 + i, 1 + j), (n - 1 + i, n - 1 + j), s)
            for i, j in ((0, 0), (-1, 0), (1, 0), (0, -1), (0, 1))
        )
        total = around[0].add(around[1], s).add(around[2], s).add(around[3], s)
        inner = middle.add(total.sub(middle.mul(4, s), s).mul(0.2, s), s)
        return inner.pad(0, (1, 1), (1, 1), s)

    def theirs(u):
        middle = u[1:-1, 1:-1]
        total = u[1:-1, :-2] + u[1:-1, 2:] + u[:-2, 1:-1] + u[2:, 1:-1]
        return jnp.pad(middle + (total - middle * 4) * 0.2, 1)

    return draw(np.float64, (n, n)), ours, theirs


def tiny(n):
    """Five rounds of ten ops, a product and a reduction among them."""

    def ours(x, w, s):
        for _ in range(5):
            y = w.matmul(x, s).add(x, s).tanh(s)
            y = y.mul(y, s).add(0.5, s).sqrt(s).sub(x.mul(0.1, s), s)
            x = y.div(y.reduce_sum(0, s, keepdims=True), s)
        return x

    def theirs(x, w):
        for _ in range(5):
            y = jnp.tanh(x @ w + x)
            y = jnp.sqrt(y * y + 0.5) - x * 0.1
            x = y / y.sum(1, keepdims=True)
        return x

    return draw(np.float64, (n, 8), (8, 8)), ours, theirs


def _linear(x, weight, bias):
    return x @ weight.T + bias


def _layer_norm(x, weight, bias):
    centered = x - x.mean(-1, keepdims=True)
    return centered * jax.lax.rsqrt((centered**2).mean(-1, keepdims=True) + 1e-5) * weight + bias


def transformer(length, *, gradient, batch=8, width=256, heads=4):
    params, data, ours, _ = gradients.transformer(batch, length, width, heads)

    def theirs(params, x, mask):
        norm1, q, k, v, out, norm2, up, down = zip(params[::2], params[1::2], strict=True)
        h = _layer_norm(x, *norm1)
        q, k, v = (_linear(h, *p).reshape(batch, length, heads, -1) for p in (q, k, v))
        scores = jnp.einsum("bqhd,bkhd->bhqk", q * (width // heads) ** -0.5, k)
        mixed = jnp.einsum("bhqk,bkhd->bqhd", jax.nn.softmax(scores, where=mask), v)
        x = x + _linear(mixed.reshape(x.shape), *out)
        h = jax.nn.gelu(_linear(_layer_norm(x, *norm2), *up), approximate=False)
        return ((x + _linear(h, *down)) ** 2).mean()

    return [params, *data], *((ad.grad(ours), jax.grad(theirs)) if gradient else (ours, theirs))


def mlp_step(batch):
    params, data, loss, _ = gradients.mlp(batch, 784, 512, 10)

    def ours(params, x, labels, s):
        slopes = ad.grad(loss)(params, x, labels, s)
        return [p.sub(g.mul(RATE, s), s) for p, g in zip(params, slopes, strict=True)]

    def their_loss(params, x, labels):
        logits = _linear(jax.nn.relu(_linear(x, *params[:2])), *params[2:])
        return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels, 1).mean()

    def theirs(params, x, labels):
        slopes = jax.grad(their_loss)(params, x, labels)
        return [p - g * RATE for p, g in zip(params, slopes, strict=True)]

    return [params, *data], ours, theirs


# The second size is the new shape.
CASES = {
    "ten elementwise ops, 4M float32": (chain, 4096, 300),
    "stencil step, 2048x2048 float64": (stencil, 2048, 500),
    "transformer block, width 256, 8x128 tokens": (partial(transformer, gradient=False), 128, 50),
    "gradient of that block": (partial(transformer, gradient=True), 128, 50),
    "MLP training step, 784-512-10, batch 256": (mlp_step, 256, 100),
}
TINY = {"50 ops on 8x8 float64": (tiny, 8, 11)}


def _ours(arrays, s):
    return jax.tree.map(lambda x: s.upload(TypedTensor.from_numpy(x.T)), arrays)


def _contenders(make, size, s):
    arrays, ours, theirs = make(size)
    jitted, operands = jax.jit(theirs), jax.block_until_ready(jax.tree.map(jnp.array, arrays))
    return {
        OURS: Contender(partial(tn.compile(ours), *_ours(arrays, s), s), s.synchronize),
        JAX: Peer(lambda: jax.block_until_ready(jitted(*operands))),
    }


def _warm(name, make, size, options):
    with options.backend.session() as s:
        contenders = _contenders(make, size, s)
        ours, theirs = (jax.tree.leaves(contenders[key].call()) for key in (OURS, JAX))
        assert_close(
            np.concatenate([s.download(x).host_data() for x in ours]),
            np.concatenate([np.ravel(x) for x in theirs]),
        )
        return Result(name, medians(contenders, options.effort, (JAX,)))


def _first_calls(name):
    """In a new process, once each library has started its compiler on a function of one op."""
    make, *sizes = {**CASES, **TINY}[name]
    with tn.CpuBackend().session() as s:
        start_compilers(s)
        calls = (_contenders(make, size, s) for size in sizes)
        return [{key: timed(contender)[0] for key, contender in each.items()} for each in calls]


def _in_new_process(name):
    with tempfile.TemporaryDirectory() as empty:
        printed = subprocess.check_output(
            [sys.executable, "-m", __spec__.name, name],
            env={**os.environ, "TENFERRO_CACHE_DIR": empty},
        )
    return json.loads(printed)


def _print_cold(names, processes):
    print_header("Compiled, cold", "Case", "First call", JAX, "Ratio", "New shape", JAX, "Ratio")
    ratios = {}
    for name in names:
        runs = [_in_new_process(name) for _ in range(processes)]
        first, reshaped = (
            [statistics.median(seconds[key] for seconds in calls) for key in (OURS, JAX)]
            for calls in zip(*runs, strict=True)
        )
        ratios[name] = first[0] / first[1]
        cells = [(duration(x), duration(y), f"{x / y:.2f}") for x, y in (first, reshaped)]
        print_row(name, *cells[0], *cells[1])
    print_summary(ratios, f"{JAX}'s first call")


def _print_memory(names):
    print_header("Peak pooled memory", "Case", "Compiled", "Eager", "Ratio")
    for name in names:
        make, size, _ = CASES[name]
        arrays, ours, _ = make(size)
        peaks = []
        for function in (tn.compile(ours), ours):
            backend = tn.CpuBackend()
            with backend.session() as s:
                function(*_ours(arrays, s), s)
            peaks.append(backend.memory_stats().peak)
        print_row(
            name, *(f"{peak / 2**20:.1f} MiB" for peak in peaks), f"{peaks[0] / peaks[1]:.2f}"
        )


def run(options):
    large, small = ([name for name in cases if options.only in name] for cases in (CASES, TINY))
    for title, names, cases in (("Compiled, warm", large, CASES), ("Compiled, tiny", small, TINY)):
        results = (_warm(name, *cases[name][:2], options) for name in names)
        print_table(title, results, (JAX,), (JAX,))
    if large or small:
        _print_cold(large + small, processes=options.effort.rounds - 1)
    if large:
        _print_memory(large)


if __name__ == "__main__":
    print(json.dumps(_first_calls(sys.argv[1])))
