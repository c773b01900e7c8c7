"""Compiles generated CUDA source with g++, and runs it on the host."""

import ctypes
import functools
import re
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tenferro_kernels.cuda.source import COMMON

HERE = Path(__file__).parent
_SIGNATURE = re.compile(r"__launch_bounds__\((\d+)\)\n(\w+)\(const \w+ plan, (.*)\) \{")
_FLAGS = ("-std=c++17", "-shared", "-fPIC", "-pipe", "-ffp-contract=off", "-U_FORTIFY_SOURCE")
# Nothing throws, and leaving out the tables for that makes compiling quicker.
_FLAGS += ("-fno-exceptions", "-fno-asynchronous-unwind-tables")


class HostKernel(NamedTuple):
    entry: int
    plan_bytes: int
    pointers: int
    threads: int


def _library(source, optimization):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "library.so")
        command = ["g++", *_FLAGS, optimization, "-o", path, "-xc++", "-"]
        done = subprocess.run(command, input=source, text=True, capture_output=True)
        assert done.returncode == 0, done.stderr[:4000]
        return ctypes.PyDLL(path, ctypes.RTLD_GLOBAL)


@functools.cache
def _scheduler():
    launch = _library((HERE / "host.cpp").read_text(), "-O1").host_launch
    address, count = ctypes.c_void_p, ctypes.c_uint
    launch.argtypes = address, address, count, count, address, count, ctypes.c_bool
    launch.restype = ctypes.c_char_p
    return launch


_compiled = {}


def name_of(text):
    return _SIGNATURE.search(text)[2]


def compile_kernels(texts):
    """Compile those that are new as one translation unit, which is far quicker than one each."""
    signatures = {text: _SIGNATURE.search(text).groups() for text in texts if text not in _compiled}
    if not signatures:
        return
    _scheduler()
    source = [(HERE / "host.h").read_text(), COMMON, *signatures]
    for _, name, parameters in signatures.values():
        pointers = "".join(f", ((char**)a[1])[{n}]" for n in range(parameters.count("*")))
        source.append(
            f'extern "C" void {name}_entry(void** a) {{ {name}(*({name}_plan*)a[0]{pointers}); }}\n'
            f"int {name}_size = sizeof({name}_plan);"
        )
    library = _library("\n".join(source), "-O0")
    for text, (threads, name, parameters) in signatures.items():
        entry = ctypes.cast(library[f"{name}_entry"], ctypes.c_void_p).value
        size = ctypes.c_int.in_dll(library, f"{name}_size").value
        _compiled[text] = HostKernel(entry, size, parameters.count("*"), int(threads))


def run_kernel(text, blocks, threads, plan, pointers, allocations):
    """Run a grid that may touch `allocations`, each a start and a size.

    Gives the bytes that were read from each, and written to it.
    """
    compile_kernels([text])
    kernel = _compiled[text]
    assert (plan.nbytes, len(pointers), threads) == kernel[1:], f"wrong arguments for {kernel}"
    addresses = np.array(pointers, np.int64)
    arguments = np.array([plan.ctypes.data, addresses.ctypes.data])
    table = np.array([(*allocation, 0, 0) for allocation in allocations], np.int64).reshape(-1, 4)
    fault = _scheduler()(
        kernel.entry,
        arguments.ctypes.data,
        blocks,
        threads,
        table.ctypes.data,
        len(table),
        "__shared__" in text,
    )
    assert fault is None, f"{fault.decode()} in\n{text}"
    return table[:, 2:].tolist()
