"""JVPs, VJPs and HVPs that PyTorch computed, from tensor-ad-oracles."""

import functools
import gzip
import json

import pytest

from ad.helpers import assert_close
from ad.test_oracles import DATA, LINEAR_ALGEBRA, read
from tenferro import CpuBackend, ad, linalg
from tenferro_typed.primitives.matrices import adjoint, span, times

pytestmark = pytest.mark.skipif(not DATA.exists(), reason=f"the published cases are not at {DATA}")


@functools.cache
def published():
    with gzip.open(DATA, "rt") as lines:
        return [case for case in map(json.loads, lines) if case["op"] in LINEAR_ALGEBRA]


def batch_last(x, batch, s):
    return x.transpose((*range(batch, x.ndim), *range(batch)), s)


def observed(case, a, b, s):
    op, options = case["op"], case.get("op_kwargs") or {}
    if op in ("eigh", "eigvalsh", "cholesky"):
        a = a.add(adjoint(a, s), s)
    if op == "svd":
        u, values, vh = linalg.svd(a, s, full=options["full_matrices"])
        u, vh = span(u, 1, 0, values.shape[0], s), span(vh, 0, 0, values.shape[0], s)
        return {"s": values, "u": u.abs(s), "vh": vh.abs(s), "uvh": times(u, vh, s)}
    if op in ("eig", "eigh"):
        values, vectors = getattr(linalg, op)(a, s)
        return {"values": values, "vectors": vectors.abs(s)}
    if op == "pinv":
        return {"value": linalg.pinv(a, s, rtol=options["rtol"])}
    result = getattr(linalg, op)(a, *b, s)
    if isinstance(result, tuple):
        return {f"output_{at}": x for at, x in enumerate(result)}
    return {"value": adjoint(result, s) if options.get("upper") else result}


@pytest.mark.parametrize("op", sorted(LINEAR_ALGEBRA))
def test_published_derivatives(op):
    s, cases = CpuBackend().session(), [case for case in published() if case["op"] == op]
    assert cases
    for case in cases:
        x, direction, cotangent = (read(case[key]) for key in ("inputs", "direction", "cotangent"))

        def f(x, s, case=case, cotangent=cotangent):
            batch = x["a"].ndim - 2
            a, *b = (batch_last(operand, batch, s) for operand in x.values())
            found = observed(case, a, b, s)
            return {key: batch_last(found[key], found[key].ndim - batch, s) for key in cotangent}

        def loss(x, s, f=f, cotangent=cotangent):
            terms = [cotangent[key].vdot(y, s).real(s) for key, y in f(x, s).items()]
            return functools.reduce(lambda total, term: total.add(term, s), terms)

        found = {
            "jvp": ad.jvp(f, x, direction, s)[1],
            "vjp": ad.vjp(f, x, s)[1](cotangent, s),
            "hvp": ad.hvp(loss, x, direction, s),
        }
        for kind, ours in found.items():
            for name, expected in read(case.get(kind) or {}).items():
                try:
                    assert_close(ours[name], expected, 1e-9)
                except AssertionError as error:
                    error.add_note(f"the {kind} of {case['case_id']}, at {name}")
                    raise
