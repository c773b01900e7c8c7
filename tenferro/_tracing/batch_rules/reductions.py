"""Reductions and running totals count their axes from the front, so a last axis is no trouble."""

from tenferro_typed.primitives import reductions

from ..rules import register_batching

for _primitive in (
    reductions.reduce_sum,
    reductions.reduce_prod,
    reductions.reduce_max,
    reductions.reduce_min,
    reductions.reduce_all,
    reductions.reduce_any,
    reductions.cumsum,
    reductions.cumprod,
):
    register_batching(_primitive)
