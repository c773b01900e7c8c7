"""Factorizations of a tensor by its legs, written as in `"aijb->aic,cjb"`.

The legs of the first factor are the rows of a matrix, and those of the second its columns. The one
new label is the bond between them. Results are the named tuples of `linalg`.
"""

from ._functions import eigh, expm, polar, qr, svd

__all__ = ["eigh", "expm", "polar", "qr", "svd"]
