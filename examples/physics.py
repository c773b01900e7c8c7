"""What the physics programs share: their tensors, numeric options and lines of results."""

import argparse
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from tenferro import BackendSession, TypedTensor, float64

Floats: TypeAlias = TypedTensor[float64]


def tensor(values: ArrayLike, s: BackendSession) -> Floats:
    """The values, on the session's device."""
    return s.upload(TypedTensor.from_numpy(np.asarray(values, np.float64)))


def normalised(x: Floats, s: BackendSession) -> Floats:
    """x, scaled to unit length."""
    return x.div(x.norm(None, s), s)


def at_least(least: int) -> Callable[[str], int]:
    """An argparse type for whole numbers from `least` up."""

    def parse(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(
                f"expected an integer of {least} or more, got {text!r}"
            )
        return int(text)

    return parse


def plot_file(text: str) -> Path:
    """An argparse type for a plot that can be written."""
    file = Path(text)
    if file.suffix not in (".png", ".pdf", ".svg"):
        raise argparse.ArgumentTypeError(f"expected a .png, .pdf or .svg file, got {file}")
    if not file.parent.is_dir():
        raise argparse.ArgumentTypeError(f"there is no folder {file.parent}")
    if not find_spec("matplotlib"):
        raise argparse.ArgumentTypeError("needs matplotlib; pip install matplotlib")
    return file


def report(name: str, found: float, published: float | None, source: str) -> None:
    """Print a result, beside the published value if there is one."""
    line = f"{name:<15} {found:15.10f}"
    if published is not None:
        line += f"   {source} {published:15.10f}   difference {found - published:+.1e}"
    print(line)
