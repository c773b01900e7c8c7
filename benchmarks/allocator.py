"""glibc's allocator, set to keep memory as our pool does, and a process where it does not.

By default glibc returns a large result to the system, and the next one pays for page faults. The
settings are read when a process starts, so trying a peer both ways takes two processes.
"""

import functools
import os
import pickle
import platform
import subprocess
import sys

KEEPING = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": "4000000000",
    "MALLOC_TOP_PAD_": "268435456",
    "MALLOC_ARENA_MAX": "1",
}


def keeps_memory():
    return KEEPING.items() <= os.environ.items()


def restart_keeping_memory():
    if platform.libc_ver()[0] == "glibc" and not keeps_memory():
        os.execve(sys.executable, sys.orig_argv, os.environ | KEEPING)


@functools.cache
def _default_process():
    environment = {name: value for name, value in os.environ.items() if name not in KEEPING}
    command = [sys.executable, "-m", __spec__.name]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)


def _ask(request):
    import cloudpickle

    process = _default_process()
    cloudpickle.dump(request, process.stdin)
    process.stdin.flush()
    return pickle.load(process.stdout)


def with_default_allocator(functions):
    """Send functions to the other process, in place of the last, and give ways to call them."""
    _ask(functions)
    return {name: functools.partial(_ask, name) for name in functions}


def _serve():
    from . import rows  # noqa: F401  It sets JAX's precision.

    while sys.stdin.buffer.peek(1):
        request, answer = pickle.load(sys.stdin.buffer), None
        if isinstance(request, dict):
            functions = request
        else:
            answer = functions[request]()
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
