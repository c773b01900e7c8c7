"""What the card is, and whether the backend opens on it."""

import json

from .log import PASSED, Log, Outcome, failure


def _version(number: int) -> str:
    return f"{number // 1000}.{number % 1000 // 10}"


def _card(stand_in: bool) -> str:
    if stand_in:
        text = "none. This is a rehearsal on the host, and says nothing of any GPU"
        return json.dumps({"text": text, "bytes": 0, "shared": False})
    from cupy.cuda import runtime

    card = runtime.getDeviceProperties(0)
    text = (
        f"{card['name'].decode()}, compute capability {card['major']}.{card['minor']}, "
        f"{card['totalGlobalMem'] / 2**30:.0f} GiB; CUDA {_version(runtime.runtimeGetVersion())}, "
        f"and a driver for up to {_version(runtime.driverGetVersion())}"
    )
    # In any other mode the GPU takes one process at a time.
    shared = runtime.deviceGetAttribute(runtime.cudaDevAttrComputeMode, 0) == 0
    return json.dumps({"text": text, "bytes": card["totalGlobalMem"], "shared": shared})


def _backend(stand_in: bool) -> str:
    import tenferro as tn

    return repr(tn.CudaBackend())


def run(names: list[str], log: Log) -> None:
    """The checks are `card` and `backend`."""
    for name in names:
        log.start(name)
        try:
            log.write(
                Outcome(name, PASSED, {"card": _card, "backend": _backend}[name](log.stand_in))
            )
        except Exception as error:
            log.write(failure(name, f"{type(error).__name__}: {error}"))
