"""The checks of the sweep. Each takes a backend, and raises if a result is wrong."""

import zlib
from functools import partial

import numpy as np

import tenferro as tn
from compiling.test_random_programs import check_gradients, check_values
from convolution.checking import assert_equal, conv_and_pullback, whole_numbers
from convolution.loops import conv_and_transposes
from cpu.test_blocks import check_copies, check_factors, check_products
from tenferro.conformance._catalog import Case
from tenferro.conformance._drawing import Draw
from tenferro.conformance._layouts import map_arrays
from tenferro.conformance._records import RECORDS, products
from tenferro.conformance._runner import _check_call
from tenferro_typed.dtypes import DTYPES

# Both are large enough for every generated kernel. Lanes lie along the first axis unless it is
# short, and then the result is written with a stride.
_LONG, _SHORT = (67, 29, 17), (3, 107, 103)
# The kit's layout, the shape, and which operands are broadcast along the lanes.
_KINDS = {
    "compact": ("compact", _LONG, None),
    "strided": ("strided", _LONG, None),
    "broadcast": ("broadcast", _LONG, lambda number: True),
    "first_broadcast": ("broadcast", _LONG, lambda number: number == 0),
    "rest_broadcast": ("broadcast", _LONG, lambda number: number > 0),
    "short_broadcast": ("broadcast", _SHORT, lambda number: True),
}
_PROGRAMS, _GRADIENTS = 200, 40


def _check_op(record, dtype, kind, backend):
    layout, shape, is_broadcast = _KINDS[kind]
    case = Case(record, dtype, "values", "large", layout)
    for sample in record.samples(Draw(case.dtype, shape, zlib.crc32(case.id.encode()))):
        if is_broadcast:
            # The tolerance of a product counts on roundings that cancel. Those of a repeated term
            # do not, so these terms add up with none.
            if record in products.RECORDS and issubclass(dtype, tn.Inexact):
                sample = map_arrays(lambda x: (np.round(x * 4) / 4).astype(x.dtype), sample)
            sample, chosen = _broadcast(sample, is_broadcast, shape is _SHORT)
            # Otherwise another kind has this call.
            if not any(chosen) or (all(chosen) and not (is_broadcast(0) and is_broadcast(1))):
                continue
        _check_call(case, sample, backend)


def _broadcast(sample, is_broadcast, short):
    """The sample with some arrays the same in every lane, and which of them are."""
    chosen = []

    def constant(array):
        if array.size <= 1:
            return array
        chosen.append(is_broadcast(len(chosen)))
        kept = array[(slice(None), *[slice(1)] * (array.ndim - 1))] if short else array[:1]
        return np.broadcast_to(kept, array.shape) if chosen[-1] else array

    return map_arrays(constant, sample), chosen


def _small_integers(shape, dtype):
    """Values whose sums and products are exact."""
    values = np.random.default_rng(shape).integers(0, 3, (2, *shape), np.int8)
    chosen = values[0] + 1j * values[1] if issubclass(dtype, tn.Complex) else values[0]
    return chosen.astype(dtype.numpy, order="F")


def _check_products(dtype, backend):
    """By panels, by dot products, and element by element along a batch."""
    wide = complex if issubclass(dtype, tn.Complex) else int
    for equation, *shapes in (
        ("ik,kj->ij", (131, 67), (67, 70)),
        ("ki,k->i", (1031, 7), (1031,)),
        ("ik,k->i", (1031, 7), (7,)),
        ("bik,bkj->bij", (1031, 2, 3), (1031, 3, 2)),
    ):
        arrays = [_small_integers(shape, dtype) for shape in shapes]
        found = tn.einsum(equation, list(map(tn.TypedTensor.from_numpy, arrays)), backend.session())
        expected = np.einsum(equation, *(x.astype(wide) for x in arrays))
        assert np.array_equal(found.to_numpy(), expected.astype(dtype.numpy)), equation


def _check_tiles(dtype, backend):
    """Without a buffer, with one, too narrow for squares, and twice past the cache."""
    s, long = backend.session(), 4096 // dtype.itemsize
    for shape in (131, 67), (long, 64), (3, 2003), (4096, long), (3083, long + 1):
        values = _small_integers(shape, dtype)
        found = tn.TypedTensor.from_numpy(values).transpose((1, 0), s).contiguous(s)
        assert found.to_bytes() == values.tobytes("C"), shape


def _check_selection(dtype, backend):
    values = np.random.default_rng(0).integers(0, 120, (1031, 37))
    x = tn.TypedTensor.from_numpy(values.astype(dtype.numpy))
    for largest, keys in (True, -values), (False, values):
        found = x.topk(20, 0, backend.session(), largest=largest).indices
        assert np.array_equal(found.to_numpy(), np.argsort(keys, 0, kind="stable")[:20])


