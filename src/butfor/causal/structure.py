"""The causal structure: a directed acyclic graph, and what it says without any data.

A twin is a path-specific counterfactual. The intervention do(sensitive = the twin's values,
allowed = the person's own) cuts every edge into those variables. So a change travels down each
directed path from a sensitive attribute, and stops at an allowed variable or at another sensitive
one. Most audits have no graph, and for them nothing here imports networkx.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import Any

from butfor.errors import SpecError, suggestion
from butfor.spec import Edges, Lookup, Spec, acyclic_graph

# The number of paths can grow exponentially, and nobody reads more than a page of them.
MOST_PATHS = 50


@dataclass(frozen=True)
class Structure:
    """A structure is the spec's graph together with the edges that its equations add.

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
            if ordered:
                acyclic_graph(ordered)
        except ValueError as error:
            raise SpecError(f"With its equations and one-hot attributes, {error}") from None
        return Structure(ordered, spec.sensitive, spec.allowed, spec.one_hot)

    @cached_property
    def parents(self) -> dict[str, tuple[str, ...]]:
        """Map each node, in topological order, to its parents, with the sensitive ones first."""
        if not self.edges:
            return {}
        import networkx as nx

        return {
            node: tuple(sorted(self._graph.pred[node], key=lambda it: it not in self.sensitive))
            for node in nx.topological_sort(self._graph)
        }

    def columns(self, nodes: Iterable[str]) -> list[str]:
        """List the columns of the data that hold these nodes."""
        return [column for node in nodes for column in self.one_hot.get(node, (node,))]

    def descendants(self, sources: Iterable[str], blocked: Iterable[str] = ()) -> tuple[str, ...]:
        """List, causes first, the ends of the paths from ``sources`` that enter no blocked node."""
        if not (starts := self.parents.keys() & sources):
            return ()
        import networkx as nx

        graph = self._intervened(blocked)
        found = {node for start in starts for node in nx.descendants(graph, start)}
        return tuple(node for node in self.parents if node in found)

    def reached(self, inputs: Iterable[str] | None = None) -> tuple[str, ...]:
        """List, causes first, the columns that a twin can change besides the sensitive ones.

        With ``inputs``, only those on a path to one of them are listed. If there are none, a model
        with these inputs sees the same twins with the graph as without it.
        """
        if inputs is None or not self._changed:
            return self._changed
        import networkx as nx

        graph, ends = self._graph.subgraph(self._changed), set(inputs).intersection(self._changed)
        needed = set(chain.from_iterable(nx.bfs_layers(nx.reverse_view(graph), ends)))
        return tuple(node for node in self._changed if node in needed)

    def paths(self, inputs: Iterable[str], first: str | None = None) -> tuple[tuple[str, ...], ...]:
        """List up to MOST_PATHS paths by which a sensitive attribute reaches these inputs.

        With ``first``, only those whose first step is to that node are listed.
        """
        ends = set(inputs)
        if not (reached := self.reached(ends)):
            return ()
        import networkx as nx

        # Every edge kept leads on to an input, so the search wastes no time in dead ends.
        graph = nx.DiGraph(
            (parent, node)
            for node in reached
            for parent in self.parents[node]
            if parent in reached or (parent in self.sensitive and first in (None, node))
        )
        every = (
            tuple(path)
            for attribute in self.sensitive
            if attribute in graph
            for path in nx.all_simple_paths(graph, attribute, ends.intersection(reached))
        )
        return tuple(islice(every, MOST_PATHS))

    def check_names(self, columns: tuple[str, ...]) -> None:
        """Refuse a node that is not observed, and a graph that no twin would follow."""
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

    @cached_property
    def _graph(self) -> Any:
        return acyclic_graph(self.edges)

    @cached_property
    def _changed(self) -> tuple[str, ...]:
        return self.descendants(self.sensitive, blocked=(*self.sensitive, *self.allowed))

    def _intervened(self, nodes: Iterable[str]) -> Any:
        """View the graph under do(nodes), which cuts every edge into them."""
        import networkx as nx

        cut = self._graph.in_edges(self.parents.keys() & nodes)
        return nx.restricted_view(self._graph, (), cut)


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
