"""`compile`: tracing and fusing a function."""
