"""Random chains of ops on named tensors, as source in which the run-time labels are the truth.

Each line is run as it is written. One that works has its type asserted, and is then declared with
a wrong axis, which is a mistake. One that names an absent axis raises, and is a mistake too.
"""

import inspect
import random
import typing

import tenferro as tn
from tenferro.named import Along, Axis, AxisError, Named, axes

NAMES = "ABCDEFGH"
HEADER = "\n".join(
    [
        "from typing import Never, assert_type",
        "import tenferro as tn",
        "from tenferro.named import Axis, Named, axes",
        *[f"class {name}(Axis): ..." for name in NAMES],
    ]
)
MISTAKE = "  # mistake"


def spelt(x, names=None):
    names = [axis.__name__ for axis in x.labels] if names is None else names
    return f"Named[tn.{x.dtype}, {' | '.join(names) or 'Never'}]"


def _step(rng, tensors):
    """An expression, which may name an absent axis."""
    x, y = rng.choice(list(tensors)[-3:]), rng.choice(list(tensors))
    have, theirs = ([axis.__name__ for axis in tensors[name].labels] for name in (x, y))
    fresh = rng.sample([name for name in NAMES if name not in have], 2)

    def some(pool, most):
        pool = NAMES if rng.random() < 0.15 or not pool else pool
        return rng.sample(pool, rng.randint(1, min(most, len(pool))))

    one, several = some(have, 1)[0], some(have, 2)
    along, across = f"axes({one}).of({x})", f"axes({', '.join(several)}).of({x})"
    shared = ", ".join(some([name for name in have if name in theirs], 2))
    renamed = ", ".join(fresh[: len(several)])
    indices = f"axes({rng.choice(NAMES)}).zeros(2, tn.int64, s)"
    return rng.choice(
        [
            *[f"axes({shared}).between({x}, {y}).contract(s)"] * 4,
            *[f"{x}.add({y}, s)"] * 2,
            f"axes().between({x}, {y}).contract(s)",
            f"{x}.where({y}.gt(0, s), 0, s)",
            f"{across}.sum(s)",
            f"{across}.norm(s)",
            f"{across}.to({renamed}).rename()",
            f"{across}.to({fresh[0]}).fuse(s)",
            f"{across}.bond({fresh[0]}).svd(s, max_rank=2).{rng.choice(['u', 's', 'vh'])}",
            f"{across}.bond({fresh[0]}).qr(s).{rng.choice('qr')}",
            f"{along}.softmax(s)",
            f"{along}.pick(0, s)",
            f"{along}.slice(0, 2, s)",
            f"{along}.at({indices}).take(s)",
            f"{along}.concatenate([{y}], s)",
            f"{along}.to({fresh[0]}, {fresh[1]}).split((2, -1), s)",
            f"axes({fresh[0]}).onto({x}).broadcast(2, s)",
            f"axes({fresh[0]}).onto({x}).stack([{y}], s)",
        ]
    )


def _chain(seed, scope, length):
    rng, tensors = random.Random(seed), {}
    lines = [f"def chain_{seed}(s: tn.BackendSession) -> None:"]
    while len(lines) < length:
        if len(tensors) < 3:
            names = rng.sample(NAMES[:5], rng.randint(1, 4))
            code = f"axes({', '.join(names)}).ones({(2,) * len(names)}, tn.float64, s)"
        else:
            code = _step(rng, tensors)
        try:
            x = eval(code, scope | tensors)
        except AxisError as error:
            # Types know nothing of extents, or of a name that is there twice.
            if "is not among" in str(error) or "lacks" in str(error):
                lines.append(f"    {code}{MISTAKE}")
            continue
        name, names = f"x{len(lines)}", [axis.__name__ for axis in x.labels]
        wrong = sorted({*names} ^ {rng.choice(names if names and rng.random() < 0.5 else NAMES)})
        lines += [
            f"    {name} = {code}",
            f"    assert_type({name}, {spelt(x)})",
            f"    _{name}: {spelt(x, wrong)} = {code}{MISTAKE}",
        ]
        if len(names) <= 6 and all(x.extent(axis) == 2 for axis in x.labels):
            tensors[name] = x
    return lines


def _methods(scope):
    """Each method whose arguments can be guessed, on one dtype, or on all if it is overloaded."""
    dtypes = ("float32", "complex128", "int64", "bool_")
    given = {name: eval(f"axes(A, B).ones((2, 2), tn.{name}, s)", scope) for name in dtypes}
    parameters = ", ".join(f"{name}: {spelt(x)}" for name, x in given.items())
    lines = [f"def methods({parameters}, s: tn.BackendSession) -> None:"]
    for cls, receiver in ((Named, "{}"), (Along, "axes(A).of({})")):
        for name, method in inspect.getmembers(cls, inspect.isfunction):
            needs = [
                p.name
                for p in inspect.signature(method).parameters.values()
                if p.kind is p.POSITIONAL_OR_KEYWORD
            ]
            if name.startswith("_") or needs[1:] not in (["session"], ["rhs", "session"]):
                continue
            for x in dtypes:
                code = f"{receiver.format(x)}.{name}({f'{x}, ' * ('rhs' in needs)}s)"
                try:
                    result = eval(code, scope | given)
                except (tn.TenferroError, RuntimeWarning):
                    continue
                if isinstance(result, Named):
                    lines.append(f"    assert_type({code}, {spelt(result)})")
                    if not typing.get_overloads(method):
                        break
    return lines


def source(seeds=range(10), length=40):
    """The text of the file. Each line that a checker must refuse ends with `MISTAKE`."""
    with tn.CpuBackend(kernels="numpy").session() as s:
        scope = {name: type(name, (Axis,), {}) for name in NAMES} | {"axes": axes, "tn": tn, "s": s}
        chains = [line for seed in seeds for line in _chain(seed, scope, length)]
        return "\n".join([HEADER, *_methods(scope), *chains, ""])
