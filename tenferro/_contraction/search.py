"""Finding an order with cotengra. The effort depends on the network alone, so plans repeat."""

from __future__ import annotations

from .notation import Network
from .tree import Path

# An exhaustive search of this many operands takes milliseconds.
_EXHAUSTIVE = 8
# A greedy trial spends on each operand the time of about 10^6 multiplications.
_TRIAL_COST = 10**6
_MAX_TRIALS, _MAX_TRIED_OPERANDS = 128, 24_000
_SUBTREE_SIZE, _MAX_SUBTREES = 8, 200


def found_path(network: Network) -> Path:
    """A good order for a network, sought for longer the more the contraction costs."""
    count = len(network.inputs)
    if count <= 2 or 0 in network.extents:
        return [range(count)]
    # Imported here, since most equations have two operands.
    from cotengra import ContractionTree
    from cotengra.pathfinders import path_basic

    inputs = [tuple(dict.fromkeys(x for x in term if x is not None)) for term in network.inputs]
    problem = inputs, network.kept, dict(enumerate(network.extents))
    if count <= _EXHAUSTIVE:
        return list(path_basic.optimize_optimal(*problem, minimize="combo", search_outer=True))
    greedy = path_basic.optimize_random_greedy_track_flops
    path, digits = greedy(*problem, costmod=1.0, temperature=0.0, seed=0)
    affordable = int(10 ** min(digits, 30) / (_TRIAL_COST * count))
    trials = min(affordable, _MAX_TRIALS, _MAX_TRIED_OPERANDS // count)
    if trials < 2:
        return list(path)
    tried = greedy(*problem, ntrials=trials, seed=0)
    tree = ContractionTree.from_path(*problem, path=tried[0] if tried[1] < digits else path)
    subtrees = min(affordable, _MAX_SUBTREES)
    tree.subtree_reconfigure_(
        subtree_size=_SUBTREE_SIZE, maxiter=subtrees, minimize="combo", seed=0
    )
    return list(tree.get_path())
