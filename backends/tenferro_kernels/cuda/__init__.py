"""Loop nests printed as CUDA C. Extents and strides are arguments, so shapes share kernels."""
