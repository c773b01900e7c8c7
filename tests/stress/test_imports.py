"""Threads may be the first to use different parts of the library at once.

Python locks a module and then its package. So a thread that asks for `ad._tape` while another is
importing `ad` can deadlock with it, and a package must be imported before its insides are.
"""

import subprocess
import sys

import pytest

PROGRAM = """
import sys, tenferro

def watch(event, arguments):
    parts = arguments[0].split(".") if event == "import" else ()
    # Public packages import their own modules. The private ones are empty.
    if len(parts) > 2 and parts[0] == "tenferro" and not parts[1].startswith("_"):
        assert ".".join(parts[:2]) in sys.modules, arguments[0]

sys.addaudithook(watch)
getattr(tenferro, sys.argv[1])
"""


@pytest.mark.parametrize(
    "name", ["compile", "EagerTensor", "factorize", "krylov", "linalg", "named", "symmetric"]
)
def test_a_package_is_imported_before_its_modules(name):
    subprocess.run([sys.executable, "-c", PROGRAM, name], check=True)
