"""Write tenferro/_eager/ops/: each method of `TypedTensor`, less its session, for `EagerTensor`."""

from __future__ import annotations

import ast
import copy
import inspect
import re
from pathlib import Path

from formatting import lay_out
from tenferro import TypedTensor

TARGET = Path(__file__).resolve().parents[1] / "tenferro" / "_eager" / "ops"
NOTICE = "# Written by tools/generate.py. Change the op itself, and run that again."
# Reads that need no session. The others differ for an EagerTensor, and are written by hand.
HOST_READS = ("host_data", "to_numpy", "to_list", "to_bytes", "get", "summary")
BOUNDS = ("Any", "Number", "Real", "Inexact", "Integer", "Float", "Complex", "Bits", "Ordered")
RENAMED = {
    **{f"{bound}Tensor": f"{bound}Eager" for bound in BOUNDS},
    "TypedTensor": "EagerTensor",
    "Tensor": "EagerTensor[Any]",
    "TensorBase": "EagerBase",
    "TopK": "EagerTopK",
    "Unique": "EagerUnique",
    "Indices": "EagerIndices",
    "Start": "EagerStart",
}
HOMES = {
    "collections.abc": "Sequence",
    "typing": "TYPE_CHECKING Any Literal Self overload",
    "numpy.typing": "NDArray",
    "tenferro_typed.dtypes": "Floating Inexact Integer MadeOf Number ReadAs Real Scalar StoredAs "
    "bool_ complex64 complex128 float32 float64 int64",
    "tenferro_typed.tensor_base": "TensorBase T U",
    "tenferro_typed.ops.conversion": "_Number",
    "tenferro_typed.ops.host": "_Nested _NumPy _Python",
    "tenferro_typed.ops.logic": "CompareDir NonfiniteReport",
    "tenferro_typed.ops.shape": "Order",
    "tenferro_typed.ops.windows": "GatherConfig ScatterConfig",
    "tenferro_typed.primitives.products": "DotGeneralConfig",
    "tenferro_typed.spec": "Axes",
    "tenferro_typed.values": "Array",
    "..base": "EagerBase EagerIndices EagerStart EagerTopK EagerUnique "
    + " ".join(f"{b}Eager" for b in BOUNDS),
}


def translated(annotation: ast.expr, *, plain_too: bool = False) -> str:
    """An annotation in terms of `EagerTensor`. Indices and masks may stay plain tensors."""
    text = ast.unparse(annotation)
    eager = re.sub(r"\w+", lambda name: RENAMED.get(name[0], name[0]), text)
    return " | ".join([eager, *re.findall(r"TensorBase\[\w+\]", text)]) if plain_too else eager


def passed(op: str, parameter: ast.arg) -> str:
    """The expression that hands a parameter on."""
    text = ast.unparse(parameter.annotation) if parameter.annotation else ""
    if re.search(r"Indices|Start", text):
        return f"self._indices({op!r}, {parameter.arg})"
    if re.search(r"Tensor|Self", text):
        return f"self._operand({op!r}, {parameter.arg})"
    return parameter.arg


def returned(call: str, annotation: str, self_type: str) -> str:
    """The expression that wraps what an op gives."""
    if annotation in ("Self", self_type) and annotation != "Any":
        return f"self._like({call})"
    if annotation.startswith("EagerTensor") or annotation == "Any":
        return f"self._wrap({call})"
    if annotation.startswith("tuple"):
        return f"tuple(map(self._like, {call}))"
    if annotation.startswith(("EagerTopK", "EagerUnique")):
        return f"{annotation.partition('[')[0]}._make(map(self._wrap, {call}))"
    return call


