"""Our stubs and the stand-in against the real CuPy, and what happens without a GPU."""

import ast
import ctypes
import functools
import importlib.util
import inspect
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tenferro as tn
from tenferro_kernels.cuda.source import COMMON, HARDWARE, divisor_words
from tests.cuda import stand_in, stand_in_fft
from tests.cuda.emulation import LIBRARIES, collecting, emulated

STUBS = Path(__file__).parents[2] / "stubs/cupy/cuda"
# Cython leaves no signature on a slot. This one is from cupy/cuda/function.pyx.
SLOTS = {"Function.__call__": ["grid", "block", "args", "shared_mem", "stream"]}


def declared():
    """Each stubbed name below `cupy.cuda`, with its parameters if it is a function."""
    found = {}

    def visit(prefix, nodes):
        for node in nodes:
            if isinstance(node, ast.ClassDef):
                found[prefix + node.name] = None
                visit(f"{prefix}{node.name}.", node.body)
            elif isinstance(node, ast.FunctionDef):
                found[prefix + node.name] = [a.arg for a in node.args.args if a.arg != "self"]
            elif isinstance(node, ast.AnnAssign):
                found[prefix + node.target.id] = None

    for path in sorted(STUBS.glob("*.pyi")):
        visit("" if path.stem == "__init__" else f"{path.stem}.", ast.parse(path.read_text()).body)
    return found


def resolve(root, name):
    for part in name.split("."):
        root = getattr(root, part)
    return root


def embedded_parameters(text, name):
    """The parameters in the signature that Cython puts at the head of a docstring."""
    listed = re.search(rf"\b{name}\(([^()]*)\)", text)[1].split(",")
    names = [entry.split("=")[0].split(":")[0].split()[-1] for entry in listed if entry]
    return [name for name in names if name != "self" and name[0] != "*"]


@functools.cache
def signatures_in(library):
    """From the binary, since importing it would need NVIDIA's library, which is very large."""
    package = "cupy.cuda" if library == "cufft" else "cupy_backends.cuda.libs"
    binary = Path(importlib.util.find_spec(f"{package}.{library}").origin).read_bytes()
    return b"\n".join(re.findall(rb"(?<=\0)[\w.]+\([ -~]*", binary)).decode()


def real_parameters(cuda, name):
    last = name.rpartition(".")[2]
    if (library := name.partition(".")[0]) in LIBRARIES:
        # A constructor's signature heads the docstring of its class.
        qualified = name.removeprefix(f"{library}.").removesuffix(".__init__")
        return embedded_parameters(signatures_in(library), qualified)
    function = resolve(cuda, name)
    if name in SLOTS or (last.startswith("__") and not inspect.isroutine(function)):
        return SLOTS[name]
    if f"{last}(" in (function.__doc__ or "").partition("\n")[0]:
        return embedded_parameters(function.__doc__, last)
    return [
        p for p in inspect.signature(function).parameters if p not in ("self", "args", "kwargs")
    ]


@pytest.mark.parametrize(("name", "parameters"), declared().items(), ids=list(declared()))
def test_the_stubs_and_the_stand_in_match_cupy(nvrtc, name, parameters):
    from cupy import cuda

    library, _, rest = name.partition(".")
    if parameters is None and library in LIBRARIES:
        assert f"\n{rest}(" in signatures_in(library)
        return
    if parameters is None:
        # CuPy's streams and events keep their address in an attribute of the instance.
        real = None if name in ("Stream.ptr", "Event.ptr") else resolve(cuda, name)
        if isinstance(real, int):
            assert resolve(stand_in, name) == real
        elif isinstance(real, type) and issubclass(real, Exception):
            assert resolve(stand_in, name).__bases__ == real.__bases__
        return
    if name == "Device.__init__":
        assert cuda.Device(device=3).id == 3
    else:
        assert real_parameters(cuda, name)[: len(parameters)] == parameters
    fake = resolve(LIBRARIES[library], rest) if library in LIBRARIES else resolve(stand_in, name)
    names = [p for p in inspect.signature(fake).parameters if p != "self"]
    assert names[: len(parameters)] == parameters


@pytest.mark.parametrize("library", ["cublas", "cusolver"])
def test_the_routines_of_each_dtype_match_cupy(nvrtc, library):
    routines = vars(LIBRARIES[library]).items()
    routines = {name: f for name, f in routines if isinstance(f, functools.partial)}
    assert len(routines) >= 12
    for name, routine in routines.items():
        ours = list(inspect.signature(routine).parameters)
        assert ours == embedded_parameters(signatures_in(library), name), name


def test_what_the_backend_assumes_of_cufft(nvrtc):
    from tenferro_cuda.fourier import KINDS

    folder = Path(importlib.util.find_spec("cupy.cuda").origin).parent
    declarations, source = ((folder / f"cufft.{kind}").read_text() for kind in ("pxd", "pyx"))
    letters = {tn.float32: "R", tn.float64: "D", tn.complex64: "C", tn.complex128: "Z"}
    for (operand, result), kind in KINDS.items():
        assert f"CUFFT_{letters[operand]}2{letters[result]} = {kind:#x}" in declarations
        assert stand_in_fft.TYPES[kind] == (operand.numpy, result.numpy)
    assert "CUFFT_FORWARD = -1" in declarations and "CUFFT_INVERSE = 1" in declarations
    body = source.split("def _single_gpu_fft")[1].split("\n    def ")[0]
    assert set(re.findall(r"\b(?:a|out)\.([\w.]+)", body)) == {"data.ptr"}
    assert "get_current_stream()" in body and "work_area = memory.alloc(" in source


