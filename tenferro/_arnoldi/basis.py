"""The Arnoldi and Lanczos processes: an orthonormal basis V of a Krylov space, with

    A V = V H + v bᴴ,    v ⟂ V.

`extend` moves v into V, and splits A v into its overlaps with V, a new column of H, and a rest,
which gives the next v. So H is Hessenberg and b is zero but for its last entry. If A is Hermitian,
so is H, and A v overlaps only those columns where b is not zero.

A thick restart keeps V W, for orthonormal columns W that span an invariant subspace of H. The
relation then holds for Wᴴ H W and Wᴴ b, and nothing need be computed again.

In floats the rest is not quite orthogonal to V, and each step multiplies that loss by up to
2 ‖A‖ / ‖rest‖. The rest is orthogonalised again only when that bound nears the tolerance. Columns
that `renew` keeps are invariant only to the tolerance, so every step is cleared of them.
"""

from __future__ import annotations

import math

import numpy as np

from tenferro_typed.errors import InvalidArgumentError, NumericalError
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor
from tenferro_typed.values import Array, quiet

from .._gaps import epsilon
from .columns import columns
from .small import length_of, serially
from .vectors import Operator, with_values


def check_start(op: str, length: float) -> None:
    """Refuse a start, given its length, unless it has a direction."""
    if not 0 < length < math.inf:
        raise InvalidArgumentError(
            f"{op}: the start must be finite and not zero; its norm is {length}"
        )


def check_image(op: str, length: float) -> None:
    """Refuse what the operator gave, given its length, unless it is finite."""
    if not math.isfinite(length):
        raise NumericalError(f"{op}: the operator gave inf or NaN")


