"""From an equation and shapes to a `Network`, whose labels are small integers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from types import EllipsisType
from typing import Any, NamedTuple, TypeAlias

from tenferro_typed.bounded_cache import BoundedCache
from tenferro_typed.errors import InvalidArgumentError, RankMismatchError, ShapeMismatchError
from tenferro_typed.spec import Shape, as_int

_Term: TypeAlias = Sequence[int | str | EllipsisType]
Equation: TypeAlias = str | tuple[Sequence[_Term], _Term | None]
"""NumPy's subscripts, or a pair: the labels of each operand, and the output's or `None`."""

Labels: TypeAlias = tuple[int, ...]

_Written: TypeAlias = tuple[Any, ...]
_LONGEST_QUOTE = 80


class Network(NamedTuple):
    """Tensors joined by labels. Each label indexes `extents` and `names`."""

    inputs: tuple[tuple[int | None, ...], ...]
    """The label of each axis, or `None` if its extent is 1."""
    output: Labels
    extents: Shape
    names: tuple[str, ...]

    @property
    def kept(self) -> Labels:
        """The output's labels, once each and without those of extent 1."""
        return tuple(label for label in dict.fromkeys(self.output) if self.extents[label] != 1)

    def shape_of(self, labels: Labels) -> Shape:
        """The extent of each label."""
        return tuple([self.extents[label] for label in labels])

    def spelled(self, labels: Labels) -> str:
        """Labels as the user wrote them."""
        names = [self.names[label] for label in labels]
        return "".join(names) if all(map(_is_letter, names)) else f"[{' '.join(names)}]"


class _Numbered(NamedTuple):
    """What an equation says of operands of some ranks, whatever their extents."""

    inputs: tuple[Labels, ...]
    output: Labels
    axes: Labels
    """The inputs, end to end."""
    written: _Written
    names: tuple[str, ...]


_numbered: BoundedCache[tuple[Equation, Shape], _Numbered] = BoundedCache(1024)


class _Unnamed(NamedTuple):
    """An axis that an ellipsis covers, counted from the last of them."""

    place: int

    def __repr__(self) -> str:
        return f"...{self.place}"


def _is_letter(name: str) -> bool:
    return len(name) == 1 and not name.isdigit()


def hashable_equation(op: str, equation: Any) -> Equation:
    """An equation that can key a cache."""
    if isinstance(equation, str):
        return equation
    try:
        inputs, output = equation
        terms = tuple([_listed(op, term) for term in inputs])
        return terms, None if output is None else _listed(op, output)
    except InvalidArgumentError:
        raise
    except (TypeError, ValueError):
        raise InvalidArgumentError(
            f"{op}: the equation must be a string such as 'ij,jk->ik', or a pair of labels such as "
            f"([(0, 1), (1, 2)], (0, 2)); got {_quoted(equation)}"
        ) from None


def _listed(op: str, term: Any) -> _Written:
    return tuple(
        [
            x if x is ... or isinstance(x, str) else as_int(op, "a label, unless a string,", x)
            for x in term
        ]
    )


def _quoted(value: object) -> str:
    text = repr(value)
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]} (and more)"


def _parsed(op: str, equation: str) -> tuple[list[_Written], _Written | None]:
    def letters(term: str) -> _Written:
        found: list[Any] = []
        for piece in term.split("..."):
            if stray := [mark for mark in piece if mark in ".,->"]:
                raise InvalidArgumentError(
                    f"{op}: stray {stray[0]!r} in the term {_quoted(term)} of {_quoted(equation)}; "
                    "write terms as in 'ij,...jk->...ik'"
                )
            found += (*piece, ...)
        return tuple(found[:-1])

    left, arrow, right = "".join(equation.split()).partition("->")
    return [letters(term) for term in left.split(",")], letters(right) if arrow else None


def _expanded(op: str, what: str, term: _Written, count: int) -> _Written:
    """A term with `count` labels in place of its ellipsis."""
    if ... not in term:
        return term
    if term.count(...) > 1:
        raise InvalidArgumentError(f"{op}: {what} has more than one ellipsis")
    at = term.index(...)
    return (*term[:at], *map(_Unnamed, range(-count, 0)), *term[at + 1 :])


