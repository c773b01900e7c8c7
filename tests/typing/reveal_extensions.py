"""The exact static types of host calls, registered kernels and limits."""

from typing import assert_type

import numpy as np

import tenferro as tn


def make(call: tn.Call) -> tn.Kernel:
    return np.exp


def extensions(x: tn.TypedTensor[tn.float32], s: tn.BackendSession) -> None:
    shape: tn.Shape = x.shape
    dtype: tn.DType = x.dtype
    specs = x.spec, tn.TensorSpec(shape, dtype)
    assert_type(tn.host_call(np.sin, x.spec, [x], s), tn.Tensor)
    assert_type(tn.host_call(np.modf, specs, (x,), s, vectorized=True), tuple[tn.Tensor, ...])
    tn.CpuBackend.register_kernel(tn.primitives.exp, make)
    assert_type(tn.finfo(x.dtype).eps, float)
    assert_type(tn.iinfo(tn.int8).max, int)
    assert_type(tn.__version__, str)
    assert_type(tn.profile(s).report(), str)
    assert_type(tn.preparation_time().compiling, float)
