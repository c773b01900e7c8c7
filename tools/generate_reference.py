"""Write docs/reference.md from the signatures and docstrings of the public names."""

from __future__ import annotations

import importlib
import inspect
import re
import typing
from collections.abc import Iterator
from pathlib import Path

import tenferro as tn
from public_api import MODULES, Entry, entries, has_body, members
from tenferro.named._elementwise import ElementwiseOps
from tenferro_typed import tensor_base

TARGET = Path(__file__).resolve().parents[1] / "docs" / "reference.md"
OPENING = """# Reference

<!-- Written by tools/generate.py. Change a docstring, and run it again. -->

Every public name is here, and any other is private. The [dtypes](types.md) that a method accepts
follow its parameters, unless it accepts them all. [Semantics](semantics.md) has the rules that all
ops share. `import tenferro` gives every module but `distributed` and `conformance`, which need an
import of their own."""
# Dtypes and errors find their own sections.
SECTIONS = {
    "Tensor methods": "TypedTensor Tensor",
    "Tensor functions": "zeros ones full eye iota arange linspace concatenate stack meshgrid "
    "complex polar",
    "Options and results": "CompareDir DotGeneralConfig GatherConfig ScatterConfig TopK "
    "Unique NonfiniteReport TensorSpec Shape",
    "Limits and version": "DType finfo FloatInfo iinfo IntegerInfo __version__",
    "Contraction": "einsum ncon einsum_plan EinsumPlan",
    "Transforms": "compile Compiled vmap make_program Program cond while_loop scan",
    "Eager tensors": "EagerTensor EagerTopK EagerUnique no_grad",
    "Backends and sessions": "CpuBackend CudaBackend Backend BackendSession MemoryStats",
    "Profiling": "profile Profile OpTotals preparation_time PreparationTime",
    "Wrapping a session": "WrappingSession CustomCall",
    "Extending": "host_call Primitive Call Kernel register_batching Batch wrap_storage storage_of",
    "Tables of blocks": "CopyTable StridedBlocks ProductTable MatrixBlocks",
}
FAMILIES = {"tensor": "Making", "tensor_base": "Facts", "host": "Reading"}


def _is_a(value: object, base: type) -> bool:
    return isinstance(value, type) and issubclass(value, base)


def _prose(doc: str) -> str:
    """A docstring on one line, with what Markdown would take for markup escaped outside code."""
    parts = " ".join(doc.split()).split("`")
    parts[::2] = [re.sub(r"[*<\[]", r"\\\g<0>", part) for part in parts[::2]]
    return "`".join(parts)


def _dtypes(method: object) -> str:
    """The bound on `self`. The last overload is the widest."""
    if not inspect.isfunction(method):
        return ""
    widest = (typing.get_overloads(method) or [method])[-1]
    text = inspect.get_annotations(widest).get("self", "")
    text = str(getattr(getattr(tensor_base, text, None), "__bound__", text))
    names = re.findall(r"\w+", text)
    kinds = [name for name in names if _is_a(vars(tn).get(name), tn.Scalar) and name != "Scalar"]
    return f" ({', '.join(kinds)})" if kinds else ""


def _item(entry: Entry, indent: str = "") -> str:
    static = isinstance(entry.value, staticmethod)
    name = ".".join(entry.path.split(".")[-1 - static :])
    doc = f": {_prose(entry.doc)}" if entry.doc else ""
    return f"{indent}- `{name}{entry.parameters or ''}`{_dtypes(entry.value)}{doc}"


def _shown_members(entry: Entry) -> Iterator[Entry]:
    """The members that neither the constructor nor another class's entry shows."""
    others = [base for base in getattr(entry.value, "__mro__", ())[1:] if base in vars(tn).values()]
    if entry.value is tn.EagerTensor:
        others.append(tn.TypedTensor)
    if entry.value is tn.named.Named:
        others.append(ElementwiseOps)
    for member in members(entry):
        elsewhere = any(hasattr(base, member.name) or member.definer is base for base in others)
        in_constructor = re.search(rf"\b{member.name}\b", entry.parameters or "")
        special = member.name.startswith("__") and member.name != "__call__"
        repeats = in_constructor and not (member.doc or has_body(member.value))
        if not (elsewhere or special or repeats):
            yield member


def _tensor_methods(entry: Entry) -> Iterator[str]:
    families: dict[str, list[Entry]] = {title: [] for title in FAMILIES.values()}
    for member in _shown_members(entry):
        home = member.definer.__module__.rpartition(".")[2]
        title = FAMILIES.get(home, home.replace("_", " ").capitalize())
        families.setdefault(title, []).append(member)
    for title, family in families.items():
        yield from ("", f"### {title}", "", *map(_item, family))


def _items(listed: list[Entry]) -> Iterator[str]:
    for entry in listed:
        yield _item(entry)
        is_dtype = _is_a(entry.value, tn.Scalar) and entry.value is not tn.Scalar
        if entry.value is not tn.TypedTensor and not is_dtype:
            yield from (_item(member, "  ") for member in _shown_members(entry))
    if listed[0].value is tn.TypedTensor:
        yield from _tensor_methods(listed[0])


def _top_level() -> dict[str, list[str]]:
    left = {entry.name: entry for entry in entries("tenferro") if entry.path not in MODULES}
    groups = {title: [left.pop(n) for n in names.split()] for title, names in SECTIONS.items()}
    for title, base in (("Dtypes", tn.Scalar), ("Errors", tn.TenferroError)):
        found = [left.pop(name) for name in list(left) if _is_a(left[name].value, base)]
        groups[title] = sorted(found, key=lambda entry: inspect.getsourcelines(entry.value)[1])
    if left:
        raise LookupError(f"add {', '.join(left)} to SECTIONS in tools/generate_reference.py")
    return {title: list(_items(group)) for title, group in groups.items()}


def _primitives(listed: list[Entry]) -> Iterator[str]:
    yield "Each is followed by its parameters. [Writing a backend](backends.md) describes them.\n"
    for title, composite in (("With no decomposition", False), ("Composites", True)):
        names = [
            f"`{entry.name}{entry.parameters}`".replace("()", "").replace("*, ", "")
            for entry in listed
            if (entry.value.decomposition is not None) is composite
        ]
        yield f"- {title}: {', '.join(names)}."


def page() -> str:
    """The text of the page."""
    sections = _top_level()
    for name in MODULES[1:]:
        listed = sorted(entries(name), key=lambda entry: isinstance(entry.value, type))
        lines = _primitives(listed) if name == "tenferro.primitives" else _items(listed)
        sections[name] = [_prose(importlib.import_module(name).__doc__ or ""), "", *lines]
    links = [f"[{t}](#{t.lower().replace(' ', '-').replace('.', '')})" for t in sections]
    parts = ["\n".join([f"## {title}", "", *lines]) for title, lines in sections.items()]
    return "\n\n".join([OPENING, " · ".join(links), *parts]) + "\n"


def main() -> None:
    """Replace the file."""
    TARGET.write_text(page(), encoding="utf-8")


if __name__ == "__main__":
    main()
