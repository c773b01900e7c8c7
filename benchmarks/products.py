"""Matrix products. The peers' `a @ b` is our `b` times `a`."""

import numpy as np

from tenferro import DotGeneralConfig

from .rows import Row, normals, run_rows

SQUARE = (1024, 1024)
_FORMS = {"": lambda x: x, "ᵀ": lambda x: x.T, "ᴴ": lambda x: x.conj().T}


def _square(dtype, left, right):
    config = DotGeneralConfig((0 if right else 1,), (1 if left else 0,))
    return Row(
        f"A{left} B{right}, 1024x1024 {dtype.__name__}",
        normals(dtype, SQUARE, SQUARE),
        lambda a, b, s: b.dot_general_with_conj(a, config, right == "ᴴ", left == "ᴴ", s),
        *[lambda a, b: _FORMS[left](a) @ _FORMS[right](b)] * 3,
    )


def _oblong(dtype, rows, summed, columns):
    return Row(
        f"{rows}x{summed} by {summed}x{columns}, {dtype.__name__}",
        normals(dtype, (columns, summed), (summed, rows)),
        lambda a, b, s: b.matmul(a, s),
        *[lambda a, b: a @ b] * 3,
    )


def _batched(dtype):
    config = DotGeneralConfig((1,), (0,), (2,), (2,))
    return Row(
        f"32 batches of 64x64, {dtype.__name__}",
        normals(dtype, (32, 64, 64), (32, 64, 64)),
        lambda a, b, s: b.dot_general(a, config, s),
        *[lambda a, b: a @ b] * 3,
    )


def _matrix_vector(shape, summed):
    config = DotGeneralConfig((1 - summed,), (0,))
    return Row(
        f"matrix-vector, {shape[1]}x{shape[0]} float32",
        normals(np.float32, shape, (shape[summed],)),
        lambda a, x, s: a.dot_general(x, config, s),
        *[lambda a, x: a @ x if summed else x @ a] * 3,
    )


ROWS = [
    *(
        _square(dtype, *forms)
        for dtype in (np.float32, np.float64, np.complex128)
        for forms in (("", ""), ("ᵀ", ""), ("", "ᵀ"))
    ),
    _square(np.complex128, "ᴴ", ""),
    _square(np.complex128, "", "ᴴ"),
    _oblong(np.float64, 301, 997, 503),
    _oblong(np.float64, 2111, 131, 2113),
    _batched(np.float32),
    _batched(np.float64),
    _matrix_vector((50257, 768), 1),
    _matrix_vector((768, 50257), 0),
]


def run(options):
    run_rows("Products", ROWS, options)
