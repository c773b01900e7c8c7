"""Every built-in primitive, one family to a module."""

PRIVATE = frozenset(
    {
        "conv_kernel_transpose",
        "fold_taps",
        "host_call",
        "logistic_density",
        "partial_svd",
        "scaled_moment",
        "sech_squared",
        "sliding_windows",
        "sum_matched",
        "sum_of_matches",
        "threefry_block",
    }
)
"""The primitives that only serve other ops, and that `tenferro.primitives` leaves out."""
