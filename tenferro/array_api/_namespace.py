"""`Namespace`, assembled from its families of functions."""

from __future__ import annotations

import math
from typing import Final

from tenferro_typed import dtypes
from tenferro_typed.ops.dispatch import check_session
from tenferro_typed.session import BackendSession

from ._array import VERSIONS
from ._creation import Creation
from ._data_types import DataTypes, Info
from ._elementwise import Elementwise
from ._fft import Fft
from ._linalg import Linalg
from ._manipulation import Manipulation
from ._products import Products
from ._searching import Searching
from ._sessions import root_of
from ._statistics import Statistics


class Namespace(Creation, DataTypes, Elementwise, Manipulation, Products, Searching, Statistics):
    """The standard's functions, dtypes and constants. `namespace(s)` gives one."""

    __array_api_version__: Final = VERSIONS[-1]

    bool: Final = dtypes.bool_
    int8: Final = dtypes.int8
    int16: Final = dtypes.int16
    int32: Final = dtypes.int32
    int64: Final = dtypes.int64
    uint8: Final = dtypes.uint8
    uint16: Final = dtypes.uint16
    uint32: Final = dtypes.uint32
    uint64: Final = dtypes.uint64
    float32: Final = dtypes.float32
    float64: Final = dtypes.float64
    complex64: Final = dtypes.complex64
    complex128: Final = dtypes.complex128

    e: Final = math.e
    inf: Final = math.inf
    nan: Final = math.nan
    pi: Final = math.pi
    newaxis: Final = None

    linalg: Linalg
    """The standard's linear algebra, on matrices along the last two axes."""
    fft: Fft
    """The standard's Fourier transforms."""

    def __init__(self, root: BackendSession) -> None:
        super().__init__(root)
        # Consumers take a namespace for a module.
        self.__name__ = "tenferro.array_api"
        self.linalg, self.fft = Linalg(), Fft(root)

    def __array_namespace_info__(self) -> Info:
        return Info(self._root)

    def __repr__(self) -> str:
        return f"<array namespace of {self._root!r}>"


def namespace(session: BackendSession) -> Namespace:
    """The standard's namespace, which makes its arrays on this session.

    A transform's session gives the namespace of the session beneath it.
    """
    check_session("namespace", session)
    return namespace_of(root_of(session))


def namespace_of(root: BackendSession) -> Namespace:
    """The one namespace of a session that is beneath every transform, which keeps it."""
    state = vars(root)
    found: Namespace = state.get("_namespace") or state.setdefault("_namespace", Namespace(root))
    return found
