"""Products of matrices, vectors and tensors."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..dtypes import Complex, Number, compute_dtype, require_kind
from ..errors import InvalidArgumentError, RankMismatchError, ShapeMismatchError, TenferroError
from ..primitive import Params, Preset
from ..primitives.matrices import as_dtype, in_shape
from ..primitives.products import DotGeneralConfig, dot_general
from ..primitives.shape import concatenate
from ..spec import (
    Shape,
    as_axes,
    as_axis,
    as_flag,
    as_int,
    as_ints,
    broadcast_shapes,
    check_rank,
    check_same_dtype,
    checked_spec,
)
from ..tensor_base import NumberTensor, T, TensorBase
from .creation import filled
from .dispatch import check_session, erased, like, named, rename, tensor_argument

if TYPE_CHECKING:
    from ..session import BackendSession
    from ..tensor import Tensor

_MATMUL = Preset([("config", DotGeneralConfig((1,), (0,))), ("conj", (False, False))])


def _pair(op: str, lhs: TensorBase[Number], rhs: object) -> tuple[Tensor, Tensor]:
    """Two tensors of one numeric dtype."""
    y = tensor_argument(op, rhs)
    check_same_dtype(op, lhs._spec[1], y._spec[1])
    require_kind(op, y._spec[1], Number)
    return erased(lhs), y


def _check_vectors(op: str, x: Tensor, y: Tensor) -> None:
    check_rank(op, x.shape, 1, 1)
    check_rank(op, y.shape, 1, 1)


def _vectors_along(
    op: str, lhs: TensorBase[Number], rhs: object, axis: int, s: BackendSession
) -> tuple[Tensor, Tensor, int]:
    """Two tensors that broadcast, brought to one rank, and an axis that neither stretches."""
    check_session(op, s)
    x, y = _pair(op, lhs, rhs)
    rank = len(broadcast_shapes(op, x.shape, y.shape))
    at = as_axis(op, axis, rank)
    if rank - at > min(x.ndim, y.ndim) or x.shape[at - rank] != y.shape[at - rank]:
        raise ShapeMismatchError(
            f"{op}: shapes {x.shape} and {y.shape}, with last axes aligned, must agree at "
            f"axis {axis}"
        )
    x, y = (in_shape(z, (1,) * (rank - z.ndim) + z.shape, s) for z in (x, y))
    return x, y, at


@functools.lru_cache(maxsize=1024)
def _parameters(
    axes: tuple[Shape, ...], lhs_rank: int, rhs_rank: int, conj: tuple[bool, bool]
) -> Params:
    """The primitive's parameters, with axes counted from the front."""
    pairs = zip(axes, (lhs_rank, rhs_rank) * 2, strict=True)
    config = DotGeneralConfig(*(as_axes("dot_general", dims, rank) for dims, rank in pairs))
    return Preset([("config", config), ("conj", conj)])


def _contract(
    x: Tensor,
    y: Tensor,
    config: DotGeneralConfig,
    s: BackendSession,
    conj: tuple[bool, bool] = (False, False),
) -> Tensor:
    op = "dot_general"
    if not isinstance(config, DotGeneralConfig):
        raise InvalidArgumentError(f"{op}: expected a DotGeneralConfig, got {config!r}")
    if not issubclass(x._spec[1], Complex):
        conj = (False, False)
    axes = tuple([as_ints(op, "axes", dims) for dims in config])
    check_session(op, s)
    return s._binary(dot_general, x, y, _parameters(axes, len(x._spec[0]), len(y._spec[0]), conj))


def _with_batch(x: Tensor, batch: Shape, s: BackendSession) -> Tensor:
    """A stack of matrices, broadcast to a batch shape with last axes aligned."""
    if x.shape[2:] == batch:
        return x
    shape = (*x.shape[:2], *batch)
    return x.broadcast_in_dim(shape, (0, 1, *range(len(shape) - x.ndim + 2, len(shape))), s)


