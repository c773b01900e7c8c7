"""`Case`: a record at one dtype, size and layout, and the choice of which ones to run."""

from __future__ import annotations

import fnmatch
import itertools
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenferro_typed.dtypes import (
    DTYPES,
    HALVES,
    DType,
    complex64,
    complex128,
    float32,
    float64,
    int32,
)
from tenferro_typed.errors import InvalidArgumentError
from tenferro_typed.spec import Shape
from tenferro_typed.tensor import TypedTensor

from ._drawing import Draw
from ._layouts import LAYOUTS, arrays_of, as_broadcast, map_arrays
from ._record import Record, Sample
from ._records import RECORDS
from ._transforms import BATCH, differentiated, stacked

# The extents are mostly primes, so no vector width or tile divides them. A backend may change
# method with size: the default one fuses above "small", generates every kernel by "large", and
# uses threads for "huge".
SIZES: dict[str, Shape] = {
    "scalar": (),
    "empty": (3, 0, 2),
    "small": (4, 3, 5),
    "deep": (2, *[1] * 19, 3, *[1] * 18, 2),
    "medium": (19, 7, 5),
    "vector": (4099,),
    "large": (67, 29, 23),
    "huge": (131, 37, 29),
}
_SLOW_SIZES = ("vector", "large", "huge")


@dataclass(frozen=True, repr=False)
class Case:
    """One check of one op at one dtype. Its inputs depend on its `id` alone."""

    _record: Record
    dtype: DType
    check: str
    """`values`, `edges`, `errors`, `refusal` (of a dtype without meaning) or `session`; for a
    record of your own also `compile`, `scan`, `vmap` or `grad`.
    """
    size: str = "small"
    layout: str = "compact"

    @property
    def op(self) -> str:
        """The name of the op."""
        return self._record.name

    @property
    def id(self) -> str:
        """`op-dtype-check-size-layout`, which patterns are matched against."""
        return f"{self.op}-{self.dtype}-{self.check}-{self.size}-{self.layout}"

    def __repr__(self) -> str:
        return self.id


def samples_of(case: Case, size: str | None = None) -> Iterable[Sample]:
    """The calls that a case makes."""
    record, seed = case._record, zlib.crc32(case.id.encode())
    source = {"edges": record.edges, "errors": record.errors}.get(case.check, record.samples)
    if case.check == "refusal":
        lead = _lead_dtype(record)
        return [_retyped(next(iter(source(Draw(lead, SIZES["small"], seed)))), lead, case.dtype)]
    samples = source(Draw(case.dtype, SIZES[size or case.size], seed))
    if case.check == "session":
        return itertools.islice(samples, 1)
    if case.check in ("scan", "vmap"):
        others = [source(Draw(case.dtype, SIZES[case.size], seed + n)) for n in range(1, BATCH)]
        alike = zip(samples, *others, strict=False)
        return (stacked(xs) for xs in alike if xs[0].raises is None and arrays_of(xs[0]))
    if case.check == "grad":
        return (x for x in samples if x.raises is None and differentiated(record, x))
    if case.layout == "broadcast":
        return (as_broadcast(sample, seed, record.matrix_axes) for sample in samples)
    return samples


def _retyped(sample: Sample, old: DType, new: DType) -> Sample:
    changed = map_arrays(
        lambda x: np.ones(x.shape, new.numpy) if x.dtype == old.numpy else x, sample
    )
    args = [new if arg is old else 1 if isinstance(arg, float) else arg for arg in changed.args]
    return changed._replace(args=tuple(args))


def _lead_dtype(record: Record) -> DType:
    return next(dtype for dtype in (float32, int32, *DTYPES) if dtype in record.dtypes)


def _rule_cases(record: Record) -> Iterator[Case]:
    yield Case(record, _lead_dtype(record), "errors")
    yield Case(record, _lead_dtype(record), "session")
    yield from (Case(record, dtype, "refusal") for dtype in DTYPES if dtype not in record.dtypes)


def _transform_cases(record: Record) -> Iterator[Case]:
    lead = _lead_dtype(record)
    if record.traceable:
        yield from (Case(record, lead, "compile", size) for size in ("scalar", "empty"))
        yield from (Case(record, lead, check, "medium", "strided") for check in ("compile", "scan"))
        yield from (Case(record, lead, "vmap", size) for size in ("scalar", "small"))
    # Finite differences show little in single precision, so that is a last resort.
    for precisions in ((float64, float32), (complex128, complex64)):
        for dtype in [dtype for dtype in precisions if dtype in record.dtypes][:1]:
            yield Case(record, dtype, "grad")


