"""Every conformance record under `compile`, judged as the kit judges an eager op."""

import dataclasses
import zlib

import pytest

import tenferro as tn
from tenferro.conformance._catalog import Case, samples_of
from tenferro.conformance._records import RECORDS
from tenferro.conformance._runner import run_case
from tracing.record_calls import READS_VALUES

from .compiled_records import alone, between_selects

AUTO, NUMPY = tn.CpuBackend(), tn.CpuBackend(kernels="numpy")
every_record = pytest.mark.parametrize(
    "record", [r for r in RECORDS if r.name not in READS_VALUES], ids=lambda record: record.name
)


def lead_dtype(record):
    return next(d for d in (tn.float32, tn.int32, *record.dtypes) if d in record.dtypes)


def check(case, wrap, backend, chosen=list):
    samples = chosen(samples_of(case))
    source = "samples" if case.check == "values" else case.check
    record = wrap(case._record)._replace(**{source: lambda d: samples})
    outcome = run_case(dataclasses.replace(case, _record=record), backend)
    assert outcome.status == "pass", f"{case}: {outcome.detail}"
    return len(samples)


@every_record
def test_alone(record):
    """Tracing, simplifying and refusals, for which no kernel need be generated."""
    lead, turn = lead_dtype(record), zlib.crc32(record.name.encode())
    other = record.dtypes[turn % len(record.dtypes)]
    cases = [Case(record, lead, "values", size) for size in ("scalar", "empty")]
    cases += [Case(record, other, "values", "small", "strided"), Case(record, lead, "errors")]
    assert sum(check(case, alone, NUMPY) for case in cases)


@every_record
def test_edges_between_elementwise_ops(record):
    """Each sample costs new kernels, so only the first that has a result is run."""
    lead = lead_dtype(record)

    def first(samples):
        return [sample for sample in samples if not sample.raises][:1]

    edges, values = (Case(record, lead, kind, "medium") for kind in ("edges", "values"))
    assert check(edges, between_selects, AUTO, first) or check(values, between_selects, AUTO, first)


def refused(samples):
    return [sample for sample in samples if sample.raises]


REFUSING = [
    case
    for record in RECORDS
    if record.name not in READS_VALUES
    for dtype in (tn.float32, tn.int32)
    if dtype in record.dtypes
    and refused(samples_of(case := Case(record, dtype, "edges", "medium")))
]


@pytest.mark.parametrize("case", REFUSING, ids=repr)
def test_bad_values_between_elementwise_ops(case):
    assert check(case, between_selects, AUTO, refused)
