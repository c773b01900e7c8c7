"""`Row`, the record of one benchmark, and how a list of them is run."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import numpy as np
import torch

import tenferro as tn
from tenferro import TypedTensor

from .report import Result, print_table
from .timing import OURS, Contender, Peer, medians, timed

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_default_matmul_precision", "highest")

PEERS = ("NumPy", "PyTorch", "jax.jit")


def assert_close(ours, theirs):
    """Equal up to the rounding of a long sum, relative to the largest entry."""
    assert ours.shape == theirs.shape, f"shapes {ours.shape} and {theirs.shape}"
    if ours.dtype.kind in "fc":
        assert ours.dtype == theirs.dtype, f"dtypes {ours.dtype} and {theirs.dtype}"
        error = np.abs(ours - theirs).max() / np.abs(theirs).max()
        assert error < 1000 * np.finfo(ours.dtype).eps, f"relative error {error}"
    else:
        assert np.array_equal(ours, theirs), f"{ours!r}\n{theirs!r}"


class Row(NamedTuple):
    """One job, written for each library.

    `inputs` makes row-major arrays for the peers. We get the same bytes as column-major tensors,
    so our axes are theirs reversed, and every library walks memory alike.
    """

    name: str
    inputs: Callable[[], tuple[np.ndarray, ...]]
    ours: Callable
    """Takes the tensors, then the session."""
    numpy: Callable | None = None
    torch: Callable | None = None
    jax: Callable | None = None
    check: Callable[[np.ndarray, np.ndarray], None] = assert_close


def normals(dtype, *shapes):
    """An `inputs` of seeded normal numbers."""

    def draw():
        rng, real = np.random.default_rng(0), np.finfo(dtype).dtype
        parts = np.dtype(dtype).itemsize // real.itemsize
        flat = (rng.standard_normal(parts * np.prod(shape), real).view(dtype) for shape in shapes)
        return tuple(map(np.reshape, flat, shapes))

    return draw


def with_mask(inputs):
    """`inputs`, then a random mask of the first one's shape."""

    def draw():
        arrays = inputs()
        return (*arrays, np.random.default_rng(1).random(arrays[0].shape, np.float32) < 0.7)

    return draw


def start_compilers(s):
    """Have both libraries compile one trivial op, which starts LLVM and loads their runtimes."""
    # We would leave a shorter vector to NumPy, and compile nothing.
    ones = np.ones(1 << 15, np.int16)
    tn.compile(lambda xs, s: xs[0].neg(s))([s.upload(TypedTensor.from_numpy(ones))], s)
    jax.jit(lambda x: -x)(ones).block_until_ready()


def _contenders(row, s):
    arrays = row.inputs()
    tensors = [s.upload(TypedTensor.from_numpy(x.T)) for x in arrays]
    found = {OURS: Contender(partial(row.ours, *tensors, s), s.synchronize)}
    if row.numpy:
        found["NumPy"] = Peer(partial(row.numpy, *arrays))
    if row.torch:
        found["PyTorch"] = Peer(partial(row.torch, *map(torch.tensor, arrays)))
    if row.jax:
        jitted, operands = jax.jit(row.jax), [jax.numpy.array(x) for x in arrays]
        found["jax.jit"] = Peer(lambda: jax.block_until_ready(jitted(*operands)))
    return found


def _several(result):
    return result if isinstance(result, tuple | list) else (result,)


def _first_calls(row, contenders, s):
    """Run every library once, check that they agree, and give the time that each took."""
    seconds = {}
    seconds[OURS], result = timed(contenders[OURS])
    assert all(x.is_contiguous for x in _several(result)), f"{row.name}: our result is only a view"
    ours = [s.download(x).to_numpy().T for x in _several(result)]
    for peer in contenders.keys() - {OURS}:
        seconds[peer], result = timed(contenders[peer])
        for mine, theirs in zip(ours, _several(result), strict=True):
            try:
                row.check(mine, np.asarray(theirs))
            except AssertionError as error:
                raise SystemExit(f"{row.name}: our result is not {peer}'s: {error}") from error
    return seconds


def run_rows(title, rows, options, baseline=PEERS):
    """Measure the chosen rows, print their table, and give the results."""
    results = []

    def measure(row):
        with options.backend.session() as s, torch.inference_mode():
            contenders = _contenders(row, s)
            first_calls = _first_calls(row, contenders, s)
            seconds = medians(contenders, options.effort, baseline)
            results.append(Result(row.name, seconds, first_calls.pop(OURS), first_calls))
            return results[-1]

    print_table(title, (measure(row) for row in rows if options.only in row.name), PEERS, baseline)
    return results
