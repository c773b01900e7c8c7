"""Write tests/api/snapshot.txt, the record of the public API that later versions must keep.

Each line is a name, a name with its parameters, or a name and a fact about it. generate.py only
adds to the record. Run by itself, this accepts losses too, and lists them.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import tenferro as tn
from public_api import Entry, everything

TARGET = Path(__file__).resolve().parents[1] / "tests" / "api" / "snapshot.txt"
ADVICE = (
    "This breaks users' code: keep the old name or call working. "
    "If it was never released, drop it from the snapshot with `python tools/snapshot_api.py`."
)


def _facts(entry: Entry, classes: set[type]) -> Iterator[str]:
    value = entry.value
    if isinstance(value, tn.Primitive) and value.decomposition is not None:
        yield "needs no kernel"
    if isinstance(value, property) and value.fset is not None:
        yield "can be assigned"
    if isinstance(value, staticmethod | classmethod):
        yield "needs no instance"
    if isinstance(value, type):
        if hasattr(value, "_fields"):
            yield f"unpacks as {', '.join(value._fields)}"
        for base in value.__mro__[1:]:
            standard = base.__module__ in ("builtins", "collections.abc")
            if base in classes or (standard and base not in (object, BaseException)):
                yield f"subclasses {base.__name__}"


def current() -> list[str]:
    """The lines that describe the API as it is now."""
    found = list(everything())
    classes = {entry.value for entry in found if isinstance(entry.value, type)}
    lines = [entry.path + (entry.parameters or "") for entry in found]
    lines += [f"{entry.path} {fact}" for entry in found for fact in _facts(entry, classes)]
    return sorted(lines)


class _Parameter(NamedTuple):
    position: int | None
    keyword: str | None
    default: str | None


def _parsed(parameters: str) -> tuple[list[_Parameter], ast.arguments]:
    given = ast.parse(f"lambda {parameters[1:-1]}: 0", mode="eval").body.args  # type: ignore[attr-defined]
    keywords = [None] * len(given.posonlyargs) + [p.arg for p in (*given.args, *given.kwonlyargs)]
    count = len(given.posonlyargs) + len(given.args)
    defaults = [None] * (count - len(given.defaults)) + given.defaults + given.kw_defaults
    return [
        _Parameter(n if n < count else None, keyword, default and ast.unparse(default))
        for n, (keyword, default) in enumerate(zip(keywords, defaults, strict=True))
    ], given


def accepts_the_same_calls(before: str, after: str) -> bool:
    """Whether every call that fits the first parameter list means the same to the second."""
    (old, old_stars), (new, new_stars) = _parsed(before), _parsed(after)
    if (old_stars.vararg and not new_stars.vararg) or (old_stars.kwarg and not new_stars.kwarg):
        return False
    for was in old:
        same = [
            now
            for now in new
            if was.position in (None, now.position)
            and was.keyword in (None, now.keyword)
            and was.default in (None, now.default)
        ]
        if not same:
            return False
        new.remove(same[0])
    # A new positional parameter would take an argument that went to *args.
    return all(now.default and not (old_stars.vararg and now.position is not None) for now in new)


def _split(line: str) -> tuple[str, str]:
    """A line as what it is about, and its parameters if it has any."""
    called = re.fullmatch(r"([\w.]+)(\(.*\))", line)
    return (called[1], called[2]) if called else (line, "")


def losses(before: Iterable[str], after: Iterable[str]) -> list[str]:
    """What the first lines promise and the second do not."""
    kept, lost = dict(map(_split, after)), []
    for subject, was in map(_split, before):
        if subject not in kept:
            lost.append(f"lost: {subject}{was}")
        elif was and not ((now := kept[subject]) and accepts_the_same_calls(was, now)):
            lost.append(f"changed: {subject}{was} is now {now or 'not callable'}")
    return lost


def recorded() -> list[str]:
    """The lines in the file."""
    return TARGET.read_text(encoding="utf-8").splitlines()


def main() -> None:
    """Replace the file."""
    for loss in losses(recorded(), current()):
        print(loss)
    TARGET.write_text("\n".join(current()) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
