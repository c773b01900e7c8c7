"""Finding the order of a contraction. The effort depends on the network alone, so plans repeat."""

from __future__ import annotations

from .notation import Network
from .optimal import optimal_path
from .tree import Path

# An exhaustive search of this many operands takes under a millisecond.
_EXHAUSTIVE = 8
# A greedy trial spends on each operand the time of about 10^6 multiplications.
_TRIAL_COST = 10**6
_MAX_TRIALS, _MAX_TRIED_OPERANDS = 128, 24_000
_SUBTREE_SIZE, _MAX_SUBTREES = 8, 200


def found_path(network: Network) -> Path:
    """A good, hashable order for a network, sought for longer the more the contraction costs."""
    count = len(network.inputs)
    if count <= 2 or 0 in network.extents:
        return (range(count),)
    if count <= _EXHAUSTIVE:
        return optimal_path(network)
    # Imported here, since most equations have few operands.
    from cotengra import ContractionTree
    from cotengra.pathfinders import path_basic

    inputs = [tuple(dict.fromkeys(x for x in term if x is not None)) for term in network.inputs]
    problem = inputs, network.kept, dict(enumerate(network.extents))
    greedy = path_basic.optimize_random_greedy_track_flops
    path, digits = greedy(*problem, costmod=1.0, temperature=0.0, seed=0)
    affordable = int(10 ** min(digits, 30) / (_TRIAL_COST * count))
    trials = min(affordable, _MAX_TRIALS, _MAX_TRIED_OPERANDS // count)
    if trials < 2:
        return tuple(map(tuple, path))
    tried = greedy(*problem, ntrials=trials, seed=0)
    tree = ContractionTree.from_path(*problem, path=tried[0] if tried[1] < digits else path)
    subtrees = min(affordable, _MAX_SUBTREES)
    tree.subtree_reconfigure_(
        subtree_size=_SUBTREE_SIZE, maxiter=subtrees, minimize="combo", seed=0
    )
    return tuple(tree.get_path())
