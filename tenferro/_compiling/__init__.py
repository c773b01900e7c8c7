"""`compile`: tracing, simplifying and fusing a function."""
