"""The exact static types of compiled functions."""

# mypy: disallow-any-expr

from typing import TypeVar, assert_type

import tenferro as tn
from tenferro import BackendSession, TypedTensor, float32, float64, int64

F = TypeVar("F", bound=tn.Floating)


@tn.compile
def best(
    x: dict[str, TypedTensor[float32]], k: int, s: BackendSession, *, largest: bool = True
) -> tuple[TypedTensor[float32], TypedTensor[int64]]:
    return x["a"].topk(k, 0, s, largest=largest)


@tn.compile
def unit(x: TypedTensor[F], s: BackendSession) -> TypedTensor[F]:
    return x.div(x.norm(None, s), s)


def loss(x: TypedTensor[float32], s: BackendSession) -> TypedTensor[float32]:
    return x.reduce_sum_squares(None, s)


class Model:
    @tn.compile
    def run(self, x: TypedTensor[float32], s: BackendSession) -> TypedTensor[int64]:
        return x.argmax(0, s)


def calls(x: TypedTensor[float32], wide: TypedTensor[float64], s: BackendSession) -> None:
    both = best({"a": x}, 2, s, largest=False)
    assert_type(both, tuple[TypedTensor[float32], TypedTensor[int64]])
    assert_type(best.explain({"a": x}, 2, s), str)
    assert_type(unit(x, s), TypedTensor[float32])
    assert_type(unit(wide, s), TypedTensor[float64])
    assert_type(Model().run(x, s), TypedTensor[int64])
    assert_type(Model.run(Model(), x, s), TypedTensor[int64])


def with_transforms(x: TypedTensor[float32], s: BackendSession) -> None:
    assert_type(tn.compile(tn.ad.grad(loss))(x, s), TypedTensor[float32])
    assert_type(tn.ad.grad(tn.compile(loss))(x, s), TypedTensor[float32])
    assert_type(tn.vmap(tn.compile(loss))(x, s), TypedTensor[float32])
    assert_type(tn.compile(tn.ad.checkpoint(tn.vmap(loss)))(x, s), TypedTensor[float32])
    assert_type(tn.make_program(tn.compile(loss), x).to_stablehlo(), str)
