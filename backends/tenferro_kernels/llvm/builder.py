"""A writer of LLVM IR text, with structured control flow and operators on 64-bit integers."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TypeAlias, TypeVar

_Header = TypeVar("_Header")


class Word:
    """An `i64` value. Comparisons are signed and give the name of an `i1`."""

    def __init__(self, function: Function, name: str) -> None:
        self.function = function
        self.name = name
        function.types[name] = "i64"

    def __str__(self) -> str:
        return self.name

    def _with(self, instruction: str, other: Integer) -> Word:
        return self.function.word(f"{instruction} i64 {self}, {other}")

    def __add__(self, other: Integer) -> Word:
        return self._with("add", other)

    def __sub__(self, other: Integer) -> Word:
        return self._with("sub", other)

    def __mul__(self, other: Integer) -> Word:
        return self._with("mul", other)

    def __floordiv__(self, other: Integer) -> Word:
        return self._with("udiv", other)

    def __mod__(self, other: Integer) -> Word:
        return self._with("urem", other)

    def __and__(self, other: Integer) -> Word:
        return self._with("and", other)

    def __or__(self, other: Integer) -> Word:
        return self._with("or", other)

    def _compared(self, predicate: str, other: Integer) -> str:
        truth = self.function.value(f"icmp {predicate} i64 {self}, {other}")
        self.function.types[truth] = "i1"
        return truth

    def __lt__(self, other: Integer) -> str:
        return self._compared("slt", other)

    def __gt__(self, other: Integer) -> str:
        return self._compared("sgt", other)

    def eq(self, other: Integer) -> str:
        """Whether the two are equal."""
        return self._compared("eq", other)

    def at_most(self, other: Integer) -> Word:
        """The smaller of the two."""
        return self.function.select(self < other, self, other)

    def at_least(self, other: Integer) -> Word:
        """The greater of the two."""
        return self.function.select(self > other, self, other)


Integer: TypeAlias = Word | int


class Variable:
    """An `i64` that can change."""

    def __init__(self, function: Function, value: Integer) -> None:
        self._function = function
        self._address = function.stack("i64")
        self.set(value)

    def get(self) -> Word:
        """The current value."""
        return self._function.word(f"load i64, ptr {self._address}")

    def set(self, value: Integer) -> None:
        """Replace the value."""
        self._function.do(f"store i64 {value}, ptr {self._address}")


class Function:
    """One function being written. Functions of one module share their `declarations`."""

    def __init__(self, header: str, declarations: dict[str, str] | None = None) -> None:
        self._header = header
        self._entry: list[str] = []
        self._lines: list[str] = []
        self._numbers = itertools.count()
        self.declarations = {} if declarations is None else declarations
        self.types: dict[str, str] = {}
        """Those of the values that know theirs."""

    def do(self, instruction: str) -> None:
        """Add an instruction that has no result."""
        self._lines.append(instruction)

    def value(self, instruction: str) -> str:
        """Add an instruction, and give the name of its result."""
        name = f"%v{next(self._numbers)}"
        self._lines.append(f"{name} = {instruction}")
        return name

    def word(self, instruction: str) -> Word:
        """Add an instruction whose result is an `i64`."""
        return Word(self, self.value(instruction))

    def select(self, condition: str, if_true: Integer, if_false: Integer) -> Word:
        """One of two integers."""
        return self.word(f"select i1 {condition}, i64 {if_true}, i64 {if_false}")

    def all_of(self, first: str, *others: str) -> str:
        """Whether every condition holds."""
        return self.value(f"and i1 {first}, {self.all_of(*others)}") if others else first

    def stack(self, kind: str) -> str:
        """The address of new stack space, aligned to a cache line."""
        name = f"%s{next(self._numbers)}"
        self._entry.append(f"{name} = alloca {kind}, align 64")
        return name

    def moved(self, pointer: str, offset: Integer, unit: str = "i8") -> str:
        """A pointer moved by `offset` units."""
        return self.value(f"getelementptr {unit}, ptr {pointer}, i64 {offset}")

    def word_at(self, pointer: str, index: Integer) -> Word:
        """An element of an array of `i64`."""
        return self.word(f"load i64, ptr {self.moved(pointer, index, 'i64')}")

    def set_word(self, pointer: str, index: Integer, value: Integer) -> None:
        """Replace an element of an array of `i64`."""
        self.do(f"store i64 {value}, ptr {self.moved(pointer, index, 'i64')}")

    def fields(self, pointer: str, header: Callable[..., _Header]) -> tuple[_Header, str]:
        """The named tuple of words at an address, and the address that follows them."""
        count = len(vars(header)["_fields"])
        words = [self.word_at(pointer, index) for index in range(count)]
        return header(*words), self.moved(pointer, count, "i64")

    def pointer_at(self, pointer: str, index: Integer) -> str:
        """An element of an array of pointers."""
        return self.value(f"load ptr, ptr {self.moved(pointer, index, 'ptr')}")

    def call(self, result: str, name: str, *arguments: tuple[str, object]) -> str:
        """Call an intrinsic or an outside function with (type, value) pairs."""
        kinds = ", ".join(kind for kind, _ in arguments)
        self.declarations[name] = f"declare {result} @{name}({kinds})"
        instruction = f"call {result} @{name}({', '.join(f'{k} {v}' for k, v in arguments)})"
        if result != "void":
            return self.value(instruction)
        self.do(instruction)
        return ""

    def prefetch(self, address: str) -> None:
        """Ask for a cache line early. This is only a hint, and no address can make it fault."""
        self.call("void", "llvm.prefetch.p0", ("ptr", address), ("i32", 0), ("i32", 3), ("i32", 1))

    def clear(self, address: str, size: Integer) -> None:
        """Set some bytes to zero."""
        self.call(
            "void", "llvm.memset.p0.i64", ("ptr", address), ("i8", 0), ("i64", size), ("i1", 0)
        )

    def label(self) -> str:
        """A fresh name for a block."""
        return f"b{next(self._numbers)}"

    def enter(self, label: str) -> None:
        """End the current block by falling into a new one."""
        self.do(f"br label %{label}\n{label}:")

    def jump_if(self, condition: str, label: str) -> None:
        """Go to `label` if the condition holds, and otherwise carry on."""
        onward = self.label()
        self.do(f"br i1 {condition}, label %{label}, label %{onward}\n{onward}:")

    @contextmanager
    def when(self, condition: str) -> Iterator[None]:
        """Run the block only if the condition holds."""
        inside, after = self.label(), self.label()
        self.do(f"br i1 {condition}, label %{inside}, label %{after}\n{inside}:")
        yield
        self.enter(after)

    @contextmanager
    def cases(self) -> Iterator[Callable[[str], AbstractContextManager[None]]]:
        """Gives a form of `when` whose block, if it runs, skips the rest of this one."""
        after = self.label()

        @contextmanager
        def case(condition: str) -> Iterator[None]:
            with self.when(condition):
                yield
                self.jump_if("true", after)

        yield case
        self.enter(after)

    @contextmanager
    def repeat(self) -> Iterator[str]:
        """Run the block until it jumps to the label given."""
        top, after = self.label(), self.label()
        self.enter(top)
        yield after
        self.do(f"br label %{top}\n{after}:")

    @contextmanager
    def loop(self, start: Integer, stop: Integer, step: Integer = 1) -> Iterator[Word]:
        """Run the block for each index of `range(start, stop, step)`."""
        counter = Variable(self, start)
        with self.repeat() as done:
            index = counter.get()
            self.jump_if(self.value(f"icmp sge i64 {index}, {stop}"), done)
            yield index
            counter.set(index + step)

    def definition(self) -> str:
        """The text of the function, which must have ended in a return."""
        # Without the attribute, LLVM splits 512-bit vectors on CPUs that prefer narrower ones.
        opening = f'define {self._header} nounwind "min-legal-vector-width"="512" {{'
        return "\n".join((opening, *self._entry, *self._lines, "}"))


def module(*functions: Function) -> str:
    """The text of a module."""
    declarations = {name: text for f in functions for name, text in f.declarations.items()}
    texts = [*(f.definition() for f in functions), *declarations.values()]
    return "\n".join((*texts, "!0 = !{i32 1}", ""))


LINE = 64
"""The bytes in a cache line."""

PAGE = 4096
"""The bytes in the smallest page, after which the first level of cache reuses its sets."""

NONTEMPORAL = ", !nontemporal !0"
"""Ends a store that goes past the cache."""


def kernel() -> tuple[Function, Word, Word]:
    """A kernel's function, and the range of tasks that one call does.

    `%plan` points to int64 words that describe the job, and `%data` to the operands' addresses.
    The function returns nonzero to report a fault.
    """
    function = Function("i64 @kernel(ptr noalias %plan, ptr noalias %data, i64 %begin, i64 %end)")
    return function, Word(function, "%begin"), Word(function, "%end")
