"""The exact static types of `tenferro.ad`."""

# mypy: disallow-any-expr

from typing import NamedTuple, TypeAlias, TypeVar, assert_type

import tenferro as tn
from tenferro import BackendSession, TypedTensor, ad, complex128, float32, float64

F = TypeVar("F", bound=tn.Floating)
Floats: TypeAlias = TypedTensor[float32]


class Layer(NamedTuple):
    weight: Floats
    bias: Floats


def loss(layers: dict[str, list[Layer]], n: int, s: BackendSession, *, scale: float = 1) -> Floats:
    return layers["a"][n].weight.reduce_sum(None, s).mul(scale, s)


def with_aux(x: Layer, s: BackendSession) -> tuple[Floats, str]:
    return x.bias, "note"


def total(x: Floats, s: BackendSession) -> Floats:
    return x.reduce_sum(None, s)


def size(z: TypedTensor[complex128], s: BackendSession) -> TypedTensor[float64]:
    return z.norm(None, s)


def generic(x: TypedTensor[F], s: BackendSession) -> TypedTensor[F]:
    return x.norm(None, s)


def split(x: Floats, s: BackendSession) -> Layer:
    return Layer(x, x)


def split_jvp(x: Floats, y: Layer, dx: Floats, s: BackendSession) -> Layer:
    return Layer(dx, dx)


def split_vjp(x: Floats, y: Layer, dy: Layer, s: BackendSession) -> Floats:
    return dy.weight.add(dy.bias, s)


def step(z: Floats, x: Layer, s: BackendSession) -> Floats:
    return z.mul(x.weight, s).add(x.bias, s)


def transforms(x: Floats, z: TypedTensor[complex128], layer: Layer, s: BackendSession) -> None:
    layers = {"a": [layer]}
    assert_type(ad.grad(loss)(layers, 0, s, scale=2), dict[str, list[Layer]])
    assert_type(ad.value_and_grad(loss)(layers, 0, s), tuple[Floats, dict[str, list[Layer]]])
    both = ad.value_and_grad(with_aux, has_aux=True)(layer, s)
    assert_type(both, tuple[tuple[Floats, str], Layer])
    assert_type(ad.grad(ad.grad(total))(x, s), Floats)
    assert_type(ad.grad(size)(z, s), TypedTensor[complex128])
    assert_type(ad.grad(generic)(x, s), Floats)
    assert_type(tn.vmap(ad.grad(total))(x, s), Floats)
    assert_type(ad.jvp(split, x, x, s), tuple[Layer, Layer])
    assert_type(ad.vjp(split, x, s)[1](layer, s), Floats)
    assert_type(ad.hvp(size, z, z, s), TypedTensor[complex128])
    assert_type(ad.jacobian(total)(x, s), Floats)
    assert_type(ad.hessian(total)(x, s), Floats)
    assert_type(ad.checkpoint(loss)(layers, 0, s, scale=2), Floats)
    assert_type(ad.custom_jvp(split, split_jvp)(x, s), Layer)
    assert_type(ad.custom_vjp(split, split_vjp)(x, s), Layer)
    assert_type(ad.fixed_point(step, x, layer, s, rtol=1e-3), Floats)
    ad.check_grads(split, x, s, order=1)
