"""Every op on an `EagerTensor` gives what it gives on a plain one, and the gradient of `vjp`."""

import ast

import numpy as np
import pytest

import tenferro as tn
from tenferro import ad
from tenferro.conformance._layouts import arrays_of, map_arrays
from tenferro.conformance._records import RECORDS
from tenferro.conformance._transforms import function_of
from tools import generate_eager, generate_stubs
from tracing.record_calls import dtypes_of, samples_of, tensors_of

METHODS = [record for record in RECORDS if record.function is None]


def classes(source):
    return [ast.dump(node) for node in ast.parse(source).body if isinstance(node, ast.ClassDef)]


def test_the_generated_files_are_current():
    wanted = {name: classes(text) for name, text in generate_eager.sources().items()}
    found = {f.name: classes(f.read_text("utf-8")) for f in generate_eager.TARGET.glob("*.py")}
    assert found == wanted, "run python tools/generate.py"


def test_the_stubs_are_current():
    def definitions(source):
        return [ast.dump(node) for node in ast.parse(source).body if hasattr(node, "name")]

    for path, text in generate_stubs.sources().items():
        assert definitions(path.read_text("utf-8")) == definitions(text), "run tools/generate.py"


def test_no_op_is_missing():
    public = {name for name in dir(tn.TypedTensor) if name[0] != "_" and name[:5] != "from_"}
    # These describe or make storage, and are read from `.value`.
    of_storage = {"is_contiguous", "name", "scalar", "shares_storage", "strides", "with_name"}
    missing = public - set(dir(tn.EagerTensor))
    assert missing == of_storage | {"is_broadcastable_with"}, "run python tools/generate.py"


def call_eagerly(record, sample, tensors):
    given = iter(tensors)
    (first, *others), options, _ = map_arrays(lambda _: next(given), sample)
    returned = getattr(first, record.name)(*others, **options)
    return list(returned) if isinstance(returned, tuple) else [returned]


def is_inexact(x):
    return isinstance(x, tn.EagerTensor) and issubclass(x.dtype, tn.Inexact)


@pytest.mark.parametrize("record", METHODS, ids=lambda record: record.name)
def test_values_and_gradients(record):
    s = tn.CpuBackend(kernels="numpy").session()
    for dtype in dtypes_of(record)[:2]:
        for sample in samples_of(record, dtype, (4, 3, 2)):
            check_sample(record, sample, s)


def check_sample(record, sample, s):
    function, tensors = function_of(record, sample), tensors_of(arrays_of(sample))
    leaves = [tn.EagerTensor(x, s) for x in tensors]
    moving = [x.requires_grad_() for x in leaves if record.differentiable and is_inexact(x)]
    results = call_eagerly(record, sample, leaves)
    for actual, expected in zip(results, function(*tensors, s), strict=True):
        if isinstance(expected, tn.TypedTensor):
            assert (actual.spec, actual.to_bytes()) == (expected.spec, expected.to_bytes())
            assert isinstance(actual, tn.EagerTensor) or record.name == "nonfinite_report"
        else:
            assert actual == expected
    with tn.no_grad(s):
        assert not any(
            y.requires_grad for y in call_eagerly(record, sample, leaves) if is_inexact(y)
        )
    if not (moving and is_inexact(results[0]) and results[0].requires_grad):
        return

    def first_result(values, s):
        given = iter(values)
        return function(*(next(given) if x.requires_grad else x.value for x in leaves), s)[0]

    cotangent = tn.random.normal(tn.random.key(0), results[0].shape, results[0].dtype, s)
    results[0].backward(tn.EagerTensor(cotangent, s))
    gradients = ad.vjp(first_result, [x.value for x in moving], s)[1](cotangent, s)
    for x, expected in zip(moving, gradients, strict=True):
        actual = x.zeros_like() if x.grad is None else x.grad
        np.testing.assert_array_equal(actual.to_numpy(), expected.to_numpy(), strict=True)
