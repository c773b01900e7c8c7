"""A typed, column-major tensor runtime. Every op takes a backend's session as its last argument."""

import importlib as _importlib
import typing as _typing

from tenferro_cpu import CpuBackend
from tenferro_cuda import CudaBackend
from tenferro_typed.backend import Backend, Kernel, MemoryStats
from tenferro_typed.custom_calls import CustomCall
from tenferro_typed.dtypes import (
    Complex,
    DType,
    Floating,
    Inexact,
    Integer,
    Number,
    Real,
    Scalar,
    bfloat16,
    bool_,
    complex64,
    complex128,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint16,
    uint32,
    uint64,
)
from tenferro_typed.errors import (
    AxisOutOfBoundsError,
    BackendError,
    DeviceMismatchError,
    DTypeMismatchError,
    DuplicateAxisError,
    FileFormatError,
    IndexOutOfBoundsError,
    IntegerOverflowError,
    InvalidArgumentError,
    InvalidPermutationLengthError,
    MissingTensorError,
    NumericalError,
    OutOfMemoryError,
    RankMismatchError,
    SessionError,
    ShapeMismatchError,
    TenferroError,
    UnsupportedDTypeError,
    UnsupportedError,
    ValidationError,
)
from tenferro_typed.limits import FloatInfo, IntegerInfo, finfo, iinfo
from tenferro_typed.ops.complex_parts import complex, polar
from tenferro_typed.ops.creation import arange, eye, full, iota, linspace, ones, zeros
from tenferro_typed.ops.logic import CompareDir, NonfiniteReport
from tenferro_typed.ops.movement import concatenate, meshgrid, stack
from tenferro_typed.ops.ordering import TopK
from tenferro_typed.ops.searching import Unique
from tenferro_typed.ops.windows import GatherConfig, ScatterConfig
from tenferro_typed.preparation import PreparationTime, preparation_time
from tenferro_typed.primitive import Call, Primitive
from tenferro_typed.primitives.blocks import CopyTable, MatrixBlocks, ProductTable, StridedBlocks
from tenferro_typed.primitives.products import DotGeneralConfig
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import Shape, TensorSpec
from tenferro_typed.tensor import Tensor, TypedTensor, storage_of, wrap_storage
from tenferro_typed.wrapping import WrappingSession

__version__: str = "0.1.0"
"""The version of this package."""

__all__ = [
    "AxisOutOfBoundsError",
    "Backend",
    "BackendError",
    "BackendSession",
    "Batch",
    "Call",
    "CompareDir",
    "Compiled",
    "Complex",
    "CopyTable",
    "CpuBackend",
    "CudaBackend",
    "CustomCall",
    "DType",
    "DTypeMismatchError",
    "DeviceMismatchError",
    "DotGeneralConfig",
    "DuplicateAxisError",
    "EagerTensor",
    "EagerTopK",
    "EagerUnique",
    "EinsumPlan",
    "FileFormatError",
    "FloatInfo",
    "Floating",
    "GatherConfig",
    "IndexOutOfBoundsError",
    "Inexact",
    "Integer",
    "IntegerInfo",
    "IntegerOverflowError",
    "InvalidArgumentError",
    "InvalidPermutationLengthError",
    "Kernel",
    "MatrixBlocks",
    "MemoryStats",
    "MissingTensorError",
    "NonfiniteReport",
    "Number",
    "NumericalError",
    "OpTotals",
    "OutOfMemoryError",
    "PreparationTime",
    "Primitive",
    "ProductTable",
    "Profile",
    "Program",
    "RankMismatchError",
    "Real",
    "Scalar",
    "ScatterConfig",
    "SessionError",
    "Shape",
    "ShapeMismatchError",
    "StridedBlocks",
    "TenferroError",
    "Tensor",
    "TensorSpec",
    "TopK",
    "TypedTensor",
    "Unique",
    "UnsupportedDTypeError",
    "UnsupportedError",
    "ValidationError",
    "WrappingSession",
    "__version__",
    "ad",
    "arange",
    "array_api",
    "bfloat16",
    "bool_",
    "compile",
    "complex",
    "complex64",
    "complex128",
    "concatenate",
    "cond",
    "einsum",
    "einsum_plan",
    "eye",
    "factorize",
    "fft",
    "finfo",
    "float16",
    "float32",
    "float64",
    "full",
    "host_call",
    "iinfo",
    "int8",
    "int16",
    "int32",
    "int64",
    "io",
    "iota",
    "krylov",
    "linalg",
    "linspace",
    "make_program",
    "meshgrid",
    "named",
    "ncon",
    "no_grad",
    "ones",
    "polar",
    "preparation_time",
    "primitives",
    "profile",
    "random",
    "register_batching",
    "scan",
    "stack",
    "storage_of",
    "symmetric",
    "tree",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "vmap",
    "while_loop",
    "wrap_storage",
    "zeros",
]

