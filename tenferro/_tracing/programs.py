"""`make_program`: a function's primitives, recorded once to be read or run again."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, Generic, NamedTuple, ParamSpec, TypeAlias, TypeVar, final

from tenferro_typed import program as ir
from tenferro_typed.bounded_cache import BoundedCache
from tenferro_typed.collector import collector_paused
from tenferro_typed.custom_calls import CustomCall, captured, custom_call
from tenferro_typed.errors import (
    DTypeMismatchError,
    InvalidArgumentError,
    SessionError,
    ShapeMismatchError,
)
from tenferro_typed.keys import KeySpec
from tenferro_typed.ops.dispatch import tensor_argument
from tenferro_typed.preparation import planning
from tenferro_typed.primitive import Call, Primitive
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import TensorSpec
from tenferro_typed.tensor import Tensor, TypedTensor
from tenferro_typed.tensor_base import HOST, T, Trace
from tenferro_typed.trees import over_trees

from . import trees
from .arguments import Argument, fixing_keys_if_needed
from .boundary import check_callable, check_operands, finished, split_session, users_line
from .captures import Guard, broken_guard, guards_of
from .layers import keeps_history
from .listing import listing

_P = ParamSpec("_P")
_R = TypeVar("_R")
_R_co = TypeVar("_R_co", covariant=True)

_MAX_ORDERS = 8


_Runnable: TypeAlias = tuple[ir.Routine, trees.Structure]


class _Valueless(Trace):
    def __init__(self, transform: str, device: str) -> None:
        super().__init__()
        self.transform, self.device = transform, device
        self.ended = False

    def check_readable(self, op: str) -> None:
        raise SessionError(
            f"{op}: {users_line()} needs a value, for a branch or a shape, but {self.transform} "
            "computes none; use tn.cond, tn.while_loop, where_select or masked_fill, or read "
            "the value beforehand and pass it as a Python number"
        )


class Tracing(ir.Recorder):
    """A recorder for a user's function, which may break any rule."""

    def __init__(self, op: str, device: str = HOST, caller: BackendSession | None = None) -> None:
        super().__init__()
        self._op, self._caller = op, caller
        self.trace = self._valueless = _Valueless(op, device)
        # The constants keep these tensors alive, so no id is used twice.
        self._captured: dict[int, ir.Var] = {}

    @property
    def _beneath(self) -> BackendSession | None:
        return self._caller

    def var(self, x: Tensor) -> ir.Var:
        """The variable behind a tensor. A captured one is a single constant, however often used."""
        if x._owner is self.trace:
            return super().var(x)
        if id(x) not in self._captured:
            self._captured[id(x)] = super().var(x)
        return self._captured[id(x)]

    def substitute(self, x: Tensor, traced: Tensor) -> None:
        """Take `traced` wherever `x` is used. The caller keeps `x` alive."""
        self._captured[id(x)] = self.var(traced)

    def apply_many(
        self, primitive: Primitive, /, *operands: Tensor, **params: object
    ) -> tuple[Tensor, ...]:
        """Validate a call, note it, and give traced results."""
        if primitive is custom_call:
            return self.apply_custom_call(params["function"], *operands)  # type: ignore[arg-type]
        check_operands(self, primitive, operands)
        return super().apply_many(primitive, *operands, **params)

    def apply_custom_call(self, function: CustomCall, /, *operands: Tensor) -> tuple[Tensor, ...]:
        """Note a call as one equation, which keeps its rule and the program that it runs."""
        check_operands(self, custom_call, operands)
        if function._routine is None:
            with Tracing(self._op, self.device, self._caller) as nested:
                program = nested.record(function.run, [x._spec for x in operands])
            # A rule that only runs the program again covers what that captured, too.
            lifts = function._rule.recomputes
            for x in program.constants.values():
                if isinstance(x._owner, Trace) and (
                    not lifts or x._owner.number > self.trace.number
                ):
                    raise captured(function, x._spec)
            if lifts:
                program, lifted = with_constants_lifted(program)
                operands += lifted
            function = function._rule.recorded(ir.Routine(function.name, program))
        return super().apply_many(custom_call, *operands, function=function)

    def record(
        self, function: Callable[..., Tensor | Sequence[Tensor]], specs: Sequence[TensorSpec]
    ) -> ir.Program:
        """The program that `function(self, *tensors)` runs on tensors with these specs."""
        with planning, collector_paused():
            return super().record(function, specs)

    @over_trees
    def upload(self, x: TypedTensor[T]) -> TypedTensor[T]:
        """The tensor itself. Constants are uploaded when the program runs."""
        self._check_open("upload")
        return tensor_argument("upload", x)

    @over_trees
    def download(self, x: TypedTensor[T]) -> TypedTensor[T]:
        """A captured host tensor. Any other has no value yet."""
        return self._known("download", x)

    def item(self, x: Any) -> Any:
        """The value of a captured host tensor. Any other has none yet."""
        return self._known("item", x).item()

    def close(self) -> None:
        """Refuse further ops."""
        self._valueless.ended = True

    def _check_open(self, op: str) -> None:
        if self._valueless.ended:
            raise finished(op, self._op)

    def _known(self, op: str, x: Tensor) -> Tensor:
        self._check_open(op)
        if tensor_argument(op, x)._owner != HOST:
            self.trace.check_readable(op)
        return x


