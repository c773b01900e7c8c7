"""Chains of 1,000 small ops and their `backward()`. One function serves us and PyTorch."""

import numpy as np
import torch

from tenferro import EagerTensor, TypedTensor

from .report import Result, print_table
from .rows import assert_close
from .timing import OURS, Contender, Peer, medians, timed


def elementwise(x, w):
    y = x
    for _ in range(200):
        y = ((y * w).sin() + x).tanh() * 1.5
    return y


def recurrent(x, w):
    y = x
    for _ in range(250):
        y = (w @ y + x).tanh() * 0.5
    return y


ROWS = {
    "elementwise chain, 16 float64": (elementwise, (16,), (16,)),
    "chain, a quarter 4x4 products": (recurrent, (4, 4), (4, 4)),
    "chain, a quarter matrix-vector products": (recurrent, (4,), (4, 4)),
}


def measure(name, options):
    chain, *shapes = ROWS[name]
    rng = np.random.default_rng(0)
    arrays = [rng.uniform(-0.5, 0.5, shape) for shape in shapes]
    with options.backend.session() as s:

        def ours():
            x, w = (EagerTensor(s.upload(TypedTensor.from_numpy(a)), s, True) for a in arrays)
            chain(x, w).reduce_sum(None).backward()
            return w.grad

        def theirs():
            x, w = (torch.tensor(a, requires_grad=True) for a in arrays)
            chain(x, w).sum().backward()
            return w.grad

        contenders = {OURS: Contender(ours, s.synchronize), "PyTorch": Peer(theirs)}
        first_call, slope = timed(contenders[OURS])
        assert_close(s.download(slope.value).to_numpy(), theirs().numpy())
        return Result(name, medians(contenders, options.effort, ("PyTorch",)), first_call)


def run(options):
    results = (measure(name, options) for name in ROWS if options.only in name)
    print_table("Eager tensors", results, ("PyTorch",), ("PyTorch",))
