"""Whole algorithms on dense tensors: DMRG, and a gradient through CTMRG."""

from . import ctmrg_gradient, dense_dmrg


def run(options):
    dense_dmrg.run(options)
    ctmrg_gradient.run(options)
