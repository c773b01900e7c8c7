"""Every tenferro name in the tables of docs/porting.md exists, and every call fits its op."""

import ast
import inspect
import re
from pathlib import Path

import pytest

import tenferro as tn
from tenferro import ad

GUIDE = Path(__file__).resolve().parents[2] / "docs" / "porting.md"
TENSOR = tn.TypedTensor.scalar(0, tn.float32)
BACKEND = tn.CpuBackend()
ROOTS = {
    "tn": tn,
    "TypedTensor": tn.TypedTensor,
    "x": TENSOR,
    "e": tn.EagerTensor(TENSOR, BACKEND.session()),
    "ad": ad,
    "sym": tn.symmetric,
    "leg": (LEG := tn.symmetric.Leg(tn.symmetric.U1, {0: 1})),
    "t": tn.symmetric.eye(LEG, tn.float32, BACKEND.session()),
    "backend": BACKEND,
    "s": BACKEND.session(),
}


def spans_in_our_columns():
    for table in re.findall(r"(?:^\|.*\n)+", GUIDE.read_text(encoding="utf-8"), re.MULTILINE):
        heading, _, *rows = (
            [cell.strip() for cell in row.split("|")] for row in table.splitlines()
        )
        column = heading.index("tenferro" if "tenferro" in heading else "Instead")
        for row in rows:
            assert len(row) == len(heading), row
            yield from re.findall(r"`([^`]+)`", row[column])


def resolve(node):
    """What an expression names. A bare name is a tensor's, and a call gives a tensor."""
    match node:
        case ast.Name(name):
            return ROOTS[name] if name in ROOTS else getattr(TENSOR, name)
        case ast.Attribute(owner, name):
            return getattr(resolve(owner), name)
        case ast.Subscript(owner) | ast.BinOp(owner) | ast.Compare(owner):
            return resolve(owner)
        case ast.Call(function, arguments, keywords):
            signature = inspect.signature(resolve(function))
            bound = signature.bind(*arguments, **{option.arg: None for option in keywords})
            if "session" in bound.arguments:
                assert ast.unparse(bound.arguments["session"]) == "s"
            return ROOTS["e"] if ast.unparse(function).startswith("e.") else TENSOR
    raise AssertionError(f"not a name or a call: {ast.unparse(node)}")


def test_every_name_exists():
    spans = set(spans_in_our_columns())
    assert len(spans) > 150
    for span in spans:
        try:
            resolve(ast.parse(span, mode="eval").body)
        except (AttributeError, TypeError) as error:
            pytest.fail(f"{span}: {error}")
