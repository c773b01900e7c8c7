"""Every conformance record under `vmap`, against a loop, and under `make_program`."""

import itertools

import numpy as np
import pytest

import tenferro as tn
from tenferro._tracing import batch_rules  # noqa: F401 - fills the table
from tenferro._tracing.rules import RULES
from tenferro.conformance._layouts import arrays_of
from tenferro.conformance._records import RECORDS
from tenferro.conformance._transforms import BATCH, function_of, mapped_subsets

from .record_calls import READS_VALUES, dtypes_of, samples_of, tensors_of

SHAPES = [(4, 3, 2), (3,), (), (3, 0, 2)]
every_record = pytest.mark.parametrize("record", RECORDS, ids=lambda record: record.name)


@pytest.fixture(scope="module")
def s():
    return tn.CpuBackend(kernels="numpy").session()


def batch_like(array, others):
    """A value for each example: the other draws where they fit, or else the array reordered."""
    fitting = [x for x in others if (x.shape, x.dtype) == (array.shape, array.dtype)]
    return [array, *fitting, np.flip(array), np.roll(array, 1)][:BATCH]


def assert_close(actual, expected):
    assert actual.spec == expected.spec
    actual, expected = actual.to_numpy(), expected.to_numpy()
    if actual.dtype.kind in "fc":
        # A batched product or sum may add in another order.
        slack = 100 * np.finfo(actual.dtype).eps
        np.testing.assert_allclose(actual, expected, rtol=slack, atol=slack)
    else:
        np.testing.assert_array_equal(actual, expected)


def check_against_loop(function, batches, mapped, s):
    # The last, unused argument gives the batch its size when the op takes no tensor.
    batched = tn.vmap(
        lambda *given: function(*given[:-2], given[-1]),
        [*(-1 if has else None for has in mapped), 0],
    )
    pairs = list(zip(batches, mapped, strict=True))
    operands = [np.stack(values, -1) if has else values[0] for values, has in pairs]
    results = batched(*tensors_of([*operands, np.zeros(BATCH)]), s)
    loop = [function(*tensors_of(v[i * has] for v, has in pairs), s) for i in range(BATCH)]
    for result, expected in zip(results, zip(*loop, strict=True), strict=True):
        assert_close(result, tn.stack(expected, -1, s))


def draws(record):
    first, *others = dtypes_of(record)
    for dtype, shape in [*((first, shape) for shape in SHAPES), *((d, SHAPES[0]) for d in others)]:
        yield from zip(
            *(samples_of(record, dtype, shape, seed) for seed in range(BATCH)), strict=False
        )


@every_record
def test_vmap_matches_a_loop(record, s):
    checked = 0
    for sample, *others in draws(record):
        columns = itertools.zip_longest(*map(arrays_of, (sample, *others)))
        batches = [batch_like(array, rest) for array, *rest in columns]
        for mapped in mapped_subsets(len(batches)):
            try:
                check_against_loop(function_of(record, sample), batches, mapped, s)
            except tn.SessionError as error:
                assert record.name in READS_VALUES and any(mapped)
                assert str(error).startswith(f"{record.name}: ") and "under vmap" in str(error)
            except tn.InvalidArgumentError as error:
                assert record.name in ("allclose", "item", "nonfinite_report"), error
                assert "expected a tensor" in str(error)
            checked += 1
    assert checked


@every_record
def test_a_program_gives_the_same_bits(record, s):
    for sample in samples_of(record, dtypes_of(record)[0], SHAPES[0]):
        function, tensors = function_of(record, sample), tensors_of(arrays_of(sample))
        try:
            program = tn.make_program(function, *tensors)
        except tn.SessionError as error:
            assert record.name in READS_VALUES and "make_program computes none" in str(error)
            continue
        assert str(program).count("\n") > len(program.calls)
        for actual, expected in zip(program(*tensors, s), function(*tensors, s), strict=True):
            assert (actual.spec, actual.to_bytes()) == (expected.spec, expected.to_bytes())


def test_the_table_has_no_hole():
    primitives = [getattr(tn.primitives, name) for name in tn.primitives.__all__]
    primitives = [p for p in primitives if isinstance(p, tn.Primitive)]
    assert len(primitives) > 100
    holes = [p for p in primitives if not (p in RULES or p.elementwise or p.decomposition)]
    # It has no operand that could be mapped.
    assert holes == [tn.primitives.iota], "give each other one a rule in batch_rules/"