def test_a_launch_takes_our_arguments(nvrtc):
    """CuPy packs them before it asks the driver, which has no such kernel or is not there."""
    from cupy import cuda

    launch, stream = cuda.Function.__new__(cuda.Function), cuda.Stream.null
    with pytest.raises(RuntimeError):
        launch((1,), (1,), (np.void(bytes(800)), 0, 2**47), 0, stream)
    with pytest.raises(TypeError):
        launch((1,), (1,), (bytes(800),), 0, stream)


def test_what_the_backend_assumes_of_cupy(nvrtc):
    from cupy import _core, cuda

    from tenferro_cuda import blas

    assert issubclass(cuda.memory.OutOfMemoryError, MemoryError)
    # A launch wraps each argument so, and hands the driver the address of its bytes.
    plan = np.arange(100).tobytes()
    for value, passed in ((np.void(plan), plan), (0, bytes(8)), (2**40, np.int64(2**40).tobytes())):
        wrapped = _core._scalar.CScalar(value)
        assert ctypes.string_at(wrapped.ptr, wrapped.dtype.itemsize) == passed
    names = {"R_32F": tn.float32, "R_64F": tn.float64, "R_16F": tn.float16, "R_16BF": tn.bfloat16}
    names |= {"C_32F": tn.complex64, "C_64F": tn.complex128}
    assert {
        t: getattr(cuda.runtime, f"CUDA_{name}") for name, t in names.items()
    } == blas.DATA_TYPES


def test_kernels_keep_subnormals_and_contract_nothing(nvrtc):
    from tenferro_cuda.compiler import OPTIONS

    with emulated(), tn.CudaBackend().session() as s, collecting() as texts:
        z = s.upload(tn.TypedTensor.from_numpy(np.ones(8, np.complex64)))
        z.mul(z, s).real(s).sqrt(s).div(z.imag(s), s)
    program = nvrtc.createProgram(HARDWARE + COMMON + "".join(texts), "test.cu", (), ())
    nvrtc.compileProgram(program, (*OPTIONS, "--gpu-architecture=compute_80"))
    ptx = nvrtc.getPTX(program).decode()
    nvrtc.destroyProgram(program)
    # The assembler may fuse a multiplication only if it has no rounding mode.
    assert all(f"{op}.rn.f32" in ptx for op in ("mul", "add", "div", "sqrt"))
    assert not re.search(r"\.ftz|\.approx|fma\.|\.local|\b(mul|add|sub)\.f32", ptx)


def test_a_compiler_error_carries_the_log(nvrtc):
    from tenferro_cuda.compiler import machine_code

    with pytest.raises(RuntimeError, match=r"(?s)sm_90.*misspelt"):
        machine_code("__global__ void f() { misspelt(); }", 90)


def test_division_by_multiplying_is_exact():
    rng = np.random.default_rng(0)
    for divisor in (
        1,
        2,
        3,
        7,
        641,
        2**31,
        2**32 + 1,
        2**62 + 1,
        *rng.integers(1, 2**40, 50).tolist(),
    ):
        _, magic, shift = divisor_words(divisor)
        top = (2**63 - 1) // divisor * divisor
        for n in (0, divisor - 1, divisor, top - 1, top, 2**63 - 1):
            assert ((n * (magic % 2**64) >> 64) + n) % 2**64 >> shift == n // divisor


def test_without_cupy_the_error_says_what_to_install():
    program = """if True:
        import sys
        sys.modules["cupy"] = None
        import tenferro as tn
        assert not tn.CudaBackend.is_available()
        try:
            tn.CudaBackend()
        except tn.BackendError as error:
            print(error)"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "install tenferro[cuda12] or tenferro[cuda13]" in done.stdout, done.stderr


def test_a_home_that_cupy_cannot_write_is_named(monkeypatch):
    def refuse(name):
        raise OSError(30, "Read-only file system", "home")

    monkeypatch.setattr(importlib, "import_module", refuse)
    assert not tn.CudaBackend.is_available()
    with pytest.raises(tn.BackendError, match=r"Read-only file system.*set CUPY_CACHE_DIR"):
        tn.CudaBackend()


def test_without_a_driver_the_error_says_what_to_install(nvrtc):
    if tn.CudaBackend.is_available():
        pytest.skip("this machine has a GPU")
    with pytest.raises(tn.BackendError, match="install an NVIDIA driver"):
        tn.CudaBackend()


def test_bad_device_numbers(stand_in_backend):
    with pytest.raises(tn.BackendError, match="no device 2; the driver sees 2"):
        tn.CudaBackend(2)
    for device in (-1, "0", 1.0):
        with pytest.raises(tn.InvalidArgumentError, match=r"CudaBackend: .*device"):
            tn.CudaBackend(device)


@pytest.mark.parametrize(
    ("capability", "message"),
    [("70", r"13\.0 .* 7\.0; install tenferro\[cuda12\] in place of"), ("130", "newest")],
)
def test_a_gpu_that_nvrtc_cannot_compile_for(nvrtc, monkeypatch, capability, message):
    assert 70 in nvrtc.getSupportedArchs() or nvrtc.getVersion() >= (13, 0)
    monkeypatch.setattr(stand_in.Device, "compute_capability", capability)
    with emulated():
        assert not tn.CudaBackend.is_available()
        with pytest.raises(tn.BackendError, match=f"^CudaBackend: NVRTC .*{message}"):
            tn.CudaBackend()
