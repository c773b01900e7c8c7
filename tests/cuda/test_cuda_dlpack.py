"""DLPack on the GPU. The stand-in fails any access that the two sides' streams leave unordered."""

import weakref

import numpy as np
import pytest

import tenferro as tn
from tenferro import TypedTensor
from tenferro_typed import dlpack
from tenferro_typed.dtypes import DTYPES
from tests.cuda import stand_in
from tests.cuda.stand_in import State
from tests.cuda.test_cuda_kernels import get, put

VALUES = np.arange(6, dtype=np.float32).reshape(2, 3)


class Theirs:
    """Another library's row-major array, which it has begun to write on a stream of its own."""

    def __init__(self, values, offset=0):
        self.stream, self.pool = stand_in.Stream(non_blocking=True), stand_in.MemoryPool()
        self._memory, self._device = self.pool.malloc(512), stand_in.runtime.getDevice()
        self.pointer = self._memory.ptr + offset
        self.write(values)

    def write(self, values):
        memory = stand_in.device_bytes(self.stream, self.pointer, values.nbytes, True)
        self._view = memory.view(values.dtype).reshape(values.shape)
        self._view[...] = values

    def __dlpack_device__(self):
        return 2, self._device

    def __dlpack__(self, *, stream, **options):
        assert stand_in.runtime.getDevice() == self._device, "PyTorch refuses this"
        event = stand_in.Event()
        event.record(self.stream)
        stand_in.runtime.streamWaitEvent(stream, event.ptr)
        view = self._view.view()
        weakref.finalize(view, lambda memory: None, self._memory)
        capsule = view.__dlpack__(**options)
        header = dlpack._header(capsule)
        header.device_type, header.device_id = self.__dlpack_device__()
        return capsule


def read(capsule, stream):
    """What another library finds on its stream, in a capsule of six float32."""
    memory = stand_in.device_bytes(stream, dlpack._header(capsule).data, 24, False)
    return memory.view(np.float32).reshape(2, 3, order="F")


@pytest.mark.parametrize(("copy", "flags"), [(None, 2), (True, 2), (False, 1)])
def test_an_export_is_ordered_without_a_wait(stand_in_backend, copy, flags):
    theirs = stand_in.Stream(non_blocking=True)
    with stand_in_backend.session() as s:
        x = put(-VALUES, s).neg(s)
        with pytest.raises(AssertionError, match="streams race"):
            read(unordered := x.__dlpack__(stream=-1, copy=copy), theirs)
        waits = State.waits
        capsule = x.__dlpack__(stream=theirs.ptr, max_version=(1, 0), copy=copy)
        by_default = x.__dlpack__(copy=copy)
        assert np.array_equal(read(capsule, theirs), VALUES) and State.waits == waits
        assert np.array_equal(read(by_default, stand_in.DEFAULT_STREAM), VALUES)
        header = dlpack._header(capsule)
        assert (header.device_type, header.device_id) == x.__dlpack_device__() == (2, 0)
        assert dlpack._versioned(capsule).flags == flags
        assert (header.data == x._data.pointer) == (copy is False)
        del x, unordered, by_default
        assert np.array_equal(read(capsule, theirs), VALUES)
        del capsule
        assert stand_in_backend.memory_stats().in_use == 0
        # These take the memory that the other stream was reading.
        again = [put(VALUES, s) for _ in range(3)]
        assert all(np.array_equal(get(TypedTensor.from_dlpack(x), s), VALUES) for x in again)