def _check_fourier(dtype, backend):
    """Lines with every radix, and one long line, which is done as a matrix."""
    names = ("fft", "irfft") if issubclass(dtype, tn.Complex) else ("rfft",)
    for name, shape in (*((name, (840, 19)) for name in names), (names[0], (1 << 14,))):
        values, n = _small_integers(shape, dtype), shape[0]
        x = tn.TypedTensor.from_numpy(values)
        found = getattr(tn.fft, name)(x, backend.session(), n=n, axis=0).to_numpy()
        expected = getattr(np.fft, name)(values.astype(np.result_type(values, float)), n, 0)
        assert np.abs(found - expected).max() <= 8 * np.finfo(found.dtype).eps * abs(expected).max()


def _check_blocks(dtype, backend):
    check_copies(dtype.numpy)
    check_products(dtype.numpy)
    check_factors(dtype.numpy)


def _check_convolution(dtype, backend):
    """By Winograd's method, with both transposes."""
    draw = partial(whole_numbers, np.random.default_rng(0), dtype.numpy)
    x, kernel = draw((19, 13, 17, 2)), draw((3, 3, 17, 19))
    y, dy, dx, dkernel = conv_and_transposes(x, kernel, draw, (1, 1), [(1, 1)] * 2, (1, 1), 1)
    tensors = map(tn.TypedTensor.from_numpy, (x, kernel, dy))
    found = conv_and_pullback(*tensors, backend.session(), padding=1)
    assert_equal([z.to_numpy() for z in found], (y, dx, dkernel))


def _check_elimination(dtype, backend):
    """The generated factorizations that blocks do not have."""
    s, b = backend.session(), _small_integers((40, 40), dtype)
    a = b @ b.conj().T + 400 * np.eye(40, dtype=b.dtype)
    x, y = map(tn.TypedTensor.from_numpy, (a, b))
    root, factors = tn.linalg.cholesky(x, s), [z.to_numpy() for z in tn.linalg.lu(x, s)]
    for found, expected in (
        (root.to_numpy(), np.linalg.cholesky(a)),
        (np.linalg.multi_dot(factors), a),
        (a @ tn.linalg.solve(x, y, s).to_numpy(), b),
        (root.to_numpy() @ tn.linalg.triangular_solve(root, y, s, lower=True).to_numpy(), b),
    ):
        assert abs(found - expected).max() <= 100 * np.finfo(b.dtype).eps * abs(expected).max()


def _check_recurrence(dtype, backend):
    s, values = backend.session(), _small_integers((100,), dtype)
    start, x = tn.zeros((), dtype, s), tn.TypedTensor.from_numpy(values)
    totals = partial(tn.scan, lambda total, x, s: (total.add(x, s), total))
    _, before = tn.compile(totals)(start, x, s)
    assert np.array_equal(before.to_numpy(), values.cumsum() - values)


def _check_program(check, seed, steps, backend):
    check(seed, steps, backend.session())


def _all_checks():
    for record in RECORDS:
        for dtype in record.dtypes:
            # Broadcasting would make a matrix singular.
            for kind in ("compact", "strided") if record.matrix_axes else _KINDS:
                yield f"{record.name}-{dtype}-{kind}", partial(_check_op, record, dtype, kind)
    # The records' shapes reach only some kernels of these families.
    for family, check, dtypes in (
        ("products", _check_products, DTYPES[1:]),
        ("tiles", _check_tiles, (tn.uint8, tn.float16, tn.float32, tn.float64, tn.complex128)),
        ("selection", _check_selection, [x for x in DTYPES[1:] if issubclass(x, tn.Real)]),
        ("fourier", _check_fourier, (tn.float32, tn.float64, tn.complex64, tn.complex128)),
        ("blocks", _check_blocks, (tn.float32, tn.float64, tn.complex64, tn.complex128)),
        ("convolution", _check_convolution, (tn.float32, tn.float64)),
        ("elimination", _check_elimination, (tn.float32, tn.float64, tn.complex64, tn.complex128)),
        ("recurrence", _check_recurrence, (tn.int32, tn.float32, tn.complex128)),
    ):
        yield from ((f"family-{family}-{dtype}", partial(check, dtype)) for dtype in dtypes)
    for seed in range(_PROGRAMS):
        yield f"program-{seed}", partial(_check_program, check_values, seed, 14)
    for seed in range(_GRADIENTS):
        yield f"gradient-{seed}", partial(_check_program, check_gradients, seed, 8)


CHECKS = dict(_all_checks())
