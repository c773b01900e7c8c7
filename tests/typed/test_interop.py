"""DLPack both ways, against the real PyTorch and JAX."""

import ctypes
import gc
import weakref

import numpy as np
import pytest

import tenferro as tn
from tenferro import TypedTensor
from tenferro_typed.dtypes import DTYPES

VALUES = (np.arange(24) % 5).reshape(2, 3, 4)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def jax():
    jax = pytest.importorskip("jax")
    with jax.enable_x64():
        yield jax


def views(dtype):
    array = VALUES.astype(dtype.numpy)
    broadcast = np.broadcast_to(array[:1], array.shape)
    return array, array.T, array[::-1, :, ::-2], broadcast, array[:0], array[1, 1, 1, ...]


@pytest.mark.parametrize("dtype", DTYPES)
def test_pytorch_round_trip(torch, dtype):
    for array in views(dtype):
        theirs = torch.from_dlpack(TypedTensor.from_numpy(array, copy=False))
        assert theirs.dtype == getattr(torch, dtype.__name__.rstrip("_"))
        assert (theirs.shape, theirs.tolist()) == (array.shape, array.tolist())
        for copy in (True, False):
            ours = TypedTensor.from_dlpack(theirs, copy=copy)
            assert (ours.dtype, ours.shape, ours.to_list()) == (dtype, array.shape, array.tolist())


@pytest.mark.parametrize("dtype", DTYPES)
def test_jax_round_trip(jax, dtype):
    for array in views(dtype):
        x = TypedTensor.from_numpy(array, copy=False)
        theirs = jax.numpy.from_dlpack(x)
        assert (theirs.dtype, theirs.tolist()) == (array.dtype, array.tolist())
        ours = TypedTensor.from_dlpack(theirs, copy=False)
        assert (ours.dtype, ours.shape, ours.to_list()) == (dtype, array.shape, array.tolist())


def test_jax_computes_on_an_import_and_shares_an_export(jax):
    theirs = jax.numpy.from_dlpack(TypedTensor.from_list(VALUES, tn.float32)) + 1
    assert theirs.tolist() == (VALUES + 1).tolist()
    ours = TypedTensor.from_dlpack(theirs, copy=False)
    assert np.asarray(ours, copy=False).ctypes.data == theirs.unsafe_buffer_pointer()


@pytest.mark.parametrize("name", ["float32", "bfloat16"])
def test_memory_is_shared_only_where_asked(torch, name):
    theirs = torch.ones(3, 2, dtype=getattr(torch, name)).T
    copied, view = TypedTensor.from_dlpack(theirs), TypedTensor.from_dlpack(theirs, copy=False)
    theirs[0, 0] = 5
    torch.from_dlpack(copied).zero_()
    assert (copied.get((0, 0)), view.get((0, 0))) == (1, 5)
    assert torch.from_dlpack(view, copy=False).data_ptr() == theirs.data_ptr()
    assert theirs.dtype == getattr(torch, name)


def test_pytorch_lazy_negation_and_conjugation_are_never_misread(torch):
    conjugate = torch.tensor([1 + 2j]).conj()
    for lazy, fix in ((conjugate, "conj"), (conjugate.imag, "resolve_neg")):
        with pytest.raises(tn.InvalidArgumentError, match=f"from_dlpack: .*{fix}"):
            TypedTensor.from_dlpack(lazy)


def test_refused_imports(torch):
    with pytest.raises(tn.InvalidArgumentError, match=r"from_dlpack: .*detach"):
        TypedTensor.from_dlpack(torch.ones(2, requires_grad=True))
    with pytest.raises(tn.UnsupportedDTypeError, match=r"from_dlpack: .*float8_e5m2"):
        TypedTensor.from_dlpack(torch.ones(2).to(torch.float8_e5m2))
    with pytest.raises(tn.InvalidArgumentError, match=r"from_dlpack: .*list"):
        TypedTensor.from_dlpack([1.0])


def test_refused_exports_are_buffer_errors():
    reversed_view = TypedTensor.from_numpy(np.arange(3.0)[::-1], copy=False)
    unaligned = TypedTensor.from_numpy(np.zeros(17, np.uint8)[1:].view(np.float64), copy=False)
    for x, options in (
        (reversed_view, {"copy": False}),
        (unaligned, {"copy": False}),
        (unaligned, {"dl_device": (2, 0)}),
        (unaligned, {"stream": 1}),
    ):
        with pytest.raises(BufferError, match="__dlpack__: ") as caught:
            x.__dlpack__(**options)
        assert isinstance(caught.value, tn.TenferroError)


@pytest.mark.parametrize(("copy", "flags"), [(None, 2), (True, 2), (False, 1)])
def test_an_export_is_flagged_as_a_copy_or_as_read_only(copy, flags):
    capsule = TypedTensor.from_list([1.0], tn.float32).__dlpack__(max_version=(1, 0), copy=copy)
    pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )(capsule, b"dltensor_versioned")
    # They follow the version, the context and the deleter.
    assert ctypes.c_uint64.from_address(pointer + 24).value == flags


def test_shared_memory_lives_exactly_as_long_as_its_users(torch):
    array = np.arange(4).astype(tn.bfloat16.numpy)
    alive = weakref.ref(array)
    theirs = torch.from_dlpack(TypedTensor.from_numpy(array, copy=False), copy=False)
    x = TypedTensor.from_dlpack(TypedTensor.from_dlpack(theirs, copy=False), copy=False)
    del array, theirs
    gc.collect()
    assert alive() is not None
    assert x.to_list() == [0, 1, 2, 3]
    del x
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize("dtype", DTYPES)
def test_numpy_takes_a_dtype_for_its_own(dtype):
    assert np.zeros(2, dtype).dtype == dtype.numpy
