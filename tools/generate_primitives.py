"""Write tenferro/primitives.py, which exports the primitives in `tenferro_typed.primitives`."""

from __future__ import annotations

import ast
import importlib
import inspect
import pkgutil
from pathlib import Path
from types import ModuleType

from formatting import lay_out
from tenferro_typed import primitives
from tenferro_typed.primitive import Primitive

TARGET = Path(__file__).resolve().parents[1] / "tenferro" / "primitives.py"
OPENING = '''"""The built-in primitives, on which a backend keys its kernels.

A backend needs a kernel for each one whose `decomposition` is `None`, and may fuse the rest.
`cond`, `while_loop` and `scan` need none: they run on the kernels of their bodies.
"""

# Written by tools/generate.py.
'''


def _defined_in(family: ModuleType) -> list[str]:
    statements = ast.walk(ast.parse(inspect.getsource(family)))
    imports = [node for node in statements if isinstance(node, ast.ImportFrom)]
    imported = {alias.asname or alias.name for node in imports for alias in node.names}
    found = {name for name, value in vars(family).items() if isinstance(value, Primitive)}
    return [name for name in found - imported - primitives.PRIVATE if not name.startswith("_")]


def main() -> None:
    """Replace the file."""
    lines, exported = [OPENING], []
    for family in pkgutil.iter_modules(primitives.__path__, f"{primitives.__name__}."):
        if names := _defined_in(importlib.import_module(family.name)):
            lines.append(f"from {family.name} import {', '.join(names)}")
            exported += names
    TARGET.write_text("\n".join([*lines, f"__all__ = {exported}"]), encoding="utf-8")
    lay_out(TARGET)
