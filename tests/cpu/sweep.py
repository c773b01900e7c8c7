"""Compiles and checks generated kernels over op, dtype, kind of operand and target.

A fault in LLVM ends the process, so the checks run in a child, which is started again after the
one that killed it. AVX-512 machine code is only compiled; its IR is checked on this CPU.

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
import zlib
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from multiprocessing import get_context
from unittest import mock

import llvmlite.binding as llvm
import numpy as np

import tenferro as tn
from compiling.test_random_programs import check_values
from tenferro.conformance._catalog import Case
from tenferro.conformance._drawing import Draw
from tenferro.conformance._layouts import map_arrays
from tenferro.conformance._records import RECORDS
from tenferro.conformance._runner import _check_call
from tenferro_cpu.native import compiler

TARGETS = ("haswell", "avx512")
# AVX-512 at its plainest, with bfloat16, and with float16 too.
AVX512_CPUS = ("skylake-avx512", "znver4", "znver5", "sapphirerapids")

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
_RECORDS = {record.name: record for record in RECORDS}
_PROGRAMS, _STEPS = 200, 14


def checks(seed=0):
    """The name of every check, shuffled so that any first few are a fair sample."""
    names = [f"program-{number}" for number in range(_PROGRAMS)]
    for record in RECORDS:
        # Broadcasting would make a matrix singular.
        kinds = ("compact", "strided") if record.matrix_axes else _KINDS
        names += [f"{record.name}-{dtype}-{kind}" for dtype in record.dtypes for kind in kinds]
    return random.Random(seed).sample(names, len(names))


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
    if target == "avx512":
        generate_for_avx512(_cpus_for)


def _report(name):
    op, *rest = name.split("-")
    backend = tn.CpuBackend(threads=1)
    try:
        if op == "program":
            check_values(int(*rest), _STEPS, backend.session())
        else:
            _check_op(_RECORDS[op], *rest, backend)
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
            object_code(text, wide._replace(cpu=cpu, features=""))
        return object_code(text, host)

    compiler.object_code = compile_for_all


def _cpus_for(text):
    """These CPUs differ most in what they do with 16-bit floats. Other modules take turns."""
    return AVX512_CPUS if " x half>" in text else [random.Random(text).choice(AVX512_CPUS)]


def _check_op(record, dtype, kind, backend):
    layout, shape, is_broadcast = _KINDS[kind]
    case = Case(record, {str(d): d for d in record.dtypes}[dtype], "values", "large", layout)
    for sample in record.samples(Draw(case.dtype, shape, zlib.crc32(case.id.encode()))):
        if is_broadcast:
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


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--targets", nargs="+", choices=["native", *TARGETS], default=TARGETS)
    parser.add_argument("--only", default="*", help="a shell pattern for op-dtype-kind")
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
