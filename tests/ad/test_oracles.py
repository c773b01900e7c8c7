"""JVPs, VJPs and HVPs that PyTorch computed, from tensor-ad-oracles."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest

import tenferro as tn
from tenferro import ad

from .helpers import assert_close, tensor

DATA = Path(__file__).parents[3] / "shared" / "data" / "derivatives.jsonl.gz"
LINEAR_ALGEBRA = {
    *("cholesky", "det", "eig", "eigh", "eigvals", "eigvalsh", "inv", "lu", "pinv", "qr"),
    *("slogdet", "solve", "svd", "svdvals"),
}
REDUCTIONS = {"amax": "max", "amin": "min", "mean": "mean", "prod": "prod", "sum": "sum"}
RENAMED = {"div_no_rounding_mode": "div", "nn_functional_silu": "silu"}


def read(entries):
    """Named tensors, from row-major lists."""
    found = {}
    for name, entry in entries.items():
        values = np.array(entry["data"], float)
        values = values.reshape(-1).view(complex) if "complex" in entry["dtype"] else values
        found[name] = tensor(values.reshape(entry["shape"]))
    return found


def function_of(case):
    op, options = case["op"], case.get("op_kwargs", {})

    def f(inputs, s):
        a, *others = inputs.values()
        if op in REDUCTIONS:
            axes = options.get("dim", case.get("op_args")) if a.ndim else None
            reduce = getattr(a, f"reduce_{REDUCTIONS[op]}")
            return reduce(axes, s, keepdims=options.get("keepdim", False))
        if op in ("complex", "polar"):
            return getattr(tn, op)(a, *others, s)
        scaled = [b.mul(options["alpha"], s) if "alpha" in options else b for b in others]
        return getattr(a, RENAMED.get(op, op))(*scaled, s)

    return f


@pytest.mark.skipif(not DATA.exists(), reason=f"the published cases are not at {DATA}")
def test_published_derivatives(s):
    with gzip.open(DATA, "rt") as lines:
        cases = [case for case in map(json.loads, lines) if case["op"] not in LINEAR_ALGEBRA]
    assert len(cases) > 200
    for case in cases:
        f, x, direction = function_of(case), read(case["inputs"]), read(case["direction"])
        cotangent = read(case["cotangent"])["value"]

        def loss(x, s, f=f, cotangent=cotangent):
            return cotangent.conj(s).mul(f(x, s), s).real(s).reduce_sum(None, s)

        found = {
            "jvp": {"value": ad.jvp(f, x, direction, s)[1]},
            "vjp": ad.vjp(f, x, s)[1](cotangent, s),
            "hvp": ad.hvp(loss, x, direction, s),
        }
        for kind, ours in found.items():
            for name, expected in read(case.get(kind, {})).items():
                try:
                    assert_close(ours[name], expected, 1e-11)
                except AssertionError as error:
                    error.add_note(f"the {kind} of {case['case_id']}, at {name}")
                    raise
