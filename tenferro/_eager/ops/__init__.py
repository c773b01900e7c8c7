"""Every op of `TypedTensor`, forwarded to the session of an `EagerTensor`."""

# Written by tools/generate.py. Change the op itself, and run that again.

from tenferro_typed.tensor_base import T

from .activations import EagerActivationOps
from .arithmetic import EagerArithmeticOps
from .complex_parts import EagerComplexOps
from .conversion import EagerConversionOps
from .convolution import EagerConvolutionOps
from .diagonals import EagerDiagonalOps
from .host import EagerHostAccess
from .indexing import EagerIndexingOps
from .logic import EagerLogicOps
from .masking import EagerMaskOps
from .math import EagerMathOps
from .movement import EagerMovementOps
from .normalization import EagerNormalizationOps
from .ordering import EagerOrderingOps
from .products import EagerProductOps
from .reductions import EagerReductionOps
from .searching import EagerSearchOps
from .shape import EagerShapeOps
from .windows import EagerWindowOps


class EagerOps(
    EagerActivationOps[T],
    EagerArithmeticOps[T],
    EagerComplexOps[T],
    EagerConversionOps[T],
    EagerConvolutionOps[T],
    EagerDiagonalOps[T],
    EagerHostAccess[T],
    EagerIndexingOps[T],
    EagerLogicOps[T],
    EagerMaskOps[T],
    EagerMathOps[T],
    EagerMovementOps[T],
    EagerNormalizationOps[T],
    EagerOrderingOps[T],
    EagerProductOps[T],
    EagerReductionOps[T],
    EagerSearchOps[T],
    EagerShapeOps[T],
    EagerWindowOps[T],
):
    """All the families together."""

    __slots__ = ()
