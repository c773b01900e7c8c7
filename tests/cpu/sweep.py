"""Compiles and checks generated kernels over op, dtype, kind of operand and target.

A fault in LLVM ends the process, so the checks run in a child, which is started again after the
one that killed it. AVX-512 machine code is only compiled; its IR is checked on this CPU. The target
`others` compiles each kernel for Arm Linux, Apple silicon and Windows too.

    cd tests && python -m cpu.sweep [--targets haswell] [--only 'softplus-*'] [--count 100]
"""

import argparse
import faulthandler
import fnmatch
import os
import random
import sys
import tempfile
import traceback
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from multiprocessing import get_context
from unittest import mock

import llvmlite.binding as llvm

import tenferro as tn
from cpu.cross_compiling import compile_for_other_machines
from cpu.sweep_checks import CHECKS
from tenferro_cpu.jit import rows
from tenferro_cpu.native import compiler
from tenferro_kernels.llvm.target import x86_target

TARGETS = ("haswell", "avx512", "others")
# AVX-512 at its plainest, with bfloat16, and with float16 too.
AVX512_CPUS = ("skylake-avx512", "znver4", "znver5", "sapphirerapids")


def checks(seed=0):
    """The name of every check, shuffled so that any first few are a fair sample."""
    return random.Random(seed).sample(list(CHECKS), len(CHECKS))


def failures(target, names):
    """Yields the name of each check that fails or ends its process, and what went wrong."""
    chosen = "haswell" if target == "haswell" else "native"
    # An empty cache makes LLVM see each module, and then spares it the duplicates.
    with (
        tempfile.TemporaryDirectory() as cache,
        mock.patch.dict(os.environ, TENFERRO_CACHE_DIR=cache, TENFERRO_CPU_TARGET=chosen),
    ):
        child = None
        for name in names:
            child = child or ProcessPoolExecutor(1, get_context("spawn"), _prepare, [target])
            try:
                report = child.submit(_report, name).result()
            except BrokenProcessPool:
                report, child = "the process died", None
            if report:
                yield name, report
        if child:
            child.shutdown()


def _prepare(target):
    faulthandler.enable()
    # The checks' small tensors then reach the widest kernels too, where their rows are long.
    rows._LARGE_DOMAIN = 1
    if target == "avx512":
        generate_for_avx512(_cpus_for)
    elif target == "others":
        compile_for_other_machines()


def _report(name):
    try:
        CHECKS[name](tn.CpuBackend(threads=1))
    except Exception:
        return traceback.format_exc(limit=-2)
    return ""


def generate_for_avx512(cpus):
    """Makes this process print kernels for AVX-512, and compile each for `cpus(text)`.

    What runs is the same IR compiled for this CPU, which LLVM can do whatever its vectors' width.
    """
    host, object_code = compiler.target(), compiler.object_code
    features = llvm.get_host_cpu_features()
    features["avx512bw"] = True
    compiler.target.cache_clear()
    with mock.patch.object(llvm, "get_host_cpu_features", lambda: features):
        wide = compiler.target()

    def compile_for_all(text):
        for cpu in cpus(text):
            object_code(text, x86_target(wide.triple, cpu, avx512=True))
        return object_code(text, host)

    compiler.object_code = compile_for_all


def _cpus_for(text):
    """These CPUs differ most in what they do with 16-bit floats. Other modules take turns."""
    return AVX512_CPUS if " x half>" in text else [random.Random(text).choice(AVX512_CPUS)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--targets", nargs="+", choices=["native", *TARGETS], default=TARGETS)
    parser.add_argument(
        "--only",
        default="*",
        help="a shell pattern for the names of checks",
    )
    parser.add_argument("--count", type=int, help="the most checks for each target")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    names = fnmatch.filter(checks(arguments.seed), arguments.only)[: arguments.count]
    if not names:
        parser.error(f"no check is named like {arguments.only}")
    failed = 0
    for target in arguments.targets:
        for name, report in failures(target, names):
            failed += 1
            print(f"FAILED {target} {name}\n{report}", flush=True)
        print(f"{target}: {len(names)} checks done", flush=True)
    sys.exit(failed > 0)


if __name__ == "__main__":
    main()