@pytest.mark.parametrize("number", [0, 1])
def test_an_import_is_ordered_and_holds_its_memory(stand_in_backend, number):
    with stand_in.Device(number):
        theirs = Theirs(VALUES)
    waits = State.waits
    shared = TypedTensor.from_dlpack(theirs, copy=False)
    assert (shared.device, shared.strides, State.waits) == (f"cuda:{number}", (3, 1), waits)
    with tn.CudaBackend(number).session() as s:
        negated = shared.neg(s)
        del shared
        copied = TypedTensor.from_dlpack(theirs)
        with stand_in.Device(number):
            theirs.write(VALUES + 1)
        assert copied.is_contiguous and np.array_equal(get(copied, s), VALUES)
        assert np.array_equal(get(negated, s), -VALUES)
        shared, pool = TypedTensor.from_dlpack(theirs, copy=False), theirs.pool
        del theirs
        assert np.array_equal(get(shared, s), VALUES + 1)
    del shared
    with stand_in.Device(number):
        assert pool.used_bytes() == 0


def test_every_dtype_and_layout_goes_round(s):
    for dtype in DTYPES:
        values = VALUES.astype(dtype.numpy)
        x = TypedTensor.from_dlpack(put(values, s), copy=False)
        assert (x.dtype, x.device) == (dtype, "cuda:0") and np.array_equal(get(x, s), values)
    x = put(VALUES, s)
    for view, values in [
        (x.reverse(1, s), VALUES[:, ::-1]),
        (x.broadcast_to((2, 2, 3), s), np.stack([VALUES] * 2)),
        (put(VALUES[:0], s), VALUES[:0]),
        (put(VALUES[1, 2], s), VALUES[1, 2]),
    ]:
        assert np.array_equal(get(TypedTensor.from_dlpack(view), s), values)
        assert np.array_equal(np.from_dlpack(view, device="cpu"), values)


@pytest.mark.parametrize("dtype", [tn.bool_, tn.bfloat16, tn.complex128])
def test_the_host_never_reads_the_memory(dtype):
    """Nothing is mapped at this address, as nothing is at a real GPU's."""
    strides = 5 * dtype.itemsize, dtype.itemsize
    memory = dlpack.DeviceMemory(4096, strides, tn.TensorSpec((2, 3), dtype), None)

    class Producer:
        def __dlpack__(self, *, max_version=None, **options):
            return dlpack.device_capsule(memory, (2, 0), max_version, False)

    assert dlpack.device_memory(Producer(), 1)[:3] == memory[:3]


def test_refusals(stand_in_backend):
    with stand_in_backend.session() as s:
        x = put(VALUES, s)
        for view, options in [
            (x.reverse(0, s), {"copy": False}),
            (x, {"dl_device": (1, 0), "copy": False}),
            (x, {"dl_device": (2, 1)}),
            (x, {"stream": 0}),
            (x, {"stream": "default"}),
        ]:
            with pytest.raises(BufferError, match=r"^__dlpack__: "):
                view.__dlpack__(**options)
        with pytest.raises(tn.OutOfMemoryError, match=r"^__dlpack__: out of memory"):
            x.broadcast_to((2**30, 2, 3), s).__dlpack__()
    with pytest.raises(tn.InvalidArgumentError, match=r"^from_dlpack: .* not aligned"):
        TypedTensor.from_dlpack(Theirs(VALUES.astype(np.complex64), offset=4))


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["cupy", "torch"])
@pytest.mark.parametrize("copy", [True, False])
def test_with_the_real_libraries(name, copy):
    """Each side starts a long chain of ops just before the other reads the end of it."""
    if not tn.CudaBackend.is_available():
        pytest.skip("there is no NVIDIA GPU with a driver and CuPy")
    library = pytest.importorskip(name)
    if not library.cuda.is_available():
        pytest.skip(f"{name} sees no GPU")
    stream, shape = library.cuda.Stream(), (2048, 4096)
    on_stream = library.cuda.stream(stream) if name == "torch" else stream
    with tn.CudaBackend().session() as s, on_stream:
        x = tn.zeros(shape, tn.float32, s)
        for _ in range(50):
            x = x.add(1, s)
        theirs = library.from_dlpack(x, copy=copy)
        for _ in range(50):
            theirs = theirs + 1
        y = TypedTensor.from_dlpack(theirs, copy=copy)
        assert (y.shape, y.device) == (shape, "cuda:0")
        assert s.item(y.eq(100, s).reduce_all(None, s))