def with_constants_lifted(program: ir.Program) -> tuple[ir.Program, tuple[Tensor, ...]]:
    """The program with the constants that are not on the host as its last inputs, and those."""
    lifted = {var: x for var, x in program.constants.items() if x._owner != HOST}
    constants = {var: x for var, x in program.constants.items() if var not in lifted}
    closed = program._replace(inputs=(*program.inputs, *lifted), constants=constants)
    return closed, tuple(lifted.values())


class _Pattern(NamedTuple):
    """What a program knows of an argument: its nesting, and a spec or a fixed value per leaf."""

    structure: trees.Structure
    leaves: tuple[Any, ...]
    attributes: tuple[tuple[str, Hashable], ...]

    @staticmethod
    def of(argument: Argument) -> _Pattern:
        leaves = tuple(
            x.spec if type(x) is TypedTensor else KeySpec(x.shape) if argument.is_data_key(x) else x
            for x in argument.leaves
        )
        return _Pattern(argument.structure, leaves, trees.attribute_keys(argument.structure))

    def check(self, op: str, name: str, found: _Pattern) -> None:
        if found.structure != self.structure:
            raise InvalidArgumentError(
                f"{op}: argument {name} is nested as {trees.describe(found.structure)}, "
                f"but the program was made for {trees.describe(self.structure)}"
            )
        for attribute, _ in sorted({*found.attributes} ^ {*self.attributes}, key=str):
            raise InvalidArgumentError(
                f"{op}: {attribute} in argument {name} is not what the program was made for; "
                "make another with make_program"
            )
        for position, (have, want) in enumerate(zip(found.leaves, self.leaves, strict=True)):
            if have is want or (type(have) is type(want) and have == want):
                continue
            error: type[Exception] = InvalidArgumentError
            if isinstance(have, TensorSpec) and isinstance(want, TensorSpec):
                error = ShapeMismatchError if have.dtype is want.dtype else DTypeMismatchError
            raise error(
                f"{op}: argument {name}{trees.place(self.structure, position)} is {have!r}, "
                f"but the program was made for {want!r}; make another with make_program"
            )


def _parted(
    op: str, given: Sequence[object], options: Mapping[str, object], fixes_keys: bool
) -> dict[str, Argument]:
    """Arguments by position, then by keyword in sorted order."""
    named = [*enumerate(given), *sorted(options.items())]
    return {str(name): Argument(op, value, fixes_keys) for name, value in named}


def _tensors(arguments: Mapping[str, Argument]) -> list[Tensor]:
    return list(itertools.chain.from_iterable(parts.tensors for parts in arguments.values()))


def _order(arguments: Mapping[str, Argument], options: Mapping[str, object]) -> Hashable:
    return tuple(options), *(trees.outline(each.structure) for each in arguments.values())


def _with_constant_keys(body: ir.Program, arguments: Iterable[Argument]) -> ir.Program:
    """The program as it is shown and exported: from tensors alone, with the examples' keys."""
    inputs, keys = iter(body.inputs), dict[ir.Var, Tensor]()
    for argument in arguments:
        pairs = [(next(inputs), x) for x in argument.tensors]
        keys.update(pairs[position] for position in argument.key_words)
    tensors = tuple(var for var in body.inputs if var not in keys)
    return body._replace(inputs=tensors, constants={**body.constants, **keys})


def guards_of_call(f: object, arguments: Iterable[object]) -> list[Guard]:
    """Guards on the tensors that a call of `f` may read without being given them."""
    return guards_of([f, *(part for x in arguments for part in Argument("", x).fixed_parts())])


