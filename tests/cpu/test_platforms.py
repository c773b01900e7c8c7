"""Other machines' code, and what happens where generated code cannot run."""

import os
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from unittest import mock

import numpy as np
import pytest

import tenferro as tn
from cpu import cross_compiling
from cpu.sweep_checks import CHECKS
from stress.harness import isolated
from tenferro_cpu.jit.builder import Machine
from tenferro_cpu.jit.lapack.calls import helpers
from tenferro_cpu.jit.table import plan_of
from tenferro_cpu.native import compiler, workers
from tenferro_kernels.llvm.target import MACOS
from tenferro_typed.primitive import call_of
from tenferro_typed.primitives import products

pytestmark = pytest.mark.skipif(not compiler.target(), reason="no generated kernels on this CPU")

VALUES = np.random.default_rng(0).standard_normal((200, 200))


def test_the_runner_compiles_for_every_machine():
    cross_compiling.check_runner()


def compile_every_printer():
    seen, backend = cross_compiling.compile_for_other_machines(), tn.CpuBackend(threads=1)
    families = "products", "tiles", "selection", "fourier", "convolution", "recurrence"
    for name in (
        *(f"family-{x}-float32" for x in families),
        *("family-blocks-float64", "family-elimination-float64"),
        *("cast-float16-strided", "sin-float64-compact"),
    ):
        CHECKS[name](backend)
    helpers(tn.complex128)
    return seen


def test_every_printer_compiles_for_every_machine():
    with ProcessPoolExecutor(1, get_context("spawn")) as child:
        seen = child.submit(compile_every_printer).result()
    # The test above has the runner. A new printer needs a check in the list that reaches it.
    assert cross_compiling.printers() - seen == {"print_runner"}


@pytest.mark.parametrize("cpus", cross_compiling.MACHINES, ids=lambda cpus: cpus[0].triple)
def test_a_helper_that_a_machine_lacks_is_found(cpus):
    text = "define fp128 @f(fp128 %x) { %y = fadd fp128 %x, %x\n ret fp128 %y }"
    with pytest.raises(AssertionError, match="__addtf3"):
        cross_compiling.check_module(text, cpus[0])


def _ask_for_a_missing_function():
    units_of = compiler.units_of
    missing = "@wanted = global ptr @no_such_function\ndeclare void @no_such_function()\n"
    compiler.units_of = lambda text: units_of(text + missing)


def _refuse_to_make_a_linker():
    compiler.llvm.create_lljit_compiler = mock.Mock(side_effect=RuntimeError("not permitted"))


def _move_the_data_pointer():
    workers._DATA_OFFSET += 8


FAULTS = {
    "could not link": _ask_for_a_missing_function,
    "not permitted": _refuse_to_make_a_linker,
    "an array's address": _move_the_data_pointer,
}


class Shifting(tn.CpuBackend):
    def kernel(self, call):
        kernel = super().kernel(call)
        return (lambda x: kernel(x) + 1) if call.primitive is tn.primitives.tanh else kernel


def compute_despite(cause, first):
    FAULTS[cause]()
    s, x = Shifting(threads=2).session(), tn.TypedTensor.from_numpy(VALUES)
    compiled = tn.compile(lambda x, s: x.mul(2, s).tanh(s).neg(s))
    jobs = [
        (lambda: compiled(x, s), -np.tanh(2 * VALUES) - 1),
        (lambda: x.tanh(s), np.tanh(VALUES) + 1),
        (lambda: tn.linalg.svdvals(x, s), np.linalg.svdvals(VALUES)),
        (lambda: x.matmul(x, s), VALUES @ VALUES),
    ]
    # LLVM itself names a missing function on stderr.
    with open(os.devnull, "w") as nowhere, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        stderr = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            for job, expected in jobs[first:] + jobs:
                np.testing.assert_allclose(job().to_numpy(), expected, atol=1e-11)
        finally:
            os.dup2(stderr, 2)
    print(*(warning.message for warning in caught), sep="\n")


@pytest.mark.parametrize(("first", "cause"), list(enumerate(FAULTS)))
def test_numpy_takes_over_with_one_warning(cause, first):
    (warning,) = isolated(compute_despite, cause, first).splitlines()
    assert "NumPy's take over" in warning and cause in warning


@pytest.mark.parametrize(
    ("m", "k", "n", "dtype", "is_generated"),
    [
        (64, 64, 64, tn.float64, False),
        (16, 1024, 16, tn.complex64, False),
        (63, 64, 64, tn.float64, True),
        (4096, 4096, 1, tn.float32, True),
        (256, 256, 256, tn.bfloat16, True),
    ],
)
def test_a_mac_leaves_large_products_to_blas(m, k, n, dtype, is_generated):
    mac = Machine(cross_compiling.MACHINES[1][0], 2)
    specs = tn.TensorSpec((m, k, 3), dtype), tn.TensorSpec((k, n, 3), dtype)
    labels = (0, 1, 3), (1, 2, 3), (2, 3, 0)
    swapped, params, _ = products.as_dot_general(labels)
    for call in (
        call_of(products.paired_product, *specs, labels=labels),
        call_of(products.dot_general, *specs[:: -1 if swapped else 1], **dict(params)),
    ):
        assert (plan_of(call, mac) is not None) == is_generated
        assert plan_of(call, Machine(cross_compiling.MACHINES[0][0], 2)) is not None


def test_a_mac_gets_products_right_inside_a_compiled_function():
    backend = tn.CpuBackend(threads=2)
    system = compiler.target().system._replace(blas_volume=MACOS.blas_volume, whole_sizes=True)
    backend._machine = Machine(compiler.target()._replace(system=system), 2)
    f = tn.compile(lambda x, s: tn.einsum("ij,jk->ki", [x.matmul(x, s).neg(s), x], s))
    found = f(tn.TypedTensor.from_numpy(VALUES), backend.session())
    np.testing.assert_allclose(found.to_numpy(), -(VALUES @ VALUES @ VALUES).T, atol=1e-10)
