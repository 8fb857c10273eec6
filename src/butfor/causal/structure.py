"""What the graph alone says: which columns a twin changes, and along which paths.

A twin has other sensitive values and the same allowed ones. So a change travels down every
directed path that starts at a sensitive attribute, and stops at an allowed variable, or at another
sensitive one, since the twin sets that itself.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from butfor.errors import SpecError, suggestion
from butfor.spec import Spec
from butfor.spec.equations import Lookup
from butfor.spec.graph import Edges, causes_first

MOST_PATHS = 50


@dataclass(frozen=True)
class Structure:
    """The spec's graph, with the edges that its equations add. It needs no data.

    >>> graph = [("sex", "job"), ("sex", "hobby"), ("job", "pay"), ("hobby", "club")]
    >>> structure = Structure.of(Spec(sensitive="sex", allowed="job", graph=graph))
    >>> structure.reached()
    ('hobby', 'club')
    >>> structure.paths(["pay", "club"])
    (('sex', 'hobby', 'club'),)
    """

    edges: Edges
    """A one-hot attribute is one node, under the attribute's name."""
    sensitive: tuple[str, ...]
    allowed: tuple[str, ...]
    one_hot: dict[str, tuple[str, ...]]

    @staticmethod
    def of(spec: Spec) -> "Structure":
        node_of = {column: name for name, columns in spec.one_hot.items() for column in columns}
        edges = {*(spec.graph or ()), *_edges_of_equations(spec)}
        # A derived column changes with its attribute, and needs no mechanism.
        derived = {column for columns in spec.derived.values() for column in columns}
        edges = {edge for edge in edges if edge[1] not in derived}
        merged = {(node_of.get(cause, cause), node_of.get(end, end)) for cause, end in edges}
        ordered = tuple(sorted(edge for edge in merged if edge[0] != edge[1] or edge in edges))
        try:
            causes_first(ordered)
        except ValueError as error:
            raise SpecError(f"With its equations and one-hot attributes, {error}") from None
        return Structure(ordered, spec.sensitive, spec.allowed, spec.one_hot)

    @cached_property
    def parents(self) -> dict[str, tuple[str, ...]]:
        """Every node, each after its causes. Among a node's parents the sensitive come first."""
        parents: dict[str, tuple[str, ...]] = dict.fromkeys(causes_first(self.edges), ())
        for cause, effect in sorted(self.edges, key=lambda edge: edge[0] not in self.sensitive):
            parents[effect] += (cause,)
        return parents

    def columns(self, nodes: Iterable[str]) -> list[str]:
        return [column for node in nodes for column in self.one_hot.get(node, (node,))]

    def descendants(self, sources: Iterable[str], blocked: Iterable[str] = ()) -> tuple[str, ...]:
        """The nodes at the end of a path from ``sources`` that enters no blocked node."""
        starts, closed = set(sources), set(blocked)
        found: list[str] = []
        for node, parents in self.parents.items():
            if node not in closed and not starts.isdisjoint(parents):
                starts.add(node)
                found.append(node)
        return tuple(found)

    def reached(self, inputs: Iterable[str] | None = None) -> tuple[str, ...]:
        """The columns that a twin can change besides the sensitive ones, causes first.

        With ``inputs``, only those on a path to one of them. If there are none, the twins that a
        model with these inputs sees are the same with the graph as without it.
        """
        reached = self.descendants(self.sensitive, blocked=(*self.sensitive, *self.allowed))
        needed = set(reached if inputs is None else inputs)
        for node in reversed(reached):
            if node in needed:
                needed.update(self.parents[node])
        return tuple(node for node in reached if node in needed)

    def paths(self, inputs: Iterable[str], first: str | None = None) -> tuple[tuple[str, ...], ...]:
        """The paths by which a sensitive attribute reaches these inputs; MOST_PATHS at most.

        With ``first``, only those whose first step is to that node.
        """
        ends = set(inputs)
        reached = self.reached(ends)

        def onward(path: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
            if len(path) > 1 and path[-1] in ends:
                yield path
            for node in reached:
                if path[-1] in self.parents[node] and (len(path) > 1 or first in (None, node)):
                    yield from onward((*path, node))

        every = (path for attribute in self.sensitive for path in onward((attribute,)))
        return tuple(islice(every, MOST_PATHS))

    def check_names(self, columns: tuple[str, ...]) -> None:
        known = (*columns, *self.one_hot)
        for node in self.parents:
            if node not in known:
                raise SpecError(
                    f"The graph or an equation names {node!r}, which is not a column. "
                    f"{suggestion(node, known)} Unobserved variables are not supported."
                )
        if self.edges and not any(name in self.parents for name in self.sensitive):
            raise SpecError(
                "The graph holds no sensitive attribute, so no twin would follow it. "
                f"Add the edges that leave {self.sensitive[0]!r}."
            )


def _edges_of_equations(spec: Spec) -> Iterator[tuple[str, str]]:
    effects = {effect for _, effect in spec.graph or ()}
    for node, equation in spec.equations.items():
        if node in (*spec.sensitive, *spec.sensitive_columns):
            raise SpecError(f"equations names {node!r}, which is sensitive: a twin sets it itself.")
        if isinstance(equation, Lookup):
            yield from ((parent, node) for parent in equation.parents)
        elif spec.graph is None:
            yield from ((attribute, node) for attribute in spec.sensitive)
        elif node not in effects:
            raise SpecError(
                f"equations names {node!r}, which has no parents in the graph. "
                f"{suggestion(node, sorted(effects))}"
            )