class Basis:
    """At most `capacity` flat vectors on the device, and the operator's projection on the host.

    Everything here is a constant to the transforms. `tol` is the accuracy that the solver needs.
    A solver that rests on the relation alone may allow a `loss` of orthogonality far above that.
    """

    def __init__(
        self,
        op: str,
        operator: Operator,
        start: Tensor,
        s: BackendSession,
        *,
        capacity: int,
        tol: float,
        hermitian: bool = False,
        loss: float = 0.0,
    ) -> None:
        self._op, self._operator, self._s, self._hermitian = op, operator, s, hermitian
        self.dimension = start.size
        self.capacity = capacity = min(capacity, start.size)
        self._columns = columns(start.spec, capacity, s)
        self._matrix = np.zeros((capacity + 1, capacity), np.result_type(start.dtype.numpy, float))
        self._tol, self.eps = tol, epsilon(start.dtype)
        # A basis that can fill the space has no rest then only if it is orthogonal.
        loss = loss if capacity < start.size else 0.0
        self._allowed_loss = max(min(self.eps**0.75, tol / 16), loss)
        self.count = 0
        """The columns of V."""
        self.steps = 0
        """How often the operator was applied."""
        self.scale = 0.0
        """The greatest ‖A v‖ so far, which is a lower bound on ‖A‖."""
        self.is_invariant = False
        """Whether the rest is only rounding, so that there is no v and `extend` needs a `renew`."""
        self.asymmetry = 0.0
        """The greatest entry of H - Hᴴ so far, if A is said to be Hermitian."""
        self._locked = 0
        self._first_coupled, self._losses = 0, (self.eps, self.eps)
        self.start_length = self.renew(start)
        """‖start‖."""
        check_start(op, self.start_length)

    @property
    def projection(self) -> Array:
        """H, in double precision. It is a view, which the next step may change."""
        return self._matrix[: self.count, : self.count]

    @property
    def coupling(self) -> Array:
        """bᴴ. For a Ritz pair (θ, V y), the residual is |bᴴ y|."""
        return self._matrix[self.count, : self.count]

    @property
    def hessenberg(self) -> Array:
        """H above bᴴ."""
        return self._matrix[: self.count + 1, : self.count]

    @property
    def rest(self) -> float:
        """The length of the last rest, which `extend` divides by to make v."""
        return self._length

    @property
    def is_full(self) -> bool:
        """Whether `extend` needs a restart first."""
        return self.count == self.capacity

    def extend(self) -> None:
        """Add v to the basis, and apply the operator to it."""
        vector = quiet().run(self._columns.append, self._length)
        image = self._operator(vector, self._s)
        self._columns.load(with_values(self._op, image, self._s))
        self.steps += 1
        self.count += 1
        serially(self._split)

    def _split(self) -> None:
        store, count, first = self._columns, self.count, self._first_coupled
        column = self._matrix[:count, count - 1]
        # Most of A v lies along the latest columns. With that gone, a pass over all cancels little.
        column[first:] = last = store.remove(first, count)
        if stop := min(first, self._locked) if self._hermitian else first and count:
            last = store.remove(0, stop)
            column[:stop] += last
        length = store.length()
        size = math.hypot(length, *map(abs, column[0 if stop else first :].tolist()))
        check_image(self._op, size)
        if size > self.scale:
            self.scale = size
        loss = max(self._losses) * (2 * self.scale if self._hermitian else length_of(last))
        # An operator's own noise starts a loss far above the rounding that the bound starts from.
        is_noisy = self.asymmetry > 4 * self._allowed_loss * self.scale
        if is_noisy or loss >= self._allowed_loss * length:
            length, loss, first = store.orthogonalize(length, column), self.eps, 0
        else:
            loss = max(loss / length, self.eps)
        if self._hermitian:
            self._losses = self._losses[1], loss
            pairs = zip(
                column[first:].tolist(), self._matrix[count - 1, first:count].tolist(), strict=True
            )
            for above, below in pairs:
                self.asymmetry = max(self.asymmetry, abs(above - below.conjugate()))
        else:
            self._losses = max(self._losses), loss
        self._first_coupled = count - 1
        self.is_invariant = length <= 8 * self.eps * self.scale or count == self.dimension
        self._matrix[count, count - 1] = self._length = length

    def combined(self, weights: Array) -> Tensor:
        """V weights, as a flat vector. The weights must be real if the basis is."""
        return serially(self._columns.combined, weights)

    def restart(self, weights: Array, right: Array | None = None) -> None:
        """Keep V weights and v. The columns of `weights` span H `right`, by default H `weights`."""
        kept, right = weights.shape[1], weights if right is None else right
        projection = weights.conj().T @ self.projection @ right
        coupling = self.coupling @ right
        serially(self._columns.rotate, weights)
        self._matrix[:] = 0
        self._matrix[:kept, :kept], self._matrix[kept, :kept] = projection, coupling
        self.count, self._first_coupled = kept, 0
        if self._hermitian:
            # The next vectors are coupled to all that is kept, and so take on its loss.
            self._losses = self._allowed_loss, self._allowed_loss

    def renew(self, vector: Tensor, *, keep: bool = False) -> float:
        """Take the next v from `vector`, and give the length that it was divided by.

        V is dropped. With `keep` it stays and counts as invariant, and v is made orthogonal to it.
        """
        store = self._columns
        if keep:
            # What is dropped here comes back at each step, as an overlap with the kept columns.
            self.coupling[:] = 0
        elif self.count:
            self.count = 0
            store.rotate(np.zeros((0, 0)))
            self._matrix[:] = 0
        store.load(with_values(self._op, vector, self._s))
        self._length = serially(store.length)
        if self.count:
            self._length = serially(store.orthogonalize, self._length)
        self._first_coupled, self._losses, self._locked = 0, (self.eps, self.eps), self.count
        self.is_invariant = self._length == 0
        return self._length

    def renew_at_random(self) -> None:
        """Count V as invariant, and go on from a random vector outside it."""
        self.renew(self._columns.random_vector(), keep=True)

    def check_hermitian(self, fix: str, noise: float = 0.0) -> None:
        """Refuse an operator whose projection is not Hermitian, but for a relative `noise`.

        The first images may be all rounding, so call this at a restart or at the end, when the
        operator's scale is known.
        """
        if self.asymmetry > max(4 * self._tol, self.eps**0.5, noise) * self.scale:
            raise NumericalError(
                f"{self._op}: the operator is not Hermitian: <x, operator(y)> and "
                f"<operator(x), y> differ by {self.asymmetry:.3g} for unit vectors; {fix}"
            )
