"""From CUDA C to a kernel that can be launched."""

from __future__ import annotations

import functools

from cupy import cuda

from tenferro_kernels.cache import cached
from tenferro_kernels.cuda.source import COMMON, HARDWARE, Printed
from tenferro_typed.preparation import compiling

from .device import Device

# NVRTC is called directly because cupy.RawKernel appends -ftz=true, which flushes subnormals.
OPTIONS = ("--std=c++17", "--ftz=false", "--fmad=false", "--prec-div=true", "--prec-sqrt=true")


def machine_code(kernels: str, architecture: int) -> bytes:
    """The cubin of some printed kernels. It needs no driver and no GPU."""
    nvrtc = cuda.nvrtc
    program = nvrtc.createProgram(HARDWARE + COMMON + kernels, "tenferro.cu", (), ())
    try:
        nvrtc.compileProgram(program, (*OPTIONS, f"--gpu-architecture=sm_{architecture}"))
        return nvrtc.getCUBIN(program)
    except nvrtc.NVRTCError as error:
        log = nvrtc.getProgramLog(program)
        raise RuntimeError(f"NVRTC cannot compile for sm_{architecture}: {log}") from error
    finally:
        nvrtc.destroyProgram(program)


@functools.cache
@compiling
def loaded(device: Device, code: Printed) -> cuda.Function:
    """A kernel on a GPU, which must be current. It stays loaded: a launch may be in flight."""
    version, architecture = cuda.nvrtc.getVersion(), device.architecture
    key = f"{version} {architecture} {OPTIONS} {HARDWARE}{COMMON}{code.text}"
    module = cuda.Module()
    cubin = cached(key, lambda: machine_code(code.text, architecture))
    device.set_up("the driver", lambda: module.load(cubin))
    # A driver that loads lazily takes the memory only now.
    return device.set_up("the driver", lambda: module.get_function(code.name))
