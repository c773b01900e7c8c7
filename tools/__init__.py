"""Scripts for working on tenferro. As a regular package, no installed `tools` can hide it."""
