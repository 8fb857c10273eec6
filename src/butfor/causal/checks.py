"""Hold the graph and its mechanisms against the data.

A graph says that each variable, given its parents, is independent of the others that it does not
cause. A model input that the graph leaves out is held fixed in every twin, which says that it
depends neither on a sensitive attribute nor on anything that a twin changes. A mechanism says that
its noise is independent of its parents. All of these are tested together, so that a true graph is
rejected in about one audit in a hundred.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import combinations, product

import numpy as np
import pandas as pd

from butfor.arrays import Floats
from butfor.causal.dependence import (
    Dependence,
    by_level,
    crossed,
    dependence,
    features_of,
    parent_features,
    residualised,
)
from butfor.causal.equations import (
    UNDESCRIBED,
    Additive,
    Custom,
    Derived,
    StructuralEquation,
    Tabled,
)
from butfor.causal.mechanisms import Mechanisms
from butfor.causal.noise_models import Draws, rank_features, ranks
from butfor.causal.people import CHECK_ROWS, FIT_ROWS, sample_people, some_of
from butfor.causal.structure import Structure
from butfor.causal.variables import FEW_VALUES, Variable, read_all, variables_of
from butfor.display import Shown, percent
from butfor.errors import listed
from butfor.population import Population
from butfor.record.graph import FindingKind, GraphFindingRecord
from butfor.tables import Batch

MOST_UNEXPLAINED = 0.01
FEWEST_PEOPLE_IN_A_GROUP = 5
MOST_FINDINGS = 30

Test = tuple[FindingKind, tuple[str, ...], Dependence, str]


@dataclass(frozen=True, repr=False)
class GraphCheck(Shown):
    findings: tuple[GraphFindingRecord, ...]
    """The strongest first."""
    people: int
    """How many it was checked on; 0 without data."""
    doubtful: tuple[str, ...] = ()
    """The nodes whose mechanisms the findings discredit. No failure may rest on these."""
    rare: dict[str, tuple[int, ...]] = field(default_factory=dict)
    """For an attribute, the codes of its groups that are too small to fit. Nor on these."""

    @property
    def contradicted(self) -> bool:
        """Whether twins that follow this graph cannot be relied on, so that nothing passes."""
        return bool(self.findings)

    @property
    def sentences(self) -> tuple[str, ...]:
        return tuple(finding.text for finding in self.findings)

    def _parts(self) -> Iterator[str]:
        yield from self.sentences or [f"Nothing in {self.people:,} people contradicts the graph."]


def check_graph(
    population: Population,
    mechanisms: Mechanisms,
    inputs: tuple[str, ...],
    outcome: Callable[[pd.DataFrame], Floats],
) -> GraphCheck:
    """``inputs`` are the columns that the model reads; ``outcome`` gives its decisions."""
    if population.table is None:
        return GraphCheck((), 0)
    structure, seed = mechanisms.structure, mechanisms.seed
    fitted_on = sample_people(population, FIT_ROWS, seed)
    people = fitted_on.iloc[some_of(len(fitted_on), CHECK_ROWS, seed)]
    # Equations alone make no claim about the other columns.
    has_graph = population.spec.graph is not None
    placed = structure.columns([*structure.parents, *structure.sensitive])
    outside = [column for column in inputs if has_graph and column not in placed]
    nodes = list(dict.fromkeys([*structure.parents, *structure.sensitive, *outside]))
    variables = variables_of(population, nodes, fitted_on)

    tests = list(_fit_tests(mechanisms, variables, people, has_graph))
    tests += _decision_tests(mechanisms, people, inputs, outcome)
    if has_graph:
        tests += _independence_tests(mechanisms, outside, variables, people)
    tests.sort(key=lambda test: -test[2].correlation)
    failed = [
        GraphFindingRecord(
            kind=kind, nodes=about, text=f"{text} (correlation {found.correlation:.2f})."
        )
        for kind, about, found, text in tests
        if found.is_clear(len(tests))
    ]
    # What follows one variable also follows its product with another, which is no news.
    alone = {finding.nodes for finding in failed}
    failed = [it for it in failed if len(it.nodes) < 3 or it.nodes[::2] not in alone]
    rare = dict(_rare_groups(population, mechanisms, fitted_on))
    findings = [*_unexplained(mechanisms, people), *_too_few(population, rare), *failed]
    doubtful = _doubtful(mechanisms, failed)
    return GraphCheck(tuple(findings[:MOST_FINDINGS]), len(people), doubtful, rare)


def _doubtful(mechanisms: Mechanisms, failed: list[GraphFindingRecord]) -> tuple[str, ...]:
    """Those that fit badly, or that may credit an attribute with what a fixed variable does."""
    structure = mechanisms.structure
    tied = {
        *structure.descendants(structure.sensitive),
        *(parent for name in structure.sensitive for parent in structure.parents.get(name, ())),
        *(finding.nodes[1] for finding in failed if finding.kind == "no_path"),
    }.difference(structure.reached())
    # A table, or a function for levels, changes only the people whom it describes.
    return tuple(
        node
        for node, mechanism in mechanisms.by_node.items()
        if not isinstance(mechanism, Derived | Tabled)
        if any(
            finding.kind == "mechanism"
            or (node in mechanisms.fitted and not tied.isdisjoint(finding.nodes))
            for finding in failed
            if node in finding.nodes
        )
    )


def _independence_tests(
    mechanisms: Mechanisms, outside: list[str], variables: dict[str, Variable], people: pd.DataFrame
) -> Iterator[Test]:
    structure = mechanisms.structure
    sensitive = structure.sensitive

    @cache
    def described(node: str) -> Floats:
        return features_of(variables[node], variables[node].read(people))

    def against(node: str, others: list[str], given: tuple[str, ...]) -> dict[str, Dependence]:
        if not others:
            return {}
        held = tuple(variables[each] for each in given)
        names = (node, *others)
        sides = residualised([*map(described, names)], held, read_all(held, people))
        side = dict(zip(names, sides, strict=True))

        def between(one: str, other: str) -> Dependence:
            if one not in sensitive:
                return dependence(side[one], side[other])
            # A tie to an attribute may change sign with a given variable, or lie in rare levels.
            ways = [side[one], *(crossed(side[one], described(each)) for each in given)]
            found = dependence(np.hstack(ways), side[other])
            if variables[other].kind != "category" or len(variables[other].levels) <= FEW_VALUES:
                return found
            spread = by_level(variables[other].read(people), side[one])
            return min(found, spread, key=lambda each: each.p_value)

        return {
            other: between(other, node) if other in sensitive else between(node, other)
            for other in others
        }

    def against_pairs(
        node: str, pairs: list[tuple[str, str]], given: tuple[str, ...]
    ) -> list[Dependence]:
        if not pairs:
            return []
        held = tuple(variables[each] for each in given)
        sides = [described(node), *(crossed(*map(described, pair)) for pair in pairs)]
        own, *products = residualised(sides, held, read_all(held, people))
        return [dependence(own, each) for each in products]

    # A sensitive attribute that the graph leaves out is a node without edges.
    order = [*(name for name in sensitive if name not in structure.parents), *structure.parents]
    for place, node in enumerate(order):
        parents = structure.parents.get(node, ())
        others = [
            other
            for other in (*order[:place], *(outside if node in mechanisms.by_node else ()))
            if other not in parents and not (node in sensitive and other in sensitive)
        ]
        for other, found in against(node, others, parents).items():
            yield _claim(node, other, parents, found, structure)

    allowed = tuple(name for name in structure.allowed if name in variables)
    loose = [column for column in outside if column not in allowed]
    for attribute in sensitive:
        # What is tied to the attribute only through allowed variables stays fixed with them. Any
        # other tie is the attribute's effect, or the input's on an allowed variable. Only an edge
        # can say which, and the first makes flips.
        for column, found in against(attribute, loose, allowed).items():
            yield _claim(column, attribute, (), found, structure)

    # What follows an attribute and another variable together, as xor does, may follow neither.
    for node in (*(each for each in order if each not in sensitive), *loose):
        given = allowed if node in loose else structure.parents[node]
        pairs = list(combinations(sensitive, 2))
        if node not in (*allowed, *loose, *mechanisms.by_node):
            pairs += product(sensitive, allowed)
        effects = set(structure.descendants([node]))
        pairs = [it for it in pairs if not set(it) <= set(given) and effects.isdisjoint(it)]
        for pair, found in zip(pairs, against_pairs(node, pairs, given), strict=True):
            text = f"{node!r} depends on {listed(pair)} together, but the graph lacks an edge"
            yield "dependence", (*pair, node), found, text


def _claim(
    node: str, other: str, given: tuple[str, ...], found: Dependence, structure: Structure
) -> Test:
    effect, cause = (other, node) if node in structure.sensitive else (node, other)
    if cause in structure.sensitive and effect not in structure.descendants([cause]):
        text = f"{effect!r} depends on {cause!r} in the data, but the graph has no path to it"
        return "no_path", (cause, effect), found, text
    condition = f" given {listed(given)}" if given else ""
    text = f"The graph makes {node!r} independent of {other!r}{condition}, but the data does not"
    return "dependence", (other, node), found, text


def _fit_tests(
    mechanisms: Mechanisms, variables: dict[str, Variable], people: pd.DataFrame, has_graph: bool
) -> Iterator[Test]:
    for node, mechanism in mechanisms.by_node.items():
        draws = Draws(mechanisms.seed, node, people.index.to_numpy())
        if not isinstance(mechanism, StructuralEquation):
            found = mechanism.misfit(people, draws)
        elif isinstance(mechanism, Custom) or not (has_graph or isinstance(mechanism, Additive)):
            continue
        else:
            parents = tuple(variables[each] for each in mechanisms.structure.parents[node])
            features = parent_features(parents, read_all(parents, people))
            found = dependence(_residuals(mechanism, people, draws), features)
        text = (
            f"The mechanism for {node!r} ({mechanism.description}) fits badly: what it leaves "
            "unexplained still follows the parents"
        )
        yield "mechanism", (node,), found, text


def _decision_tests(
    mechanisms: Mechanisms,
    people: pd.DataFrame,
    inputs: tuple[str, ...],
    outcome: Callable[[pd.DataFrame], Floats],
) -> Iterator[Test]:
    """A slight misfit matters if it lies where the decision turns.

    Each person lends their noise to a stranger, whose decision must not then tell the lender's
    first parent, which is sensitive if any is.
    """
    positions = people.index.to_numpy()
    for node, mechanism in mechanisms.fitted.items():
        if node in inputs:
            draws, parent = Draws(mechanisms.seed, node, positions), mechanism.parents[0]
            strangers = people.take(draws.uniform("stranger").argsort())
            lent = mechanism.evaluate(strangers, mechanism.noise(people, draws))
            strangers[node] = pd.Series(lent, strangers.index, people[node].dtype)
            decided = ranks(outcome(strangers))[:, None]
            found = dependence(decided, features_of(parent, parent.read(people)))
            text = (
                f"The mechanism for {node!r} ({mechanism.description}) fits badly where the "
                f"decision turns: what it leaves unexplained still follows {parent.name!r}"
            )
            yield "mechanism", (node,), found, text


def _residuals(mechanism: StructuralEquation, people: pd.DataFrame, draws: Draws) -> Floats:
    noise, own = mechanism.noise(people, draws), mechanism.variable.read(people)
    if isinstance(mechanism, Additive):
        # Rounding errors follow the parents, and mean nothing.
        unit = 1e-5 * (np.abs(np.nan_to_num(own)).max() or 1)
        return rank_features(ranks(np.round(noise / unit)))
    kept = features_of(mechanism.variable, own) * (noise == UNDESCRIBED)[:, None]
    return np.column_stack([kept, noise])


def _unexplained(mechanisms: Mechanisms, people: pd.DataFrame) -> Iterator[GraphFindingRecord]:
    for node, mechanism in mechanisms.by_node.items():
        if isinstance(mechanism, StructuralEquation):
            noise = mechanism.noise(people, Draws(mechanisms.seed, node, people.index.to_numpy()))
            if (share := mechanism.unexplained(people, noise).mean()) > MOST_UNEXPLAINED:
                text = f"The equation for {node!r} does not hold for {percent(share)} of people."
                yield GraphFindingRecord(kind="mechanism", nodes=(node,), text=text)


def _rare_groups(
    population: Population, mechanisms: Mechanisms, people: pd.DataFrame
) -> Iterator[tuple[str, tuple[int, ...]]]:
    """Resampling cannot show the error of an effect that hardly anyone's data bears on."""
    causes = {parent.name for each in mechanisms.fitted.values() for parent in each.parents}
    for attribute in population.attributes:
        if attribute.name in causes:
            grouping = attribute.grouping
            counts = np.bincount(grouping.codes(Batch(people)), minlength=len(grouping.labels))
            offered = np.unique(grouping.codes(Batch(attribute.stored)))
            if rare := offered[counts[offered] < FEWEST_PEOPLE_IN_A_GROUP].tolist():
                yield attribute.name, tuple(rare)


def _too_few(
    population: Population, rare: dict[str, tuple[int, ...]]
) -> Iterator[GraphFindingRecord]:
    for attribute in population.attributes:
        if labels := [attribute.grouping.labels[at] for at in rare.get(attribute.name, ())]:
            text = (
                f"Under {FEWEST_PEOPLE_IN_A_GROUP} people have {attribute.name!r} = "
                f"{listed(labels)}: too few to fit what a twin with that value would be like. "
                "Merge small groups, add people, or give equations."
            )
            yield GraphFindingRecord(kind="too_few", nodes=(attribute.name,), text=text)