if _typing.TYPE_CHECKING:
    from . import (
        ad,
        array_api,
        factorize,
        fft,
        io,
        krylov,
        linalg,
        named,
        primitives,
        random,
        symmetric,
        tree,
    )
    from ._compiling.function import Compiled, compile
    from ._contraction.functions import einsum, einsum_plan, ncon
    from ._contraction.plan import EinsumPlan
    from ._control.functions import cond, scan, while_loop
    from ._control.host_call import host_call
    from ._eager.base import EagerTopK, EagerUnique
    from ._eager.recording import no_grad
    from ._eager.tensor import EagerTensor
    from ._profiling import OpTotals, Profile, profile
    from ._tracing.batching import vmap
    from ._tracing.programs import Program, make_program
    from ._tracing.rules import Batch, register_batching
else:
    _HOMES = {
        "Batch": "_tracing.rules",
        "Compiled": "_compiling.function",
        "EagerTensor": "_eager.tensor",
        "EagerTopK": "_eager.base",
        "EagerUnique": "_eager.base",
        "EinsumPlan": "_contraction.plan",
        "OpTotals": "_profiling",
        "Profile": "_profiling",
        "Program": "_tracing.programs",
        "compile": "_compiling.function",
        "cond": "_control.functions",
        "einsum": "_contraction.functions",
        "einsum_plan": "_contraction.functions",
        "host_call": "_control.host_call",
        "make_program": "_tracing.programs",
        "ncon": "_contraction.functions",
        "no_grad": "_eager.recording",
        "profile": "_profiling",
        "register_batching": "_tracing.rules",
        "scan": "_control.functions",
        "vmap": "_tracing.batching",
        "while_loop": "_control.functions",
    }
    # What NumPy, PyTorch and JAX have at the top, and where it is here.
    _ELSEWHERE = {
        **dict.fromkeys(("array", "asarray", "tensor"), "TypedTensor.from_list"),
        **{name: f"TypedTensor.{name}" for name in ("from_numpy", "from_dlpack")},
        **{name: f"TypedTensor.reduce_{name}" for name in ("sum", "prod", "mean", "max", "min")},
        **{name: f"ad.{name}" for name in ("grad", "value_and_grad", "jvp", "vjp", "checkpoint")},
        **{name: f"linalg.{name}" for name in ("svd", "qr", "eigh", "det", "solve", "inv")},
        **{name: f"io.{name}" for name in ("save", "load")},
        "cat": "concatenate",
        "cholesky": "linalg.cholesky",
        "jit": "compile",
        "rand": "random.uniform",
        "randn": "random.normal",
    }

    # Hidden from type checkers, which would otherwise accept any misspelt name.
    def __getattr__(name):
        if name in (
            "ad",
            "array_api",
            "factorize",
            "fft",
            "io",
            "krylov",
            "linalg",
            "named",
            "primitives",
            "random",
            "symmetric",
            "tree",
        ):
            return _importlib.import_module(f"{__name__}.{name}")
        if name in _HOMES:
            found = getattr(_importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
            return globals().setdefault(name, found)
        advice = ""
        if name in _ELSEWHERE:
            advice = f"; see tenferro.{_ELSEWHERE[name]}"
        elif name in ("conformance", "distributed"):
            advice = f"; import tenferro.{name} first"
        elif not name.startswith("_") and callable(getattr(TypedTensor, name, None)):
            advice = f"; it is a method, TypedTensor.{name}"
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}{advice}")

    def __dir__():
        return sorted({*globals(), *__all__})
