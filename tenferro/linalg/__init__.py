"""Linear algebra on stacks of matrices `[m, n, *batch]`, in single or double precision.

Factors are thin unless `full` is set. Input that holds inf or NaN is a `NumericalError`.
"""

from ._determinants import Slogdet, det, slogdet
from ._eigen import Eig, Eigh, eig, eigh, eigvals, eigvalsh
from ._functions import expm, hermitian_function, matrix_power
from ._lanczos import Lanczos, lanczos
from ._low_rank import low_rank, lstsq, matrix_rank, pinv
from ._norms import matrix_norm
from ._polar import Polar, polar
from ._solving import inv, solve, triangular_solve
from ._svd import Svd, svd, svdvals
from ._triangular import Lq, Lu, Qr, cholesky, lq, lu, qr
from ._truncated_eigh import TruncatedEigh, truncated_eigh
from ._truncated_svd import TruncatedSvd, truncated_svd

__all__ = [
    "Eig",
    "Eigh",
    "Lanczos",
    "Lq",
    "Lu",
    "Polar",
    "Qr",
    "Slogdet",
    "Svd",
    "TruncatedEigh",
    "TruncatedSvd",
    "cholesky",
    "det",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "expm",
    "hermitian_function",
    "inv",
    "lanczos",
    "low_rank",
    "lq",
    "lstsq",
    "lu",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "pinv",
    "polar",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svdvals",
    "triangular_solve",
    "truncated_eigh",
    "truncated_svd",
]
