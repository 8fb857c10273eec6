"""Read a causal graph, however it is given, as a checked list of edges.

Problems are raised as ValueError, which the spec turns into a SpecError that names the key.
networkx is imported only where there is a graph, so that other audits do not wait for it.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import redirect_stdout
from io import StringIO
from itertools import islice, product
from os import PathLike
from pathlib import Path
from typing import Any

Edges = tuple[tuple[str, str], ...]

# These limits are far above any graph drawn by hand. They bound the work that a file can ask for.
MOST_NODES = 200
MOST_EDGES = 2_000
MOST_XML_OR_GML_BYTES = 4 * 2**20
# The DOT parser reads only some tens of kilobytes a second.
MOST_DOT_BYTES = 64 * 2**10

UNDIRECTED = "is undirected, so it does not say which variable causes which"


def as_edges(graph: Any) -> Edges:
    """Return the (cause, effect) pairs of a networkx DiGraph, a list of pairs or a graph file.

    >>> as_edges([["sex", "job"], ["job", "pay"]])
    (('job', 'pay'), ('sex', 'job'))
    """
    if isinstance(graph, str | PathLike):
        graph = _read(Path(graph))
    if hasattr(graph, "is_directed"):
        if not graph.is_directed():
            raise ValueError(f"the graph {UNDIRECTED}")
        graph = iter(graph.edges())
    if isinstance(graph, dict) or not isinstance(graph, Iterable):
        raise ValueError(
            "a graph is a networkx DiGraph, a list of [cause, effect] pairs or a file's name, "
            f"not {type(graph).__name__}"
        )
    pairs = [_pair(edge) for edge in islice(graph, MOST_EDGES + 1)]
    if len(pairs) > MOST_EDGES or len({node for pair in pairs for node in pair}) > MOST_NODES:
        raise ValueError(f"the limit for a graph is {MOST_NODES} nodes and {MOST_EDGES:,} edges")
    edges = tuple(sorted(set(pairs)))
    acyclic_graph(edges)
    return edges


def acyclic_graph(edges: Iterable[tuple[str, str]]) -> Any:
    """Build the networkx DiGraph of these edges, and refuse one that has a cycle."""
    import networkx as nx

    graph = nx.DiGraph(list(edges))
    if not nx.is_directed_acyclic_graph(graph):
        cycle = [cause for cause, _ in nx.find_cycle(graph)]
        raise ValueError(f"the graph has a cycle: {' -> '.join([*cycle, cycle[0]])}")
    return graph


def _pair(edge: Any) -> tuple[str, str]:
    match edge:
        case [str(cause), str(effect)]:
            return cause, effect
    raise ValueError(f"an edge is a pair of column names, [cause, effect], not {edge!r:.80}")


def _read(path: Path) -> Any:
    readers = {".graphml": _graphml, ".gml": _gml, ".dot": _dot, ".gv": _dot}
    read = readers.get(path.suffix.lower())
    if read is None:
        raise ValueError(f"the name of a graph file ends in {', '.join(readers)}, unlike {path}")
    most = MOST_DOT_BYTES if read is _dot else MOST_XML_OR_GML_BYTES
    try:
        if path.stat().st_size > most:
            raise ValueError(f"it is over {most:,} bytes, the limit for its format")
        return read(path)
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    except Exception as error:  # each parser has errors of its own
        raise ValueError(f"cannot read {path}: {error}") from None


def _graphml(path: Path) -> Any:
    import networkx as nx

    graph = nx.read_graphml(path)
    # Editors such as yEd number their nodes, and keep the name in a label.
    return nx.relabel_nodes(graph, nx.get_node_attributes(graph, "label"))


def _gml(path: Path) -> Any:
    import networkx as nx

    return nx.parse_gml(path.read_text(encoding="utf-8-sig"))


def _dot(path: Path) -> list[tuple[str, str]]:
    import pydot

    with redirect_stdout(StringIO()) as complaint:  # pydot prints a syntax error and returns None
        graphs = pydot.graph_from_dot_data(path.read_text(encoding="utf-8-sig"))
    if not graphs or len(graphs) > 1:
        raise ValueError(f"it does not hold one DOT graph. {complaint.getvalue().strip()[-200:]}")
    if graphs[0].get_type() != "digraph":
        raise ValueError(f"it {UNDIRECTED}")
    return list(_dot_edges(graphs[0].obj_dict))


def _dot_edges(graph: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield every edge, including those inside a subgraph, which networkx's converter drops."""
    edges = [edge for parallel in graph["edges"].values() for edge in parallel]
    for styled in (*edges, *graph["nodes"].get("edge", ())):
        if styled["attributes"].get("dir", "forward").strip('"') != "forward":
            raise ValueError("an edge sets `dir`; write every edge as cause -> effect")
    inner = [subgraph for named in graph["subgraphs"].values() for subgraph in named]
    for edge in edges:
        yield from product(*map(_dot_names, edge["points"]))
        inner += [end for end in edge["points"] if not isinstance(end, str)]
    for subgraph in inner:
        yield from _dot_edges(subgraph)


def _dot_names(end: Any) -> list[str]:
    """The end of an edge is one name, or several in braces."""
    if isinstance(end, str):
        return [end[1:-1].replace('\\"', '"') if end.startswith('"') else end]
    named = [name for node in end["nodes"] for name in _dot_names(node)]
    return named + [name for edge in _dot_edges(end) for name in edge]
