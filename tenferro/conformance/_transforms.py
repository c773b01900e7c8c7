"""A record's op under each transform, and the batches that `vmap` and `scan` are given."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

import tenferro as tn
from tenferro_typed.dtypes import Inexact, dtype_from_numpy
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor

from ._layouts import arrays_of, with_arrays
from ._record import Record, Sample

Function: TypeAlias = Callable[..., list[Tensor]]
"""Takes a tensor for each array of a sample, and a session."""

# As long as an axis of the small size, so that a rule which confuses the two runs, and is caught.
BATCH = 3


def function_of(record: Record, sample: Sample) -> Function:
    """The op as a function of a sample's tensors."""

    def function(*arguments: Any) -> list[Tensor]:
        returned = record.call(with_arrays(sample, arguments), arguments[-1])
        return list(returned) if isinstance(returned, tuple | list) else [returned]

    return function


def stacked(samples: Sequence[Sample]) -> Sample:
    """The first sample with a last axis on each array, along which lie the others' that fit."""
    columns = zip(*(arrays_of(sample) for sample in samples), strict=False)
    batches = [
        np.stack([x if (x.shape, x.dtype) == (first.shape, first.dtype) else first for x in xs], -1)
        for first, xs in zip(arrays_of(samples[0]), columns, strict=True)
    ]
    return with_arrays(samples[0], batches)


def mapped_subsets(count: int) -> Iterator[tuple[bool, ...]]:
    """All operands together, and each alone."""
    alone = (tuple(i == j for j in range(count)) for i in range(count))
    return itertools.chain([(True,) * count], alone if count > 1 else ())


def under_vmap(function: Function, mapped: Sequence[bool]) -> Function:
    """The function for each slice across the last axis of the operands that are `mapped`."""
    return tn.vmap(function, [-1 if has else None for has in mapped])


def under_scan(function: Function, mapped: Sequence[bool]) -> Function:
    """The same by a compiled loop, which gives a kernel views of memory that it goes on to use."""

    def looped(*arguments: Any) -> list[Tensor]:
        def step(_: None, xs: dict[int, Tensor], s: BackendSession) -> tuple[None, list[Tensor]]:
            return None, function(*[xs.get(at, x) for at, x in enumerate(arguments[:-1])], s)

        xs = {at: arguments[at] for at, has in enumerate(mapped) if has}
        return tn.scan(step, None, xs, arguments[-1])[1]

    return tn.compile(looped)


def differentiated(record: Record, sample: Sample) -> list[int]:
    """The positions of a sample's arguments that have derivatives."""

    def is_inexact(argument: object) -> bool:
        dtypes = [dtype_from_numpy("grad", x.dtype) for x in arrays_of(Sample((argument,), {}))]
        return bool(dtypes) and all(issubclass(dtype, Inexact) for dtype in dtypes)

    return [at for at, x in enumerate(sample.args) if at in record.differentiable and is_inexact(x)]


def check_derivatives(record: Record, placed: Sample, by: Sequence[int], s: BackendSession) -> None:
    """Compare both modes with finite differences. Reverse is first, as some ops have no other."""

    def f(xs: dict[int, Any], s: BackendSession) -> object:
        args = tuple(xs.get(at, x) for at, x in enumerate(placed.args))
        return record.call(placed._replace(args=args), s)

    xs = {at: placed.args[at] for at in by}
    tn.ad.check_grads(f, xs, s, order=1, modes=("reverse", "forward"))
