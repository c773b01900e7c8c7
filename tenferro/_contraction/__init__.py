"""Einsum: notation, then order, slicing and layout, then primitives. `tenferro` exports it."""
