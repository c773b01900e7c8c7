"""The kernels of large launches, which move packs of elements and index in 32 bits."""

import re

import numpy as np
import pytest
from scipy import special

import tenferro as tn
from tenferro_kernels.cuda import grids
from tenferro_kernels.cuda.grids import Walk, map_grid, row_grid
from tenferro_kernels.cuda.source import COMMON, HARDWARE, printed
from tenferro_kernels.cuda.source import divisor_words as words_of
from tenferro_kernels.layout import Axis
from tenferro_kernels.nests import Access
from tests.cuda import host
from tests.cuda.emulation import collecting, emulated
from tests.cuda.test_cuda_kernels import get, put


@pytest.fixture
def walks(monkeypatch):
    """Makes 1,024 elements a large launch. Gives the walks that are planned meanwhile."""
    from tenferro_cuda import launching

    def print_rows(body, walk, printer=launching.print_rows):
        planned.append(walk)
        return printer(body, walk)

    planned = []
    monkeypatch.setattr(grids, "FULL_GRID", 1)
    monkeypatch.setattr(launching, "print_rows", print_rows)
    return planned


@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32, np.complex64])
def test_maps_at_any_alignment_and_with_any_tail(s, walks, dtype):
    values = np.random.default_rng(0).integers(-50, 50, 5000).astype(dtype)
    x = put(values, s)
    for start, length in ((0, 4099), (1, 4096), (8, 4097), (8, 4103)):
        left, right = x.slice((start,), (start + length,), s), x.slice((0,), (length,), s)
        expected = values[start : start + length] - values[:length]
        assert np.array_equal(get(left.sub(right, s), s), expected)
    assert all(walk.narrow and walk.width == min(16 // values.itemsize, 8) for walk in walks)
    assert [walk.access[0] for walk in walks] == [Access.NEXT, Access.STRIDED, *[Access.NEXT] * 2]


@pytest.mark.parametrize("shape", [(515, 12), (9001, 1)])
def test_rows_give_the_same_bits_at_any_alignment(s, walks, monkeypatch, shape):
    # Long rows are then cut too.
    monkeypatch.setattr(grids, "FULL_GRID", 4)
    length, rows = shape
    values = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    results = []
    for start in (0, 1):
        padded = np.pad(values, ((start, -length % 4 + 4 - start), (0, 0)))
        x = put(padded, s).slice((start, 0), (start + length, rows), s)
        results.append([get(op(0, s), s) for op in (x.softmax, x.reduce_std, x.cumsum)])
    assert all(map(np.array_equal, *results)) and {walk.width for walk in walks} == {4}
    wide = values.astype(float)
    expected = special.softmax(wide, 0), wide.std(0), wide.cumsum(0)
    for found, wanted in zip(results[0], expected, strict=True):
        np.testing.assert_allclose(found, wanted, 1e-6)


def test_broadcasts_gathers_masks_and_reversals(s, walks):
    rng = np.random.default_rng(0)
    values, places = rng.normal(size=(512, 3, 4)).astype(np.float32), np.array([2, 0, 2])
    x, ends = put(values, s), put(values[:1], s)
    assert np.array_equal(get(x.sub(ends, s), s), values - values[:1])
    assert walks[-1] == Walk(4, (Access.NEXT, Access.SAME, Access.NEXT), True)
    assert np.array_equal(get(x.reverse(0, s).sub(x, s), s), values[::-1] - values)
    assert walks[-1] == Walk(narrow=True)
    assert np.array_equal(get(x.take(put(places, s), 1, s), s), values[:, places])
    assert np.array_equal(get(x.masked_select(x.gt(0, s), s), s), values.T[values.T > 0])


def test_which_launches_are_specialised():
    def walk(length, stride=4):
        return map_grid([Axis(length, (stride, 4))], 2).walk((4, 4))

    assert walk(2**19) == Walk()
    assert walk(2**20) == Walk(4, (Access.NEXT,) * 2, True)
    assert walk(2**28) == Walk(4, (Access.NEXT,) * 2, False)
    assert (walk(2**20, 8), walk(2**20, -(2**11))) == (Walk(narrow=True), Walk())
    assert row_grid(Axis(1023, (4,)), [Axis(4096, (4092,))]).walk((4,)) == Walk(narrow=True)


def test_division_in_32_bits_is_exact(stand_in_backend):
    statement = "store(out + 4 * threadIdx.x, quotient<i32>(plan.last - threadIdx.x, plan.by));"
    code, out = (
        printed("i64 last; Divisor by;", ["char* out"], statement, 32),
        np.zeros(32, np.int32),
    )
    for divisor in (1, 2, 3, 7, 641, 2**29 + 1, 2**30 - 1, *range(10**6, 10**9, 31_415_927)):
        for last in (31, divisor + 31, (2**31 - 17) // divisor * divisor + 16):
            plan, at = np.array([last, *words_of(divisor)]), out.ctypes.data
            host.run_kernel(code.text, 1, 32, plan, [at], [(at, out.nbytes)])
            assert np.array_equal(out, (last - np.arange(32)) // divisor)


def test_nvrtc_makes_wide_accesses_of_the_packs(nvrtc):
    from tenferro_cuda.compiler import OPTIONS

    with emulated(), tn.CudaBackend().session() as s, collecting() as texts:
        for dtype in (np.float16, np.float32, np.float64):
            x = put(np.zeros((1024, 2048), dtype), s)
            x.add(x, s)
        x.softmax(0, s)
    assert len(texts) == 4
    for text in texts:
        program = nvrtc.createProgram(HARDWARE + COMMON + text, "test.cu", (), ())
        nvrtc.compileProgram(program, (*OPTIONS, "--gpu-architecture=compute_80"))
        ptx = nvrtc.getPTX(program).decode()
        nvrtc.destroyProgram(program)
        for move in (r"ld\.global\.nc", r"st\.global"):
            assert re.search(rf"{move}\.(v4\.[fub]32|v2\.[fub]64)", ptx), text
        assert ".local" not in ptx and "mul.hi.u64" not in ptx
