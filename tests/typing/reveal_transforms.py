"""The exact static types of `vmap`, `make_program`, and of what only `EagerTensor` has."""

# mypy: disallow-any-expr

from typing import TypeVar, assert_type

import numpy as np
from numpy.typing import NDArray

import tenferro as tn
from tenferro import BackendSession, EagerTensor, TypedTensor, bool_, complex64, float32, int32

F = TypeVar("F", bound=tn.Floating)


def scores(
    x: dict[str, TypedTensor[float32]], k: int, s: BackendSession, *, largest: bool = True
) -> tuple[TypedTensor[float32], TypedTensor[tn.int64]]:
    return x["a"].topk(k, 0, s, largest=largest)


def unit(x: TypedTensor[F], s: BackendSession) -> TypedTensor[F]:
    return x.div(x.norm(None, s), s)


def transforms(x: TypedTensor[float32], primitive: tn.Primitive, s: BackendSession) -> None:
    both = tn.vmap(tn.vmap(scores, (0, None)))({"a": x}, 2, s, largest=False)
    assert_type(both, tuple[TypedTensor[float32], TypedTensor[tn.int64]])
    assert_type(tn.vmap(unit)(x, s), TypedTensor[float32])
    program = tn.make_program(scores, {"a": x}, 2)
    assert_type(program({"a": x}, 2, s)[0], TypedTensor[float32])
    assert_type(program.input_specs, tuple[tn.TensorSpec, ...])
    tn.register_batching(primitive)


def operators(x: EagerTensor[float32], i: EagerTensor[int32], z: EagerTensor[complex64]) -> None:
    assert_type(-(x + x) * 2 - 1 / x + x**2 @ x.T % 3 // x, EagerTensor[float32])
    assert_type(2 * i // 3 << 1 | ~i, EagerTensor[int32])
    assert_type(1j * z / z, EagerTensor[complex64])
    assert_type(abs(x), EagerTensor[float32])
    assert_type(z.__abs__(), EagerTensor[float32])
    assert_type((x < 0) & (i == i) | (z != 0), EagerTensor[bool_])
    assert_type(x[0, 1:, None, ..., i, [[0], [1]]][x > 0], EagerTensor[float32])
    assert_type(next(iter(x)), EagerTensor[float32])
    assert_type(EagerTensor.stack([x, EagerTensor.concatenate([x, x], 0)], 0), EagerTensor[float32])


def made_inline(x: EagerTensor[float32], at: TypedTensor[int32], s: BackendSession) -> None:
    assert_type(x.take_along_axis(EagerTensor(at, s), 0), EagerTensor[float32])


def writes(x: EagerTensor[float32]) -> None:
    x[0] = x[1]
    x[x > 0] = 0.0
    x /= 2
    x -= x
    assert_type(x.add_(x).sub_(1).mul_(2).div_(x).fill_(0), EagerTensor[float32])
    data: NDArray[np.float32] = x.mutable_data()
    del data


def gradients(value: TypedTensor[F], s: BackendSession) -> float:
    x = EagerTensor(value, s, requires_grad=True)
    assert_type(x, EagerTensor[F])
    loss = (x.detach().clone().requires_grad_().to(s) * x / 2).reduce_sum(None)
    loss.backward(create_graph=True)
    assert_type(x.grad, EagerTensor[F] | None)
    assert_type(x.value, TypedTensor[F])
    with tn.no_grad(s):
        x -= loss
    return loss.item()