def _operand_labels(op: str, number: int, term: _Written, shape: Shape) -> _Written:
    labels = _expanded(op, f"operand {number}", term, len(shape) - len(term) + 1)
    if len(labels) != len(shape):
        raise RankMismatchError(
            f"{op}: operand {number} has shape {shape}, but {len(labels)} labels: {list(labels)}"
        )
    return labels


def _stretched(
    op: str, equation: _Numbered, shapes: Sequence[Shape], stretches: bool
) -> dict[int, int]:
    """The extent of each label, where its axes disagree. No diagonal stretches."""
    found: dict[int, tuple[int, int]] = {}
    for number, (term, shape) in enumerate(zip(equation.inputs, shapes, strict=True)):
        own: dict[int, int] = {}
        for label, extent in zip(term, shape, strict=True):
            written = equation.written[label]
            if own.setdefault(label, extent) != extent:
                raise ShapeMismatchError(
                    f"{op}: label {written!r} has extents {own[label]} and {extent} "
                    f"in operand {number}, of shape {shape}"
                )
            known, source = found.setdefault(label, (extent, number))
            if extent != known and not (stretches and 1 in (extent, known)):
                what = "an axis of '...'" if isinstance(written, _Unnamed) else f"label {written!r}"
                raise ShapeMismatchError(
                    f"{op}: {what} has extent {known} in operand {source}, of shape "
                    f"{shapes[source]}, but {extent} in operand {number}, of shape {shape}"
                )
            if known == 1:
                found[label] = extent, number
    return {label: extent for label, (extent, _) in found.items()}


def _output_labels(op: str, terms: Sequence[_Written], output: _Written | None) -> _Written:
    counts = Counter(label for term in terms for label in term)
    unnamed = sum(isinstance(label, _Unnamed) for label in counts)
    if output is None:
        once = [x for x, count in counts.items() if count == 1 and not isinstance(x, _Unnamed)]
        output = (..., *sorted(once, key=lambda label: (isinstance(label, str), label)))
    if unnamed and ... not in output:
        raise InvalidArgumentError(
            f"{op}: '...' covers {unnamed} axes of the operands, so the output needs it too"
        )
    labels = _expanded(op, "the output", output, unnamed)
    for label in labels:
        if label not in counts:
            raise InvalidArgumentError(f"{op}: output label {label!r} is in no operand")
    return labels


def written_ranks(op: str, equation: Equation) -> list[int | None]:
    """The number of labels in each operand's term, unless it has an ellipsis."""
    terms = (_parsed(op, equation) if isinstance(equation, str) else equation)[0]
    return [None if ... in term else len(term) for term in terms]


def _number_labels(op: str, equation: Equation, shapes: Sequence[Shape]) -> _Numbered:
    written, output = _parsed(op, equation) if isinstance(equation, str) else equation
    if len(written) != len(shapes) or not shapes:
        raise InvalidArgumentError(
            f"{op}: the equation {_quoted(equation)} has {len(written)} terms for {len(shapes)} "
            "operands; it needs one for each, and at least one"
        )
    terms = [
        _operand_labels(op, number, tuple(term), shape)
        for number, (term, shape) in enumerate(zip(written, shapes, strict=True))
    ]
    numbers = {label: number for number, label in enumerate(dict.fromkeys(chain(*terms)))}
    result = _output_labels(op, terms, None if output is None else tuple(output))
    *inputs, numbered = (tuple([numbers[label] for label in term]) for term in (*terms, result))
    return _Numbered((*inputs,), numbered, (*chain(*inputs),), (*numbers,), (*map(str, numbers),))


def network_of(op: str, equation: Equation, shapes: Sequence[Shape], stretches: bool) -> Network:
    """Read a hashable equation, and check it against the shapes of its operands.

    With `stretches`, an axis of extent 1 fits a label of any extent.
    """
    key = equation, tuple(map(len, shapes))
    read = _numbered.get(key) or _numbered.put(key, _number_labels(op, equation, shapes))
    given = list(chain(*shapes))
    extents = dict(zip(read.axes, given, strict=True))
    if [extents[label] for label in read.axes] != given:
        extents = _stretched(op, read, shapes, stretches)
    inputs: tuple[tuple[int | None, ...], ...] = read.inputs
    if 1 in given:
        inputs = tuple(
            tuple([None if n == 1 else label for label, n in zip(term, shape, strict=True)])
            for term, shape in zip(inputs, shapes, strict=True)
        )
    return Network(inputs, read.output, (*extents.values(),), read.names)
