"""A consumer's function on our arrays, beside the same function on NumPy's."""

import numpy as np
from numpy.testing import assert_allclose

import tenferro as tn
from tenferro import TypedTensor, array_api

rng = np.random.default_rng(0)
POINT, OTHER, DIRECTION = rng.normal(size=(3, 4, 6))


def check(f, *, compiles=True):
    """`f(x, constant)` for its value, its gradient by central differences, and both compiled."""
    s = tn.CpuBackend(kernels="numpy").session()
    xp = array_api.namespace(s)
    constant, x = xp.asarray(OTHER), TypedTensor.from_numpy(POINT)
    wanted, found = f(POINT, OTHER), f(xp.asarray(x), constant)
    assert type(found) is array_api.Array
    assert_allclose(found, wanted, 1e-10, 1e-12)
    ahead, behind = (np.sum(abs(f(POINT + h * DIRECTION, OTHER)) ** 2) for h in (1e-6, -1e-6))
    both = tn.ad.value_and_grad(array_api.lift(lambda x: xp.sum(abs(f(x, constant)) ** 2)))
    for g in (both, tn.compile(both))[: 1 + compiles]:
        value, gradient = g(x, s)
        assert_allclose(value, np.sum(abs(wanted) ** 2), 1e-10)
        assert_allclose(np.vdot(gradient, DIRECTION), (ahead - behind) / 2e-6, 1e-5)
