"""Contractions, with every library on the same path: our generated networks, and those of `--data`.

That folder holds JSON files of `equation`, `shapes` and `path`, as tensor4all/tenferro-benchmark
(MIT) exports the Einsum Benchmark (benchmark.einsum.org). NumPy and PyTorch may leave their result
transposed; ours is compact.
"""

import json
import math
import re

import jax.numpy as jnp
import numpy as np
import opt_einsum

import tenferro as tn

from .networks import NETWORKS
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


def _row(name, equation, shapes, path):
    path = [tuple(pair) for pair in path]
    left, output = equation.split("->")
    terms = left.split(",")
    reversed_equation = f"{','.join(term[::-1] for term in terms)}->{output[::-1]}"
    expression = opt_einsum.contract_expression(equation, *map(tuple, shapes), optimize=path)
    return Row(
        name,
        lambda: _inputs(terms, output, shapes),
        lambda *arguments: tn.einsum(reversed_equation, arguments[:-1], arguments[-1], path=path),
        _numpy(equation, expression),
        lambda *tensors: expression(*tensors, backend="torch"),
        lambda *arrays: jnp.einsum(equation, *arrays, optimize=path),
    )


def _print_first_calls(results):
    print_header("Einsum, first call with planning", "Case", OURS, "jax.jit", "Ratio")
    for result in results:
        ours, theirs = result.first_call, result.peer_first_calls["jax.jit"]
        print_row(result.name, duration(ours), duration(theirs), f"{ours / theirs:.2f}")


def run(options):
    start_compilers(options.backend.session())
    tables = {"Einsum, generated networks": NETWORKS}
    if options.data:
        files = sorted(options.data.glob("*.json"))
        if not files:
            raise SystemExit(f"--data: {options.data} holds no .json files")
        tables["Einsum Benchmark"] = {file.stem: json.loads(file.read_bytes()) for file in files}
    results = []
    for title, instances in tables.items():
        rows = (
            _row(name, each["equation"], each["shapes"], each["path"])
            for name, each in instances.items()
            if options.only in name
        )
        results += run_rows(title, rows, options)
    if results:
        _print_first_calls(results)
