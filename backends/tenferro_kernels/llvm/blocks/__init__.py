"""Kernels that walk a table of blocks. The table is data, so one kernel serves every table."""
