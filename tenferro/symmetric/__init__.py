"""Tensors that conserve charges of U(1), Z(n) and their products, for bosons and fermions.

`einsum`, `ncon`, `factorize`, `krylov`, the transforms and `io` all take them.
"""

# A package comes before its modules, or two threads' first imports could deadlock.
from .. import linalg as _linalg  # noqa: F401
from ._creation import eye, from_blocks, from_dense, normal, zeros
from ._groups import U1, Charge, Group, Z, fermionic
from ._legs import Leg
from ._tensor import SymmetricTensor

__all__ = [
    "U1",
    "Charge",
    "Group",
    "Leg",
    "SymmetricTensor",
    "Z",
    "eye",
    "fermionic",
    "from_blocks",
    "from_dense",
    "normal",
    "zeros",
]
