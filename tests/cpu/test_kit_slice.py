"""A seeded slice of the kit, on kernels that are seen to be generated ones.

This is what an emulated machine has time for. `TENFERRO_KIT_SLICE` is the number of cases.
"""

import ctypes
import os
import platform
import random
import sys

import pytest

import tenferro as tn
from cpu.cross_compiling import undefined_symbols
from cpu.sweep_checks import CHECKS
from stress.harness import do_all, isolated
from tenferro.conformance._catalog import _quick_cases, samples_of
from tenferro.conformance._records import RECORDS
from tenferro.conformance._report import failure_text
from tenferro.conformance._runner import run_case
from tenferro_cpu.native import compiler
from tenferro_cpu.native.compiler import link_failures, target
from tenferro_cpu.native.workers import shared_workers

COUNT = int(os.environ.get("TENFERRO_KIT_SLICE", "5"))
FAMILIES = (
    *("family-products-float64", "family-tiles-float32", "family-selection-float32"),
    *("family-fourier-complex128", "family-blocks-float64", "program-0", "gradient-0"),
    *("family-products-complex64", "family-products-float16", "program-1"),
    *("family-convolution-float32", "family-elimination-float64", "family-recurrence-float32"),
)

# A machine that was asked for a slice must have generated kernels.
pytestmark = pytest.mark.skipif(
    target() is None and "TENFERRO_KIT_SLICE" not in os.environ,
    reason="no generated kernels on this CPU",
)


@pytest.fixture
def finished(monkeypatch):
    """Gains an entry when machine code runs to its end. After a fault, NumPy gives the result."""
    workers, launches = shared_workers(), []
    launch = workers._launch

    def counted(*arrays):
        if not (stopped := launch(*arrays)):
            launches.append(None)
        return stopped

    monkeypatch.setattr(workers, "_launch", counted)
    yield launches
    assert not link_failures


def test_the_target_is_this_machine():
    is_arm = platform.machine().lower() in ("aarch64", "arm64")
    assert target().triple.startswith(("aarch64", "arm64") if is_arm else "x86_64")
    assert ("windows" in target().triple) == (os.name == "nt")


def test_large_cases_of_the_kit(finished):
    large = [x for record in RECORDS for x in _quick_cases(record) if x.size in ("large", "huge")]
    # Sorted by a key of its own, a case keeps its place when others are added.
    large.sort(key=lambda case: random.Random(case.id).random())
    backend, generated = tn.CpuBackend(threads=2), 0
    for case in (case for case in large[: 2 * COUNT + 10] if any(samples_of(case, "medium"))):
        finished.clear()
        outcome = run_case(case, backend)
        assert outcome.status == "pass", failure_text(outcome, "cpu")
        if (generated := generated + bool(finished)) == COUNT:
            return
    pytest.fail(f"only {generated} cases ran generated kernels")


@pytest.mark.parametrize("name", FAMILIES[: 1 + COUNT // 10])
def test_kernels_that_the_kit_reaches_seldom(name, finished):
    CHECKS[name](tn.CpuBackend(threads=2))
    assert finished


def compute_as_a_mac():
    """Linux's linker reads Mach-O too, but must be told of the underscore before each name."""
    llvm, process, needed = compiler.llvm, ctypes.CDLL(None), set()
    compiler._linker()
    llvm.get_process_triple = lambda: "arm64-apple-darwin23"
    compiler.target.cache_clear()
    builder, tracker = llvm.JITLibraryBuilder, llvm.ResourceTracker
    add, export, look_up = builder.add_object_img, builder.export_symbol, tracker.__getitem__
    builder.add_object_img = lambda x, code: needed.update(undefined_symbols(code)) or add(x, code)
    builder.export_symbol = lambda x, name: export(x, "_" + name)
    tracker.__getitem__ = lambda x, name: look_up(x, "_" + name)
    compiler.pinned_symbols = lambda: {
        "_" + name: ctypes.cast(process[name], ctypes.c_void_p).value
        for name in needed
        if hasattr(process, name)  # The others are in another unit of the module.
    }
    do_all(130, tn.CpuBackend(threads=2).session())
    print(target().triple, len(compiler._loaded))


@pytest.mark.skipif((sys.platform, platform.machine()) != ("linux", "aarch64"), reason="needs Arm")
def test_code_for_a_mac_links_and_runs_on_linux():
    """Apple's calling convention differs only in what we do not use, so its objects run here."""
    triple, modules = isolated(compute_as_a_mac).split()
    assert "apple" in triple and int(modules) > 5