@final
class Program(Generic[_P, _R_co]):
    """The primitives that a function applies to tensors of certain shapes and dtypes.

    `make_program` gives one. It prints one line for each primitive, and is called as the function
    is, on any session.
    """

    _name: str
    _body: ir.Program
    _patterns: dict[str, _Pattern]
    _f: Callable[..., object]
    _device: str
    _fixes_keys: bool
    _guards: list[Guard]
    _order: Hashable
    _first: _Runnable
    _reordered: BoundedCache[Hashable, _Runnable]

    def __init__(self) -> None:
        raise InvalidArgumentError("Program: make one with tn.make_program(f, *example_args)")

    @property
    def input_specs(self) -> tuple[TensorSpec, ...]:
        """The shape and dtype of each tensor in the arguments."""
        return tuple(var.spec for var in self._body.inputs)

    @property
    def output_specs(self) -> tuple[TensorSpec, ...]:
        """The shape and dtype of each tensor in the result."""
        return tuple(var.spec for var in self._body.outputs)

    @property
    def calls(self) -> tuple[Call, ...]:
        """Each primitive with its parameters and specs, in the order they run."""
        return tuple(equation.call for equation in self._body.equations)

    @keeps_history
    def __call__(self, *arguments: _P.args, **options: _P.kwargs) -> _R_co:
        """Run the program. Arguments must match the examples in all but the tensors' values."""
        op = f"program {self._name}"
        given, session = split_session(op, arguments)
        parted = _parted(op, given, options, self._fixes_keys)
        if parted.keys() != self._patterns.keys():
            raise InvalidArgumentError(
                f"{op}: got the arguments ({', '.join(parted)}) besides the session, "
                f"but the program was made for ({', '.join(self._patterns)})"
            )
        for name, pattern in self._patterns.items():
            pattern.check(op, name, _Pattern.of(parted[name]))
        order = _order(parted, options)
        found = self._first if order == self._order else self._reordered.get(order)
        routine, structure = found or self._reordered.put(order, self._retrace(op, given, options))
        operands = [x for argument in parted.values() for x in argument.operands(session)]
        result: _R_co = trees.unflatten(structure, routine.run(session, *operands), session)
        return result

    def _retrace(
        self, op: str, given: Sequence[object], options: Mapping[str, object]
    ) -> _Runnable:
        """The program for keys or keywords in another order, on which the function may depend."""
        if broken_guard(self._guards):
            raise InvalidArgumentError(
                f"{op}: keys or keywords are in a new order, and a captured tensor has been "
                "replaced; keep the order of the examples, or make another with make_program"
            )
        body, structure = trace_call(op, self._f, given, options, self._device, self._fixes_keys)
        return ir.Routine(self._name, body), structure

    def to_stablehlo(self) -> str:
        """The text of a StableHLO module, for XLA and other compilers.

        Its `main` takes tensors of `input_specs` and returns those of `output_specs`, indexed as
        ours are. Captured tensors become constants. Checks of values, such as for an index out of
        range, are left out. An op that StableHLO lacks is an `UnsupportedError`.
        """
        from .._stablehlo.export import module_text

        return module_text(self._name, self._body)

    def __deepcopy__(self, memo: object) -> Program[_P, _R_co]:
        # It never changes, and its guards refer to the function's surroundings.
        return self

    def __repr__(self) -> str:
        return listing(self._name, self._body)


def make_program(
    f: Callable[_P, _R], /, *example_args: object, **options: object
) -> Program[_P, _R]:
    """Record what `f(*example_args, session, **options)` applies, without computing anything.

    Only the shapes and dtypes of the example tensors count. Other arguments, and tensors that `f`
    captures, are fixed in the program. A session may follow the examples, and is not used.
    """
    op, device, session = "make_program", HOST, None
    check_callable(op, f)
    if example_args and isinstance(example_args[-1], BackendSession):
        example_args, session = split_session(op, example_args)
        device = session.device
    program: Program[_P, _R] = object.__new__(Program)
    program._fixes_keys, (program._body, structure) = fixing_keys_if_needed(
        functools.partial(trace_call, op, f, example_args, options, device, caller=session),
        (example_args, options),
    )
    program._name = getattr(f, "__name__", type(f).__name__)
    program._first = ir.Routine(program._name, program._body), structure
    program._f, program._device, program._reordered = f, device, BoundedCache(_MAX_ORDERS)
    program._guards = guards_of_call(f, [*example_args, *options.values()])
    parted = _parted(op, example_args, options, program._fixes_keys)
    program._body = _with_constant_keys(program._body, parted.values())
    program._patterns = {name: _Pattern.of(argument) for name, argument in parted.items()}
    program._order = _order(parted, options)
    return program


def trace_call(
    op: str,
    f: Callable[..., object],
    arguments: Sequence[object],
    options: Mapping[str, object],
    device: str,
    fixes_keys: bool,
    caller: BackendSession | None = None,
) -> tuple[ir.Program, trees.Structure]:
    """The program from the arguments' tensors to the results of `f`, and how those are nested."""
    parted, structures = _parted(op, arguments, options, fixes_keys), []

    def flat(session: BackendSession, *tensors: Tensor) -> list[Tensor]:
        traced = iter(tensors)
        given = {name: argument.with_tensors(traced, session) for name, argument in parted.items()}
        positional = [given[str(position)] for position in range(len(arguments))]
        keywords = {name: given[name] for name in options}
        results, structure = trees.flatten(op, f(*positional, session, **keywords))
        structures.append(structure)
        return results

    with Tracing(op, device, caller) as tracing:
        return tracing.record(flat, [x.spec for x in _tensors(parted)]), structures[0]
