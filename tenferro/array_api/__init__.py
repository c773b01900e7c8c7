"""The Python Array API standard, 2025.12, with `linalg` and `fft`, on any session."""

from . import _consumers
from ._array import Array
from ._lifting import lift
from ._namespace import Namespace, namespace

__all__ = ["Array", "Namespace", "lift", "namespace"]

_consumers.register()