def forwarder(method: ast.FunctionDef, reads_host: bool) -> str:
    """The source of one method, or of one overload."""
    assert method.returns is not None
    first, *positional = method.args.args
    arguments = copy.deepcopy(method.args)
    arguments.args = [parameter for parameter in arguments.args if parameter.arg != "session"]
    for parameter in (*arguments.args, *arguments.kwonlyargs):
        if parameter.annotation is not None:
            text = translated(parameter.annotation, plain_too=parameter.arg != "self")
            parameter.annotation = ast.parse(text, mode="eval").body
    result = translated(method.returns)
    head = f"def {method.name}({ast.unparse(arguments)}) -> {result}:"
    if any(ast.unparse(decorator) == "overload" for decorator in method.decorator_list):
        # As in the original, the bound of a dtype's protocol cannot be spelt.
        note = "  # type: ignore[type-var]" if re.search(r"ReadAs|StoredAs", head) else ""
        return f"    @overload\n    {head} ...{note}"
    handed = ["self._tape" if p.arg == "session" else passed(method.name, p) for p in positional]
    handed += [f"{option.arg}={passed(method.name, option)}" for option in method.args.kwonlyargs]
    call = f"self.{'_plain()' if reads_host else '_tensor'}.{method.name}({', '.join(handed)})"
    value = call if reads_host else returned(call, result, translated(first.annotation or first))
    body = f"return {value}"
    if value == call or "self: Any" in head:
        body = f"result: {result} = {value}\n        return result"
    handed_on = [p for p in (*positional, *method.args.kwonlyargs) if p.arg != "session"]
    if others := [p.arg for p in handed_on if passed(method.name, p) != p.arg]:
        body = f"self = self._joined({method.name!r}, {', '.join(others)})\n        {body}"
    # An example passes a session, which these methods do not take.
    doc, *example = re.split(r"\n\n +>>>", ast.get_docstring(method, clean=False) or "")
    doc += "\n        " if example and "\n" in doc else ""
    return f'    {head}\n        """{doc}"""\n        {body}'


def family_source(family: type) -> str:
    """The module that forwards one family of methods."""
    (original,) = ast.parse(inspect.getsource(family)).body
    assert isinstance(original, ast.ClassDef)
    reads_host = family.__name__ == "HostAccess"
    methods = [
        forwarder(method, reads_host)
        for method in original.body
        if isinstance(method, ast.FunctionDef)
        and (method.name in HOST_READS if reads_host else not method.name.startswith("_"))
    ]
    summary = f"The methods of `{family.__name__}`, for `EagerTensor`."
    body = f"class Eager{family.__name__}(EagerBase[T]):\n"
    body += f'    """{summary}"""\n\n    __slots__ = ()\n\n'
    body += re.sub(r"(\.\.\.(?:  #.*)?)\n\n", r"\1\n", "\n\n".join(methods))
    used = {node.id for node in ast.walk(ast.parse(body)) if isinstance(node, ast.Name)}
    lines = [f'"""{summary}"""', "", NOTICE]
    if "MadeOf" in used:
        lines += ['# mypy: disable-error-code="overload-overlap"']
    lines += ["", "from __future__ import annotations", ""]
    if "np" in used:
        lines += ["import numpy as np"]
    if "EagerTensor" in used:
        used.add("TYPE_CHECKING")
    for home, names in HOMES.items():
        if wanted := [name for name in names.split() if name in used]:
            lines += [f"from {home} import {', '.join(wanted)}"]
    if "EagerTensor" in used:
        lines += ["", "if TYPE_CHECKING:", "    from ..tensor import EagerTensor"]
    return "\n".join([*lines, "", "", body, ""])


def sources() -> dict[str, str]:
    """The text of each file, before ruff lays it out."""
    families = [base for base in TypedTensor.__bases__ if ".ops." in base.__module__]
    files = {f"{f.__module__.rpartition('.')[2]}.py": family_source(f) for f in families}
    imports = [
        f"from .{n[:-3]} import Eager{f.__name__}" for n, f in zip(files, families, strict=True)
    ]
    bases = "".join(f"Eager{family.__name__}[T], " for family in families)
    files["__init__.py"] = "\n".join(
        [
            '"""Every op of `TypedTensor`, forwarded to the session of an `EagerTensor`."""',
            f"\n{NOTICE}\n",
            "from tenferro_typed.tensor_base import T\n",
            *imports,
            f"\n\nclass EagerOps({bases}):",
            '    """All the families together."""\n\n    __slots__ = ()\n',
        ]
    )
    return files


def main() -> None:
    """Replace the files."""
    for stale in TARGET.glob("*.py"):
        stale.unlink()
    for name, text in sources().items():
        (TARGET / name).write_text(text, encoding="utf-8")
    lay_out(TARGET)


if __name__ == "__main__":
    main()
