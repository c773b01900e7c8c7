"""The kernel fuzzer at sizes that take threads and streaming stores, between guard pages."""

import math

import numpy as np
import pytest

import tenferro as tn
from cpu.guarded import guarded_bytes, random_view
from cpu.test_against_numpy import EXTENTS, OPS, TOLERANCE, random_values
from stress.harness import SCALE
from tenferro_cpu.jit import copying, rows
from tenferro_cpu.jit.products import methods
from tenferro_cpu.pool import ALIGNMENT, POOLED_BYTES, BufferPool

# The quick run lowers the size from which results are streamed. A longer one goes to the real size.
STREAMED_BYTES = 2 * POOLED_BYTES if SCALE < 20 else rows.STREAMED_BYTES
FILLER = 0xA5


@pytest.fixture
def margins(monkeypatch):
    """Results are aligned as the pool's are. This gets the bytes between each and its guard."""
    found = []

    def allocate(spec):
        size = spec.size * spec.dtype.itemsize
        memory = guarded_bytes(-(-size // ALIGNMENT) * ALIGNMENT, len(found) % 3 < 2)
        memory[...] = FILLER
        found.append(memory[size:])
        return memory[:size].view(spec.dtype.numpy).reshape(spec.shape, order="F")

    monkeypatch.setattr(BufferPool, "allocator", lambda pool, spec: lambda: allocate(spec))
    for module in (rows, copying, methods):
        monkeypatch.setattr(module, "STREAMED_BYTES", STREAMED_BYTES)
    return found


def large_shape(dtype, rng):
    size = STREAMED_BYTES * rng.uniform(1, 1.5) / dtype.itemsize
    while math.prod(shape := rng.choice(EXTENTS, rng.integers(4)).tolist()) > size / 4:
        pass
    last = math.ceil(size / math.prod(shape))
    shape.append(last if rng.random() < 0.5 else -(-last // 16) * 16)
    return tuple(rng.permutation(shape).tolist())


def product(x, make, rng):
    axis = int(np.argmin(x.shape))
    y = make((x.shape[axis], x.shape[axis] + 1), x.dtype) if x.ndim > 1 else x
    return lambda s: x.tensordot(y, ([axis], [0]), s)


def compiled(x, make, rng):
    y, perm = make(x.shape, x.dtype), rng.permutation(x.ndim).tolist()
    f = tn.compile(lambda x, y, s: x.mul(y, s).transpose(perm, s).contiguous(s).add(1, s))
    return lambda s: f(x, y, s)


CASES = [(case, dtype) for case, dtypes in OPS for dtype in dtypes]
CASES += [(product, tn.float64), (product, tn.int32), (compiled, tn.float32), (compiled, tn.int8)]


@pytest.mark.parametrize("number", range(len(CASES)))
def test_large_results(number, margins):
    (case, dtype), rng = CASES[number], np.random.default_rng([number, SCALE])
    reference = tn.CpuBackend(kernels="numpy").session()

    def make(shape, dtype):
        view = random_view(random_values(tuple(shape), dtype, rng), rng)
        return tn.TypedTensor.from_numpy(view, copy=False)

    for _ in range(2 * SCALE if SCALE < 20 else SCALE // 20):
        x = make(large_shape(dtype, rng), dtype)
        run = case(x, make, rng)
        actual = run(tn.CpuBackend(threads=int(rng.integers(2, 5))).session())
        got, wanted = (np.asarray(y).astype(np.complex128) for y in (actual, run(reference)))
        scale = np.abs(wanted).max() + np.sqrt(x.size / actual.size)
        error = np.abs(got - wanted).max()
        assert error <= TOLERANCE.get(actual.dtype, 0) * scale, (x.shape, x.strides)
        assert all((margin == FILLER).all() for margin in margins)
        margins.clear()
