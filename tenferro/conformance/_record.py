"""`Record`: everything that the kit knows about one op."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeAlias

from tenferro_typed.dtypes import DTYPES, DType, Kinds
from tenferro_typed.errors import TenferroError
from tenferro_typed.session import BackendSession

from ._drawing import Draw


class Sample(NamedTuple):
    """The arguments of one call, less the session. NumPy arrays stand for tensors."""

    args: tuple[Any, ...]
    options: dict[str, Any]
    raises: type[TenferroError] | None = None


def given(*args: Any, **options: Any) -> Sample:
    """A call that must give the reference's result."""
    return Sample(args, options)


def refused(error: type[TenferroError], *args: Any, **options: Any) -> Sample:
    """A call that must raise `error`."""
    return Sample(args, options, error)


Samples: TypeAlias = Callable[[Draw], Iterable[Sample]]


def no_samples(d: Draw) -> Iterable[Sample]:
    """For an op without edges, or without errors of its own."""
    return ()


class Tolerance(NamedTuple):
    """How far a float result may lie from the reference. Integers and bools are always exact.

    Errors count in units in the last place (ulps) of the dtype that the op computes in. At 0 the
    reference runs in the operands' own dtype, and otherwise in a wider one.
    """

    ulps: float = 0
    complex_ulps: float = 0
    """For complex operands or results, measured against the modulus."""
    scale: Callable[..., Any] | None = None
    """The magnitude whose ulps count, if not the result's. It takes the reference's arguments."""
    signed_zeros: bool = True


EXACT = Tolerance()
EXACT_BUT_FOR_ZEROS = Tolerance(signed_zeros=False)


class Record(NamedTuple):
    """How to call an op, and what it must give. `cases(records=...)` takes those of your own."""

    name: str
    """A method of the first argument, unless `function` is given."""
    kinds: Kinds
    """The dtypes that the op accepts. It must refuse the others."""
    reference: Callable[..., Any]
    """Takes a sample's arguments and gives an array, or a tuple of them. Never uses tenferro."""
    samples: Samples
    """Maps a `Draw` to ordinary calls. For float dtypes they lie where the op is smooth."""
    tolerance: Tolerance = EXACT
    edges: Samples = no_samples
    """Calls whose values matter: NaN, infinities, ties, extremes, and values that are refused."""
    errors: Samples = no_samples
    """Calls that are refused for their shapes, axes or options."""
    differentiable: tuple[int, ...] = ()
    """The positions of the arguments that have derivatives, when they hold inexact tensors."""
    function: Callable[..., Any] | None = None
    """The op, called as `function(*args, session, **options)`."""
    matrix_axes: int = 0
    """How many leading axes the broadcast layout must leave alone, lest a matrix turn singular."""
    traceable: bool = True
    """False for an op that reads values, which `compile`, `scan` and `vmap` cannot run."""

    @property
    def dtypes(self) -> list[DType]:
        """The concrete dtypes that the op accepts."""
        return [dtype for dtype in DTYPES if issubclass(dtype, self.kinds)]

    def call(self, sample: Sample, session: BackendSession) -> Any:
        """Run the op on a sample whose arrays have become tensors."""
        if self.function is not None:
            return self.function(*sample.args, session, **sample.options)
        return getattr(sample.args[0], self.name)(*sample.args[1:], session, **sample.options)
