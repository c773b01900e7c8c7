"""Linear algebra through SciPy's LAPACK.

A `Script` lists the calls that one matrix needs. Generated code runs it over a batch; Python runs
it under `kernels="numpy"`, and again after any fault, to name the matrix or try another driver.
"""

from .kernels import linalg_kernel

__all__ = ["linalg_kernel"]
