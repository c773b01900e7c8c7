"""The `--device` option that the examples share."""

import argparse

import tenferro as tn


def _backend(device: str) -> tn.Backend:
    kind, _, number = device.partition(":")
    if device == "cpu":
        return tn.CpuBackend()
    if kind != "cuda" or not (device == kind or number.isdecimal()):
        raise argparse.ArgumentTypeError(f"expected cpu, cuda or cuda:N, got {device!r}")
    try:
        return tn.CudaBackend(int(number or 0))
    except tn.BackendError as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def parser_with_device(description: str | None) -> argparse.ArgumentParser:
    """A parser whose result has a `backend`, for the device that the user chose."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--device",
        dest="backend",
        type=_backend,
        default="cpu",
        metavar="DEVICE",
        help="cpu (the default), cuda or cuda:N",
    )
    return parser
