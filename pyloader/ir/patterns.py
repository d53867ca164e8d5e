"""Finding and replacing patterns of operators."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeAlias

from pyloader.base.errors import InputError, listing, quoted
from pyloader.ir.operator import OPERATORS
from pyloader.ir.values import Graph, Value, in_order


@dataclass(frozen=True, init=False)
class Match:
    root: Value
    operators: tuple[Value, ...] = ()
    """What the match covers."""
    inputs: tuple[Value, ...] = ()
    """What its wildcards and constants stand for, in the pattern's order."""
    _named: Mapping[str, Value] = field(default_factory=dict, repr=False)

    def __init__(
        self,
        root: Value,
        operators: tuple[Value, ...] = (),
        inputs: tuple[Value, ...] = (),
        _named: Mapping[str, Value] | None = None,
    ) -> None:
        # Much quicker than a frozen dataclass's own, and a search makes many.
        vars(self).update(root=root, operators=operators, inputs=inputs, _named=_named or {})

    def __getitem__(self, name: str) -> Value:
        return self._named[name]

    def get(self, name: str) -> Value | None:
        """None if the name belongs to an optional step that is absent."""
        return self._named.get(name)


class _Search:
    """Remembers the failure that came after the most progress."""

    def __init__(self, graph: Graph, explains: bool = True) -> None:
        self.graph = graph
        self.explains = explains
        """If not, alternatives that cannot match are not even tried."""
        self.progress = -1
        self.reason: Callable[[], str] = str

    def fail(self, match: Match, reason: Callable[[], str]) -> None:
        progress = 2 * len(match.operators) + len(match.inputs)
        if progress > self.progress:
            self.progress, self.reason = progress, reason

    def label(self, value: Value) -> str:
        return f"{self.graph._labels[value]} ({value.op})"


_Step: TypeAlias = Callable[[Value, Match, _Search], Iterator[Match]]


class Pattern:
    """Made by `wildcard`, `is_constant` and `is_op`. `a | b` matches either."""

    def __init__(self, step: _Step, roots: frozenset[str] = frozenset()) -> None:
        self._step = step
        self._roots = roots
        """The operators that a match can end at. Empty for any."""

    def named(self, name: str | None) -> "Pattern":
        """Makes the matched value `match[name]`. A name that is used twice must mean one value."""
        if name is None:
            return self

        def step(value: Value, match: Match, search: _Search) -> Iterator[Match]:
            for found in self._step(value, match, search):
                if found._named.get(name, value) is value:
                    yield Match(
                        found.root, found.operators, found.inputs, {**found._named, name: value}
                    )
                else:
                    search.fail(found, lambda: f"{quoted(name)} would stand for two values")

        return Pattern(step, self._roots)

    def where(
        self, predicate: Callable[[Value], object], wanted: str = "satisfy the predicate"
    ) -> "Pattern":
        """`wanted` completes "... does not", in an explanation."""

        def step(value: Value, match: Match, search: _Search) -> Iterator[Match]:
            for found in self._step(value, match, search):
                if predicate(value):
                    yield found
                else:
                    search.fail(found, lambda: f"{search.label(value)} does not {wanted}")

        return Pattern(step, self._roots)

    def then(
        self,
        op: str | Sequence[str],
        *other_inputs: "Pattern",
        name: str | None = None,
        **attrs: Any,
    ) -> "Pattern":
        """This, as the first input of `op`."""
        return is_op(op, self, *other_inputs, name=name, **attrs)

    def optional(
        self,
        op: str | Sequence[str],
        *other_inputs: "Pattern",
        name: str | None = None,
        **attrs: Any,
    ) -> "Pattern":
        """As `then`, but the step may be absent."""
        return self.then(op, *other_inputs, name=name, **attrs) | self

    def __or__(self, other: "Pattern") -> "Pattern":
        alternatives = (self, other)

        def step(value: Value, match: Match, search: _Search) -> Iterator[Match]:
            for each in alternatives:
                if search.explains or not each._roots or value.op in each._roots:
                    yield from each._step(value, match, search)

        return Pattern(step, self._roots and other._roots and self._roots | other._roots)

    def _search(self, value: Value, search: _Search) -> Match | None:
        users = search.graph.users
        if value not in users:
            raise InputError(f"{value} is not in this graph; a pass makes new values")
        for found in self._step(value, Match(value), search):
            if found.operators == (value,):
                return found
            inside = set(found.operators)
            shared = (
                v
                for v in found.operators
                if v is not value and (v in found.inputs or not inside.issuperset(users[v]))
            )
            if (swallowed := next(shared, None)) is None:
                return found
            search.fail(found, _still_needed(swallowed, inside, search))
        return None

    def match(self, graph: Graph, value: Value) -> Match | None:
        """The match whose result is `value`. It never covers a value that something else uses."""
        return self._search(value, _Search(graph, explains=False))

    def find_all(self, graph: Graph) -> list[Match]:
        """Matches that do not overlap, in the graph's order. Those that end later win."""
        return [match for match, _ in reversed(_claim(graph, [self]).values())]

    def explain(self, graph: Graph, value: Value | None = None) -> str:
        """Why the pattern does not match at `value`, or by default where it comes closest."""
        closest = (-2, "the graph is empty")
        for root in reversed(graph.values) if value is None else [value]:
            search = _Search(graph)
            if self._search(root, search):
                return f"the pattern matches at {search.label(root)}"
            if search.progress > closest[0]:
                closest = (search.progress, f"no match at {search.label(root)}: {search.reason()}")
        return closest[1]


