"""Calls as schedules of generated kernels, and schedules as functions of arrays."""
