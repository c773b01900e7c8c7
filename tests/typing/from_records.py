"""A case for each op and dtype in the records, asserting the type that the op gives when run."""

import tenferro as tn
from conformance.valid_calls import OPS, function_of, valid_call

DTYPES = (tn.bool_, tn.int32, tn.bfloat16, tn.float32, tn.float64, tn.complex64, tn.complex128)
OPENING = """# mypy: disallow-any-expr
from typing import assert_type
import tenferro as tn
from tenferro import TypedTensor
"""


def _type_of(value):
    if isinstance(value, tn.TypedTensor):
        return f"TypedTensor[tn.{value.dtype.__name__}]"
    if type(value) is tuple:
        (element,) = set(map(_type_of, value))
        return f"tuple[{element}, ...]"
    name = type(value).__name__
    if type(value).__module__ == "builtins":
        return name
    return "tn.random.Key" if isinstance(value, tn.random.Key) else f"tn.{name}"


def _spelled(value, parameters):
    """An argument as source: a literal, or else a parameter of its type, added to `parameters`."""
    if type(value) in (list, tuple):
        entries = "".join(f"{_spelled(entry, parameters)}, " for entry in value)
        return f"[{entries}]" if type(value) is list else f"({entries})"
    if isinstance(value, type):
        return f"tn.{value.__name__}"
    if type(value).__module__ == "builtins":
        return repr(value)
    return parameters.setdefault(_type_of(value), f"x{len(parameters)}")


def _assertions(op, dtype, parameters, s):
    arguments, options = valid_call(op, dtype)
    result = function_of(op)(*arguments, s, **options)
    words = [*(_spelled(argument, parameters) for argument in arguments), "s"]
    words += [f"{name}={_spelled(value, parameters)}" for name, value in options.items()]
    owner = words.pop(0) if hasattr(tn.TypedTensor, op) else "tn"
    call = f"{owner}.{op}({', '.join(words)})"
    fields = {f".{name}": getattr(result, name) for name in getattr(result, "_fields", ())}
    for field, value in (fields or {"": result}).items():
        yield f"    assert_type({call}{field}, {_type_of(value)})\n"


def source():
    """The text of a module, with a function for each op."""
    s, text = tn.CpuBackend(kernels="numpy").session(), OPENING
    for op, record in OPS.items():
        parameters = {"tn.BackendSession": "s"}
        dtypes = [dtype for dtype in DTYPES if dtype in record.dtypes]
        lines = [line for dtype in dtypes for line in _assertions(op, dtype, parameters, s)]
        listed = ", ".join(f"{name}: {kind}" for kind, name in parameters.items())
        text += f"def of_{op.replace('.', '_')}({listed}) -> None:\n{''.join(lines)}"
    return text
