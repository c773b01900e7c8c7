"""Derivatives of convolution and pooling. None keeps anything that grows with the window."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenferro_typed.dtypes import Complex
from tenferro_typed.primitives import convolution as p
from tenferro_typed.primitives import pooling
from tenferro_typed.primitives.composing import spread, widened
from tenferro_typed.primitives.sliding import (
    Padding,
    Phases,
    Windows,
    by_phases,
    cut,
    padded,
    sliding_windows,
)
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor

from .._registering import register_jvp, register_transpose
from .._rule import Active, Tangents


def _conjugate(x: Tensor, s: BackendSession) -> Tensor:
    return x.conj(s) if issubclass(x.dtype, Complex) else x


def _conv(
    s: BackendSession, ct: Tensor, operands: Sequence[Any], wanted: Active, **params: Any
) -> Tangents:
    (x, kernel), by_images, by_kernel = operands, None, None
    window = kernel.shape[:-2]
    if wanted[0]:
        windows = Windows(window, params["strides"], params["dilation"])
        fitted = params | {"padding": windows.fitted(x.shape, ct.shape, params["padding"])}
        by_images = s.apply(p.conv_transpose, ct, _conjugate(kernel, s), **fitted)
    if wanted[1]:
        by_kernel = s.apply(p.conv_kernel_transpose, _conjugate(x, s), ct, window=window, **params)
    return by_images, by_kernel


def _conv_transpose(
    s: BackendSession, ct: Tensor, operands: Sequence[Any], wanted: Active, **params: Any
) -> Tangents:
    (x, kernel), by_images, by_kernel = operands, None, None
    if wanted[0]:
        by_images = s.apply(p.conv, ct, _conjugate(kernel, s), **params)
    if wanted[1]:
        window = kernel.shape[:-2]
        by_kernel = s.apply(p.conv_kernel_transpose, ct, _conjugate(x, s), window=window, **params)
    return by_images, by_kernel


def _for_each_phase(x: Tensor, phases: Sequence[Phases], s: BackendSession) -> Tensor:
    rank = len(phases)
    shape = *x.shape[:rank], *(run.length for run in phases), *x.shape[rank:]
    return spread(x, shape, tuple(range(rank, 2 * rank)), s)


def _window_sum(
    s: BackendSession, ct: Tensor, operands: Sequence[Any], wanted: Active, *, windows: Windows
) -> Tangents:
    def summed(phases: Sequence[Phases], own: Windows, padding: Padding) -> Tensor:
        sums = s.apply(pooling.reduce_window_sum, padded(ct, padding, 0, s), windows=own)
        return _for_each_phase(sums, phases, s)

    return [by_phases(s, ct, operands[0].shape, windows, None, summed)]


def _sum_of_matches(
    s: BackendSession, ct: Tensor, operands: Sequence[Any], wanted: Active, *, windows: Windows
) -> Tangents:
    _, keys, targets = operands
    axes = zip(keys.shape, windows.strides, strict=False)
    # Every phase has an element in every period.
    whole = padded(keys, tuple((0, -n % min(step, n)) for n, step in axes), 0, s)

    def summed(phases: Sequence[Phases], own: Windows, padding: Padding) -> Tensor:
        taps = [_for_each_phase(padded(x, padding, 0, s), phases, s) for x in (ct, targets)]
        picked = Windows(tuple(run.length for run in phases), windows.strides, own.strides)
        reach = picked.reach(own.counts("reduce_window", taps[0].shape))
        places = cut(whole, tuple(run.first for run in phases), reach, s)
        in_phase = s.apply(sliding_windows, places, windows=picked)
        return s.apply(pooling.sum_of_matches, *taps, in_phase, windows=own)

    return by_phases(s, ct, keys.shape, windows, None, summed), None, None


@widened
def _mean_of_ties(s: BackendSession, dx: Tensor, x: Tensor, y: Tensor, windows: Windows) -> Tensor:
    x, y = x.stop_gradient(s), y.stop_gradient(s)
    ones = s._scalar("reduce_window", 1, x.dtype).broadcast_in_dim(x.shape, (), s)
    total, ties = (s.apply(pooling.sum_of_matches, v, x, y, windows=windows) for v in (dx, ones))
    return total.div(ties, s)


def _extreme(
    s: BackendSession,
    operands: Sequence[Tensor],
    y: Tensor,
    tangents: Sequence[Tensor],
    *,
    windows: Windows,
) -> Tensor:
    return _mean_of_ties(s, tangents[0], operands[0], y, windows=windows)


register_transpose(p.conv, _conv, multilinear=True)
register_transpose(p.conv_transpose, _conv_transpose, multilinear=True)
register_transpose(pooling.reduce_window_sum, _window_sum)
register_transpose(pooling.sum_of_matches, _sum_of_matches, linear_in=(0,))
register_jvp(pooling.reduce_window_max, _extreme)
register_jvp(pooling.reduce_window_min, _extreme)
