"""Every record, on both CPU paths, on the decompositions, and on the example backend."""

import pytest

from conformance.broken_backends import Decomposing
from tenferro import CpuBackend, primitives
from tenferro.conformance import cases, run_case
from tenferro.conformance._report import failure_text
from tiny_backend import LEFT_OUT, TinyBackend

CASES = {}
for case in cases():
    CASES.setdefault(case.op, []).append(case)

BACKENDS = {"cpu": CpuBackend(), "numpy": CpuBackend(kernels="numpy")}
KERNELS = {"tiny_backend:TinyBackend": "examples/tiny_backend.py"}
COMPOSITES = [name for name in primitives.__all__ if getattr(primitives, name).decomposition]


def not_passing(chosen, backend):
    outcomes = (run_case(case, backend) for case in chosen)
    return [outcome for outcome in outcomes if outcome.status != "pass"]


def report(outcomes, target):
    lines = [failure_text(outcome, target) for outcome in outcomes[:3]]
    if any(outcome.status == "unsupported" for outcome in outcomes):
        lines.append(f"add a kernel to {KERNELS.get(target, 'backends/tenferro_cpu/numpy_path/')}")
    return "\n".join(lines)


@pytest.mark.parametrize("op", CASES)
@pytest.mark.parametrize("target", BACKENDS)
def test_built_in_backend_passes_every_case(target, op):
    outcomes = not_passing(CASES[op], BACKENDS[target])
    assert not outcomes, report(outcomes, target)


@pytest.mark.parametrize(
    "op", [op for op in CASES if op.removeprefix("linalg.").replace(".", "_") in COMPOSITES]
)
def test_decomposition_is_enough(op):
    chosen = [case for case in CASES[op] if case.size != "huge"]
    outcomes = not_passing(chosen, Decomposing())
    assert not outcomes, report(outcomes, "conformance.broken_backends:Decomposing")


@pytest.mark.parametrize("op", CASES)
def test_example_backend_passes_all_but_the_dtypes_that_it_leaves_out(op):
    chosen = [case for case in CASES[op] if case.size != "huge"]
    outcomes = [
        outcome
        for outcome in not_passing(chosen, TinyBackend())
        if outcome.status == "fail"
        or not (
            issubclass(outcome.case.dtype, LEFT_OUT)
            or op in ("cast", "bitcast", "complex", "polar")
            or op.startswith(("linalg.", "fft.", "block_svd", "block_qr", "block_eigh"))
        )
    ]
    assert not outcomes, report(outcomes, "tiny_backend:TinyBackend")
