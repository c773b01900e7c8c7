"""Transforms that trace a function: `vmap` and `make_program`. `tenferro` exports them."""
