"""Gathering all that an importer lacks for a model, to report it in one error."""

from dataclasses import dataclass, field

from pyloader.base.errors import UnsupportedError

_NODES_SHOWN = 12


@dataclass
class _Problem:
    advice: str
    nodes: list[str] = field(default_factory=list)

    def describe(self, kind: str) -> str:
        shown = ", ".join(self.nodes[:_NODES_SHOWN])
        if len(self.nodes) > _NODES_SHOWN:
            shown += f" and {len(self.nodes) - _NODES_SHOWN} more"
        return f"{kind} ({'nodes' if len(self.nodes) > 1 else 'node'} {shown})"


class Refusals:
    def __init__(self) -> None:
        self._problems: dict[str, _Problem] = {}
        self._refused = False
        self._first_node: int | None = None

    def mention(self, kind: str, node: str, advice: str = "") -> None:
        """For what may yet be supplied. It is listed only if something else is refused."""
        self._problems.setdefault(kind, _Problem(advice)).nodes.append(node)

    def refuse(self, kind: str, node: str, index: int | None = None, advice: str = "") -> None:
        """`index` is the node's place, if it is in the main graph. `advice` is a way round."""
        self.mention(kind, node, advice)
        if not self._refused:
            self._refused, self._first_node = True, index

    def raise_any(self) -> None:
        if not self._refused:
            return
        kinds = "; ".join(problem.describe(kind) for kind, problem in self._problems.items())
        advice = dict.fromkeys(each.advice for each in self._problems.values() if each.advice)
        error = UnsupportedError("\n".join([f"unsupported operators: {kinds}", *advice]))
        error.node = self._first_node
        raise error
