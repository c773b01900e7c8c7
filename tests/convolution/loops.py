"""Convolution and pooling from their definitions, one window and one tap at a time."""

import itertools

import numpy as np


def reads(space, window, strides, padding, dilation):
    """The count of windows, and each (window, tap, place) whose place is not in the padding."""
    counts, axes = [], []
    for n, taps, stride, (low, high), step in zip(
        space, window, strides, padding, dilation, strict=False
    ):
        counts.append((n + low + high - (taps - 1) * step - 1) // stride + 1)
        every = itertools.product(range(counts[-1]), range(taps))
        axes.append([(o, k, at) for o, k in every if 0 <= (at := o * stride + k * step - low) < n])
    return tuple(counts), [
        tuple(zip(*x, strict=True)) or ((),) * 3 for x in itertools.product(*axes)
    ]


def conv_and_transposes(x, kernel, cotangent, strides, padding, dilation, groups):
    """The result, and its transposes by x and by the kernel applied to `cotangent(shape)`."""
    *window, inputs, outputs = kernel.shape
    counts, triples = reads(x.shape, window, strides, padding, dilation)
    y = np.zeros((*counts, outputs, x.shape[-1]), x.dtype)
    dy, dx, dkernel = cotangent(y.shape), np.zeros_like(x), np.zeros_like(kernel)
    for (o, k, at), g in itertools.product(triples, range(groups)):
        i, j = (slice(g * n, (g + 1) * n) for n in (inputs, outputs // groups))
        y[o][j] += kernel[k][:, j].T @ x[at][i]
        dx[at][i] += kernel[k][:, j].conj() @ dy[o][j]
        dkernel[k][:, j] += x[at][i].conj() @ dy[o][j].T
    return y, dy, dx, dkernel


def pool_and_transpose(x, window, combine, cotangent, strides, padding, dilation):
    """The result and its transpose, in which ties share evenly."""
    counts, triples = reads(x.shape, window, strides, padding, dilation)
    fold = {"add": np.add, "max": np.maximum, "min": np.minimum}[combine]
    y = np.full(counts + x.shape[len(window) :], {"add": 0, "max": -np.inf, "min": np.inf}[combine])
    y = y.astype(x.dtype)
    dy, dx, ties = cotangent(y.shape), np.zeros_like(x), np.zeros_like(y)
    for o, _, at in triples:
        y[o] = fold(y[o], x[at])
    for o, _, at in triples:
        ties[o] += (x[at] == y[o]) | np.isnan(x[at])
    for o, _, at in triples:
        hit = (x[at] == y[o]) | np.isnan(x[at])
        dx[at] += dy[o] if combine == "add" else hit * dy[o] / ties[o]
    return y, dy, dx


def geometry(rng, rank, most_taps=4):
    """Random extents, a window that fits in them, and options. Some padding is negative."""
    window, strides, dilation = (rng.integers(1, n + 1, rank) for n in (most_taps, 4, 3))
    padding = rng.integers(-2, 5, (rank, 2))
    space = np.maximum((window - 1) * dilation + 1 - padding.sum(1), 1) + rng.integers(0, 9, rank)
    options = {"strides": strides, "padding": padding, "dilation": dilation}
    return space.tolist(), window.tolist(), {name: x.tolist() for name, x in options.items()}
