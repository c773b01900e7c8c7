"""Speed and accuracy beside NumPy, PyTorch and JAX. Run `python -m benchmarks --help`."""
