"""The test vectors of openxla/stablehlo, replayed step by step."""

import base64
import functools
import gzip
import json
from pathlib import Path

import numpy as np
import pytest

import tenferro as tn

VECTORS = Path(__file__).resolve().parents[3] / "shared" / "data" / "stablehlo.jsonl.gz"
REDUCTIONS = {"add": "reduce_sum", "mul": "reduce_prod", "max": "reduce_max", "min": "reduce_min"}


@functools.cache
def vectors():
    with gzip.open(VECTORS, "rt") as lines:
        return [json.loads(line) for line in lines]


def dtype_named(name):
    return getattr(tn, "bool_" if name == "bool" else name)


def decoded(record):
    data = base64.b64decode(record["row_major"])
    return np.frombuffer(data, dtype_named(record["dtype"]).numpy).reshape(record["shape"])


def run_step(step, operands, s):
    x, *others = operands
    params = dict(step["params"])
    match step["op"]:
        case "broadcast_in_dim":
            return x.broadcast_in_dim(step["shape"], params["dims"], s)
        case "reshape_row_major":
            return x.reshape(step["shape"], s, order="C")
        case "cast":
            return x.cast(dtype_named(step["dtype"]), s)
        case "compare":
            return x.compare(*others, tn.CompareDir[params["direction"]], s)
        case "complex":
            return tn.complex(*operands, s)
        case "concatenate":
            return tn.concatenate(operands, params["axis"], s)
        case "reduce":
            return getattr(x, REDUCTIONS[params["combine"]])(params["axes"], s)
        case "slice":
            return x.slice(params["starts"], params["limits"], s, strides=params["strides"])
        case "pad":
            return x.pad(*others, params["low"], params["high"], s, interior=params["interior"])
        case "dynamic_slice":
            return x.dynamic_slice(others, params["sizes"], s)
        case "dynamic_update_slice":
            return x.dynamic_update_slice(others[0], others[1:], s)
        case "gather":
            return x.gather(*others, tn.GatherConfig(**params), s)
        case "scatter":
            combine = params.pop("combine")
            return x.scatter(*others, tn.ScatterConfig(**params), s, combine=combine)
        case "dot_general":
            batch = len(params["lhs_batch_dims"])
            product = x.dot_general(*others, tn.DotGeneralConfig(**params), s)
            return product.moveaxis(range(-batch, 0), range(batch), s)
        case name:
            return getattr(x, name)(*others, *params.values(), s)


def check(vector, s):
    values = {name: tn.TypedTensor.from_numpy(decoded(x)) for name, x in vector["inputs"].items()}
    for step in vector["steps"]:
        result = run_step(step, [values[name] for name in step["args"]], s)
        assert (result.shape, result.dtype) == (tuple(step["shape"]), dtype_named(step["dtype"]))
        values[step["result"]] = result
    found, expected = values[vector["output"]].to_numpy(), decoded(vector["expected"])
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    if found.dtype == tn.bfloat16.numpy:
        found, expected = found.astype(np.float32), expected.astype(np.float32)
    if tolerance := vector["tolerance"]:
        np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)
    else:
        np.testing.assert_array_equal(found, expected)


@pytest.mark.skipif(not VECTORS.exists(), reason=f"the StableHLO vectors are not at {VECTORS}")
def test_every_vector(s):
    assert len(vectors()) == 923
    failures = {}
    for vector in vectors():
        try:
            check(vector, s)
        except (AssertionError, tn.TenferroError) as error:
            failures[vector["id"]] = " ".join(str(error).split())[:300]
    assert not failures, "\n".join(f"{name}: {why}" for name, why in failures.items())
