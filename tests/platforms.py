"""Marks for the tests that only some machines can run."""

import os
import platform
import sys

import pytest

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits or /proc")
on_posix = pytest.mark.skipif(os.name != "posix", reason="needs fork, signals or symbolic links")
on_x86 = pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="needs x86-64")
