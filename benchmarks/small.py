"""Tensors so small that the cost of a call is all there is."""

import jax
import numpy as np
import torch

import tenferro as tn

from .rows import Row, normals, run_rows
from .streaming import numpy_softmax
from .timing import Effort

ROWS = [
    Row(
        "add, 16 float64",
        normals(np.float64, (16,), (16,)),
        lambda x, y, s: x.add(y, s),
        *[lambda x, y: x + y] * 3,
    ),
    Row(
        "matmul, 8x8 float64",
        normals(np.float64, (8, 8), (8, 8)),
        lambda x, y, s: y.matmul(x, s),
        *[lambda x, y: x @ y] * 3,
    ),
    Row(
        "softmax, 8x16 float64",
        normals(np.float64, (8, 16)),
        lambda x, s: x.softmax(0, s),
        lambda x: numpy_softmax(x, 1),
        lambda x: torch.softmax(x, 1),
        jax.nn.softmax,
    ),
    Row(
        "einsum, two of 4x4 float64",
        normals(np.float64, (4, 4), (4, 4)),
        lambda x, y, s: tn.einsum("ji,kj->ki", [x, y], s),
        lambda x, y: np.einsum("ij,jk->ik", x, y),
        lambda x, y: torch.einsum("ij,jk->ik", x, y),
        lambda x, y: jax.numpy.einsum("ij,jk->ik", x, y),
    ),
]


def run(options):
    # The interpreter's speed drifts within a fraction of a second, so turns are many and short.
    effort = Effort(12 * options.effort.rounds, 0.003)
    run_rows("Small tensors", ROWS, options._replace(effort=effort), baseline=("PyTorch",))
