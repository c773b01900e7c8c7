"""Every built-in primitive, one family to a module."""

PRIVATE = frozenset(
    {
        "host_call",
        "logistic_density",
        "partial_svd",
        "scaled_moment",
        "sech_squared",
        "threefry_block",
    }
)
"""The primitives that only serve other ops, and that `tenferro.primitives` leaves out."""
