"""The conformance records, exported and run by XLA. Several go into one module, for speed."""

import itertools
import zlib

import numpy as np
import pytest

import tenferro as tn
from tenferro._stablehlo.export import RULES
from tenferro.conformance._catalog import Case, samples_of
from tenferro.conformance._comparison import expected_results, mismatch
from tenferro.conformance._drawing import float_info
from tenferro.conformance._layouts import arrays_of, map_arrays
from tenferro.conformance._records import RECORDS
from tenferro.conformance._transforms import function_of
from tracing.record_calls import READS_VALUES, tensors_of

from .xla import run_together, verify

NOT_IN_STABLEHLO = {"host_call", "svd", "qr", "lu", "eigh", "eig", "expm"}
# These are single ops of XLA's, whose own error is above ours. It divides by a constant through
# the reciprocal.
XLA_ULPS = {"div": 1, "atan": 8, "tanh": 8, "sinh": 64, "cosh": 64}
XLA_ULPS |= dict.fromkeys(("log1p", "atanh", "erfc"), 256)
# It works on the bits, so its subnormal results survive.
KEEPS_SUBNORMALS = {"nextafter"}
GROUPS = 8
NUMPY = tn.CpuBackend(kernels="numpy").session()


def flushed(x):
    """With zeros for subnormal numbers, as XLA reads them on a CPU."""
    if x.dtype.kind in "biuc" or x.dtype == np.float16:
        return x
    with np.errstate(all="ignore"):
        return np.where(abs(x) < float_info(x.dtype).smallest_normal, x * x.dtype.type(0), x)


def samples(record, dtype, check, size, count):
    drawn = (sample for sample in samples_of(Case(record, dtype, check, size)) if not sample.raises)
    return [map_arrays(flushed, sample) for sample in itertools.islice(drawn, count)]


def text_of(function, arrays):
    """The module, or `None` if the function needs an op that StableHLO is known to lack."""
    try:
        return tn.make_program(function, *tensors_of(arrays)).to_stablehlo()
    except tn.UnsupportedError as error:
        assert str(error).split("no op for ")[1].split(";")[0].split(",")[0] in NOT_IN_STABLEHLO
        return None


def lead_dtype(record):
    return next(d for d in (tn.float32, tn.int32, *record.dtypes) if d in record.dtypes)


def is_exportable(record):
    if record.name in READS_VALUES:
        return False
    (sample,) = samples(record, lead_dtype(record), "values", "small", 1)
    return text_of(function_of(record, sample), arrays_of(sample)) is not None


@pytest.fixture(scope="module")
def records():
    return [record for record in RECORDS if is_exportable(record)]


def wrong_values(record, dtype, sample, results):
    if ulps := XLA_ULPS.get(record.name):
        complex_ulps = max(ulps, record.tolerance.complex_ulps)
        record = record._replace(
            tolerance=record.tolerance._replace(ulps=ulps, complex_ulps=complex_ulps)
        )
    with np.errstate(all="ignore"):
        for actual, expected in zip(results, expected_results(record, sample, dtype), strict=True):
            assert (actual.shape, actual.dtype) == (expected.values.shape, expected.dtype.numpy)
            if expected.allowed is not None and expected.dtype is not tn.float16:
                # A subnormal intermediate is lost too.
                underflow = 16 * float(float_info(actual.dtype).smallest_normal)
                expected = expected._replace(allowed=expected.allowed + underflow)
            expected = (
                expected._replace(values=flushed(expected.values.astype(actual.dtype)))
                if expected.allowed is None and record.name not in KEEPS_SUBNORMALS
                else expected
            )
            if wrong := mismatch(actual, expected, arrays_of(sample)):
                yield f"{record.name} of {dtype}: {wrong}"


def check(calls):
    """Each call is a record, a dtype and a sample."""
    results = run_together([(function_of(r, sample), arrays_of(sample)) for r, _, sample in calls])
    pairs = zip(calls, results, strict=True)
    wrong = [line for call, found in pairs for line in wrong_values(*call, found)]
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize("group", range(GROUPS))
def test_values_and_edges(group, records):
    calls = []
    for record in records[group::GROUPS]:
        lead, turn = lead_dtype(record), zlib.crc32(record.name.encode())
        other = record.dtypes[turn % len(record.dtypes)]
        edges = samples(record, lead, "edges", "medium", 1)
        calls += [(record, lead, x) for x in edges or samples(record, lead, "values", "small", 1)]
        calls += [(record, other, samples(record, other, "values", "small", 1 + turn % 4)[-1])]
    check(calls)


def test_every_dtype_and_degenerate_shape_gives_a_valid_module(records):
    direct = {primitive.name for primitive in RULES} | {"compare"}
    for record in records:
        sizes = [(lead_dtype(record), size) for size in ("scalar", "empty")]
        for dtype, size in sizes + [(d, "small") for d in record.dtypes if record.name in direct]:
            for sample in samples(record, dtype, "values", size, 1):
                verify(text_of(function_of(record, sample), arrays_of(sample)))


def pullback_of(record, sample):
    """The gradients, by every inexact argument, of half the squares of the results."""
    op = function_of(record, sample)

    def pullback(*arguments):
        *tensors, s = arguments

        def results(active, s):
            found = op(*(active.get(at, x) for at, x in enumerate(tensors)), s)
            return [y for y in found if issubclass(y.dtype, tn.Inexact)]

        active = {at: x for at, x in enumerate(tensors) if issubclass(x.dtype, tn.Inexact)}
        y, pull = tn.ad.vjp(results, active, s)
        return list(pull(y, s).values())

    return pullback


@pytest.mark.parametrize("group", range(2))
def test_gradients(group, records):
    calls, names = [], []
    for record in records[group::2]:
        if record.differentiable and tn.float64 in record.dtypes and record.name != "cast":
            (sample,) = samples(record, tn.float64, "values", "small", 1)
            calls.append((pullback_of(record, sample), arrays_of(sample)))
            names.append(record.name)
    for name, (function, arrays), results in zip(names, calls, run_together(calls), strict=True):
        for actual, expected in zip(results, function(*tensors_of(arrays), NUMPY), strict=True):
            np.testing.assert_allclose(actual, expected, rtol=1e-10, atol=1e-11, err_msg=name)


def test_the_table_has_no_hole():
    listed = [getattr(tn.primitives, name) for name in tn.primitives.__all__]
    basic = [p for p in listed if isinstance(p, tn.Primitive) and p.decomposition is None]
    assert len(basic) > 60
    holes = {p.name for p in basic if p not in RULES} - NOT_IN_STABLEHLO
    assert not holes, "give each a rule in the exporter, or list it in NOT_IN_STABLEHLO here"
