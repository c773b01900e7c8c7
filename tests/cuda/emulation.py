"""`CudaBackend` on the stand-ins."""

import contextlib
import functools
from unittest import mock

import pytest

from tenferro import CudaBackend, TenferroError
from tenferro.conformance._catalog import samples_of
from tenferro.conformance._layouts import Placement, map_arrays

from . import stand_in, stand_in_blas, stand_in_fft, stand_in_solver

LIBRARIES = {"cublas": stand_in_blas, "cufft": stand_in_fft, "cusolver": stand_in_solver}


@contextlib.contextmanager
def emulated():
    """While this lasts, `CudaBackend` gets the stand-ins in place of `cupy.cuda`."""
    pytest.importorskip("cupy", reason="CuPy is not installed: run make nvrtc")
    from tenferro_cuda import blas, compiler, device, dlpack, fourier, solver

    users = blas, compiler, device, dlpack, fourier, solver
    patches = [
        *(mock.patch.object(module, "cuda", stand_in) for module in users),
        mock.patch.multiple(stand_in, create=True, **LIBRARIES),
        mock.patch.object(compiler, "cached", lambda key, build: build()),
        mock.patch.object(device, "open_device", functools.cache(device.open_device.__wrapped__)),
    ]
    with contextlib.ExitStack() as stack:
        for patch in patches:
            stack.enter_context(patch)
        yield


@contextlib.contextmanager
def collecting():
    """Gives the source of each kernel that is launched meanwhile. None of them runs."""
    with mock.patch.object(stand_in.State, "collected", {}) as texts:
        yield texts


def kernels_of(cases):
    """The kernels that conformance cases launch, as far as that does not depend on values."""
    # A backend of its own, since constants that are planned now are never written.
    with collecting() as texts, CudaBackend().session() as s:
        for case in cases:
            for sample in samples_of(case):
                with contextlib.suppress(TenferroError):
                    case._record.call(map_arrays(Placement(case.layout, s), sample), s)
    return list(texts)
