"""Markdown tables, printed row by row as they are measured."""

import os
import platform
import re
import statistics
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from .timing import OURS

_PACKAGES = ("tenferro", "numpy", "llvmlite", "torch", "jax", "transformers")


class Result(NamedTuple):
    name: str
    seconds: dict[str, float]
    """By library, ours included."""
    first_call: float | None = None
    """Ours, which includes making the kernel or loading it from the cache."""
    peer_first_calls: dict[str, float] | None = None


def describe_machine():
    cpuinfo = Path("/proc/cpuinfo")
    text = cpuinfo.read_text() if cpuinfo.exists() else ""
    model = re.search(r"model name\s*: (.*)", text)
    features = [name for name in ("avx2", "avx512f") if name in text]
    hardware = [model[1] if model else platform.processor(), platform.machine(), *features]
    installed = {dist.name: dist.version for dist in metadata.distributions()}
    versions = [f"{name} {installed[name]}" for name in _PACKAGES if name in installed]
    return (
        f"{', '.join(hardware)}, {os.cpu_count()} cores, {platform.system()}. "
        f"Python {platform.python_version()}, {', '.join(versions)}."
    )


def duration(seconds):
    if seconds is None:
        return "-"
    for unit, scale in (("µs", 1e6), ("ms", 1e3)):
        if seconds * scale < 999.5:
            return f"{seconds * scale:.3g} {unit}"
    return f"{seconds:.3g} s"


def print_row(name, *cells):
    print(f"| {name:<44} |" + "".join(f" {cell:>10} |" for cell in cells), flush=True)


def print_header(title, name, *columns):
    print(f"\n### {title}\n")
    print_row(name, *columns)
    print_row("-" * 44, *["-" * 9 + ":"] * len(columns))


def print_table(title, results, peers, baseline):
    """The ratio is our time over that of the fastest library in `baseline`."""
    ratios = {}
    for name, seconds, first_call, _ in results:
        if not ratios:
            print_header(title, "Case", OURS, *peers, "Ratio", "First call")
        ratios[name] = seconds[OURS] / min(seconds[peer] for peer in baseline if peer in seconds)
        times = [duration(seconds.get(library)) for library in (OURS, *peers)]
        print_row(name, *times, f"{ratios[name]:.2f}", duration(first_call))
    if ratios:
        print_summary(ratios, baseline[0] if len(baseline) == 1 else "the fastest peer")


def print_summary(ratios, against):
    worst = max(ratios, key=ratios.get)
    mean, highest = statistics.geometric_mean(ratios.values()), ratios[worst]
    print(f"\nAgainst {against}: geometric mean {mean:.2f}, highest {highest:.2f} ({worst}).")
