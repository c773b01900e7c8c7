"""What a session promises, whatever the op."""

import numpy as np
import pytest

import tenferro as tn
from tenferro import TypedTensor, primitives
from tenferro_typed import kernel_session as plans
from tenferro_typed.control_kernels import CONTROL_KERNELS

X = TypedTensor.from_list([1, 2], tn.float64)


@pytest.mark.parametrize(
    ("primitive", "operands", "params"),
    [
        ("add", [X, X], {}),
        (primitives.add, [X], {}),
        (primitives.exp, [X, X], {}),
        (primitives.add, [X, 1.0], {}),
        (primitives.reduce_sum, [X], {}),
        (primitives.reduce_sum, [X], {"axes": [0]}),
        (primitives.reduce_sum, [X], {"axes": (0,), "keepdims": True}),
    ],
)
def test_apply_refuses_a_malformed_call(primitive, operands, params, s):
    with pytest.raises(tn.InvalidArgumentError):
        s.apply(primitive, *operands, **params)
    assert X.add(X, s).to_list() == [2, 4]


def test_a_primitive_never_broadcasts_even_after_an_op_did(s):
    one = TypedTensor.scalar(1, tn.float64)
    assert X.add(one, s).to_list() == [2, 3]
    with pytest.raises(tn.ShapeMismatchError):
        s.apply(primitives.add, X, one)


def test_tensors_outlive_their_session(backend):
    with backend.session() as s:
        y = X.neg(s)
    assert y.to_list() == [-1, -2]
    for op in ("upload", "download", "item"):
        with pytest.raises(tn.SessionError, match=f"^{op}: the session is closed"):
            getattr(s, op)(y)


def test_cached_plans_are_bounded(monkeypatch):
    monkeypatch.setattr(plans, "_MAX_PLANS", 8)
    backend = tn.CpuBackend(kernels="numpy")
    with backend.session() as s:
        assert [tn.ones((n,), tn.int8, s).size for n in range(30)] == list(range(30))
    assert len(backend._plans) <= 8


def test_a_failing_or_missing_kernel_is_a_typed_error():
    class Partial(tn.Backend):
        def kernel(self, call):
            return {primitives.neg: np.negative, primitives.exp: lambda x: 1 / 0}.get(
                call.primitive
            )

    with Partial().session() as s:
        for _ in range(2):
            with pytest.raises(tn.BackendError, match=r"^exp: ") as raised:
                X.exp(s)
            assert isinstance(raised.value.__cause__, ZeroDivisionError)
        with pytest.raises(tn.UnsupportedError, match=r"^sin: Partial has no kernel"):
            X.sin(s)
        assert X.neg(s).stop_gradient(s).to_list() == [-1, -2]


def test_every_built_in_primitive_is_public():
    from tenferro_typed import primitives as package

    modules = [module for module in vars(package).values() if isinstance(module, type(package))]
    found = {p for module in modules for p in vars(module).values() if isinstance(p, tn.Primitive)}
    listed = {getattr(primitives, name) for name in primitives.__all__}
    private = {p for p in found if p.name in package.PRIVATE}
    needing = [p for p in private if not (p.decomposition or p in CONTROL_KERNELS)]
    assert not needing, "a backend cannot know that it needs a kernel"
    assert found - private == listed, "run python tools/generate.py"


def test_reused_scalars_keep_their_sign_and_dtype(s):
    signs = [np.signbit(X.mul(zero, s).get(0)) for zero in (0, -0.0, 0.0, -0.0)]
    assert signs == [False, True, False, True]
    assert X.add(300, s).to_list() == [301, 302]
    with pytest.raises(tn.IntegerOverflowError):
        X.cast(tn.int8, s).add(300, s)
