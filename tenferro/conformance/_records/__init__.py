"""One record for each public op, in families named like those of the ops."""

from . import (
    activations,
    arithmetic,
    blocks,
    complex_parts,
    contraction,
    control,
    conversion,
    convolution,
    creation,
    diagonals,
    fft,
    indexing,
    linalg,
    logic,
    masking,
    math,
    movement,
    normalization,
    ordering,
    products,
    random,
    reductions,
    searching,
    shape,
    windows,
)

_FAMILIES = (
    *(conversion, creation, random, arithmetic, math, complex_parts, logic, activations),
    *(reductions, ordering, searching, normalization, products, shape, movement, diagonals),
    *(windows, indexing, masking, control, linalg, fft, contraction, blocks, convolution),
)
RECORDS = tuple(record for family in _FAMILIES for record in family.RECORDS)
