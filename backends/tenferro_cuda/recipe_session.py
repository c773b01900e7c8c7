"""Kernels written as ops around a library call, and the tensors that such a call may write."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from tenferro_kernels.error_messages import refusal
from tenferro_kernels.planning import result_strides
from tenferro_typed.backend import Backend, Kernel
from tenferro_typed.dtypes import DType, int32
from tenferro_typed.errors import OutOfMemoryError
from tenferro_typed.kernel_session import KernelSession
from tenferro_typed.ops.movement import stack
from tenferro_typed.primitive import Call
from tenferro_typed.spec import Shape, TensorSpec
from tenferro_typed.tensor import Tensor, TypedTensor, wrap_storage
from tenferro_typed.tensor_base import HOST
from tenferro_typed.values import Array

from .copying import copier
from .device import DeviceArray, Queue

Recipe: TypeAlias = Callable[..., Tensor | Sequence[Tensor]]
"""Takes a `RecipeSession`, then a primitive's operands and parameters, and gives its results."""

_copier = functools.lru_cache(maxsize=256)(copier)


class RecipeSession(KernelSession):
    """The session that one call's recipe runs in, on the caller's queue."""

    def __init__(self, backend: Backend, queue: Queue, call: Call) -> None:
        super().__init__(backend)
        self.queue, self.call = queue, call

    def blank(self, shape: Shape, dtype: DType, *, zeroed: bool = False) -> Tensor:
        """A compact tensor for a library to fill."""
        spec, allocate = TensorSpec(shape, dtype), self.queue.zeros if zeroed else self.queue.empty
        storage = allocate(spec.size * dtype.itemsize, result_strides(spec))
        return wrap_storage(storage, spec, self.device)

    def copy(self, x: Tensor, shape: Shape | None = None) -> Tensor:
        """A compact copy for a library to overwrite, padded with zeros to any larger `shape`."""
        shape = shape or x.shape
        copy = self.blank(shape, x.dtype, zeroed=shape != x.shape)
        launch = _copier(self.queue, x.spec, x._data.strides, copy._data.strides)
        launch(address(x), address(copy))
        return copy

    def read(self, x: Tensor) -> Array:
        """The values, once they are computed."""
        return self._backend.to_host(x._data, x.spec)

    def read_together(self, *verdicts: Tensor) -> list[Array]:
        """Bools or statuses of one shape, as int32, for the price of one wait."""
        whole = self.read(stack([x.cast(int32, self) for x in verdicts], 0, self))
        return [whole[n, ...] for n in range(len(verdicts))]

    def put(self, array: Array, dtype: DType) -> Tensor:
        """Host values on the GPU."""
        host = wrap_storage(np.asarray(array, dtype.numpy), TensorSpec(array.shape, dtype), HOST)
        return self.upload(host)

    def refuse(self, faults: Array, reason: str) -> None:
        """Raise for the first matrix of the batch whose entry in `faults` is not zero."""
        if faults.any():
            raise refusal(self.call, int(np.flatnonzero(faults.ravel("F"))[0]), reason)


def address(x: Tensor) -> int:
    """Where a tensor's first element is. The tensor must outlive the call that is given this."""
    pointer: int = x._data.pointer
    return pointer


def staged(recipe: Recipe, backend: Backend, queue: Queue, call: Call) -> Kernel:
    """The kernel that follows a recipe. Its results are compact."""
    s = RecipeSession(backend, queue, call)

    def follow(*arrays: DeviceArray) -> object:
        pairs = zip(arrays, call.operands, strict=True)
        results = recipe(s, *[wrap_storage(*pair, s.device) for pair in pairs], **call.params)
        if isinstance(results, TypedTensor):
            return results.contiguous(s)._data
        storages = tuple(x.contiguous(s)._data for x in results)
        return storages if call.primitive.multiple_results else storages[0]

    def run(*arrays: DeviceArray) -> object:
        try:
            return follow(*arrays)
        except OutOfMemoryError as error:
            # So that the caller's session names the call, and not a step of the recipe.
            raise MemoryError(error.__cause__) from error

    return run
