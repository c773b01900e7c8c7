"""Running exported modules through jaxlib."""

import functools

import numpy as np
import pytest

import tenferro as tn

jax = pytest.importorskip("jax")


@functools.cache
def _context():
    from jax.interpreters.mlir import make_ir_context

    return make_ir_context()


def verify(text):
    """The parsed module. MLIR raises for one that breaks a rule of StableHLO."""
    from jaxlib.mlir import ir

    return ir.Module.parse(text, _context())


def run_text(text, arrays):
    from jax.extend.backend import get_backend
    from jaxlib.xla_client import CompileOptions

    client = get_backend("cpu")
    device = client.devices()[0]
    # Each module runs once, on small tensors, so the time is LLVM's.
    options = CompileOptions()
    options.env_option_overrides = [
        ("xla_backend_optimization_level", 0),
        ("xla_cpu_use_fusion_emitters", False),
    ]
    with jax.enable_x64(True):
        executable = client.compile_and_load(text, [device], options)
        results = executable.execute([jax.device_put(np.asarray(x), device) for x in arrays])
        return [np.asarray(result) for result in results]


def run_exported(function, *arrays):
    """The flat results of `function(*tensors, s)`, as XLA computes them."""
    program = tn.make_program(function, *map(tn.TypedTensor.from_numpy, arrays))
    results = run_text(program.to_stablehlo(), arrays)
    specs = [(spec.shape, spec.dtype.numpy) for spec in program.output_specs]
    assert [(result.shape, result.dtype) for result in results] == specs
    return results


def run_together(calls):
    """The results of each pair of a function and its arrays, from one module."""
    counts = []

    def whole(*arguments):
        tensors, results = iter(arguments), []
        for function, arrays in calls:
            results += (own := function(*(next(tensors) for _ in arrays), arguments[-1]))
            counts.append(len(own))
        return results

    flat = iter(run_exported(whole, *(x for _, arrays in calls for x in arrays)))
    return [[next(flat) for _ in range(count)] for count in counts]
