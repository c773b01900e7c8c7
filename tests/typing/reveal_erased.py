"""Where types meet `Any`: NumPy's arrays, whose shapes are `Any`, and the erased `Tensor`."""

from collections.abc import Mapping
from typing import Any, TypeVar, assert_type

import numpy as np
from numpy.typing import NDArray

import tenferro as tn
from tenferro import BackendSession, Tensor, TypedTensor

Inexact = TypeVar("Inexact", bound=tn.Inexact)
AnyComplex = TypeVar("AnyComplex", bound=tn.Complex)


def from_numpy() -> None:
    assert_type(TypedTensor.from_numpy(np.zeros(2, np.bool_)), TypedTensor[tn.bool_])
    assert_type(TypedTensor.from_numpy(np.zeros(2, np.int8)), TypedTensor[tn.int8])
    assert_type(TypedTensor.from_numpy(np.zeros(2, np.int16)), TypedTensor[tn.int16])
    assert_type(TypedTensor.from_numpy(np.zeros(2, np.int32)), TypedTensor[tn.int32])
    assert_type(TypedTensor.from_numpy(np.zeros(2, np.int64)), TypedTensor[tn.int64])
    assert_type(TypedTensor.from_numpy(np.zeros(2, np.uint8)), TypedTensor[tn.uint8])
    assert_type(TypedTensor.from_numpy(np.zeros(2, np.uint16)), TypedTensor[tn.uint16])
    assert_type(TypedTensor.from_numpy(np.zeros(2, np.uint32)), TypedTensor[tn.uint32])
    assert_type(TypedTensor.from_numpy(np.zeros(2, np.uint64)), TypedTensor[tn.uint64])
    assert_type(TypedTensor.from_numpy(np.zeros(2, np.float16)), TypedTensor[tn.float16])
    assert_type(TypedTensor.from_numpy(np.zeros(2, np.float32)), TypedTensor[tn.float32])
    assert_type(TypedTensor.from_numpy(np.zeros(2, np.float64)), TypedTensor[tn.float64])
    assert_type(TypedTensor.from_numpy(np.zeros(2, np.complex64)), TypedTensor[tn.complex64])
    assert_type(TypedTensor.from_numpy(np.zeros(2, np.complex128)), TypedTensor[tn.complex128])


def from_unknown_numpy(array: NDArray[np.generic], untyped: NDArray[Any]) -> None:
    assert_type(TypedTensor.from_numpy(array), Tensor)
    assert_type(TypedTensor.from_numpy(untyped).as_typed(tn.int8), TypedTensor[tn.int8])
    TypedTensor.from_numpy(untyped).exp(tn.CpuBackend().session())


def to_numpy(x: TypedTensor[tn.float32], h: TypedTensor[tn.bfloat16]) -> None:
    assert_type(x.to_numpy(), NDArray[np.float32])
    assert_type(x.host_data(), NDArray[np.float32])
    assert_type(h.to_numpy(), NDArray[np.generic])
    rows = x.gt(0, tn.CpuBackend().session()).to_list()
    if not isinstance(rows, list):
        assert_type(rows, bool)


def sources(producer: object) -> None:
    assert_type(TypedTensor.from_dlpack(producer), Tensor)
    weights: Mapping[str, Tensor] = tn.io.load("model.safetensors")
    assert_type(tn.io.load("model.safetensors")["w"], Tensor)
    assert_type(weights["w"].as_typed(tn.float32), TypedTensor[tn.float32])
    assert_type(tn.io.save("copy.npz", weights), None)


def erased_stays_erased(x: Tensor, s: BackendSession) -> None:
    assert_type(x.add(x, s), Tensor)
    assert_type(x.gelu(s), Tensor)
    assert_type(x.abs(s), Tensor)
    assert_type(x.real(s), Tensor)
    assert_type(x.norm(None, s), Tensor)
    assert_type(x.gt(0, s), TypedTensor[tn.bool_])
    assert_type(x.cast(tn.float32, s), TypedTensor[tn.float32])


def the_real_type_of_a_type_variable(x: TypedTensor[Inexact], s: BackendSession) -> None:
    assert_type(x.abs(s), Tensor)
    assert_type(x.norm(None, s), Tensor)
    assert_type(x.exp(s), TypedTensor[Inexact])


def from_annotated_numpy(
    a: NDArray[np.float32], b: NDArray[np.float64], c: NDArray[np.int64]
) -> None:
    assert_type(TypedTensor.from_numpy(a), TypedTensor[tn.float32])
    assert_type(TypedTensor.from_numpy(b), TypedTensor[tn.float64])
    assert_type(TypedTensor.from_numpy(c), TypedTensor[tn.int64])


def the_real_type_of_any_complex(z: TypedTensor[AnyComplex], s: BackendSession) -> None:
    assert_type(z.abs(s), Tensor)
    assert_type(z.scale_complex(1j, s), TypedTensor[AnyComplex])
