"""The frequencies of a transform's results, and their order."""

from __future__ import annotations

from tenferro_typed.dtypes import DType, Floating, check_dtype, float64, int64, require_kind
from tenferro_typed.errors import InvalidArgumentError
from tenferro_typed.ops.creation import iota
from tenferro_typed.ops.dispatch import check_session, named, tensor_argument
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import Axes, as_axes, as_int
from tenferro_typed.tensor import Tensor, TypedTensor
from tenferro_typed.tensor_base import U
from tenferro_typed.values import as_finite

from .._signatures import F
from .._tracing.layers import takes_layers


def _frequencies(op: str, n: int, dtype: DType, d: float, s: BackendSession) -> Tensor:
    check_dtype(op, dtype)
    require_kind(op, dtype, Floating)
    n, d = as_int(op, "n", n), as_finite(op, "d", d)
    if n < 1 or d == 0:
        raise InvalidArgumentError(
            f"{op}: needs one point or more and a spacing other than 0, got n = {n} and d = {d}"
        )
    cycles = iota(n if op == "fftfreq" else n // 2 + 1, 0, int64, s)
    if op == "fftfreq":
        cycles = cycles.lt((n + 1) // 2, s).where_select(cycles, cycles.sub(n, s), s)
    return cycles.cast(float64, s).div(n * d, s).cast(dtype, s)


@named
def fftfreq(n: int, dtype: type[F], session: BackendSession, *, d: float = 1.0) -> TypedTensor[F]:
    """The frequencies of `fft` for n points that lie `d` apart, in cycles per unit of `d`.

    f[k] = k / (n d) for k < n / 2, and (k - n) / (n d) from there on.

    >>> tn.fft.fftfreq(4, tn.float64, s).to_list()
    [0.0, 0.25, -0.5, -0.25]
    """
    return _frequencies("fftfreq", n, dtype, d, session)


@named
def rfftfreq(n: int, dtype: type[F], session: BackendSession, *, d: float = 1.0) -> TypedTensor[F]:
    """The frequencies of `rfft`: f[k] = k / (n d), for k from 0 to n // 2."""
    return _frequencies("rfftfreq", n, dtype, d, session)


def _half_rolled(op: str, x: Tensor, axes: Axes, direction: int, s: BackendSession) -> Tensor:
    check_session(op, s)
    rolled = as_axes(op, axes, tensor_argument(op, x).ndim)
    return x.roll([direction * (x.shape[axis] // 2) for axis in rolled], rolled, s)


@takes_layers
@named
def fftshift(x: TypedTensor[U], session: BackendSession, *, axes: Axes = None) -> TypedTensor[U]:
    """Frequency 0 moved to the middle: y[(k + n // 2) mod n] = x[k] along `axes`, or all.

    >>> x = tn.TypedTensor.from_list([0, 1, 2, -2, -1], tn.int64)
    >>> tn.fft.fftshift(x, s).to_list()
    [-2, -1, 0, 1, 2]
    """
    return _half_rolled("fftshift", x, axes, 1, session)


@takes_layers
@named
def ifftshift(x: TypedTensor[U], session: BackendSession, *, axes: Axes = None) -> TypedTensor[U]:
    """The inverse of `fftshift`: y[k] = x[(k + n // 2) mod n]. They differ only for an odd n."""
    return _half_rolled("ifftshift", x, axes, -1, session)
