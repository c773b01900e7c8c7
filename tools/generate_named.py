"""Write the methods of `Named` and `Along` that are those of `TypedTensor` with labels kept."""

from __future__ import annotations

import ast
import copy
import inspect
import re
from collections.abc import Iterator
from pathlib import Path

from formatting import lay_out
from generate_eager import NOTICE
from tenferro import TypedTensor
from tenferro_typed import tensor_base

TARGET = Path(__file__).resolve().parents[1] / "tenferro" / "named"
# The families whose methods are elementwise, or else run along the axes that they are given.
FAMILIES = "activations arithmetic complex_parts conversion logic math normalization ordering "
FAMILIES += "reductions"
ALSO = ("masked_fill", "reverse")
# These take axes by position, change the shape, or give something other than one tensor.
LEFT_OUT = ("adjoint", "bitcast", "nonfinite_report", "topk", "cov", "corrcoef")
# Operands that have the picked axis alone. Any other is broadcast.
VECTORS = ("weight", "bias")
HOMES = {
    "typing": "TYPE_CHECKING Any Generic overload",
    "tenferro_typed.dtypes": "Complex Floating Inexact Integer MadeOf Number Real Scalar bool_ "
    "complex64 complex128 float32 float64 int64",
    "tenferro_typed.ops.logic": "CompareDir",
    "tenferro_typed.session": "BackendSession",
    "tenferro_typed.tensor_base": "T U",
    "._base": "Of Picked Within",
    "._labels": "A X",
}
_TENSOR = re.compile(r"(?:TypedTensor|TensorBase)\[((?:[^][]|\[\w+\])+)\]|\b(\w*Tensor|Self)\b")


def retyped(annotation: ast.expr, template: str) -> ast.expr:
    """An annotation with `template`, given the dtype, in the place of each tensor."""

    def tensor(found: re.Match[str]) -> str:
        return template.format(found[1] or ("Any" if found[2] == "Tensor" else "T"))

    return ast.parse(_TENSOR.sub(tensor, ast.unparse(annotation)), mode="eval").body


def dtype_bound(receiver: ast.arg) -> str:
    """The dtypes that `self` may have."""
    text = ast.unparse(receiver.annotation) if receiver.annotation else "AnyTensor"
    if text != "Any" and hasattr(tensor_base, text):
        text = re.sub(r"\w+\.", "", str(getattr(tensor_base, text).__bound__))
    return text.removeprefix("TensorBase[").removesuffix("]") if text != "Any" else text


def axis_parameter(method: ast.FunctionDef) -> str | None:
    """What a method calls the axes that it runs along."""
    return next((p.arg for p in method.args.args if p.arg in ("axis", "axes")), None)


def forwarder(method: ast.FunctionDef) -> str:
    """The source of one method, or of one overload."""
    assert method.returns is not None
    name, along = method.name.removeprefix("reduce_"), axis_parameter(method)
    arguments = copy.deepcopy(method.args)
    options = dict(zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True))
    arguments.kwonlyargs = [p for p in options if p.arg != "keepdims"]
    arguments.kw_defaults = [options[p] for p in arguments.kwonlyargs]
    reduces = len(arguments.kwonlyargs) < len(options)
    whole = "A | X" if along else "X"
    receiver, *positional = arguments.args
    view = "Picked" if along else "Of"
    bound = dtype_bound(receiver)
    receiver.annotation = ast.parse(f"{view}[{bound}]", mode="eval").body
    handed = []
    for p in positional:
        assert p.annotation is not None
        if p.arg == along:
            handed.append("self._at" if along == "axes" else f"self._axis({name!r})")
        elif p.arg in VECTORS:
            p.annotation = retyped(p.annotation, "Named[{}, A]")
            handed.append(f"self._vector({name!r}, {p.arg})")
        elif _TENSOR.search(ast.unparse(p.annotation)):
            # An implementation must take all that its overloads do, and `Within` is invariant.
            dtype = "Any" if bound == "Any" else "{}"
            p.annotation = retyped(p.annotation, f"Within[{dtype}, {whole}]")
            handed.append(f"self._operand({name!r}, {p.arg}, session)")
        else:
            handed.append(p.arg)
    arguments.args = [p for p in arguments.args if p.arg != along]
    result = ast.unparse(retyped(method.returns, f"Named[{{}}, {'X' if reduces else whole}]"))
    head = f"def {name}({ast.unparse(arguments)}) -> {result}:"
    if any(ast.unparse(decorator) == "overload" for decorator in method.decorator_list):
        return f"    @overload\n    {head} ...\n"
    handed += [f"{p.arg}={p.arg}" for p in arguments.kwonlyargs]
    value = f"self._tensor.{method.name}({', '.join(handed)})"
    if along:
        value = f"labelled({value}, self.{'_rest' if reduces else '_labels'})"
    elif result != "bool":
        value = f"self._like({value})"
    doc = f"`TypedTensor.{method.name}`{' along the picked axes' if along else ''}."
    return f'    {head}\n        """{doc}"""\n        return {value}\n\n'


def methods() -> Iterator[ast.FunctionDef]:
    """Each definition to forward, overloads included."""
    for family in TypedTensor.__bases__:
        if ".ops." in family.__module__:
            whole = family.__module__.rpartition(".")[2] in FAMILIES.split()
            (original,) = ast.parse(inspect.getsource(family)).body
            for method in ast.iter_child_nodes(original):
                name = method.name if isinstance(method, ast.FunctionDef) else "_"
                if name in ALSO or (whole and not name.startswith("_") and name not in LEFT_OUT):
                    yield method


def module(summary: str, header: str, along: bool, imports: str) -> str:
    """The source of one class."""
    body = f'class {header}:\n    """{summary}"""\n\n    __slots__ = ()\n\n'
    body += "".join(forwarder(m) for m in methods() if bool(axis_parameter(m)) is along)
    used = {n.id for n in ast.walk(ast.parse(imports + body)) if isinstance(n, ast.Name)}
    lines = [f'"""{summary}"""', "", NOTICE, '# mypy: disable-error-code="overload-overlap"', ""]
    lines += ["from __future__ import annotations", ""]
    for home, names in HOMES.items():
        if wanted := [name for name in names.split() if name in used]:
            lines += [f"from {home} import {', '.join(wanted)}"]
    return "\n".join([*lines, imports, "", body])


def sources() -> dict[str, str]:
    """The text of each file, before ruff lays it out."""
    return {
        "_elementwise.py": module(
            "The elementwise methods of `Named`.",
            "ElementwiseOps(Within[T, X], Generic[T, X])",
            False,
            "\nif TYPE_CHECKING:\n    from ._tensor import Named\n",
        ),
        "_reductions.py": module(
            "The reductions, scans, sorts and normalizations of `Along`.",
            "AlongOps(Picked[T], Generic[T, A, X])",
            True,
            "from ._tensor import Named, labelled\n",
        ),
    }


def main() -> None:
    """Replace the files."""
    for name, text in sources().items():
        (TARGET / name).write_text(text, encoding="utf-8")
        lay_out(TARGET / name)


if __name__ == "__main__":
    main()
