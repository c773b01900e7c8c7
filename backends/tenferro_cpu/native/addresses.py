"""Where the machine code of each printed kernel is."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeAlias

from tenferro_typed.bounded_cache import BoundedCache
from tenferro_typed.preparation import compiling

from .compiler import Module, load_all
from .workers import runner_module

Code: TypeAlias = tuple[Callable[..., str], *tuple[Hashable, ...]]
"""A printer of LLVM IR, and its arguments."""

# Ctrl-C and forks wait for a whole batch.
_BATCH_PER_THREAD = 12

_addresses: BoundedCache[Code, int] = BoundedCache(4096)


def load_kernels(codes: Iterable[Code], threads: int) -> None:
    """Compile side by side those kernels that are new."""
    if new := [*dict.fromkeys([code for code in codes if code not in _addresses])]:
        size = _BATCH_PER_THREAD * threads
        for start in range(0, len(new), size):
            _load(new[start : start + size], threads)


def kernel_address(printer: Callable[..., str], *arguments: Hashable) -> int:
    """The address of the kernel that `printer(*arguments)` writes, printed only once."""
    code: Code = printer, *arguments
    return _addresses.get(code) or _load([code], 1)[0]


@compiling
def _load(codes: Sequence[Code], threads: int) -> list[int]:
    modules = [Module(code[0](*code[1:]), ("kernel",)) for code in codes]
    # Every launch needs the runner, so it is compiled beside the first kernels.
    *loaded, _ = load_all([*modules, runner_module()], threads)
    return [_addresses.put(code, address) for code, (address,) in zip(codes, loaded, strict=True)]
