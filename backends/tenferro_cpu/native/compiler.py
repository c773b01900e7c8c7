"""LLVM IR to machine code in this process."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import hashlib
import itertools
import os
import signal
import threading
import warnings
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import llvmlite.binding as llvm
from llvmlite.binding import ffi

from tenferro_kernels.cache import store, stored
from tenferro_kernels.llvm.target import Target, arm_target, x86_target
from tenferro_typed.errors import InvalidArgumentError
from tenferro_typed.preparation import compiling

from ..memory_check import check_memory, has_room
from .c_library import pinned_symbols
from .side_by_side import side_by_side
from .units import units_of

# Held across a fork too, so that a child never inherits LLVM halfway through something.
_LOCK = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_LOCK.acquire, after_in_parent=_LOCK.release, after_in_child=_LOCK.release
    )
_NEEDED = ("avx2", "fma", "f16c")
# More than LLVM takes to compile and link: a fixed part, and a part for each character of IR.
_ROOM_BYTES, _ROOM_PER_CHARACTER = 1 << 24, 100
# A thread's stack, and the address space that malloc reserves for it.
_THREAD_BYTES = 1 << 28
# Printing, parsing and linking are done by one thread at a time, so more would only wait.
_MOST_THREADS = 8
_depth = 0


@contextlib.contextmanager
def _ctrl_c_put_off() -> Iterator[None]:
    handler, signals = signal.getsignal(signal.SIGINT), []
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    try:
        signal.signal(signal.SIGINT, lambda *arguments: signals.append(arguments))
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if signals:
            handler(*signals[0])


@contextlib.contextmanager
def exclusively() -> Iterator[None]:
    """Keeps other threads, forks and Ctrl-C waiting.

    An interrupt inside llvmlite could leave its own lock held, or be lost in a finalizer.
    """
    global _depth
    with _ctrl_c_put_off(), _LOCK:
        outer = _depth
        try:
            _depth += 1
            yield
        finally:
            _depth = outer


@functools.cache
@exclusively()
def target() -> Target | None:
    """This CPU, or `None` if generated kernels do not run on it."""
    triple = llvm.get_process_triple()
    is_arm = triple.startswith(("aarch64-", "arm64-")) and os.name == "posix"
    if not is_arm and not triple.startswith("x86_64"):
        return None
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    cpu, features = llvm.get_host_cpu_name(), llvm.get_host_cpu_features()
    if not is_arm and not all(map(features.get, _NEEDED)):
        return None
    chosen = os.environ.get("TENFERRO_CPU_TARGET") or "native"
    if chosen not in (choices := ("native",) if is_arm else ("native", "haswell")):
        raise InvalidArgumentError(
            f"TENFERRO_CPU_TARGET must be {' or '.join(choices)}, got {chosen!r}"
        )
    if is_arm:
        return arm_target(triple, cpu, features.flatten())
    if chosen == "haswell":
        return x86_target(triple, chosen)
    return x86_target(triple, cpu, features.flatten(), avx512=bool(features.get("avx512bw")))


def _target_machine(cpu: Target | None) -> llvm.TargetMachine:
    assert cpu is not None
    reloc, model = ("static", "large") if cpu.system.scattered_sections else ("pic", "small")
    return llvm.Target.from_triple(cpu.triple).create_target_machine(
        cpu.cpu, cpu.features, opt=2, reloc=reloc, codemodel=model
    )


_idle_machines: dict[Target | None, list[llvm.TargetMachine]] = {}


@contextlib.contextmanager
def _code_generator(cpu: Target | None) -> Iterator[llvm.TargetMachine]:
    """One that no other thread is using."""
    idle = _idle_machines.setdefault(cpu, [])
    try:
        machine = idle.pop()
    except IndexError:
        machine = _target_machine(cpu)
    try:
        yield machine
    finally:
        idle.append(machine)


_EMIT = ffi.lib.LLVMPY_TargetMachineEmitToMemory
_emit_unlocked = ctypes.CFUNCTYPE(_EMIT.restype, *_EMIT.argtypes)(
    ("LLVMPY_TargetMachineEmitToMemory", ffi.lib)
)


def _emit_object(machine: llvm.TargetMachine, module: llvm.ModuleRef) -> bytes:
    """`machine.emit_object`, without the one lock that llvmlite holds around every call.

    LLVM needs none between threads that each have a context and a machine of their own.
    """
    with ffi.OutputString() as message:
        if not (buffer := _emit_unlocked(machine, module, True, message)):
            raise RuntimeError(str(message))
    try:
        start, size = ffi.lib.LLVMPY_GetBufferStart(buffer), ffi.lib.LLVMPY_GetBufferSize(buffer)
        return ctypes.string_at(start, size)
    finally:
        ffi.lib.LLVMPY_DisposeMemoryBuffer(buffer)


@functools.cache
def _linker() -> llvm.LLJIT:
    # JITLink maps a module in one piece. The other linker, which is all that llvmlite has on
    # Windows, maps code and constants apart, so there no offset may be limited to 32 bits.
    cpu = target()
    assert cpu is not None
    use_jit_link = not cpu.system.scattered_sections
    jit = llvm.create_lljit_compiler(_target_machine(cpu), use_jit_link=use_jit_link)
    # Never freed: workers may be inside its code while the interpreter shuts down.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(jit))
    return jit


def object_code(text: str, cpu: Target | None = None) -> bytes:
    """A module compiled for `cpu`, by default `target()`."""
    # Each is freed here, before what it points into. Left to a traceback, they would be freed by
    # the garbage collector: in any order, and outside the lock.
    with (
        _code_generator(cpu or target()) as machine,
        llvm.create_context() as context,
        llvm.parse_assembly(text, context) as module,
        llvm.create_pipeline_tuning_options() as options,
        llvm.create_pass_builder(machine, options) as builder,
        llvm.create_new_module_pass_manager() as passes,
    ):
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        module.verify()
        # The printers vectorise and hoist for themselves, so a short pipeline loses nothing.
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, builder)
        return _emit_object(machine, module)


class LinkError(Exception):
    """Generated code cannot run in this process. Whoever wanted it takes the NumPy path."""


link_failures: list[str] = []
"""After the first, no new call gets a generated kernel."""


@exclusively()
def link_failure(cause: str) -> LinkError:
    """The error to raise. The first one comes with a warning."""
    link_failures.append(cause)
    if len(link_failures) == 1:
        warnings.warn(
            f"CpuBackend: generated kernels cannot run here, so NumPy's take over: {cause}. "
            'Pass kernels="numpy" to choose them with no warning',
            RuntimeWarning,
            stacklevel=1,
        )
    return LinkError(cause)


class Module(NamedTuple):
    """Some IR, and the symbols of it whose addresses are wanted."""

    text: str
    symbols: Sequence[str]


_loaded: dict[bytes, list[int]] = {}
# A link that fails still uses up its library's name.
_numbers = itertools.count()


def load(text: str, *symbols: str) -> list[int]:
    """The addresses of a module's symbols, which stay valid for good."""
    return load_all([Module(text, symbols)], 1)[0]


