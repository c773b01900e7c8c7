"""One pass over a large tensor. An axis in a row's name is ours: axis 0 is the contiguous one."""

import statistics
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import torch
from scipy import special
from torch.nn import functional

import tenferro as tn

from .report import print_header, print_row
from .rows import Row, normals, run_rows, with_mask
from .timing import OURS, Contender, medians

SHAPE = (4096, 1024)
# 12 and 36 MB. glibc keeps no block of 32 MiB or more by default.
ODD = {np.float64: (1531, 1021), np.float32: (3001, 3003)}
EPS = 1e-5


def numpy_softmax(x, axis):
    y = x - x.max(axis, keepdims=True)
    np.exp(y, out=y)
    y /= y.sum(axis, keepdims=True)
    return y


def _rms_norm(x, weight, axis):
    scale = ((x * x).mean(axis, keepdims=True) + EPS) ** -0.5
    return x * scale * (weight if axis else weight[:, None])


def _layer_norm(x, weight, bias, axis):
    centered = x - x.mean(axis, keepdims=True)
    return _rms_norm(centered, weight, axis) + (bias if axis else bias[:, None])


def _torch_layer_norm(x, weight, bias, axis):
    if axis == 0:  # PyTorch's kernel normalises trailing axes only.
        return _torch_layer_norm(x.T, weight, bias, 1).T
    return functional.layer_norm(x, weight.shape, weight, bias, EPS)


def _torch_rms_norm(x, weight, axis):
    if axis == 0:
        return _rms_norm(x, weight, axis)
    return functional.rms_norm(x, weight.shape, weight, EPS)


def _elementwise(dtype, shape):
    one, adds = normals(dtype, shape), [lambda x, y: x + y] * 3
    return [
        Row("add", normals(dtype, shape, shape), lambda x, y, s: x.add(y, s), *adds),
        Row(
            "broadcast add",
            normals(dtype, shape, (1, shape[1])),
            lambda x, y, s: x.add(y, s),
            *adds,
        ),
        Row("exp", one, lambda x, s: x.exp(s), np.exp, torch.exp, jnp.exp),
        Row("tanh", one, lambda x, s: x.tanh(s), np.tanh, torch.tanh, jnp.tanh),
        Row(
            "gelu",
            one,
            lambda x, s: x.gelu(s),
            lambda x: x * special.ndtr(x),
            functional.gelu,
            lambda x: jax.nn.gelu(x, approximate=False),
        ),
        Row(
            "silu",
            one,
            lambda x, s: x.silu(s),
            lambda x: x / (1 + np.exp(-x)),
            functional.silu,
            jax.nn.silu,
        ),
    ]


def _along(dtype, shape, axis):
    theirs = 1 - axis
    one, vector = normals(dtype, shape), (shape[theirs],)
    rows = [
        Row("sum", one, lambda x, s: x.reduce_sum(axis, s), *[lambda x: x.sum(theirs)] * 3),
        Row(
            "max",
            one,
            lambda x, s: x.reduce_max(axis, s),
            lambda x: x.max(theirs),
            lambda x: x.amax(theirs),
            lambda x: x.max(theirs),
        ),
        Row(
            "softmax",
            one,
            lambda x, s: x.softmax(axis, s),
            lambda x: numpy_softmax(x, theirs),
            lambda x: torch.softmax(x, theirs),
            lambda x: jax.nn.softmax(x, theirs),
        ),
        Row(
            "masked_softmax",
            with_mask(one),
            lambda x, mask, s: x.masked_softmax(mask, axis, s),
            lambda x, mask: numpy_softmax(np.where(mask, x, -np.inf), theirs),
            lambda x, mask: torch.softmax(torch.where(mask, x, -np.inf), theirs),
            lambda x, mask: jax.nn.softmax(x, theirs, where=mask),
        ),
        Row(
            "layer_norm",
            normals(dtype, shape, vector, vector),
            lambda x, weight, bias, s: x.layer_norm(axis, weight, bias, EPS, s),
            lambda *operands: _layer_norm(*operands, theirs),
            lambda *operands: _torch_layer_norm(*operands, theirs),
            lambda *operands: _layer_norm(*operands, theirs),
        ),
        Row(
            "rms_norm",
            normals(dtype, shape, vector),
            lambda x, weight, s: x.rms_norm(axis, weight, None, EPS, s),
            lambda *operands: _rms_norm(*operands, theirs),
            lambda *operands: _torch_rms_norm(*operands, theirs),
            lambda *operands: _rms_norm(*operands, theirs),
        ),
    ]
    return [row._replace(name=f"{row.name}, axis {axis}") for row in rows]


def _rows(dtype, shape):
    rows = (*_elementwise(dtype, shape), *_along(dtype, shape, 0), *_along(dtype, shape, 1))
    return [row._replace(name=f"{row.name}, {dtype.__name__}") for row in rows]


ROWS = [*_rows(np.float32, SHAPE), *_rows(np.float64, SHAPE)]
ODD_ROWS = [
    row._replace(name=f"{row.name}, {shape[1]}x{shape[0]}")
    for dtype, shape in ODD.items()
    for row in _rows(dtype, shape)
    if row.name.startswith(("broadcast add", "exp", "sum", "softmax"))
]


def _copy_bandwidth(dtype, options):
    """Bytes read and written per second by the faster of PyTorch's copy and our own."""
    (array,) = normals(dtype, SHAPE)()
    source, s = torch.tensor(array), options.backend.session()
    x = s.upload(tn.TypedTensor.from_numpy(array.T))
    # With one more column joined on, since a compact tensor is never copied for its own sake.
    copies = {
        OURS: Contender(
            partial(tn.concatenate, [x, x.slice((0, 0), (x.shape[0], 1), s)], 1, s), s.synchronize
        ),
        "PyTorch": Contender(partial(torch.empty_like(source).copy_, source)),
    }
    return 2 * array.nbytes / min(medians(copies, options.effort, tuple(copies)).values())


def _print_bandwidth(results, options):
    """Each row counts its operands and its result once, however many passes it makes."""
    rows = {row.name: row for row in ROWS}
    print_header("Streaming, GB/s", "Rows", "Copy", "Slowest", "Mean", "Mean / copy")
    for dtype in (np.float32, np.float64):
        rates = []
        for result in results:
            if result.name.endswith(dtype.__name__):
                arrays = rows[result.name].inputs()
                moved = sum(x.nbytes for x in (*arrays, rows[result.name].numpy(*arrays)))
                rates.append(moved / result.seconds[OURS])
        if rates:
            copy, mean = _copy_bandwidth(dtype, options), statistics.geometric_mean(rates)
            cells = (f"{rate / 1e9:.0f}" for rate in (copy, min(rates), mean))
            print_row(dtype.__name__, *cells, f"{mean / copy:.2f}")


def run(options):
    if results := run_rows("Streaming", [*ROWS, *ODD_ROWS], options):
        _print_bandwidth(results, options)
