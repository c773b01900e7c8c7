"""Every built-in primitive, one family to a module."""

PRIVATE = frozenset({"scaled_moment", "sech_squared"})
"""The composites that only serve other ops, and that `tenferro.primitives` leaves out."""
