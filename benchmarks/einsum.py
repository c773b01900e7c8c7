"""Instances of the Einsum Benchmark (benchmark.einsum.org), with every library on the given path.

They are JSON files of `equation`, `shapes` and `path`, as tensor4all/tenferro-benchmark (MIT)
exports them. NumPy and PyTorch may leave their result transposed; ours is compact.
"""

import json
import math
import re

import jax.numpy as jnp
import numpy as np
import opt_einsum

import tenferro as tn

from .report import duration, print_header, print_row
from .rows import Row, run_rows, start_compilers
from .timing import OURS

_MATRIX_PRODUCT = re.compile(r"(.?)(.)(.),\1\3(.)->\1\2\4")


def _inputs(terms, output, shapes):
    """Positive numbers whose mean makes each sum near 1, so that nothing overflows or cancels."""
    rng, seen, arrays = np.random.default_rng(0), set(output), []
    for term, shape in zip(terms, shapes, strict=True):
        summed = math.prod(n for label, n in zip(term, shape, strict=True) if label not in seen)
        seen.update(term)
        arrays.append(rng.uniform(0.5, 1.5, shape) / summed)
    return arrays


def _numpy(equation, expression):
    """The quickest way that NumPy has: opt_einsum reaches BLAS only without batch labels."""
    if _MATRIX_PRODUCT.fullmatch(equation):
        return np.matmul
    if all(blas for *_, blas in expression.contraction_list):
        return expression
    steps = [
        (places, opt_einsum.parser.convert_to_valid_einsum_chars(step))
        for places, _, step, *_ in expression.contraction_list
    ]

    def contract(*arrays):
        arrays = list(arrays)
        for places, step in steps:
            arrays.append(np.einsum(step, *map(arrays.pop, places), optimize=True))
        return arrays[0]

    return contract


def instance_row(file):
    instance = json.loads(file.read_text(encoding="utf-8"))
    equation, shapes = instance["equation"], instance["shapes"]
    path = [tuple(pair) for pair in instance["path"]]
    left, output = equation.split("->")
    terms = left.split(",")
    reversed_equation = f"{','.join(term[::-1] for term in terms)}->{output[::-1]}"
    expression = opt_einsum.contract_expression(equation, *map(tuple, shapes), optimize=path)
    return Row(
        file.stem,
        lambda: _inputs(terms, output, shapes),
        lambda *arguments: tn.einsum(reversed_equation, arguments[:-1], arguments[-1], path=path),
        _numpy(equation, expression),
        lambda *tensors: expression(*tensors, backend="torch"),
        lambda *arrays: jnp.einsum(equation, *arrays, optimize=path),
    )


def run(options):
    files = sorted(options.data.glob("*.json"))
    if not files:
        print(f"\nEinsum: skipped, since {options.data} has no instances; see --data.")
        return
    start_compilers(options.backend.session())
    rows = (instance_row(file) for file in files if options.only in file.stem)
    results = run_rows("Einsum", rows, options)
    if results:
        print_header("Einsum, first call with planning", "Case", OURS, "jax.jit", "Ratio")
    for result in results:
        ours, theirs = result.first_call, result.peer_first_calls["jax.jit"]
        print_row(result.name, duration(ours), duration(theirs), f"{ours / theirs:.2f}")
