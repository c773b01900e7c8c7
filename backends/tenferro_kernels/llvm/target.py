"""`Target`: all that printers know of a processor and its operating system."""

from __future__ import annotations

import math
from typing import NamedTuple

from .builder import LINE, Function, Integer


class System(NamedTuple):
    """An operating system: the C functions that generated code calls, and how it is linked."""

    aligned_alloc: str = "aligned_alloc"
    free: str = "free"
    get_thread_local: str = "pthread_getspecific"
    set_thread_local: str = "pthread_setspecific"
    yield_thread: str = "sched_yield"
    size_first: bool = False
    """Whether `aligned_alloc` takes the size before the alignment."""
    whole_sizes: bool = False
    """Whether it refuses a size that is no multiple of the alignment."""
    scattered_sections: bool = False
    """Whether the linker may put a module's code and constants at any distance."""
    blas_volume: float = math.inf
    """The m n k from which a matrix product is left to BLAS."""

    def allocate(self, f: Function, size: Integer, alignment: int = LINE) -> str:
        """Scratch memory, or null."""
        if self.whole_sizes:
            size = (size + (alignment - 1)) & -alignment
        arguments = (size, alignment) if self.size_first else (alignment, size)
        return f.call("ptr", self.aligned_alloc, *(("i64", x) for x in arguments))

    def release(self, f: Function, memory: str) -> None:
        """Free what `allocate` gave."""
        f.call("void", self.free, ("ptr", memory))


POSIX = System()
# Accelerate reaches Apple's matrix unit, which our vector instructions cannot.
MACOS = System(whole_sizes=True, blas_volume=64**3)
# Of the two kinds of thread-local storage, only that of fibers has destructors.
WINDOWS = System(
    *("_aligned_malloc", "_aligned_free", "FlsGetValue", "FlsSetValue", "SwitchToThread"),
    size_first=True,
    scattered_sections=True,
)


class Target(NamedTuple):
    """The machine that code is made for. `triple`, `cpu` and `features` are in LLVM's words."""

    triple: str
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
    system: System


def x86_target(triple: str, cpu: str, features: str = "", *, avx512: bool = False) -> Target:
    """A processor with AVX2, or with AVX-512 too."""
    fence, pause = "call void @llvm.x86.sse.sfence()", "call void @llvm.x86.sse2.pause()"
    width, registers = (64, 32) if avx512 else (32, 16)
    system = _system_of(triple)
    # Gather instructions lose to a load for each lane, and on some of Intel's cores they slow
    # stores past the cache fivefold.
    features = ",".join(filter(None, (features, "+prefer-no-gather")))
    # On Windows LLVM links ELF objects in memory, which keep Windows's calling convention.
    triple += "-elf" if system is WINDOWS else ""
    return Target(triple, cpu, features, width, registers, avx512, fence, pause, system)


def arm_target(triple: str, cpu: str, features: str = "") -> Target:
    """A 64-bit Arm processor, of which only NEON is used."""
    features = ",".join(filter(None, (features, "-sve", "-sme")))
    # `yield` takes no time on most cores, so a count of spins would measure none.
    fence, pause = "fence seq_cst", "call void @llvm.aarch64.isb(i32 15)"
    # A vector is a pair of the 32 registers, which gives a product's loop more FMAs to a load.
    return Target(triple, cpu, features, 32, 16, False, fence, pause, _system_of(triple))


def _system_of(triple: str) -> System:
    return WINDOWS if "-windows" in triple else MACOS if "-apple-" in triple else POSIX
