"""Symmetric tensors give on CUDA what they give with NumPy's kernels."""

import numpy as np
import pytest

import tenferro as tn
from tenferro import ad, factorize
from tenferro import symmetric as sym
from tests.cuda.stand_in import State

NUMPY = tn.CpuBackend(kernels="numpy")
GROUP = sym.fermionic(sym.U1) * sym.Z(2)
SITE = sym.Leg(GROUP, {(0, 0): 1, (1, 1): 1, (1, 0): 1})
BOND = sym.Leg(GROUP, {(0, 0): 3, (1, 1): 2, (1, 0): 4, (2, 1): 1, (-1, 0): 2})


def operands(dtype):
    with NUMPY.session() as s:
        keys = tn.random.split(tn.random.key(0), 2)
        return [sym.normal(key, (BOND, SITE, BOND.dual), dtype, s) for key in keys]


def joined(a, b, s):
    return tn.einsum("aib,bjc->jcai", [a, b], s)


def traced(a, b, s):
    return tn.einsum("aib,bja,ckd->ijdkc", [a, b, a.conj(s)], s).fuse((3, 0), s)


def truncated(a, b, s):
    u, values, vh = factorize.svd("jcai->aix,xjc", joined(a, b, s), s, max_rank=7)[:3]
    return tn.einsum("aix,xy,yjc->aijc", [u, values.cast(a.dtype, s), vh], s)


def orthogonal(a, b, s):
    q, _ = factorize.qr("aib->aix,xb", a, s)
    return tn.einsum("aix,bjx->aibj", [q, q.conj(s)], s)


def spectrum(a, b, s):
    return factorize.eigh("aibj->aix,xbj", tn.einsum("aix,bjx->aibj", [a, b.conj(s)], s), s)[0]


def gradient_of(f):
    def loss(a, b, s):
        return f(a, b, s).data.sin(s).norm(None, s)

    return ad.grad(loss)


FUNCTIONS = {
    "einsum": lambda: joined,
    "trace": lambda: lambda a, b, s: tn.einsum("aia->i", [a], s),
    "outer product and fusion": lambda: traced,
    "truncated svd": lambda: truncated,
    "qr": lambda: orthogonal,
    "eigh": lambda: spectrum,
    "grad of svd": lambda: gradient_of(truncated),
    "compiled grad": lambda: tn.compile(gradient_of(traced)),
}


@pytest.mark.parametrize("dtype", [tn.float64, tn.complex128])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_same_values_as_numpy(backend, name, dtype):
    function = FUNCTIONS[name]()
    with NUMPY.session() as s:
        expected = function(*operands(dtype), s).to_dense(s).to_numpy()
    with backend.session() as s:
        y = function(*s.upload(operands(dtype)), s)
        assert y.device == s.device and expected.any()
        actual = s.download(y.to_dense(s)).to_numpy()
    np.testing.assert_allclose(actual, expected, atol=1e-11 * abs(expected).max())


def test_a_warm_contraction_is_a_few_launches_and_no_wait(stand_in_backend):
    with stand_in_backend.session() as s:
        a, b = s.upload(operands(tn.float64))
        joined(a, b, s)
        launches, waits = State.launches, State.waits
        joined(a, b, s)
        # The product, and at most a copy of each operand and of the result.
        assert 1 <= State.launches - launches <= 4
        assert State.waits == waits