class ProductOps(TensorBase[T]):
    """The products of `TypedTensor`. They are exact on integers, which wrap on overflow."""

    __slots__ = ()

    def matmul(self: NumberTensor, rhs: NumberTensor, session: BackendSession) -> NumberTensor:
        """The product of two matrices. `batch_matmul` takes other ranks."""
        # Small products are all overhead, so the arguments are examined only after a failure.
        try:
            if len(self._spec[0]) == 2 and len(rhs._spec[0]) == 2:
                return session._binary(dot_general, self, rhs, _MATMUL)  # type: ignore[arg-type, return-value]
        except TenferroError as error:
            rename(error, "matmul")
            raise
        except AttributeError:
            tensor_argument("matmul", rhs)
            check_session("matmul", session)
            raise
        raise RankMismatchError(
            f"matmul: needs two matrices, got shapes {self.shape} and "
            f"{tensor_argument('matmul', rhs).shape}; use `batch_matmul` or `dot_general`"
        )

    def dot_general(
        self: NumberTensor, rhs: NumberTensor, config: DotGeneralConfig, session: BackendSession
    ) -> NumberTensor:
        """Sum products over paired axes. The result's axes are lhs free, rhs free, then batch.

        With i and j free, k contracted and b a batch, y[i, j, b] = Σ x[b, i, k] rhs[b, k, j].

        >>> x = tn.zeros((7, 2, 3), tn.float64, s)
        >>> rhs = tn.zeros((7, 3, 4), tn.float64, s)
        >>> x.dot_general(rhs, tn.DotGeneralConfig((2,), (1,), (0,), (0,)), s).shape
        (2, 4, 7)
        """
        return like(
            self, _contract(erased(self), tensor_argument("dot_general", rhs), config, session)
        )

    @named
    def dot_general_with_conj(
        self: NumberTensor,
        rhs: NumberTensor,
        config: DotGeneralConfig,
        lhs_conj: bool,
        rhs_conj: bool,
        session: BackendSession,
    ) -> NumberTensor:
        """`dot_general` with either operand conjugated first."""
        op = "dot_general_with_conj"
        conj = as_flag(op, "lhs_conj", lhs_conj), as_flag(op, "rhs_conj", rhs_conj)
        return like(self, _contract(erased(self), tensor_argument(op, rhs), config, session, conj))

    @named
    def dot(self: NumberTensor, rhs: NumberTensor, session: BackendSession) -> NumberTensor:
        """sum(x[i] rhs[i]) for two vectors, with nothing conjugated."""
        x, y = _pair("dot", self, rhs)
        _check_vectors("dot", x, y)
        return like(self, _contract(x, y, DotGeneralConfig((0,), (0,)), session))

    @named
    def vdot(self: NumberTensor, rhs: NumberTensor, session: BackendSession) -> NumberTensor:
        """sum(conj(x) rhs) over every element of two tensors of one shape.

        >>> x = tn.TypedTensor.from_list([1j, 2], tn.complex128)
        >>> x.vdot(x, s).item(), x.dot(x, s).item()
        ((5+0j), (3+0j))
        """
        x, y = _pair("vdot", self, rhs)
        if x.shape != y.shape:
            raise ShapeMismatchError(f"vdot: shapes {x.shape} and {y.shape} differ")
        every = range(x.ndim)
        return like(self, _contract(x, y, DotGeneralConfig(every, every), session, (True, False)))

    @named
    def vecdot(
        self: NumberTensor, rhs: NumberTensor, axis: int, session: BackendSession
    ) -> NumberTensor:
        """y[...] = Σᵢ conj(x[i, ...]) rhs[i, ...] for axis 0, and so on.

        The other axes broadcast, and `axis` counts in the broadcast shape.

        >>> x = tn.TypedTensor.from_list([[1, 2, 3], [4, 5, 6]], tn.int64)
        >>> x.vecdot(x, 0, s).to_list()
        [17, 29, 45]
        """
        op, s = "vecdot", session
        x, y, axis = _vectors_along(op, self, rhs, axis, s)
        # An axis that one side stretches is free in the other, so nothing is repeated in memory.
        left, right = (
            [at for at in range(x.ndim) if own.shape[at] != other.shape[at] == 1]
            for own, other in ((x, y), (y, x))
        )
        batch = [at for at in range(x.ndim) if at not in (axis, *left, *right)]
        kept = [[at for at in range(x.ndim) if at not in gone] for gone in (right, left)]
        summed, paired = ([[k.index(at) for at in axes] for k in kept] for axes in ([axis], batch))
        config = DotGeneralConfig(*summed, *paired)
        product = _contract(x.squeeze(right, s), y.squeeze(left, s), config, s, (True, False))
        axes = [*left, *right, *batch]
        return like(self, product.transpose(list(map(axes.index, sorted(axes))), s).contiguous(s))

    @named
    def cross(
        self: NumberTensor, rhs: NumberTensor, axis: int, session: BackendSession
    ) -> NumberTensor:
        """y[i] = x[i + 1] rhs[i + 2] - x[i + 2] rhs[i + 1], modulo 3, along an axis of extent 3.

        The other axes broadcast, and `axis` counts in the broadcast shape. Nothing is conjugated.

        >>> x, y, _ = tn.eye(3, tn.int64, s).unstack(1, s)
        >>> x.cross(y, 0, s).to_list()
        [0, 0, 1]
        """
        op, s = "cross", session
        x, y, axis = _vectors_along(op, self, rhs, axis, s)
        if x.shape[axis] != 3:
            raise ShapeMismatchError(f"{op}: axis {axis} of {x.shape} must have extent 3")
        wide = compute_dtype(x.dtype)
        u, v = (as_dtype(z, wide, s).split(3, axis, s) for z in (x, y))
        pairs = ((1, 2), (2, 0), (0, 1))
        components = [u[j].mul(v[k], s).sub(u[k].mul(v[j], s), s) for j, k in pairs]
        return like(self, as_dtype(s.apply(concatenate, *components, axis=axis), x.dtype, s))

    @named
    def outer(self: NumberTensor, rhs: NumberTensor, session: BackendSession) -> NumberTensor:
        """The matrix of x[i] rhs[j] for two vectors."""
        x, y = _pair("outer", self, rhs)
        _check_vectors("outer", x, y)
        return like(self, x.reshape((x.size, 1), session).mul(y, session))

    @named
    def kron(self: NumberTensor, rhs: NumberTensor, session: BackendSession) -> NumberTensor:
        """The Kronecker product: a copy of rhs scaled by each element of x, as in NumPy.

        For a p by q rhs, y[p i + k, q j + l] = x[i, j] rhs[k, l].

        >>> x = tn.TypedTensor.from_list([1, 10], tn.int64)
        >>> rhs = tn.TypedTensor.from_list([1, 2, 3], tn.int64)
        >>> x.kron(rhs, s).to_list()
        [1, 2, 3, 10, 20, 30]
        """
        x, y = _pair("kron", self, rhs)
        rank = max(x.ndim, y.ndim)
        left, right = ((1,) * (rank - z.ndim) + z.shape for z in (x, y))
        extents = list(zip(left, right, strict=True))
        spec = checked_spec("kron", tuple(a * b for a, b in extents), x.dtype)
        if spec.size == 0:
            return like(self, filled("kron", spec, 0, session))
        # Each axis splits in two, with rhs's index the faster. Without units the rank stays legal.
        split = [pair for a, b in extents for pair in ((1, b), (a, 1)) if pair != (1, 1)]
        x, y = x.reshape([a for a, _ in split], session), y.reshape([b for _, b in split], session)
        return like(self, x.mul(y, session).reshape(spec.shape, session))

    @named
    def batch_matmul(
        self: NumberTensor, rhs: NumberTensor, session: BackendSession
    ) -> NumberTensor:
        """`[m, k, *batch]` times `[k, n, *batch]`, giving `[m, n, *batch]`.

        Batch shapes broadcast, with last axes aligned. A vector operand has no m or no n.

        y[i, j, ...] = Σ x[i, k, ...] rhs[k, j, ...].

        >>> x = tn.zeros((2, 3, 7), tn.float64, s)
        >>> rhs = tn.zeros((3, 4), tn.float64, s)
        >>> x.batch_matmul(rhs, s).shape
        (2, 4, 7)
        """
        op = "batch_matmul"
        x, y = _pair(op, self, rhs)
        check_rank(op, x.shape, 1)
        check_rank(op, y.shape, 1)
        paired = range(0)
        if x.ndim > 2 and y.ndim > 1:
            batch = broadcast_shapes(op, x.shape[2:], y.shape[2:])
            x, y = _with_batch(x, batch, session), _with_batch(y, batch, session)
            paired = range(2, x.ndim)
        config = DotGeneralConfig((min(x.ndim - 1, 1),), (0,), paired, paired)
        return like(self, _contract(x, y, config, session))

    @named
    def tensordot(
        self: NumberTensor,
        rhs: NumberTensor,
        axes: int | Sequence[int | Sequence[int]],
        session: BackendSession,
    ) -> NumberTensor:
        """Contract the last `axes` axes of x with the first of rhs, or a pair of lists of axes.

        The result has the other axes of x, and then those of rhs. For `([0], [1])`,
        y[i, j, m] = Σ x[k, i, j] rhs[m, k].

        >>> x = tn.zeros((5, 2, 3), tn.float64, s)
        >>> rhs = tn.zeros((4, 5), tn.float64, s)
        >>> x.tensordot(rhs, ([0], [1]), s).shape
        (2, 3, 4)
        """
        op = "tensordot"
        x, y = _pair(op, self, rhs)
        if isinstance(axes, Sequence) and len(axes) == 2:
            config = DotGeneralConfig(as_ints(op, "axes", axes[0]), as_ints(op, "axes", axes[1]))
        else:
            count = as_int(op, "axes, unless a pair,", axes)
            if not 0 <= count <= min(x.ndim, y.ndim):
                raise InvalidArgumentError(
                    f"{op}: cannot contract {count} axes of {x.shape} and {y.shape}"
                )
            config = DotGeneralConfig(range(x.ndim - count, x.ndim), range(count))
        return like(self, _contract(x, y, config, session))
