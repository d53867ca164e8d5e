"""The facts of the Python API."""

import dis
import inspect

import pyloader

# Classes whose constructors are private.
MADE_FOR_YOU = (
    "Model",
    "BoardModel",
    "Function",
    "Handle",
    "Pattern",
    "Match",
    "Value",
    "Offloaded",
    "CombineError",
)
PUBLIC_DUNDERS = ("__call__", "__enter__", "__exit__", "__getitem__", "__iter__", "__or__")
LITERALS = (type(None), bool, int, float, str, tuple)


def callable_surface(name, function, *, is_method=False):
    yield f"{name}: exists"
    parameters = list(inspect.signature(function).parameters.values())
    for position, parameter in enumerate(parameters[1:] if is_method else parameters):
        if parameter.kind == parameter.VAR_POSITIONAL:
            yield f"{name}: takes any number of arguments from position {position}"
            continue
        if parameter.kind == parameter.VAR_KEYWORD:
            yield f"{name}: takes any keyword"
            continue
        if parameter.kind != parameter.KEYWORD_ONLY:
            yield f"{name}: position {position} is {parameter.name}"
        if parameter.kind != parameter.POSITIONAL_ONLY:
            yield f"{name}: keyword {parameter.name}"
        if parameter.default is parameter.empty:
            yield f"{name}: requires {parameter.name}"
        elif isinstance(parameter.default, LITERALS):
            yield f"{name}: {parameter.name} defaults to {parameter.default!r}"


def _members(kind):
    """What the class defines or annotates, and what its constructor assigns."""
    members = {*vars(kind), *inspect.get_annotations(kind)}
    if inspect.isfunction(constructor := vars(kind).get("__init__")):
        steps = dis.get_instructions(constructor)
        members |= {step.argval for step in steps if step.opname == "STORE_ATTR"}
    return {member for member in members if member[0] != "_" or member in PUBLIC_DUNDERS}


def class_surface(name, kind, public_names):
    """`public_names` has the name of each public class, since any other base is private."""
    yield f"{name}: is a class"
    for base in kind.__mro__[1:-1]:
        if base in public_names or base.__module__ == "builtins":
            yield f"{name}: derives from {public_names.get(base, base.__name__)}"
    if inspect.isfunction(kind.__init__) and name.rpartition(".")[2] not in MADE_FOR_YOU:
        yield from callable_surface(name, kind.__init__, is_method=True)
    package = kind.__module__.partition(".")[0]
    ours = [base for base in kind.__mro__ if base.__module__.partition(".")[0] == package]
    for member in sorted({member for base in ours for member in _members(base)}):
        value = inspect.getattr_static(kind, member, None)
        if inspect.isfunction(value):
            yield from callable_surface(f"{name}.{member}", value, is_method=True)
        else:
            yield f"{name}: attribute {member}"


def names_surface(values):
    """Of a dict of public functions and classes, by name."""
    classes = {value: name for name, value in values.items() if inspect.isclass(value)}
    for name, value in values.items():
        if inspect.isclass(value):
            yield from class_surface(name, value, classes)
        elif callable(value):
            yield from callable_surface(name, value)
        else:
            yield f"{name}: exists"


def python_surface():
    modules = {"pyloader": pyloader}
    for name in "graph", "containers", "devices":
        modules[f"pyloader.{name}"] = getattr(pyloader, name)
    return names_surface(
        {
            f"{prefix}.{name}": getattr(module, name)
            for prefix, module in modules.items()
            for name in sorted(module.__all__)
        }
    )
