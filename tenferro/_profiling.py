"""`profile`: a session that times what passes through it. It uses public names alone."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from time import perf_counter
from typing import NamedTuple, final

from tenferro import (
    BackendSession,
    CustomCall,
    PreparationTime,
    Primitive,
    SessionError,
    Tensor,
    WrappingSession,
    preparation_time,
)


class OpTotals(NamedTuple):
    """What the calls of one op took together."""

    calls: int = 0
    seconds: float = 0.0
    """Without planning, compiling, or the ops inside a custom call."""
    nbytes: int = 0
    """The bytes of the results. A view has none."""


@final
class Profile(WrappingSession):
    """A session that counts and times the ops of one thread. `tn.profile` gives one."""

    ops: dict[str, OpTotals]
    """The totals by the name of an op, a custom call or a compiled function."""

    def __init__(self, inner: BackendSession) -> None:
        super().__init__(inner)
        self.ops = {}
        self._in_ops = 0.0
        self._start = _read_clocks()
        self._end: tuple[float, PreparationTime] | None = None

    @property
    def seconds(self) -> float:
        """The time from its opening to its closing, or until now."""
        return (self._end or _read_clocks())[0] - self._start[0]

    @property
    def preparation(self) -> PreparationTime:
        """The part of `seconds` that went to planning and to compiling."""
        pairs = zip((self._end or _read_clocks())[1], self._start[1], strict=True)
        return PreparationTime(*(end - start for end, start in pairs))

    def apply_many(
        self, primitive: Primitive, /, *operands: Tensor, **params: object
    ) -> tuple[Tensor, ...]:
        """Apply a primitive, wait for its results, and count it."""
        apply = partial(super().apply_many, primitive, *operands, **params)
        return self._timed(str(primitive), apply, operands)

    def apply_custom_call(self, function: CustomCall, /, *operands: Tensor) -> tuple[Tensor, ...]:
        """Apply a custom call or a compiled function, wait for its results, and count it."""
        name = f"compiled {function.name}" if function.is_compiled else function.name
        apply = partial(super().apply_custom_call, function, *operands)
        return self._timed(name, apply, operands)

    def close(self) -> None:
        """Stop the clock, and refuse further ops."""
        self._end = self._end or _read_clocks()
        super().close()

    def report(self) -> str:
        """A table of calls, time and bytes by op, slowest first, then where the rest went."""
        (planning, compiling), total = self.preparation, self.seconds
        slowest_first = sorted(self.ops.items(), key=lambda item: -item[1].seconds)
        rows = [(name, f"{x.calls:,}", x.seconds, f"{x.nbytes:,}") for name, x in slowest_first]
        rest = {
            "(planning)": planning,
            "(compiling)": compiling,
            "(between ops)": max(total - self._in_ops - planning - compiling, 0.0),
            "(total)": total,
        }
        rows += [(name, "", seconds, "") for name, seconds in rest.items()]
        table = [("op", "calls", "ms", "share", "bytes")] + [
            (name, calls, f"{1e3 * seconds:,.3f}", f"{seconds / (total or 1):.1%}", nbytes)
            for name, calls, seconds, nbytes in rows
        ]
        first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
        return "\n".join(
            "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]).rstrip()
            for name, *cells in table
        )

    def _timed(
        self, name: str, apply: Callable[[], tuple[Tensor, ...]], operands: Sequence[Tensor]
    ) -> tuple[Tensor, ...]:
        counted = self._in_ops + sum(preparation_time())
        start = perf_counter()
        results = apply()
        self.inner.synchronize()
        elapsed = perf_counter() - start
        own = max(elapsed - (self._in_ops + sum(preparation_time()) - counted), 0.0)
        self._in_ops += own
        made = sum(y.nbytes for y in results if not (operands and y.shares_storage(operands[0])))
        calls, seconds, nbytes = self.ops.get(name, OpTotals())
        self.ops[name] = OpTotals(calls + 1, seconds + own, nbytes + made)
        return results


def _read_clocks() -> tuple[float, PreparationTime]:
    return perf_counter(), preparation_time()


def profile(session: BackendSession) -> Profile:
    """A session that runs ops on `session` and times them: `with tn.profile(s) as p:`.

    Pass `p` in place of `s`, and print `p.report()` afterwards. It waits for each op to finish.
    """
    if not isinstance(session, BackendSession):
        raise SessionError(
            f"profile: expected a session, got {type(session).__name__}; "
            "get one from backend.session()"
        )
    session.synchronize()
    return Profile(session)