def _checked_records(records: Record | Iterable[Record]) -> list[Record]:
    single = isinstance(records, Record) or not isinstance(records, Iterable)
    listed: list[Any] = [records] if single else list(records)
    for record in listed:
        if not isinstance(record, Record):
            raise InvalidArgumentError(f"cases: expected a Record, got {type(record).__name__}")
        if record.function is None and not hasattr(TypedTensor, record.name):
            raise InvalidArgumentError(
                f"cases: {record.name} is no method of a tensor; give its record a `function`"
            )
        kinds = record.kinds if isinstance(record.kinds, tuple) else (record.kinds,)
        if not (all(isinstance(kind, type) for kind in kinds) and record.dtypes):
            raise InvalidArgumentError(
                f"cases: the kinds of {record.name} must be dtypes or classes of them, such as "
                f"tn.Floating; got {record.kinds!r}"
            )
    return listed


def _every_case(record: Record) -> Iterator[Case]:
    for dtype, layout in itertools.product(record.dtypes, LAYOUTS):
        yield from (Case(record, dtype, "values", size, layout) for size in SIZES)
        # Broadcasting would overwrite the very values that make an edge.
        if layout != "broadcast":
            yield from (Case(record, dtype, "edges", size, layout) for size in ("medium", "large"))


def _quick_cases(record: Record) -> Iterator[Case]:
    """Every dtype and every layout, but few pairs of them: the pairs rotate from op to op."""
    dtypes, lead, turn = record.dtypes, _lead_dtype(record), zlib.crc32(record.name.encode())
    views = itertools.islice(itertools.cycle(LAYOUTS[1:]), turn % len(LAYOUTS[1:]), None)
    for dtype in dtypes:
        yield Case(record, dtype, "values", "small", "compact" if dtype is lead else next(views))
        yield Case(record, dtype, "edges", "medium")
    yield from (Case(record, lead, "values", size) for size in ("scalar", "empty", "deep"))
    yield from (Case(record, lead, "values", "medium", layout) for layout in LAYOUTS)
    yield Case(record, lead, "values", "vector", next(views))
    yield Case(record, lead, "values", "huge")
    yield Case(record, lead, "values", "large", "row_major")
    others = [dtype for dtype in dtypes if dtype is not lead]
    if others:
        yield Case(record, others[turn % len(others)], "values", "large", next(views))
    # Only an op that rounds can show whether the half types accumulate in float32.
    if record.tolerance.ulps and HALVES[0] in dtypes:
        yield Case(record, HALVES[turn % 2], "values", "large")
    # int32 stands for the integers, whose values can be refused, as a zero divisor is.
    main = (dtype for dtype in dtypes if dtype in (lead, float64, int32))
    yield from (Case(record, dtype, "edges", "large") for dtype in main)


def matches(case: Case, patterns: Iterable[str]) -> bool:
    """Whether a shell pattern fits the case's whole id, or its leading fields."""
    name = case.id + "-"
    return any(fnmatch.fnmatchcase(name, pattern + "-*") for pattern in patterns)


def cases(
    patterns: Sequence[str] = (),
    *,
    dtypes: Sequence[DType] = (),
    full: bool = False,
    records: Record | Iterable[Record] | None = None,
) -> list[Case]:
    """The kit's cases, op by op.

    `patterns` keeps those whose id begins with one of the shell patterns, as `"reduce_*"` or
    `"add-float32"` do. `full` takes every combination of dtype, size and layout. `records`
    takes the place of the built-in ops, and each also gets cases under the transforms.
    """
    patterns = [patterns] if isinstance(patterns, str) else patterns
    chosen = []
    for record in RECORDS if records is None else _checked_records(records):
        values = _every_case(record) if full else _quick_cases(record)
        transformed = () if records is None else _transform_cases(record)
        for case in itertools.chain(values, _rule_cases(record), transformed):
            if (patterns and not matches(case, patterns)) or (dtypes and case.dtype not in dtypes):
                continue
            # A case with nothing to call, such as softmax at rank 0, must not count as a pass.
            if any(samples_of(case, "medium" if case.size in _SLOW_SIZES else None)):
                chosen.append(case)
    return chosen
