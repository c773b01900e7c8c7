"""Every built-in primitive, one family to a module."""
