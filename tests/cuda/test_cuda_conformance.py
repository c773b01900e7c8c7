"""The conformance kit on the stand-in, and NVRTC on every kernel that the kit launches.

By default the host runs a selection of the kit's quick cases, and NVRTC optimises a sample of the
kernels fully. TENFERRO_CUDA_SWEEP=1 takes all of both.
"""

import functools
import os

import pytest

from tenferro import float32, int32
from tenferro.conformance import cases, run_case
from tests.cuda import host
from tests.cuda.emulation import emulated, kernels_of

SHARDS = 4
SWEEP = bool(os.environ.get("TENFERRO_CUDA_SWEEP"))


def is_expected(outcome):
    """Everything passes, except what needs cuSOLVER or cuFFT."""
    may_lack = outcome.case.op.startswith(("linalg.", "fft."))
    return outcome.status == "pass" or (may_lack and outcome.status == "unsupported")


def is_selected(case):
    if case.size in ("large", "huge"):
        return case.size == "large" and case.check == "values"
    return case.check != "refusal" and (case.layout != "compact" or case.dtype in (float32, int32))


@functools.cache
def shards():
    """Neighbouring ops share kernels, so each shard is a stretch of them."""
    every = cases()
    length = -(-len(every) // SHARDS)
    return [every[start : start + length] for start in range(0, len(every), length)]


@functools.cache
def every_kernel():
    with emulated():
        return kernels_of(cases())


@pytest.mark.parametrize("shard", range(SHARDS))
def test_the_kit_passes_on_the_host(stand_in_backend, shard):
    chosen = [case for case in shards()[shard] if SWEEP or is_selected(case)]
    host.compile_kernels(kernels_of(chosen))
    outcomes = [run_case(case, stand_in_backend) for case in chosen]
    wrong = [f"{o.case}: {o.status}: {o.detail}" for o in outcomes if not is_expected(o)]
    assert outcomes and not wrong, "\n\n".join(wrong[:5])


@pytest.mark.parametrize("architecture", [80, 90])
def test_nvrtc_compiles_every_kernel(nvrtc, architecture, monkeypatch):
    from tenferro_cuda import compiler

    def check(texts):
        for start in range(0, len(texts), 100):
            batch = texts[start : start + 100]
            cubin = compiler.machine_code("".join(batch), architecture)
            assert all(host.name_of(text).encode() in cubin for text in batch)

    texts = every_kernel()
    assert len(texts) > 1000
    check(texts if SWEEP else texts[architecture % 3 :: 40])
    if not SWEEP:
        monkeypatch.setattr(compiler, "OPTIONS", (*compiler.OPTIONS, "--Ofast-compile=max"))
        check(texts)
