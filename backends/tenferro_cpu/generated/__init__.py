"""Kernels from the generator. `table.generated_kernel` is the way in."""
