"""Compiles kernels with the real NVRTC, in a process that the stand-ins have not touched."""

from unittest import mock

from tests.cuda import host


def compile_kernels(texts, architecture, optimised):
    """Raises unless every kernel is in the cubin."""
    from tenferro_cuda import compiler

    options = compiler.OPTIONS if optimised else (*compiler.OPTIONS, "--Ofast-compile=max")
    with mock.patch.object(compiler, "OPTIONS", options):
        for start in range(0, len(texts), 100):
            batch = texts[start : start + 100]
            cubin = compiler.machine_code("".join(batch), architecture)
            assert all(host.name_of(text).encode() in cubin for text in batch)
