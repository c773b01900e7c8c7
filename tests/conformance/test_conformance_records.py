"""The records themselves: that none is missing, and that their references can be trusted."""

import inspect

import mpmath
import numpy as np
import pytest

import tenferro as tn
from conformance.broken_backends import Decomposing
from tenferro.conformance import cases, run_case
from tenferro.conformance._catalog import SIZES
from tenferro.conformance._drawing import Draw
from tenferro.conformance._layouts import LAYOUTS, Placement
from tenferro.conformance._records import RECORDS, error_function
from tenferro.conformance._records.random import threefry


def ops_of(namespace, prefix=""):
    members = inspect.getmembers(namespace, inspect.isfunction)
    return {
        prefix + name
        for name, function in members
        # Transforms take a session too, but are defined elsewhere.
        if function.__module__.startswith(
            ("tenferro_typed.", "tenferro.random", "tenferro._contraction")
        )
        and not name.startswith("_")
        and name in getattr(namespace, "__all__", [name])
        and "session" in inspect.signature(function).parameters
    }


def test_every_public_op_has_exactly_one_record():
    public = ops_of(tn.TypedTensor) | ops_of(tn) | ops_of(tn.random, "random.")
    public |= {f"linalg.{name}" for name in tn.linalg.__all__ if name.islower()}
    public |= {f"fft.{name}" for name in tn.fft.__all__}
    # Lanczos takes a function and gives Python numbers; it is made of ops that have records.
    public -= {"linalg.lanczos"}
    # These give keys, which are no tensors, and are checked in tests/random.
    public -= {"random.split", "random.fold_in"}
    names = [record.name for record in RECORDS]
    assert len(set(names)) == len(names)
    assert not public - set(names), "give each a Record in tenferro/conformance/_records/"
    assert set(names) - public - {"download", "host_call", "item"} <= set(tn.primitives.__all__)


def test_every_primitive_is_reached():
    reached = set()

    class Spy(Decomposing):
        def kernel(self, call):
            reached.add(call.primitive)
            return super().kernel(call)

    spy = Spy()
    for case in cases(["*-values-small"], dtypes=[tn.bool_, tn.int32, tn.float32, tn.complex64]):
        run_case(case, spy)
    listed = {getattr(tn.primitives, name) for name in tn.primitives.__all__}
    assert not listed - reached, "give each a Record in tenferro/conformance/_records/"
    # A composite that only carries a derivative rule is no concern of a backend's, nor is this.
    assert [p.name for p in reached - listed if not p.decomposition] == ["host_call"]


def test_quick_cases_cover_each_op_at_each_of_its_dtypes_and_each_layout():
    values = cases(["*-values"])
    assert {(case.op, case.dtype) for case in values} == {
        (record.name, dtype) for record in RECORDS for dtype in record.dtypes
    }
    assert len({(case.op, case.layout) for case in values}) == len(RECORDS) * len(LAYOUTS)


def test_quick_cases_are_distinct_and_among_the_full_ones():
    ops = ["add", "cast", "reduce_all", "scale_complex", "take"]
    assert {case.id for case in cases(ops)} < {case.id for case in cases(ops, full=True)}
    assert len({case.id for case in cases()}) == len(cases())


@pytest.mark.parametrize(
    ("layout", "strides"),
    [
        ("compact", (1, 2)),
        ("row_major", (3, 1)),
        ("strided", (2, 5)),
        ("reversed", (-1, -2)),
        ("broadcast", (0, 1)),
        ("misaligned", (1, 2)),
    ],
)
def test_layouts_reach_the_backend_with_their_strides(layout, strides):
    array = np.broadcast_to(np.arange(3.0), (2, 3))
    x = Placement(layout, tn.CpuBackend(kernels="numpy").session())(array)
    assert x.strides == strides
    assert tn.storage_of(x).flags.aligned == (layout != "misaligned")
    assert x.to_list() == array.tolist()


@pytest.mark.parametrize("name", ["erf", "erfc"])
def test_error_function_reference_agrees_with_mpmath(name):
    points = np.concatenate([np.linspace(-6, 26, 700), [1e-300, 1e-9, 0.5 - 2**-54, 0.5, 1]])
    values = getattr(error_function, name)(points.astype(np.longdouble))
    with mpmath.workprec(120):
        for point, value in zip(points, values, strict=True):
            numerator, denominator = value.as_integer_ratio()
            error = mpmath.mpf(numerator) / denominator / getattr(mpmath, name)(point) - 1
            assert abs(error) < 64 * float(np.finfo(np.longdouble).eps), point


def test_threefry_reference_gives_the_published_answer():
    # Random123's kat_vectors, threefry2x64 with 20 rounds, a zero counter and a zero key.
    assert [int(word[0]) for word in threefry(0, (1,))] == [0xC2B6E3A8C2C69865, 0x6F81ED42F350084D]


def moved(value, step, rng):
    if isinstance(value, list):
        return [moved(entry, step, rng) for entry in value]
    if not isinstance(value, np.ndarray):
        return value
    assert value.dtype.kind in "fc"
    return np.asarray(value + step * rng.uniform(-1, 1, value.shape))


DIFFERENTIABLE = [
    pytest.param(record, dtype, id=f"{record.name}-{dtype}")
    for record in RECORDS
    for dtype in (tn.float64, tn.complex128)
    if record.differentiable and dtype in record.dtypes
]


@pytest.mark.parametrize(("record", "dtype"), DIFFERENTIABLE)
def test_samples_lie_where_the_op_is_smooth(record, dtype):
    def result(sample, step):
        rng = np.random.default_rng(1)
        args = [
            moved(arg, step, rng) if position in record.differentiable else arg
            for position, arg in enumerate(sample.args)
        ]
        results = record.reference(*args, **sample.options)
        parts = results if isinstance(results, tuple) else (results,)
        values = np.concatenate([np.ravel(part) for part in parts])
        # Only the entries that a mask hides are not finite.
        return np.where(values == -np.inf, 0, values) if "masked" in record.name else values

    for sample in record.samples(Draw(dtype, SIZES["small"], 0)):
        with np.errstate(all="ignore"):
            below, at, above = (result(sample, step) for step in (-1e-7, 0, 1e-7))
        assert np.isfinite(at).all()
        np.testing.assert_allclose((above - at) / 1e-7, (at - below) / 1e-7, rtol=1e-3, atol=1e-3)
