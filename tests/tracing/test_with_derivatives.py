"""`vmap` and `make_program` inside and outside the transforms of `tenferro.ad`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tenferro as tn
from tenferro import TypedTensor, ad
from tenferro.conformance._layouts import arrays_of
from tenferro.conformance._records import RECORDS
from tenferro.conformance._transforms import function_of

from .record_calls import READS_VALUES, samples_of, tensors_of

RNG = np.random.default_rng(0)
W, X = (TypedTensor.from_numpy(RNG.normal(size=shape)) for shape in ((4, 3), (3, 5)))
SMOOTH = [
    record
    for record in RECORDS
    if record.differentiable and tn.float64 in record.dtypes and record.name not in READS_VALUES
]


def loss(w, x, s):
    return w.batch_matmul(x, s).logsumexp(0, s)


def slopes_by_example():
    powers = np.exp(W.to_numpy() @ X.to_numpy())
    return (powers / powers.sum(0))[:, None] * X.to_numpy()


def summed(f):
    return lambda *arguments: f(*arguments).reduce_sum(None, arguments[-1])


@pytest.mark.parametrize("recorded", [False, True])
def test_gradients_in_either_order(recorded, s):
    f = tn.make_program(loss, W, X.take(0, 1, s)) if recorded else loss
    inside, outside = tn.vmap(ad.grad(f), (None, -1)), ad.grad(summed(tn.vmap(f, (None, -1))))
    if recorded:
        inside, outside = tn.make_program(inside, W, X), tn.make_program(outside, W, X)
    assert_allclose(inside(W, X, s).to_numpy(), slopes_by_example())
    assert_allclose(outside(W, X, s).to_numpy(), slopes_by_example().sum(-1))


def test_four_transforms_deep(s):
    curvature = tn.vmap(ad.grad(summed(tn.vmap(ad.grad(lambda x, s: x.sin(s))))))
    assert_allclose(curvature(X, s).to_numpy(), -np.sin(X.to_numpy()))


def test_a_captured_tensor_and_a_stopped_one(s):
    def f(w, s):
        return tn.vmap(lambda x, s: loss(w, x, s).add(loss(w, x, s).stop_gradient(s), s))(X, s)

    assert_allclose(ad.grad(summed(f))(W, s).to_numpy(), slopes_by_example().sum(-1))


def test_backward_composites_stay_whole():
    def f(x, s):
        return x.layer_norm(0, None, None, 1e-5, s).softmax(0, s).take(0, 0, s)

    applied = {call.primitive.name for call in tn.make_program(tn.vmap(ad.grad(f)), X).calls}
    assert {"layer_norm", "softmax"} <= applied and not {"exp", "rsqrt", "reduce_sum"} & applied


@pytest.mark.parametrize("record", SMOOTH, ids=lambda record: record.name)
def test_every_derivative_rule_can_be_batched(record):
    s = tn.CpuBackend(kernels="numpy").session()
    sample = samples_of(record, tn.float64, (3, 2, 3))[0]
    arrays, function = arrays_of(sample), function_of(record, sample)
    moving = [at for at, array in enumerate(arrays) if array.dtype == np.float64]

    def energy(values, s):
        given = dict(enumerate(tensors_of(arrays))) | dict(zip(moving, values, strict=True))
        return (
            function(*given.values(), s)[0]
            .cast(tn.complex128, s)
            .sin(s)
            .real(s)
            .reduce_sum(None, s)
        )

    examples = [tensors_of(change(arrays[at]) for at in moving) for change in (np.array, np.flip)]
    batch = [tn.stack(values, -1, s) for values in zip(*examples, strict=True)]
    loop = zip(*(ad.grad(energy)(values, s) for values in examples), strict=True)
    both = tn.vmap(ad.grad(energy))(batch, s), ad.grad(summed(tn.vmap(energy)))(batch, s)
    for expected, *found in zip(loop, *both, strict=True):
        for actual in found:
            assert_allclose(actual.to_numpy(), tn.stack(expected, -1, s).to_numpy(), 1e-9, 1e-12)