def _still_needed(value: Value, inside: set[Value], search: _Search) -> Callable[[], str]:
    def reason() -> str:
        users = search.graph.users[value]
        user = next((user for user in users if user not in inside), users[0])
        return (
            f"{search.label(value)} is also used by "
            f"{search.label(user) if user else 'an output of the graph'}"
        )

    return reason


def _leaf(value: Value, match: Match, _search: _Search) -> Iterator[Match]:
    yield Match(match.root, match.operators, (*match.inputs, value), match._named)


def wildcard(name: str | None = None) -> Pattern:
    """Any value."""
    return Pattern(_leaf).named(name)


def _why_not_constant(value: Value) -> str:
    unbound = [source.name for source in in_order([value]) if source.op == "input"]
    if not unbound:
        return "it depends on constants alone, so call fold_constants"
    advice = "call bind_params" + ("" if value.op == "input" else " and then fold_constants")
    return f"it depends on the input {listing(unbound, 5)}; if that is a weight, {advice}"


def is_constant(name: str | None = None) -> Pattern:
    def step(value: Value, match: Match, search: _Search) -> Iterator[Match]:
        if value.op == "constant":
            yield from _leaf(value, match, search)
        else:
            search.fail(
                match,
                lambda: f"{search.label(value)} is not a constant: {_why_not_constant(value)}",
            )

    return Pattern(step, frozenset(["constant"])).named(name)


def _satisfies(actual: object, wanted: object) -> bool:
    if callable(wanted):
        return bool(wanted(actual))
    if isinstance(actual, tuple) and isinstance(wanted, int):
        return all(item == wanted for item in actual)
    return actual == (tuple(wanted) if isinstance(wanted, list) else wanted)


def _wrong_attribute(value: Value, attrs: Mapping[str, Any]) -> str | None:
    for key, wanted in attrs.items():
        if key not in value.attrs or not _satisfies(value.attrs[key], wanted):
            return key
    return None


def _each(
    patterns: Sequence[Pattern], values: Sequence[Value], match: Match, search: _Search
) -> Iterator[Match]:
    if not patterns:
        yield match
        return
    for found in patterns[0]._step(values[0], match, search):
        yield from _each(patterns[1:], values[1:], found, search)


def is_op(
    op: str | Sequence[str], *inputs: Pattern, name: str | None = None, **attrs: Any
) -> Pattern:
    """One of these operators. With no `inputs`, on any. Each of `attrs` is a value or a
    predicate."""
    ops = (op,) if isinstance(op, str) else tuple(op)
    if unknown := [each for each in ops if each not in OPERATORS]:
        raise InputError(
            f"there is no operator {listing(unknown)}; there are {listing(sorted(OPERATORS), 100)}"
        )

    def step(value: Value, match: Match, search: _Search) -> Iterator[Match]:
        if value.op not in ops:
            search.fail(match, lambda: f"{search.label(value)} is not {' or '.join(ops)}")
            return
        entered = Match(match.root, (*match.operators, value), match.inputs, match._named)
        wrong = _wrong_attribute(value, attrs) if attrs else None
        if wrong is not None:
            wanted = "what the predicate accepts" if callable(attrs[wrong]) else repr(attrs[wrong])
            found = (
                f"{wrong}={value.attrs[wrong]!r}, not {wanted}"
                if wrong in value.attrs
                else f"no attribute {quoted(wrong)}"
            )
            search.fail(entered, lambda: f"{search.label(value)} has {found}")
        elif not inputs:
            yield Match(match.root, entered.operators, match.inputs + value.inputs, match._named)
        elif len(inputs) != len(value.inputs):
            search.fail(
                entered,
                lambda: f"{search.label(value)} has {len(value.inputs)} inputs, not {len(inputs)}",
            )
        else:
            yield from _each(inputs, value.inputs, entered, search)
            if OPERATORS[value.op].commutes:
                yield from _each(inputs, value.inputs[::-1], entered, search)

    return Pattern(step, frozenset(ops)).named(name)


def _claim(graph: Graph, patterns: Sequence[Pattern]) -> dict[Value, tuple[Match, int]]:
    """Each root's match and pattern, from the outputs back, so that a match is as long as it can
    be."""
    matches: dict[Value, tuple[Match, int]] = {}
    covered: set[Value] = set()
    search = _Search(graph, explains=False)

    @cache
    def candidates(op: str) -> list[tuple[int, Pattern]]:
        return [
            (i, each) for i, each in enumerate(patterns) if not each._roots or op in each._roots
        ]

    for value in reversed(graph.values):
        for index, pattern in () if value in covered else candidates(value.op):
            if match := pattern._search(value, search):
                matches[value] = (match, index)
                covered.update(match.operators)
                break
    return matches


Rule: TypeAlias = tuple[Pattern, Callable[[Match], Value]]


def rewrite(graph: Graph, rules: Sequence[Rule]) -> Graph:
    """Replaces each match by what its rule builds from it. At one value, the first rule wins."""
    matches = _claim(graph, [pattern for pattern, _ in rules])

    def change(old: Value, current: Value, new: Mapping[Value, Value]) -> Value:
        if old not in matches:
            return current
        match, index = matches[old]

        def renew(value: Value) -> Value:
            return current if value is old else new[value]

        named = {name: renew(value) for name, value in match._named.items()}
        made = rules[index][1](
            Match(
                current, tuple(map(renew, match.operators)), tuple(map(renew, match.inputs)), named
            )
        )
        if made.type is not old.type and made.type != old.type:
            raise InputError(f"a rule replaced {old} by a value of another type, {made.type}")
        return made

    return graph._transformed(change)
