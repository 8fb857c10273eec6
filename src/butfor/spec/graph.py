"""A causal graph, however it is given, as a checked list of edges."""

from graphlib import CycleError, TopologicalSorter
from typing import Any

Edges = tuple[tuple[str, str], ...]


def as_edges(graph: Any) -> Edges:
    edges = tuple(sorted({(cause, effect) for cause, effect in getattr(graph, "edges", graph)}))
    order: TopologicalSorter[str] = TopologicalSorter()
    for cause, effect in edges:
        order.add(effect, cause)
    try:
        order.prepare()
    except CycleError as error:
        raise ValueError(f"the graph has a cycle: {' -> '.join(error.args[1])}") from None
    return edges
