"""Giving the parts of a graph that match a vendor's patterns to a device."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from pyloader.base.errors import InputError, UnsupportedError, listing, printable, quoted
from pyloader.ir.kernels import BUILT_IN_PREFIX
from pyloader.ir.operator import is_view
from pyloader.ir.ops import call, input
from pyloader.ir.passes.fusion import fuse
from pyloader.ir.patterns import Match, Pattern, _claim, _Search, rewrite
from pyloader.ir.values import Graph, Value
from pyloader.ir.writing import write_calls
from pyloader.package.package import Package
from pyloader.runtime.devices import checked_type
from pyloader.runtime.native import lib

_CPU: int = lib.PACKRT_DEVICE_CPU


@dataclass(frozen=True)
class DeviceRule:
    """The device's `function` computes what `pattern` matches.

    It gets the values that `arguments` returns, and then the output. By default they are those of
    the built-in kernel that would compute the match.
    """

    pattern: Pattern
    function: str
    arguments: Callable[[Match], Sequence[Value]] | None = None


@dataclass(frozen=True, repr=False, eq=False)
class Offloaded:
    """A package to load, and an account of it in terms of the given graph. `str` is the report."""

    package: Package
    on_device: Mapping[Value, str]
    """The function that computes each operator."""
    on_cpu: Mapping[Value, str]
    """Why each of the others stays."""
    copies_in: int
    copies_out: int
    _graph: Graph

    def __str__(self) -> str:
        lines = [
            f"{len(self.on_device)} operators on the device and {len(self.on_cpu)} on the CPU; "
            f"copies in each run: {self.copies_in} in, {self.copies_out} out"
        ]
        for value in self._graph.values:
            label = f"{self._graph._labels[value]} ({value.op})"
            if value in self.on_device:
                lines.append(f"  device  {label}: {printable(self.on_device[value])}")
            elif value in self.on_cpu:
                lines.append(f"  CPU     {label}: {self.on_cpu[value]}")
        return "\n".join(lines)


def _built_in_arguments(match: Match) -> Sequence[Value]:
    """Fuses the match on its own, with stand-ins for what it reads."""
    inside, stand_ins = set(match.operators), dict[Value, Value]()

    def isolated(value: Value) -> Value:
        if value in inside:
            return replace(value, inputs=tuple(map(isolated, value.inputs)))
        if value.op == "constant":
            return value
        stand_in = input(str(len(stand_ins)), value.shape, value.dtype, value.quantization)
        return stand_ins.setdefault(value, stand_in)

    fused = fuse(Graph(isolated(match.root)))
    kernels = [value for value in fused.values if value.op == "call"]
    if kernels != list(fused.outputs) or len(kernels[0].attrs["types"]) != 1:
        raise UnsupportedError(
            f"it is not one built-in kernel ({listing(k.attrs['function'] for k in kernels)}), "
            "so the rule needs `arguments`"
        )
    restored = {stand_in: value for value, stand_in in stand_ins.items()}
    for value in fused.values:
        if value.inputs:
            restored[value] = replace(value, inputs=tuple(restored.get(v, v) for v in value.inputs))
    return restored[kernels[0]].inputs


def _usable(rule: DeviceRule) -> Pattern:
    """The rule's pattern, less the matches that it cannot make a call of."""

    def step(value: Value, match: Match, search: _Search) -> Iterator[Match]:
        for found in rule.pattern._step(value, match, search):
            try:
                if not found.operators:
                    raise UnsupportedError("it covers no operator")
                if rule.arguments is None:
                    _built_in_arguments(found)
            except UnsupportedError as error:
                search.fail(found, partial(str, str(error)))
            else:
                yield found

    return Pattern(step, rule.pattern._roots)


class _TrackingSearch(_Search):
    """Also notes which operators a failed attempt had accepted."""

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self.accepted: set[Value] = set()

    def fail(self, match: Match, reason: Callable[[], str]) -> None:
        super().fail(match, reason)
        self.accepted.update(match.operators)


def _reasons(graph: Graph, pattern: Pattern, roots: Sequence[Value]) -> dict[Value, str]:
    """For each operator that the pattern had a place for, why its longest attempt failed."""
    reasons: dict[Value, str] = {}
    for root in roots:
        search = _TrackingSearch(graph)
        pattern._search(root, search)
        if search.accepted:
            reasons.update(dict.fromkeys(search.accepted, pattern.explain(graph, root)))
    return reasons


