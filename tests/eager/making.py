"""Eager tensors from arrays."""

import numpy as np

import tenferro as tn


def eager(values, s, requires_grad=False):
    return tn.EagerTensor(tn.TypedTensor.from_numpy(np.asarray(values)), s, requires_grad)
