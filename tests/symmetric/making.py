"""Seeded legs, tensors and networks, and a dense contraction with every sign written out."""

import itertools

import numpy as np

import tenferro as tn
from tenferro import symmetric as sym

GROUPS = {
    "U1": (sym.U1, [-2, -1, 0, 1, 2], lambda q: 0),
    "Z3": (sym.Z(3), [0, 1, 2], lambda q: 0),
    "Z2xU1": (sym.Z(2) * sym.U1, list(itertools.product((0, 1), (-1, 0, 1))), lambda q: 0),
    "fZ2": (sym.fermionic(sym.Z(2)), [0, 1], lambda q: q),
    "fU1xZ4": (
        sym.fermionic(sym.U1) * sym.Z(4),
        list(itertools.product((-1, 0, 1), (0, 2))),
        lambda q: q[0] % 2,
    ),
}


def some_leg(name, rng, most=3):
    group, charges, _ = GROUPS[name]
    picks = rng.permutation(len(charges))[: rng.integers(2, 5)]
    leg = sym.Leg(group, {charges[pick]: int(rng.integers(1, most + 1)) for pick in picks})
    return leg.dual if rng.random() < 0.5 else leg


def some_tensor(name, legs, rng, s, dtype=tn.float64, charge=None):
    """Unless it is given, the charge is one that allows a block, if a few tries find one."""
    group, charges, _ = GROUPS[name]
    for _ in range(6):
        total = charges[rng.integers(len(charges))] if charge is None else charge
        draws = np.random.default_rng(rng.integers(1 << 60))
        x = sym.zeros(legs, dtype, s, charge=total, group=group)
        if x.data.size:
            break
    # `sym.normal` would plan its generator again for each size.
    real, imaginary = draws.normal(size=(2, x.data.size))
    entries = real + 1j * imaginary if dtype.numpy.kind == "c" else real
    return x.with_data(s.upload(tn.TypedTensor.from_numpy(entries.astype(dtype.numpy))))


def dense(x, s):
    return s.download(x.to_dense(s)).to_numpy()


def parities(name, leg):
    return np.repeat([GROUPS[name][2](q) for q in leg.sectors], list(leg.sectors.values()))


def along(values, axis, rank):
    return np.reshape(values, [-1 if other == axis else 1 for other in range(rank)])


def graded_transpose(array, odd, order):
    """Reach the order by swaps of neighbours, each with -1 where both indices are odd."""
    now, odd = list(range(array.ndim)), list(odd)
    for place, axis in enumerate(order):
        for at in reversed(range(place, now.index(axis))):
            both = along(odd[at], at, array.ndim) * along(odd[at + 1], at + 1, array.ndim)
            array = (array * (1 - 2 * both)).swapaxes(at, at + 1)
            now[at : at + 2], odd[at : at + 2] = now[at : at + 2][::-1], odd[at : at + 2][::-1]
    return array


def graded_einsum(name, terms, output, operands, s):
    """Append the operands in the order written, and trace each pair of legs as it appears."""
    array, labels, legs = np.ones(()), [], []
    for term, x in zip(terms, operands, strict=True):
        array = np.multiply.outer(array, dense(x, s))
        labels, legs = [*labels, *term], [*legs, *x.legs]
        for label in sorted({label for label in labels if labels.count(label) == 2}):
            pair = [axis for axis, other in enumerate(labels) if other == label]
            pair.sort(key=lambda axis: not legs[axis].is_dual)
            rest = [axis for axis in range(len(labels)) if axis not in pair]
            array = graded_transpose(array, [parities(name, leg) for leg in legs], pair + rest)
            array, labels, legs = (
                np.trace(array),
                [labels[a] for a in rest],
                [legs[a] for a in rest],
            )
    odd = [parities(name, leg) for leg in legs]
    return graded_transpose(np.asarray(array), odd, [labels.index(label) for label in output])


def some_network(name, rng, s, dtype=tn.float64):
    """Terms, an output and operands. There may be traces, outer products and scalars."""
    count = rng.integers(1, 5)
    ends, joined = [[] for _ in range(count)], rng.integers(4)
    for label in range(joined):
        leg = some_leg(name, rng, 2)
        for end in (leg, leg.dual):
            ends[rng.integers(count)].append((label, end))
    output = (joined + rng.permutation(rng.integers(3))).tolist()
    for label in output:
        ends[rng.integers(count)].append((label, some_leg(name, rng)))
    ends = [[each[at] for at in rng.permutation(len(each))] for each in ends]
    operands = [some_tensor(name, [leg for _, leg in each], rng, s, dtype) for each in ends]
    return [[label for label, _ in each] for each in ends], output, operands


def every_path(count):
    return itertools.product(*(itertools.combinations(range(n), 2) for n in range(count, 1, -1)))
