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
from collections.abc import Callable, Hashable, Iterator

import llvmlite.binding as llvm

from tenferro_kernels.cache import cached
from tenferro_kernels.llvm.target import Target, arm_target, x86_target
from tenferro_typed.errors import InvalidArgumentError
from tenferro_typed.preparation import compiling

from ..memory_check import check_memory
from .c_library import pinned_symbols

# Held across a fork too, so that a child never inherits LLVM halfway through something.
_LOCK = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_LOCK.acquire, after_in_parent=_LOCK.release, after_in_child=_LOCK.release
    )
_NEEDED = ("avx2", "fma", "f16c")
# More than LLVM takes to compile and link: a fixed part, and a part for each character of IR.
_ROOM_BYTES, _ROOM_PER_CHARACTER = 1 << 24, 100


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
    with _ctrl_c_put_off(), _LOCK:
        yield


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


_code_generator = functools.cache(_target_machine)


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
    machine = _code_generator(cpu or target())
    # Each is freed here, before what it points into. Left to a traceback, they would be freed by
    # the garbage collector: in any order, and outside the lock.
    with (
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
        return machine.emit_object(module)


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


_loaded: dict[bytes, list[int]] = {}
# A link that fails still uses up its library's name.
_numbers = itertools.count()


def load(text: str, *symbols: str) -> list[int]:
    """The addresses of a module's symbols, which stay valid for good."""
    digest = hashlib.sha256(text.encode()).digest()
    if digest in _loaded:
        return _loaded[digest]
    with compiling, exclusively():
        if digest not in _loaded:
            check_memory("LLVM", _ROOM_BYTES + _ROOM_PER_CHARACTER * len(text))
            key = f"{llvm.llvm_version_info} {target()}\n{text}"
            builder = llvm.JITLibraryBuilder().add_current_process()
            builder.add_object_img(cached(key, lambda: object_code(text)))
            for symbol in symbols:
                builder.export_symbol(symbol)
            for symbol, address in pinned_symbols().items():
                builder.import_symbol(symbol, address)
            try:
                library = builder.link(_linker(), f"module{next(_numbers)}")
            except RuntimeError as error:
                raise link_failure(f"LLVM could not link them ({error})") from error
            _loaded[digest] = [library[symbol] for symbol in symbols]
            library.detach()
    return _loaded[digest]


@functools.lru_cache(maxsize=4096)
@compiling
def kernel_address(printer: Callable[..., str], *arguments: Hashable) -> int:
    """The address of the kernel that `printer(*arguments)` writes, printed only once."""
    return load(printer(*arguments), "kernel")[0]