def load_all(modules: Sequence[Module], threads: int) -> list[list[int]]:
    """The same for each of several modules, which up to `threads` threads compile."""
    digests = [hashlib.sha256(module.text.encode()).digest() for module in modules]
    if not all(digest in _loaded for digest in digests):
        with compiling, exclusively():
            new = {
                x: module for x, module in zip(digests, modules, strict=True) if x not in _loaded
            }
            units = {digest: units_of(module.text) for digest, module in new.items()}
            codes = _object_codes([*dict.fromkeys(itertools.chain(*units.values()))], threads)
            for digest, module in new.items():
                addresses = _link([codes[unit] for unit in units[digest]], module.symbols)
                _loaded.setdefault(digest, addresses)
    return [_loaded[digest] for digest in digests]


def _object_codes(units: Sequence[str], threads: int) -> dict[str, bytes]:
    """The code of each unit, from the cache on disk if it is there."""
    room = _ROOM_BYTES + _ROOM_PER_CHARACTER * max(map(len, units), default=0)
    check_memory("LLVM", room)
    maker = f"{llvm.llvm_version_info} {target()}\n"
    codes = {unit: code for unit in units if (code := stored(maker + unit))}
    missing = [unit for unit in units if unit not in codes]
    threads = min(threads, len(missing), _MOST_THREADS)
    # A signal's handler may have come in under llvmlite's lock, which a helper would wait for.
    if threads > 1 and (_depth > 1 or not has_room(threads * (room + _THREAD_BYTES))):
        threads = 1
    for unit, code in side_by_side(object_code, missing, threads).items():
        store(maker + unit, code)
        codes[unit] = code
    return codes


def _link(codes: Sequence[bytes], symbols: Sequence[str]) -> list[int]:
    builder = llvm.JITLibraryBuilder().add_current_process()
    for code in codes:
        builder.add_object_img(code)
    for symbol in symbols:
        builder.export_symbol(symbol)
    for symbol, address in pinned_symbols().items():
        builder.import_symbol(symbol, address)
    try:
        library = builder.link(_linker(), f"module{next(_numbers)}")
    except RuntimeError as error:
        raise link_failure(f"LLVM could not link them ({error})") from error
    addresses = [library[symbol] for symbol in symbols]
    library.detach()
    return addresses
