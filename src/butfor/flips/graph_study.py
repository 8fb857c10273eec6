"""What the count of flips through a graph leaves open, studied on a sample of people."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np
import pandas as pd

from butfor.arrays import Codes, Floats, Mask
from butfor.audit import Audit
from butfor.causal import StructuralCausalModel
from butfor.causal.people import sample_people
from butfor.counterfactuals import Twinner, flip_rule
from butfor.counterfactuals.scoring import TWINS_PER_CHUNK, score_each_twin
from butfor.counterfactuals.settings import SensitiveValues, with_settings
from butfor.flips.coupling import DRAWS, coupling_bounds
from butfor.stats import Rate
from butfor.tables import Batch

TWINS_IN_A_STUDY = 20_000
DRAWS_IN_A_STUDY = 400_000
FEWEST_PEOPLE = 600

Flipped = Callable[[Audit, Twinner, pd.DataFrame], Mask]


@dataclass(frozen=True)
class FittingError:
    """For each bootstrap refit, the share of people who flip under it or the fit, but not both.

    The flip rate's own spread would be narrower, but misleads where an effect is near 0: errors in
    either direction then add flips.
    """

    disagreements: tuple[float, ...]

    def margin(self, tail: float) -> float:
        """What the error exceeds with about this probability."""
        if not self.disagreements:
            return 0.0
        deviation = np.std(self.disagreements, ddof=1) * NormalDist().inv_cdf(1 - tail)
        # The deviation comes from few refits, so Student's t would be about a tenth wider.
        return float(np.mean(self.disagreements) + 1.1 * deviation)


@dataclass(frozen=True)
class OneMediator:
    """The path-specific effect through one child of a sensitive attribute.

    That node alone sees the intervention. The model, and every other node, sees the person's own
    sensitive values and so their own ``derived`` columns, which are part of the direct path.
    """

    graph: StructuralCausalModel
    node: str
    derived: tuple[str, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return self.graph.columns

    def follow(
        self, people: pd.DataFrame, twins: pd.DataFrame, source: Codes | None = None
    ) -> pd.DataFrame:
        whose = np.arange(len(people)) if source is None else source
        twins = with_settings(twins, people[list(self.derived)], whose)
        return self.graph.follow(people, twins, source, only_through=self.node)


def fitting_error(audit: Audit, twinner: Twinner) -> FittingError:
    assert audit.mechanisms is not None, "callers have a graph"
    return _with_error(audit, twinner, _flipped)[1] if audit.mechanisms.fitted else FittingError(())


def sound_flips(audit: Audit, twinner: Twinner) -> tuple[Rate, FittingError]:
    """The flips that rest on no doubtful mechanism and on no group too small to fit."""
    return _with_error(audit, twinner, _soundly_flipped)


def _with_error(audit: Audit, twinner: Twinner, who: Flipped) -> tuple[Rate, FittingError]:
    assert audit.mechanisms is not None, "callers have a graph"
    people = _people(audit, TWINS_IN_A_STUDY // twinner.per_person)
    flipped = who(audit, twinner, people)
    changed = (
        who(audit, twinner.through(refitted), people) != flipped
        for refitted in audit.mechanisms.refitted(audit.seed)
    )
    error = FittingError(tuple(rate_among(audit, people, each).value or 0.0 for each in changed))
    return rate_among(audit, people, flipped), error


def flips_by_mediator(
    audit: Audit, twinner: Twinner, graph: StructuralCausalModel
) -> dict[str, Rate]:
    """For each child of a sensitive attribute, the flips if nothing else saw the change."""
    structure = graph.structure
    own = {name for each in twinner.attributes for name in each.columns}
    derived = tuple(name for name in twinner.settings.stored if name not in own)
    people = _people(audit, TWINS_IN_A_STUDY // twinner.per_person)
    rates = {
        node: rate_among(
            audit,
            people,
            _flipped(audit, twinner.through(OneMediator(graph, node, derived)), people),
        )
        for node in graph.mechanisms
        if not set(structure.parents[node]).isdisjoint(structure.sensitive)
    }
    return dict(sorted(rates.items(), key=lambda item: -(item[1].value or 0)))


def person_by_person(audit: Audit, twinner: Twinner) -> Rate:
    """The flip rate if each of the people that a row stands for has noise of their own."""
    people = _people(audit, TWINS_IN_A_STUDY // twinner.per_person)
    return rate_among(audit, people, _flipped(audit, twinner, people))


def extreme_rates(audit: Audit, twinner: Twinner) -> tuple[Rate, Rate]:
    """The least and the greatest flip rate under any coupling of the discrete nodes."""
    assert audit.mechanisms is not None, "callers have a graph"
    # A small audit stays quick: its bounds are wide in any case.
    budget = min(DRAWS_IN_A_STUDY, DRAWS * audit.mechanisms.size)
    people = _people(audit, budget // (DRAWS * twinner.per_person))
    least, most = coupling_bounds(audit.model, twinner, flip_rule(audit), people, audit.reads)
    return rate_among(audit, people, least), rate_among(audit, people, most)


def _people(audit: Audit, size: int) -> pd.DataFrame:
    return sample_people(audit.population, max(size, FEWEST_PEOPLE), audit.seed)


def _soundly_flipped(audit: Audit, twinner: Twinner, people: pd.DataFrame) -> Mask:
    """A twin must flip whether the doubtful mechanisms have their effect, none, or twice it."""
    check, graph = audit.graph_check, twinner.graph
    assert check is not None, "callers have a graph"
    assert graph is not None, "only mechanisms are in doubt"
    flips = _flips(audit, twinner, people)
    if check.doubtful:
        rest = {node: each for node, each in graph.mechanisms.items() if node not in check.doubtful}
        for other in (replace(graph, mechanisms=rest), replace(graph, doubled=check.doubtful)):
            flips &= _flips(audit, twinner.through(other), people)
    own, twins = SensitiveValues.of(twinner.attributes, Batch(people)), twinner.settings.standing
    for index, attribute in enumerate(twinner.attributes):
        rare = check.rare.get(attribute.name, ())
        flips &= ~np.isin(own.groups[index], rare) & ~np.isin(twins.groups[index], rare)[:, None]
    return np.asarray(flips.any(axis=0))


def _flipped(audit: Audit, twinner: Twinner, people: pd.DataFrame) -> Mask:
    return np.asarray(_flips(audit, twinner, people).any(axis=0))


def _flips(audit: Audit, twinner: Twinner, people: pd.DataFrame) -> Mask:
    """Shape (settings, people)."""
    choices, rule = np.arange(len(twinner.settings))[:, None], flip_rule(audit)
    step, flipped = max(1, TWINS_PER_CHUNK // twinner.per_person), []
    for start in range(0, len(people), step):
        rows = people.iloc[start : start + step]
        own, twins = score_each_twin(audit.model, twinner, rows, choices)
        flipped.append(rule.flips(rows, twinner.settings.stored, own, twins, choices))
    return np.hstack(flipped)


def rate_among(audit: Audit, people: pd.DataFrame, chances: Floats | Mask) -> Rate:
    """The weighted mean of a number from 0 to 1, which varies no more than a count would."""
    # A sample of people has one row of each, which is then the whole person.
    layers = replace(audit.population.weights, shares=None).layers(people)
    layers = np.ones((1, len(people))) if layers is None else layers
    whole = layers.sum(axis=1)
    part = np.clip((layers * chances).sum(axis=1), 0, whole)
    return Rate.from_counts(part, whole, audit.spec.confidence)
