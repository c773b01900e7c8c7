"""The exact static types of trees, and sessions of a user's that move tensors or whole trees."""

import dataclasses
from typing import TypeVar, assert_type

import tenferro as tn
from tenferro import BackendSession, EagerTensor, Tensor, TypedTensor, float32

T = TypeVar("T", bound=tn.Scalar)


@dataclasses.dataclass(frozen=True)
class Model:
    w: TypedTensor[float32]


class MovesTensors(BackendSession):
    def __init__(self, inner: BackendSession) -> None:
        self.inner = inner

    @property
    def device(self) -> str:
        return self.inner.device

    def apply_many(
        self, primitive: tn.Primitive, /, *operands: Tensor, **params: object
    ) -> tuple[Tensor, ...]:
        return self.inner.apply_many(primitive, *operands, **params)

    def upload(self, x: TypedTensor[T]) -> TypedTensor[T]:
        return self.inner.upload(x)

    def download(self, x: TypedTensor[T]) -> TypedTensor[T]:
        return self.inner.download(x)


class OwnSessions(tn.CpuBackend):
    def session(self) -> BackendSession:
        return MovesTensors(super().session())


def trees(s: tn.BackendSession, x: TypedTensor[tn.float32], key: tn.random.Key) -> None:
    def doubled(w: TypedTensor[tn.float32]) -> TypedTensor[tn.float32]:
        return w.mul(2, s)

    state = {"w": [x]}
    assert_type(tn.random.fold_in(key, 1, s), tn.random.Key)
    assert_type(tn.tree.map(doubled, state), dict[str, list[TypedTensor[tn.float32]]])
    vector, unravel = tn.tree.ravel(state, s)
    assert_type(unravel(vector, s), dict[str, list[TypedTensor[tn.float32]]])
    assert_type(tn.io.load("a.npz").tree(like=state), dict[str, list[TypedTensor[tn.float32]]])
    assert_type(s.download(s.upload(state)), dict[str, list[TypedTensor[tn.float32]]])


def transfers(
    s: BackendSession, x: TypedTensor[float32], e: EagerTensor[float32], key: tn.random.Key
) -> None:
    assert_type(s.download(s.upload(e)), EagerTensor[float32])
    assert_type(s.download(s.upload(key)), tn.random.Key)
    assert_type(s.download(s.upload(Model(x))), Model)
    assert_type(s.upload([[Model(x)]]), list[list[Model]])
    assert_type(list(map(s.upload, [x])), list[TypedTensor[float32]])
    assert_type(tn.profile(s).upload(e), EagerTensor[float32])
    assert_type(MovesTensors(s).upload(x), TypedTensor[float32])
    checkpoint = {"step": 3, "model": Model(x)}
    tn.io.save("a.npz", s.download(checkpoint))
    tn.io.save("a.npy", e)


def eager(s: BackendSession, e: EagerTensor[float32], i: EagerTensor[tn.int32]) -> None:
    def doubled(w: EagerTensor[float32]) -> EagerTensor[float32]:
        return w * 2

    assert_type(tn.tree.map(doubled, [e]), list[EagerTensor[float32]])
    assert_type(tn.random.fold_in(tn.random.key(0), i, s), tn.random.Key)
    assert_type(tn.host_call(abs, e.spec, [e], s).as_typed(float32), EagerTensor[float32])
