"""LLVM IR to machine code in this process."""

from __future__ import annotations

import ctypes
import functools
import os
import threading
from typing import NamedTuple

import llvmlite.binding as llvm

from tenferro_kernels.cache import cached
from tenferro_typed.errors import InvalidArgumentError

# Held across a fork too, so that a child never inherits LLVM halfway through something.
LOCK = threading.RLock()
_NEEDED = ("avx2", "fma", "f16c")


class Target(NamedTuple):
    """The CPU that code is made for."""

    cpu: str
    features: str
    vector_bytes: int


@functools.cache
def target() -> Target | None:
    """This CPU, or `None` if generated kernels do not run on it."""
    if os.name != "posix" or not llvm.get_process_triple().startswith("x86_64"):
        return None
    os.register_at_fork(
        before=LOCK.acquire, after_in_parent=LOCK.release, after_in_child=LOCK.release
    )
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = llvm.get_host_cpu_features()
    if not all(map(features.get, _NEEDED)):
        return None
    chosen = os.environ.get("TENFERRO_CPU_TARGET") or "native"
    if chosen == "haswell":
        return Target(chosen, "", 32)
    if chosen != "native":
        raise InvalidArgumentError(f"TENFERRO_CPU_TARGET must be native or haswell, got {chosen!r}")
    return Target(
        llvm.get_host_cpu_name(), features.flatten(), 64 if features.get("avx512bw") else 32
    )


def _target_machine() -> llvm.TargetMachine:
    chosen = target()
    assert chosen is not None
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        chosen.cpu, chosen.features, opt=2, reloc="pic", codemodel="small"
    )


@functools.cache
def _tools() -> tuple[llvm.TargetMachine, llvm.LLJIT]:
    jit = llvm.create_lljit_compiler(_target_machine())
    # Never freed: workers may be inside its code while the interpreter shuts down.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(jit))
    return _target_machine(), jit


def object_code(text: str) -> bytes:
    """A module compiled for `target()`."""
    machine = _tools()[0]
    module = llvm.parse_assembly(text, llvm.create_context())
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    # The printers vectorise and hoist for themselves, so a short pipeline loses nothing.
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    return machine.emit_object(module)


_loaded: dict[str, list[int]] = {}


def load(text: str, *symbols: str) -> list[int]:
    """The addresses of a module's symbols, which stay valid for good."""
    with LOCK:
        if text not in _loaded:
            key = f"{llvm.llvm_version_info} {llvm.get_process_triple()} {target()}\n{text}"
            builder = llvm.JITLibraryBuilder().add_current_process()
            builder.add_object_img(cached(key, lambda: object_code(text)))
            for symbol in symbols:
                builder.export_symbol(symbol)
            library = builder.link(_tools()[1], f"module{len(_loaded)}")
            _loaded[text] = [library[symbol] for symbol in symbols]
            library.detach()
        return _loaded[text]
