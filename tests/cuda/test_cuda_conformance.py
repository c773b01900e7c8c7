"""The conformance kit on the stand-in, and NVRTC on every kernel that the kit launches.

By default the host runs a selection of the kit's quick cases, and NVRTC optimises a sample of the
kernels fully. TENFERRO_CUDA_SWEEP=1 takes all of both.
"""

import functools
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import pytest

from tenferro import float32, int32
from tenferro.conformance import cases, run_case
from tests.cuda import host, real_nvrtc
from tests.cuda.emulation import kernels_of

SHARDS = 4
SWEEP = bool(os.environ.get("TENFERRO_CUDA_SWEEP"))


def is_selected(case):
    """Every op at every dtype, and in every layout. Large operands are slow on the host."""
    if case.size in ("large", "huge"):
        return (case.size, case.check, case.layout) == ("large", "values", "row_major")
    return case.check != "refusal" and (case.layout != "compact" or case.dtype in (float32, int32))


@functools.cache
def shards():
    """Neighbouring ops share kernels, so each shard is a stretch of them."""
    every = cases()
    length = -(-len(every) // SHARDS)
    return [every[start : start + length] for start in range(0, len(every), length)]


@pytest.fixture(scope="module")
def start_nvrtc():
    """A function that starts to compile the kernels that are new to it, and gives the jobs."""
    seen = set()

    def start(texts):
        texts = [text for text in texts if text not in seen]
        seen.update(texts)
        jobs = []
        for architecture in (80, 90):
            jobs.append((texts if SWEEP else texts[architecture % 3 :: 80], architecture, True))
            jobs += [] if SWEEP else [(texts, architecture, False)]
        return [pool.submit(real_nvrtc.compile_kernels, *job) for job in jobs]

    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield start


@pytest.mark.parametrize("shard", range(SHARDS))
def test_the_kit_passes_on_the_host_and_compiles(stand_in_backend, start_nvrtc, shard):
    texts = kernels_of(case for case in shards()[shard] if case.check != "refusal")
    assert len(texts) > 100
    jobs = start_nvrtc(texts)
    host.compile_kernels(texts)
    chosen = [case for case in shards()[shard] if SWEEP or is_selected(case)]
    outcomes = [run_case(case, stand_in_backend) for case in chosen]
    wrong = [f"{o.case}: {o.status}: {o.detail}" for o in outcomes if o.status != "pass"]
    assert outcomes and not wrong, "\n\n".join(wrong[:5])
    for job in jobs:
        job.result()
