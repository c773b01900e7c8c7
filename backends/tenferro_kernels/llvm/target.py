"""`Target`: all that printers know of a processor and its operating system."""

from __future__ import annotations

from typing import NamedTuple

from .builder import LINE, Function, Integer


class System(NamedTuple):
    """The C functions that generated code calls. The defaults are POSIX's."""

    aligned_alloc: str = "aligned_alloc"
    free: str = "free"
    get_thread_local: str = "pthread_getspecific"
    set_thread_local: str = "pthread_setspecific"
    yield_thread: str = "sched_yield"

    def allocate(self, f: Function, size: Integer, alignment: int = LINE) -> str:
        """Scratch memory of a multiple of `alignment` bytes, or null."""
        return f.call("ptr", self.aligned_alloc, ("i64", alignment), ("i64", size))

    def release(self, f: Function, memory: str) -> None:
        """Free what `allocate` gave."""
        f.call("void", self.free, ("ptr", memory))


class Target(NamedTuple):
    """The machine that code is made for. `cpu` and `features` are in LLVM's words."""

    cpu: str
    features: str
    vector_bytes: int
    registers: int
    """How many vectors of that width it holds."""
    cheap_masks: bool
    """Whether a masked vector costs no more than a whole one."""
    fence: str
    """The instruction that orders stores made past the cache."""
    pause: str
    """The instruction for a loop that waits for another thread."""
    system: System = System()


def x86_target(cpu: str, features: str, *, avx512: bool) -> Target:
    """A processor with AVX2, or with AVX-512 too."""
    fence, pause = "call void @llvm.x86.sse.sfence()", "call void @llvm.x86.sse2.pause()"
    width, registers = (64, 32) if avx512 else (32, 16)
    return Target(cpu, features, width, registers, avx512, fence, pause)