def _device_call(rule: DeviceRule, match: Match) -> Value:
    arguments = (rule.arguments or _built_in_arguments)(match)
    if not isinstance(arguments, Sequence) or not all(isinstance(a, Value) for a in arguments):
        raise InputError(f"the arguments of {quoted(rule.function)} must be a list of values")
    return call(*arguments, function=rule.function, types=[match.root.type]).named(match.root.name)


class _Placer:
    """Makes each value available on a device at most once."""

    def __init__(self) -> None:
        self.devices: dict[Value, int] = {}
        self._made: dict[tuple[Value, int], Value] = {}
        self._computed: dict[Value, Value] = {}

    def _keep(self, old: Value, new: Value, device: int) -> Value:
        self.devices[new], self._made[old, device] = device, new
        return new

    def compute(self, value: Value, device: int) -> None:
        inputs = tuple(self.on(source, device) for source in value.inputs)
        made = replace(value, inputs=inputs) if inputs else value
        self._computed[value] = self._keep(value, made, device)

    def on(self, value: Value, device: int) -> Value:
        # A view moves nothing, so what is copied is the value under it.
        views = []
        while is_view(value) and (value, device) not in self._made:
            views.append(value)
            value = value.inputs[0]
        if (made := self._made.get((value, device))) is None:
            if value.op == "constant":
                made = replace(value)
            else:
                made = call(self._computed[value], function="__copy", types=[value.type])
            self._keep(value, made, device)
        for view in reversed(views):
            made = self._keep(view, replace(view, inputs=(made,)), device)
        return made


def _placed(graph: Graph, functions: set[str], device: int) -> tuple[Graph, dict[Value, int]]:
    placer = _Placer()
    for value in graph.values:
        if value.op != "constant" and not is_view(value):
            maker = value.inputs[0] if value.op == "result" else value
            placer.compute(value, device if maker.attrs.get("function") in functions else _CPU)
    outputs = [placer.on(value, _CPU) for value in graph.outputs]
    updates = {placer.on(old, _CPU): placer.on(new, _CPU) for old, new in graph.updates.items()}
    return graph._with_results(outputs, updates), placer.devices


def _does_work(value: Value) -> bool:
    idle = ("input", "constant", "result", "variable", "carried", "repeat")
    return value.op not in idle and not is_view(value)


def offload(
    graph: Graph, rules: Sequence[DeviceRule], *, device_type: int = lib.PACKRT_DEVICE_EXTERNAL
) -> Offloaded:
    """Builds the graph, with the matches on the device. At one value, the first rule wins."""
    checked_type(device_type)
    if not isinstance(graph, Graph) or not all(isinstance(rule, DeviceRule) for rule in rules):
        raise InputError("offload takes a Graph and a list of DeviceRules")
    functions = {rule.function for rule in rules}
    usable = [(_usable(rule), rule) for rule in rules]
    on_device = {
        operator: rules[index].function
        for match, index in _claim(graph, [pattern for pattern, _ in usable]).values()
        for operator in match.operators
    }
    rest = [value for value in graph.values if _does_work(value) and value not in on_device]
    # Nodes are placed by their function's name.
    used = {value.attrs.get("function") for value in rest}
    if taken := [n for n in functions if n in used or n.startswith((BUILT_IN_PREFIX, "__"))]:
        raise InputError(f"a device's function needs a name of its own, not {listing(taken)}")
    reasons = [(rule.function, _reasons(graph, pattern, rest)) for pattern, rule in usable]
    on_cpu = {
        value: "; ".join(
            f"{printable(name)}: {why[value]}" for name, why in reasons if value in why
        )
        or f"no pattern takes {value.op} here"
        for value in rest
    }
    calls = rewrite(graph, [(pattern, partial(_device_call, rule)) for pattern, rule in usable])
    placed, devices = _placed(fuse(calls), functions, device_type)
    copies = [devices[v] for v in placed.values if v.attrs.get("function") == "__copy"]
    package = write_calls(placed, devices)
    return Offloaded(
        package, on_device, on_cpu, copies.count(device_type), copies.count(_CPU), graph
    )
