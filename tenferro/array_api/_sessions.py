"""Which session an op on arrays runs on, and which one is their device."""

from __future__ import annotations

import functools

from tenferro_cpu import CpuBackend
from tenferro_typed.errors import SessionError
from tenferro_typed.kernel_session import KernelSession
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor
from tenferro_typed.tensor_base import Trace
from tenferro_typed.wrapping import WrappingSession


class Unplaced(WrappingSession):
    """The host, for arrays made with no session in sight. They go where their partners are."""


@functools.cache
def unplaced() -> Unplaced:
    """The one such session."""
    session = Unplaced(CpuBackend().session())
    session._serial = -1
    return session


def depth(session: BackendSession) -> int:
    """Greater for the inner of two sessions, since a transform opens after what it wraps."""
    return 0 if isinstance(session, KernelSession) else session._serial


def root_of(session: BackendSession) -> BackendSession:
    """The session beneath every transform. A wrapper around it, such as a profile, is kept."""
    root = session
    while (beneath := session._beneath) is not None:
        if not isinstance(session, WrappingSession):
            root = beneath
        session = beneath
    return root


def session_for(op: str, x: Tensor, root: BackendSession) -> BackendSession:
    """The transform that traces a tensor, or `root` if none does."""
    if not isinstance(x._owner, Trace):
        return root
    session: BackendSession | None = x._owner.session()
    if session is None:
        raise SessionError(
            f"{op}: this {x._spec} tensor has outlived its transform; "
            "return it from the function instead of keeping it"
        )
    return session
