"""Laying out generated source as ruff would have it."""

import subprocess
import sys
from pathlib import Path


def lay_out(target: Path) -> None:
    """Sort the imports and `__all__` of a file or folder, and format it."""
    for command in (["check", "--select=I,RUF022", "--fix"], ["format"]):
        subprocess.run([sys.executable, "-m", "ruff", *command, "--quiet", target], check=True)
