"""Compiling, caching and launching machine code."""
