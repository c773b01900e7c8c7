"""The plans of convolutions."""

from .direct import conv_plan, kernel_transpose_plan

__all__ = ["conv_plan", "kernel_transpose_plan"]
