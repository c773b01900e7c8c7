"""Faults in compiling and linking, each in a process of its own, since they can end it."""

import gc
import mmap

import numpy as np
import pytest

import tenferro as tn
from cpu import sweep
from platforms import on_linux, on_x86
from stress.harness import isolated
from tenferro_cpu.native import compiler

pytestmark = pytest.mark.skipif(not compiler.target(), reason="no generated kernels on this CPU")


def link_beside_a_large_array():
    values, s = np.linspace(0.1, 0.9, 5000), tn.CpuBackend(threads=1).session()
    x = tn.TypedTensor.from_numpy(values)
    x.log(s)
    large = np.empty(3 << 30, np.uint8)
    # Leave one free page above the array, so that the next two mappings lie either side of it.
    pages = [mmap.mmap(-1, mmap.PAGESIZE)]
    while np.frombuffer(pages[-1], np.uint8).ctypes.data > large.ctypes.data:
        pages.append(mmap.mmap(-1, mmap.PAGESIZE))
    pages[0].close()
    for op in "exp", "tanh", "sin":
        np.testing.assert_allclose(getattr(x, op)(s).to_numpy(), getattr(np, op)(values), 1e-14)


@on_linux
def test_a_kernel_links_beside_a_large_array():
    isolated(link_beside_a_large_array)


def collect_the_errors_of_bad_modules():
    unparsed = "define i64 @f() { ret }"
    unverified = "define i64 @f() { %a = add i64 %a, 1\n ret i64 %a }"
    for text in unparsed, unverified:
        try:
            compiler.load(text, "f")
        except RuntimeError as error:
            # The cycle leaves the frames of its traceback to the garbage collector.
            error.cycle = error
            print("refused")
        gc.collect()
    assert compiler.load("define i64 @f() { ret i64 1 }", "f")[0]


def test_an_error_from_llvm_can_be_kept_and_collected():
    assert isolated(collect_the_errors_of_bad_modules).split() == ["refused"] * 2


def divide_a_broadcast_row():
    s, row = tn.CpuBackend().session(), np.array([[7, -8, 9]])
    x = tn.TypedTensor.from_numpy(row).broadcast_to((20_000, 3), s)
    assert np.array_equal(x.div(2, s).to_numpy(), np.tile([3, -4, 4], (20_000, 1)))


@on_x86
def test_a_tail_mask_serves_a_streamed_store_and_then_a_fault():
    isolated(divide_a_broadcast_row, TENFERRO_CPU_TARGET="haswell")


def scatter_halves():
    sweep.generate_for_avx512(lambda text: sweep.AVX512_CPUS)
    s = tn.CpuBackend().session()
    y = tn.ones((2, 1), tn.bfloat16, s).broadcast_to((2, 1000), s).softplus(s)
    assert np.all(y.to_numpy() == np.log1p(np.e).astype(tn.bfloat16.numpy))


@on_x86
def test_a_masked_scatter_of_halves_compiles_for_avx512(tmp_path):
    isolated(scatter_halves, TENFERRO_CACHE_DIR=str(tmp_path), TENFERRO_CPU_TARGET="native")


@on_x86
@pytest.mark.parametrize("target", sweep.TARGETS)
def test_a_slice_of_the_sweep(target):
    names = sweep.checks(seed=sweep.TARGETS.index(target))
    # Each kernel is compiled three more times for the other machines.
    count = 1 if target == "others" else 5
    chosen = names[: 12 * count]
    for kind in "family-", "program-":
        chosen += [name for name in names if name.startswith(kind)][:count]
    assert dict(sweep.failures(target, chosen)) == {}
