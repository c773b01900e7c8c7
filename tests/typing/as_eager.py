"""The cases for `TypedTensor`'s methods, rewritten so that they hold `EagerTensor` to the same."""

import ast

import tenferro as tn


def _has_an_eager_form(statement):
    """Whether a statement calls methods that both classes have, with a session to drop."""
    calls = [node.func for node in ast.walk(statement) if isinstance(node, ast.Call)]
    methods = [call for call in calls if isinstance(call, ast.Attribute)]
    return (
        isinstance(statement, ast.Expr)
        and any(isinstance(node, ast.Name) and node.id == "s" for node in ast.walk(statement))
        and all(hasattr(tn.EagerTensor, method.attr) for method in methods)
        # A report is for reading, so its indices stay plain tensors.
        and "nonfinite_report" not in ast.unparse(statement)
        and not any(ast.unparse(method.value) in ("tn", "s") for method in methods)
    )


def as_eager(source):
    tree = ast.parse(source)
    for function in tree.body:
        if isinstance(function, ast.FunctionDef):
            function.body = list(filter(_has_an_eager_form, function.body))
            function.returns = ast.Constant(None)
    tree.body = [node for node in tree.body if getattr(node, "body", True)]
    for call in ast.walk(tree):
        if isinstance(call, ast.Call):
            call.args = [argument for argument in call.args if ast.unparse(argument) != "s"]
    options = "# mypy: disallow-any-expr\n" if "disallow-any-expr" in source else ""
    options += "# pyright: reportUnusedImport=false\n"
    return options + ast.unparse(tree).replace("TypedTensor", "EagerTensor") + "\n"
