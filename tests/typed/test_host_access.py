"""Reading tensors from Python and NumPy, and printing them."""

import copy
import pickle

import numpy as np
import pytest

import tenferro as tn
from tenferro import TypedTensor, float32, float64, int32
from tenferro_typed.dtypes import DTYPES
from tenferro_typed.spec import TensorSpec
from tenferro_typed.tensor import wrap_storage
from tenferro_typed.tensor_base import Trace

ROWS = [[1, 2, 3], [4, 5, 6]]
LAYOUTS = {
    "fortran": np.asfortranarray,
    "c": np.ascontiguousarray,
    "reversed": lambda a: a[::-1, :, ::-2],
    "broadcast": lambda a: np.broadcast_to(a[:, :1], a.shape),
    "strided vector": lambda a: a.ravel()[::3],
    "empty": lambda a: a[:, :0],
    "rank 0": lambda a: a[1, 1, 1, ...],
    "rank 64": lambda a: a.reshape(a.shape + (1,) * 61).T,
}


def shared(array):
    return TypedTensor.from_numpy(array, copy=False)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_reader_agrees_with_numpy(layout):
    for dtype in DTYPES:
        array = LAYOUTS[layout]((np.arange(24) % 7).reshape(2, 3, 4).astype(dtype.numpy))
        x, flat = shared(array), array.flatten("F")
        assert x.to_numpy().flags.f_contiguous
        assert x.to_numpy().shape == array.shape
        assert x.to_numpy().dtype == x.host_data().dtype == array.dtype
        assert x.to_numpy().tolist() == x.to_list() == array.tolist()
        assert x.host_data().tolist() == flat.tolist()
        assert x.to_bytes() == flat.tobytes()
        assert np.asarray(x).tolist() == TypedTensor.from_dlpack(x).to_list() == array.tolist()
        assert f"dtype={dtype}" in repr(x)
        assert f"nbytes={array.nbytes}" in x.summary()
        restored = pickle.loads(pickle.dumps(x.with_name("w")))
        assert (restored.spec, restored.name, restored.to_list()) == (x.spec, "w", array.tolist())


def test_nothing_that_comes_out_can_change_the_tensor():
    x = TypedTensor.from_list(ROWS, int32)
    for out in (x.to_numpy(), np.asarray(x), np.array(x), np.from_dlpack(x)):
        out[...] = 0
    with pytest.raises(ValueError, match="WRITEABLE"):
        x.host_data().flags.writeable = True
    assert x.to_list() == ROWS
    assert copy.deepcopy(x) is x


def test_numpy_views_are_shared_and_read_only():
    array = np.asfortranarray(ROWS, np.float64)
    x = shared(array)
    for view in (np.asarray(x, copy=False), np.from_dlpack(x, copy=False), x.host_data()):
        assert np.shares_memory(view, array)
        assert not view.flags.writeable
    assert array.flags.writeable
    assert np.asarray(x, np.int8).dtype == np.int8
    with pytest.raises(tn.InvalidArgumentError, match="float64 to int8 needs a copy"):
        np.asarray(x, np.int8, copy=False)


def test_elements_are_python_numbers():
    kinds = {tn.bool_: bool, tn.uint64: int, tn.bfloat16: float, tn.complex64: complex}
    for dtype, kind in kinds.items():
        x = TypedTensor.from_list([[1]], dtype)
        assert {type(x.item()), type(x.get((0, 0))), type(x.to_list()[0][0])} == {kind}
    x = TypedTensor.from_list(ROWS, int32)
    assert (x.get((1, 0)), x.get([-2, -1]), TypedTensor.scalar(7, int32).get(())) == (4, 3, 7)


@pytest.mark.parametrize(
    ("read", "error", "message"),
    [
        (lambda x: x.item(), tn.ShapeMismatchError, r"item: .*\(2, 3\)"),
        (lambda x: x.get((2, 0)), tn.IndexOutOfBoundsError, r"get: index \(2, 0\)"),
        (lambda x: x.get((0, -4)), tn.IndexOutOfBoundsError, "get: "),
        (lambda x: x.get(0), tn.RankMismatchError, "get: "),
        (lambda x: x.get((0.0, 1)), tn.InvalidArgumentError, "get: "),
        (bool, tn.InvalidArgumentError, r"s\.item"),
    ],
)
def test_bad_reads(read, error, message):
    with pytest.raises(error, match=message):
        read(TypedTensor.from_list(ROWS, int32))


READERS = [
    *(TypedTensor.item, TypedTensor.to_numpy, TypedTensor.to_list, TypedTensor.to_bytes),
    *(TypedTensor.host_data, TypedTensor.__dlpack_device__, lambda x: x.get(0)),
    *(np.asarray, np.from_dlpack, pickle.dumps),
]


def test_device_and_traced_tensors_print_but_are_not_read():
    trace = Trace()
    trace.device = "cpu"
    for owner, error, fix, text in (
        ("cuda:0", tn.DeviceMismatchError, r"s\.download", "device='cuda:0'"),
        (trace, tn.SessionError, r"s\.item", "<traced>"),
    ):
        x = wrap_storage(object(), TensorSpec((1,), float32), owner)
        assert text in repr(x)
        assert "shape=(1,)" in x.summary()
        for read in READERS:
            with pytest.raises(error, match=fix):
                read(x)


def test_a_huge_broadcast_prints_but_does_not_fit():
    x = shared(np.broadcast_to(np.float64(1), (2**28, 2**28)))
    assert repr(x).count("1.") == 36
    for read in (TypedTensor.to_numpy, TypedTensor.host_data, TypedTensor.to_list, np.asarray):
        with pytest.raises(tn.BackendError, match="out of host memory"):
            read(x)


def test_repr():
    assert repr(TypedTensor.from_list(ROWS, float64).with_name("w")) == (
        "TypedTensor([[1., 2., 3.],\n"
        "             [4., 5., 6.]],\n"
        "            dtype=float64, shape=(2, 3), device='cpu', name='w')"
    )
    assert repr(TypedTensor.from_list([0.1, 2], tn.bfloat16)) == (
        "TypedTensor([0.1001, 2.    ], dtype=bfloat16, shape=(2,), device='cpu')"
    )
    assert repr(TypedTensor.scalar(3, int32)).startswith("TypedTensor(3, dtype=int32, shape=()")
    assert repr(shared(np.broadcast_to(1.0, (2,) * 40))).startswith("TypedTensor(...,")


@pytest.mark.parametrize("shape", [(2000,), (50, 60), (7, 8, 30), (3, 500)])
def test_long_axes_are_cut_as_numpy_cuts_them(shape):
    array = np.random.default_rng(0).normal(size=shape)
    for options in ({}, {"precision": 2, "edgeitems": 2}):
        with np.printoptions(**options):
            assert np.array2string(array, separator=", ", prefix=" " * 12) in repr(shared(array))


def test_summary():
    x = TypedTensor.from_list([1, np.nan, -3, np.inf, 5], float32).with_name("w")
    assert x.summary() == (
        "dtype=float32, shape=(5,), device='cpu', name='w', nbytes=20, "
        "min=-3, max=5, mean=1, nan=1, inf=1"
    )
    assert shared(np.arange(200_001)).summary().endswith("min=0, max=200000, mean=100000")
    assert "mean=1e+308" in shared(np.full(4, 1e308)).summary()
    assert "max_abs=5" in shared(np.array([3 + 4j, 1])).summary()
