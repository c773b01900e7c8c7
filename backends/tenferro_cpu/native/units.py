"""A module as units: smaller modules that are compiled and cached apart, and linked together.

Nothing is inlined, so a function gets the same code in either. Threads can then share one large
kernel, and kernels that have a function in common compile it once.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

# A shorter function takes little longer to compile than an empty unit does.
_LONG_FUNCTION_LINES = 200
_NAME = re.compile(r"@[\w.]+")
_FUNCTION = re.compile(r"^(declare .*|define .*\{\n(?:.+\n)*?\})$", re.MULTILINE)


def units_of(text: str) -> list[str]:
    """A unit for each long function, and one for the others. A module with globals stays whole."""
    if text.count("define ") < 2 or "\n@" in f"\n{text}":
        return [text]
    parts = _FUNCTION.split(text.replace("define internal ", "define "))
    functions, metadata = parts[1::2], "".join(parts[::2]).lstrip()
    defined = [x for x in functions if x.startswith("define")]
    groups = [[x] for x in defined if x.count("\n") >= _LONG_FUNCTION_LINES]
    groups.append([x for x in defined if x.count("\n") < _LONG_FUNCTION_LINES])
    declarations = {
        _name(x): x.partition(" {\n")[0].replace("define", "declare", 1) for x in functions
    }
    return [f"{_with_declarations(group, declarations)}\n{metadata}" for group in groups if group]


def _name(function: str) -> str:
    return next(_NAME.finditer(function))[0]


def _with_declarations(functions: Sequence[str], declarations: dict[str, str]) -> str:
    text = "\n".join(functions)
    outside = {*_NAME.findall(text)} - {*map(_name, functions)}
    return "\n".join([text, *(declarations[x] for x in sorted(outside) if x in declarations)])
