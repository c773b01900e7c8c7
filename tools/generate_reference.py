"""Write the reference in docs/ from the signatures and docstrings of the public names."""

from __future__ import annotations

import importlib
import inspect
import re
from collections.abc import Iterator
from pathlib import Path

import tenferro as tn
from public_api import MODULES, Entry, entries, extensions, has_body, members
from tenferro.named._elementwise import ElementwiseOps
from typed_signatures import meanings, typed_signature

DOCS = Path(__file__).resolve().parents[1] / "docs"
NOTICE = "<!-- Written by tools/generate.py. Change a docstring, and run it again. -->"
OPENING = """\
Every public name is on these pages, and any other is private. A method's `self` shows the
[dtypes](types.md) that it accepts, and each page ends with the type names that it uses.
[Semantics](semantics.md) has the rules that all ops share. `import tenferro` gives every module but
`distributed` and `conformance`, which need an import of their own. The examples run after this:

```python
import tenferro as tn

s = tn.CpuBackend().session()
```"""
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


def _described(doc: str) -> Iterator[str]:
    for paragraph in filter(None, doc.split("\n\n")):
        if paragraph.startswith(">>>"):
            yield f"```pycon\n{paragraph}\n```"
        else:
            yield (
                f"```text\n{paragraph}\n```" if paragraph.startswith("    ") else _prose(paragraph)
            )


class _Page:
    """Paragraphs, and the type names that their signatures use."""

    def __init__(self, title: str) -> None:
        self.parts = [f"# {title}", NOTICE]
        self._types: set[tuple[str, str]] = set()

    def add(self, entry: Entry, level: int) -> None:
        static = isinstance(entry.value, staticmethod)
        name = ".".join(entry.path.split(".")[-1 - static :])
        signature = typed_signature(name, entry)
        self._types.update(meanings(signature, entry))
        if entry.definer and not has_body(entry.value):
            doc = f": {_prose(entry.doc)}" if entry.doc else ""
            self.parts.append(f"- `{signature or name}`{doc}")
            return
        self.parts.append(f"{'#' * level} `{name}`")
        self.parts += [f"```py\n{signature}\n```"] if signature else []
        self.parts += _described(entry.doc)

    def text(self) -> str:
        public = {entry.name for module in MODULES for entry in entries(module)}
        if "tenferro.array_api" not in self.parts[0]:
            # Elsewhere this name is NumPy's array.
            public.remove("Array")
        types = [
            f"- `{name}`: {meaning}" for name, meaning in sorted(self._types) if name not in public
        ]
        return "\n\n".join([*self.parts, *["## Type names", "\n".join(types)] * bool(types)]) + "\n"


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


def _add_tensor_methods(page: _Page, entry: Entry) -> None:
    families: dict[str, list[Entry]] = {title: [] for title in FAMILIES.values()}
    for member in _shown_members(entry):
        home = member.definer.__module__.rpartition(".")[2]
        title = FAMILIES.get(home, home.replace("_", " ").capitalize())
        families.setdefault(title, []).append(member)
    for title, family in families.items():
        page.parts.append(f"## {title}")
        for member in family:
            page.add(member, 3)


def _add_all(page: _Page, listed: list[Entry], level: int) -> None:
    for entry in listed:
        page.add(entry, level)
        is_dtype = _is_a(entry.value, tn.Scalar) and entry.value is not tn.Scalar
        if entry.value is not tn.TypedTensor and not is_dtype:
            for member in _shown_members(entry):
                page.add(member, level + 1)


def _top_level() -> dict[str, list[Entry]]:
    left = {entry.name: entry for entry in entries("tenferro") if entry.path not in MODULES}
    groups = {title: [left.pop(n) for n in names.split()] for title, names in SECTIONS.items()}
    for title, base in (("Dtypes", tn.Scalar), ("Errors", tn.TenferroError)):
        found = [left.pop(name) for name in list(left) if _is_a(left[name].value, base)]
        groups[title] = sorted(found, key=lambda entry: inspect.getsourcelines(entry.value)[1])
    if left:
        raise LookupError(f"add {', '.join(left)} to SECTIONS in tools/generate_reference.py")
    return groups


def _primitives(listed: list[Entry]) -> Iterator[str]:
    yield "Each is followed by its parameters. [Writing a backend](../backends.md) describes them."
    for title, composite in (("With no decomposition", False), ("Composites", True)):
        names = [
            # An option with a default belongs to the shared rule, and no call passes it.
            re.sub(r"\(\)|\*, |, \w+=\w+", "", f"`{entry.name}{entry.parameters}`")
            for entry in listed
            if (entry.value.decomposition is not None) is composite
        ]
        yield f"- {title}: {', '.join(names)}."


def pages() -> dict[Path, str]:
    """The text of each file."""
    sections, found = (
        _top_level(),
        {"tensor": _Page("Tensor methods"), "tenferro": _Page("tenferro")},
    )
    classes = sections.pop("Tensor methods")
    _add_all(found["tensor"], classes, 2)
    _add_tensor_methods(found["tensor"], classes[0])
    for title, listed in sections.items():
        found["tenferro"].parts.append(f"## {title}")
        _add_all(found["tenferro"], listed, 3)
    rows = [
        "| [Tensor methods](reference/tensor.md) | The ops of `TypedTensor`, by family |",
        f"| [tenferro](reference/tenferro.md) | {', '.join(sections).capitalize()} |",
    ]
    for module in MODULES[1:]:
        name, doc = module.rpartition(".")[2], importlib.import_module(module).__doc__ or ""
        page = found[name] = _Page(module)
        page.parts += _described(doc.strip())
        listed = sorted(entries(module), key=lambda entry: isinstance(entry.value, type))
        if name == "primitives":
            page.parts += _primitives(listed)
        else:
            _add_all(page, listed, 2)
        if name == "array_api":
            for extension in extensions():
                page.parts += [f"## `xp.{extension.name}`", _prose(extension.doc)]
                for member in members(extension):
                    page.add(member, 3)
        rows.append(
            f"| [{module}](reference/{name}.md) | {_prose(doc.splitlines()[0]).rstrip('.')} |"
        )
    table = "\n".join(["| Page | Holds |", "|---|---|", *rows])
    texts = {DOCS / "reference" / f"{name}.md": page.text() for name, page in found.items()}
    return texts | {DOCS / "reference.md": f"# Reference\n\n{NOTICE}\n\n{OPENING}\n\n{table}\n"}


def main() -> None:
    """Replace the files."""
    (DOCS / "reference").mkdir(exist_ok=True)
    for file, text in pages().items():
        file.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
