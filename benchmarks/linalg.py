"""Decompositions and Fourier transforms.

Our square matrices are the transposes of the peers', and are symmetric or Hermitian, so all factor
the same one or its conjugate. The others are stored by columns for all, as LAPACK wants them.
"""

from functools import partial

import jax.numpy as jnp
import jax.scipy.linalg
import numpy as np
import scipy.linalg
import torch

import tenferro as tn
from tenferro import fft, linalg

from .report import Result, print_table
from .rows import Row, normals, run_rows
from .timing import OURS, Contender, medians, timed

SHAPES = {
    "16x16": (16, 16),
    "100x100": (100, 100),
    "256x256": (256, 256),
    "500x500": (500, 500),
    "1024x1024": (1024, 1024),
    "1000 of 8x8": (1000, 8, 8),
}


def _matrices(shape, dtype, kind, count):
    def draw():
        (x,) = normals(dtype, shape)()
        a = x + x.swapaxes(-1, -2)
        if kind == "eigh" and np.iscomplexobj(x):
            a = x + x.swapaxes(-1, -2).conj()
        if kind == "cholesky":
            a = x @ x.swapaxes(-1, -2).conj() + shape[-1] * np.eye(shape[-1])
        return (a,) * count

    return draw


def _same_magnitudes(ours, theirs):
    """Equal but for signs and phases. Close values leave their vectors only half the digits."""
    ours = np.abs(
        ours.swapaxes(-1, -2) if ours.ndim > 1 and ours.shape[-1] == ours.shape[-2] else ours
    )
    np.testing.assert_allclose(ours, np.abs(theirs), rtol=0, atol=1e-7 * ours.max())


def _numpy_lu(a):
    return scipy.linalg.lu(a, check_finite=False)


def _decomposition(name, size, dtype=np.float64):
    peers = [getattr(library.linalg, name, None) for library in (np, torch, jnp)]
    if name == "lu":
        peers[0], peers[2] = (
            _numpy_lu,
            jnp.vectorize(jax.scipy.linalg.lu, signature="(n,n)->(n,n),(n,n),(n,n)"),
        )
    inputs = _matrices(SHAPES[size], dtype, name, 1 + (name == "solve"))
    title = f"{name}, {size} {dtype.__name__}"
    return Row(title, inputs, getattr(linalg, name), *peers, check=_same_magnitudes)


def _oblong(name, m, n, dtype=np.float64):
    """The thin factors of a matrix that a tensor network has reshaped."""
    options = {"full_matrices": False} if name == "svd" else {}

    def peer(library):
        return lambda a: getattr(library.linalg, name)(a.T, **options)

    def check(ours, theirs):
        np.testing.assert_allclose(abs(ours.T), abs(theirs), rtol=0, atol=1e-7 * abs(ours).max())

    title, inputs = f"{name}, {m}x{n} {dtype.__name__}", normals(dtype, (n, m))
    return Row(title, inputs, getattr(linalg, name), *map(peer, (np, torch, jnp)), check=check)


def _transform(name, shape, dtype):
    """Along our axis 0, which is the peers' last, or along every axis."""
    options = {"axes": range(len(shape))[::-1]} if name.endswith("n") else {"axis": 0}
    op = getattr(fft, name)
    return Row(
        f"{name}, {'x'.join(map(str, shape[::-1]))} {dtype.__name__}",
        normals(dtype, shape),
        lambda x, s: op(x, s, **options),
        *[getattr(library.fft, name) for library in (np, torch, jnp)],
    )


ROWS = [
    *(
        _decomposition(name, size)
        for name in ("svd", "eigh", "qr", "cholesky", "lu", "solve")
        for size in SHAPES
    ),
    *(_decomposition(name, "256x256", np.complex128) for name in ("svd", "qr")),
    _decomposition("eigh", "256x256", np.complex128),
    *(_oblong(name, *shape) for name in ("svd", "qr") for shape in ((1200, 300), (150, 600))),
    *(_oblong(name, 200, 50, np.complex128) for name in ("svd", "qr")),
    _transform("fft", (256,), np.complex128),
    _transform("fft", (1 << 20,), np.complex128),
    _transform("fft", (1000, 1024), np.complex128),
    _transform("fft", (1000, 1024), np.complex64),
    _transform("rfft", (1000, 1000), np.float64),
    _transform("fftn", (1024, 1024), np.complex128),
    _transform("rfftn", (128, 128, 128), np.float32),
]


SIDE, RANK = 1024, 16
SPECTRA = {
    "0.8^k": 0.8 ** np.arange(SIDE),
    "0.95^k": 0.95 ** np.arange(SIDE),
    "1/k": 1 / np.arange(1, SIDE + 1),
    "falling evenly": np.linspace(1, 0, SIDE),
}
WHOLE = "whole SVD"


def _truncations(options):
    for name, spectrum in SPECTRA.items():
        title = f"rank {RANK} of {SIDE}x{SIDE}, values {name}"
        if options.only not in title:
            continue
        u, v = np.linalg.qr(np.random.default_rng(0).normal(size=(2, SIDE, SIDE))).Q
        with options.backend.session() as s:
            a = s.upload(tn.TypedTensor.from_numpy(np.asfortranarray(u * spectrum @ v)))
            calls = {OURS: partial(linalg.truncated_svd, max_rank=RANK), WHOLE: linalg.svd}
            contenders = {
                key: Contender(partial(f, a, s), s.synchronize) for key, f in calls.items()
            }
            first_call, found = timed(contenders[OURS])
            np.testing.assert_allclose(s.download(found.s).to_numpy(), spectrum[:RANK], rtol=1e-10)
            yield Result(title, medians(contenders, options.effort, [WHOLE]), first_call)


def run(options):
    run_rows("Linear algebra and FFT", ROWS, options)
    print_table("Truncated SVD", _truncations(options), [WHOLE], [WHOLE])
