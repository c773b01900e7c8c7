"""Device tensors to and from DLPack, in the order of both sides' streams.

The protocol orders a handover, but not the return: the other library reuses memory, or still reads
it, on streams that we do not know. So the host waits for the GPU when shared memory is released.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from cupy import cuda

from tenferro_typed.backend import as_failure
from tenferro_typed.dlpack import (
    CPU_DEVICE,
    DeviceMemory,
    ExportError,
    check_shareable,
    device_capsule,
    device_memory,
    host_capsule,
)
from tenferro_typed.errors import InvalidArgumentError
from tenferro_typed.spec import TensorSpec
from tenferro_typed.tensor import Tensor, wrap_storage

from .copying import rearranger
from .device import Buffer, Device, DeviceArray, Queue
from .transfer import downloader

if TYPE_CHECKING:
    from typing_extensions import CapsuleType

# The protocol's names for the default stream, which CUDA shares, and for no ordering at all.
_DEFAULT_STREAM, _UNORDERED = 1, -1


class _Held:
    """Keeps memory alive, and waits before it lets go."""

    def __init__(self, owner: object, wait: Callable[[], None]) -> None:
        self._owner, self._wait = owner, wait

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        if not is_finalizing():
            self._wait()


_rearranger = functools.lru_cache(maxsize=256)(rearranger)


def _copied(op: str, queue: Queue, x: DeviceArray, spec: TensorSpec) -> DeviceArray:
    def copy(x: DeviceArray) -> DeviceArray:
        return _rearranger(queue, spec, x.strides)(x) if spec.size else queue.allocator(spec)()

    try:
        result: DeviceArray = queue.guarded(copy)(x)
    except (MemoryError, RuntimeError) as error:
        raise as_failure(op, error) from error
    return result


def _order(queue: Queue, stream: int) -> None:
    event = queue.progress()
    cuda.runtime.streamWaitEvent(stream, event.ptr)


def exported(
    x: DeviceArray,
    spec: TensorSpec,
    stream: int | None,
    max_version: tuple[int, int] | None,
    dl_device: tuple[int, int] | None,
    copy: bool | None,
) -> CapsuleType:
    """The capsule that `__dlpack__` gives. Later work on `stream` sees the values."""
    device, here, copies = x.base.queue.device, x.dlpack_device(), copy is None or copy
    queue, target = device.shared_queue, here if dl_device is None else tuple(dl_device)
    if target == CPU_DEVICE and copies:
        array = queue.guarded(downloader(queue, spec))(x)
        return host_capsule(array, stream, max_version, None, is_copy=True)
    if target != here:
        raise ExportError(
            f"__dlpack__: a tensor on cuda:{device.number} stays there, or is copied to the host; "
            f"got dl_device={dl_device} and copy={copy}"
        )
    stream = _DEFAULT_STREAM if stream is None else stream
    if not isinstance(stream, int) or (stream < _DEFAULT_STREAM and stream != _UNORDERED):
        raise ExportError(
            f"__dlpack__: stream must be an address, 1 for the default, or -1; got {stream!r}"
        )
    if copies:
        x = _copied("__dlpack__", queue, x, spec)
    else:
        check_shareable(x.strides)
    if stream != _UNORDERED:
        device.run(_order, x.base.queue, stream)
    held = _Held(x.base, functools.partial(device.run, cuda.runtime.deviceSynchronize))
    return device_capsule(DeviceMemory(x.pointer, x.strides, spec, held), here, max_version, copies)


def imported(producer: Any, device: Device, copy: bool) -> Tensor:
    """A tensor on the producer's GPU."""
    queue = device.shared_queue
    # PyTorch exports only from the current device.
    pointer, strides, spec, owner = device.run(device_memory, producer, queue.stream.ptr)
    if pointer % spec.dtype.itemsize:
        raise InvalidArgumentError(
            f"from_dlpack: the {type(producer).__name__} is not aligned to its {spec.dtype} "
            "elements; copy it in its own library first"
        )
    x = DeviceArray(Buffer(_Held(owner, queue.synchronize), queue), pointer, strides)
    if copy:
        # Letting go of the original waits, so the producer may then overwrite it.
        x = _copied("from_dlpack", queue, x, spec)
    return wrap_storage(x, spec, f"cuda:{device.number}")
