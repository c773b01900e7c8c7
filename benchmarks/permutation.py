"""Transposes, copied into compact results. A permutation in a row's name is the peers'."""

import numpy as np

from .rows import Row, normals, run_rows


def row_of(name, shape, perm):
    mirrored = tuple(len(perm) - 1 - axis for axis in reversed(perm))
    return Row(
        name,
        normals(np.float64, shape),
        lambda x, s: x.transpose(mirrored, s).contiguous(s),
        lambda x: x.transpose(perm).copy(),
        lambda x: x.permute(perm).contiguous(),
        lambda x: x.transpose(perm),
    )


ROWS = [
    row_of("2048x2048 transposed", (2048, 2048), (1, 0)),
    row_of("1001x1003 transposed", (1001, 1003), (1, 0)),
    row_of("101x103x107 by (1, 2, 0)", (101, 103, 107), (1, 2, 0)),
    row_of("256x256x256 by (2, 0, 1)", (256,) * 3, (2, 0, 1)),
    row_of("256x256x256 by (1, 0, 2)", (256,) * 3, (1, 0, 2)),
    row_of("22 axes of 2 reversed", (2,) * 22, tuple(range(22))[::-1]),
    row_of("15 axes of 3 reversed", (3,) * 15, tuple(range(15))[::-1]),
]


def run(options):
    run_rows("Permutation, float64", ROWS, options)
