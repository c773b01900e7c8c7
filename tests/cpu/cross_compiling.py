"""Compiles this machine's kernels for the others too, and checks what they would need to link."""

import functools
import random
import re
import struct
from pathlib import Path

import llvmlite.binding as llvm

import tenferro_cpu
from tenferro_cpu.jit import assembling
from tenferro_cpu.native import compiler
from tenferro_cpu.native.c_library import C_FUNCTIONS
from tenferro_kernels.llvm.runner import print_runner
from tenferro_kernels.llvm.target import MACOS, WINDOWS, System, Target, arm_target, x86_target

_LINUX, _MAC = "aarch64-unknown-linux-gnu", "arm64-apple-darwin23"
_WINDOWS = "x86_64-pc-windows-msvc"
MACHINES = (
    [arm_target(_LINUX, cpu) for cpu in ("generic", "neoverse-n1", "neoverse-v2")],
    [arm_target(_MAC, cpu) for cpu in ("apple-m1", "apple-m4")],
    [x86_target(_WINDOWS, "haswell"), x86_target(_WINDOWS, "znver4", avx512=True)],
)
"""For each system, the CPUs that take turns."""

_ALSO_PROVIDED = {MACOS: {"bzero"}, WINDOWS: {"__chkstk"}}


def undefined_symbols(code):
    """Those of a 64-bit ELF or Mach-O object."""
    if code.startswith(b"\x7fELF"):
        sections = {x.name(): x.data() for x in llvm.ObjectFileRef.from_data(code).sections()}
        names, entries = sections[b".strtab"], struct.iter_unpack("<I2xH16x", sections[b".symtab"])
        starts = [start for start, section in entries if start and not section]
    else:
        at, symbol_table = 32, 2
        while (command := struct.unpack_from("<6I", code, at))[0] != symbol_table:
            at += command[1]
        table, count, strings = command[2:5]
        names, entries = code[strings:], code[table : table + 16 * count]
        # Each name opens with an underscore.
        starts = [x + 1 for x, section in struct.iter_unpack("<IxB10x", entries) if not section]
    return {names[start : names.index(0, start)].decode() for start in starts}


def check_module(text, target):
    """LLVM may call a helper, as for halves, which no library of that machine has."""
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    provided = {*C_FUNCTIONS, *target.system, *_ALSO_PROVIDED.get(target.system, ())}
    needed = undefined_symbols(compiler.object_code(text, target))
    lacking = {name for name in needed - provided if not name.startswith("Py")}
    assert not lacking, f"{target.triple} lacks {lacking}"


def printers():
    """The name of each printer that the CPU backend uses."""
    files = Path(tenferro_cpu.__file__).parent.rglob("*.py")
    return {name for file in files for name in re.findall(r"\bprint_\w+", file.read_text("utf-8"))}


def compile_for_other_machines():
    """From now on, this process prints and compiles each kernel for every other system first.

    Gives a set that gains the name of each printer.
    """
    # Imported here because it loads SciPy.
    from tenferro_cpu.jit.lapack import calls

    address, load, seen = assembling.kernel_address, compiler.load, set()

    @functools.cache
    def kernel_address(printer, *arguments):
        seen.add(printer.__name__)
        turn = random.Random(printer(*arguments))
        for target in map(turn.choice, MACHINES):
            theirs = {Target: target, System: target.system}
            check_module(printer(*(theirs.get(type(x), x) for x in arguments)), target)
        return address(printer, *arguments)

    def load_helpers(text, *symbols):
        seen.add("print_helpers")
        for cpus in MACHINES:
            check_module(text, cpus[0])
        return load(text, *symbols)

    assembling.kernel_address, calls.load = kernel_address, load_helpers
    return seen


def check_runner():
    for cpus in MACHINES:
        check_module(print_runner(cpus[0], 16), cpus[0])
