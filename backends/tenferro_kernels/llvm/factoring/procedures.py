"""Native functions that call each other, and loops in them that the workers share.

Every function takes `%team`, the address of a `Team`, before its own arguments.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Concatenate, Generic, NamedTuple, ParamSpec, TypeVar

from tenferro_typed.dtypes import DType

from ...layout import Field
from ..builder import LINE, Function, Integer, Word
from ..target import Target
from ..workers import LaunchHeader
from .numbers import Kind, Mask, Number
from .storage import Array, Workspace, rounded_up

_P = ParamSpec("_P")
_Layout = TypeVar("_Layout")

# Work is multiply-adds times the bytes of their floats. A thread is worth a few microseconds of it.
_WORK_PER_THREAD = 300_000
_MAX_HANDS = 32


class Team(NamedTuple, Generic[Field]):
    """What every function of a factorization shares."""

    fault: Field
    memory: Field
    """The workspace, which serves one matrix after another."""
    capacity: Field
    allocated: Field
    """The same memory if the kernel allocated it, and zero if it was given."""
    dispatch: Field
    """The address of the workers' function that runs a plan."""
    threads: Field
    steqr: Field
    """This and the rest are the addresses of LAPACK's routines in double precision."""
    sterf: Field
    bdsqr: Field


class Code(Function):
    """A function on matrices of one dtype. `module` gathers it and all that it calls."""

    def __init__(self, header: str, dtype: DType, target: Target, module: list[Code]) -> None:
        super().__init__(header)
        self.dtype, self.target, self.module = dtype, target, module
        self.key: object = None
        self.types["%team"] = "ptr"
        module.append(self)

    @property
    def vector(self) -> Kind:
        """As many elements as a register holds."""
        return Kind(self.dtype, self.target.vector_bytes // self.dtype.itemsize)

    @property
    def line(self) -> int:
        """The elements in a cache line."""
        return LINE // self.dtype.itemsize

    @contextmanager
    def in_precision(self, dtype: DType) -> Iterator[None]:
        """Have the block, and what it calls, work on another dtype."""
        own, self.dtype = self.dtype, dtype
        yield
        self.dtype = own

    def integer(self, value: Integer) -> Word:
        """A constant, where a word is needed."""
        return self.word(f"add i64 {value}, 0")

    def pointer(self, address: Word) -> str:
        """A word as a pointer."""
        return self.value(f"inttoptr i64 {address} to ptr")

    def real(self, value: float) -> Number:
        """A constant of the dtype's precision."""
        return self.vector.real.constant(self, value)

    @contextmanager
    def when(self, condition: str | Mask) -> Iterator[None]:
        """Run the block only if the condition holds, in every lane."""
        with super().when(condition if isinstance(condition, str) else condition.all()):
            yield

    def team(self) -> Team[Word]:
        """The words at `%team`."""
        return self.fields("%team", Team)[0]

    def set_team(self, field: str, value: Integer) -> None:
        """Change a word of the team."""
        self.set_word("%team", Team._fields.index(field), value)

    def fail(self) -> None:
        """Report a fault. The function goes on."""
        self.set_team("fault", 1)

    def stop_if(self, condition: str | Mask) -> None:
        """Report a fault and return, if the condition holds."""
        with self.when(condition):
            self.fail()
            self.do(f"ret void\n{self.label()}:")

    def scratch(self, size: int) -> Array:
        """A few elements on the stack."""
        return Array(self, self.stack(f"[{size * self.dtype.itemsize} x i8]"), self.dtype)

    def allocate(self, layout: Callable[[Workspace], _Layout]) -> _Layout:
        """What `layout` makes of the team's memory, which grows to fit. No memory is a fault."""
        layout(measured := Workspace(self, "null", self.dtype))
        with self.when(measured.used > self.team().capacity):
            self.release()
            memory = self.target.system.allocate(self, measured.used)
            self.set_team("allocated", address := self.word(f"ptrtoint ptr {memory} to i64"))
            self.set_team("memory", address)
            self.set_team("capacity", self.select(address.eq(0), 0, measured.used))
            self.stop_if(address.eq(0))
        return layout(Workspace(self, self.pointer(self.team().memory), self.dtype))

    def release(self) -> None:
        """Free what `allocate` took from the system."""
        self.target.system.release(self, self.pointer(self.team().allocated))

    @contextmanager
    def _outlined(self, tasks: Word, threads: Word) -> Iterator[Word]:
        """A loop that some threads divide into runs, each mostly taking the same one every time.

        The block becomes a kernel, which is handed the values that it uses.
        """
        outer = self._entry, self._lines
        self._entry, self._lines = [], []
        with self.loop(Word(self, "%begin"), Word(self, "%end")) as task:
            yield task
        name = f"@task{len(self.module)}"
        header = f"internal i64 {name}(ptr %plan, ptr %data, i64 %begin, i64 %end)"
        kernel = Code(header, self.dtype, self.target, self.module)
        kernel._entry, body = self._entry, "\n".join(self._lines)
        self._entry, self._lines = outer
        own = {"%begin", "%end", *re.findall(r"(%\w+) =", "\n".join([*kernel._entry, body]))}
        used = [x for x in dict.fromkeys(re.findall(r"(?<!label )%\w+", body)) if x not in own]
        data = self.stack(f"[{len(used)} x i64]")
        for place, value in enumerate(used):
            self.do(f"store {self.types[value]} {value}, ptr {self.moved(data, place, 'i64')}")
            kernel.do(f"%at{place} = getelementptr i64, ptr %data, i64 {place}")
            kernel.do(f"{value} = load {self.types[value]}, ptr %at{place}")
        kernel.do(f"{body}\nret i64 0")
        with self.when(threads < 2):
            self.value(f"call i64 {name}(ptr null, ptr {data}, i64 0, i64 {tasks})")
        with self.when(threads > 1):
            # With no work counted, Python never gets a turn, so the caller's words stay zero.
            plan = self.stack(f"[{1 + len(LaunchHeader._fields)} x i64]")
            caller = self.stack("[3 x i64]")
            self.do(f"store [3 x i64] zeroinitializer, ptr {caller}\nstore ptr {name}, ptr {plan}")
            grain = rounded_up(tasks, threads) // threads
            for place, word in enumerate(LaunchHeader[Integer](tasks, grain, threads - 1, 0, 1), 1):
                self.set_word(plan, place, word)
            dispatch = self.pointer(self.team().dispatch)
            self.value(f"call i64 {dispatch}(ptr {plan}, ptr {data}, ptr {caller})")

    def _threads_for(self, tasks: Word, work: Word) -> Word:
        worth = work * (self.dtype.itemsize * self.vector.parts) // _WORK_PER_THREAD
        return worth.at_most(tasks).at_most(self.team().threads).at_least(1)

    def shared(self, tasks: Word, work: Word) -> AbstractContextManager[Word]:
        """A loop of equal tasks, which the workers share if the multiply-adds, `work`, repay it."""
        return self._outlined(tasks, self._threads_for(tasks, work))

    @contextmanager
    def dealt(
        self, start: Integer, stop: Word, work: Word, *, backward: bool = False
    ) -> Iterator[Word]:
        """The same for unequal tasks. A thread takes those of its own hand, and then any others.

        A task's number fixes its hand, so its memory tends to stay in the cache of one core.
        """
        hands, words = self._threads_for(stop - start, work).at_most(_MAX_HANDS), LINE // 8
        taken = Array(self, self.stack(f"[{_MAX_HANDS * words} x i64]"), self.dtype).address
        with self.loop(0, hands) as hand:
            self.set_word(taken, hand * words, 0)
        with self._outlined(hands, hands) as own, self.loop(own, own + hands) as turn:
            hand = turn % hands
            low, high = ((hands - hand - 1 + end) // hands for end in (start, stop))
            counter = self.moved(taken, hand * words, "i64")
            with self.repeat() as emptied:
                count = self.word(f"atomicrmw add ptr {counter}, i64 1 monotonic")
                self.jump_if(count > high - low - 1, emptied)
                yield (high - count - 1 if backward else low + count) * hands + hand


def _mapped(x: Any, change: Callable[[Any], Any]) -> Any:
    """Arguments, which may be nested in tuples, with each leaf changed."""
    if not isinstance(x, tuple):
        return change(x)
    parts = [_mapped(part, change) for part in x]
    return x._make(parts) if hasattr(x, "_make") else tuple(parts)


def procedure(
    write: Callable[Concatenate[Code, _P], None],
) -> Callable[Concatenate[Code, _P], None]:
    """Have a writer's code stand once in a module, and be called.

    Words, numbers and arrays are its arguments. Any other value picks a version of it.
    """

    @functools.wraps(write)
    def call(f: Code, /, *arguments: _P.args, **options: _P.kwargs) -> None:
        passed: list[tuple[str, str]] = []

        def form(x: object) -> object:
            if not isinstance(x, Word | Number | Array):
                return x
            name = x.address if isinstance(x, Array) else x.name
            passed.append((f.types[name], name))
            return x.dtype if isinstance(x, Array) else f.types[name]

        key = write, f.dtype, _mapped(arguments, form), options
        number = next((n for n, g in enumerate(f.module) if g.key == key), len(f.module))
        name = f"@{write.__name__}{number}"
        if number == len(f.module):
            listed = "".join(f", {kind} %p{n}" for n, (kind, _) in enumerate(passed))
            g = Code(f"internal void {name}(ptr %team{listed})", f.dtype, f.target, f.module)
            g.key, names = key, (f"%p{n}" for n in range(len(passed)))

            def parameter(x: object) -> object:
                if isinstance(x, Array):
                    return Array(g, next(names), x.dtype)
                if isinstance(x, Number):
                    return Number(g, next(names), x.kind)
                return Word(g, next(names)) if isinstance(x, Word) else x

            write(g, *_mapped(arguments, parameter), **options)
            g.do("ret void")
        f.do(f"call void {name}(ptr %team{''.join(f', {kind} {x}' for kind, x in passed)})")

    return call
