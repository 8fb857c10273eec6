"""What a count of flips through a causal graph leaves open, studied on a sample of people.

The count treats the fitted structural equations as true. Each study here makes twins again under
another causal model that the data also allows: a bootstrap refit, another coupling of the discrete
variables, or a doubtful equation with no effect or twice its effect.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from statistics import NormalDist

import numpy as np
import pandas as pd

from butfor.adapters import Model
from butfor.arrays import Codes, Floats, Mask
from butfor.causal import GraphCheck, Mechanisms, StructuralCausalModel, sample_people
from butfor.counterfactuals import (
    TWINS_PER_CHUNK,
    Effect,
    FlipRule,
    SensitiveValues,
    Twinner,
    score_each_twin,
    with_settings,
)
from butfor.flips.coupling import DRAWS, coupling_bounds
from butfor.population import Population
from butfor.stats import Rate
from butfor.tables import Batch

# These are judgements that trade time against the width of an interval, which allows for the size
# of its sample. With 600 people a rate has a standard error of at most two points.
TWINS_IN_A_STUDY = 20_000
DRAWS_IN_A_STUDY = 400_000
FEWEST_PEOPLE = 600


@dataclass(frozen=True)
class FittingError:
    """For each bootstrap refit, the share of people who flip under it or the fit, but not both.

    The flip rate's own spread would be narrower, but misleads where an effect is near 0: errors in
    either direction then add flips.
    """

    disagreements: tuple[float, ...]

    def margin(self, tail: float) -> float:
        """Give the amount that the error exceeds with about this probability."""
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


@dataclass(frozen=True)
class GraphStudy:
    """Runs the studies. Its twinner gives everyone every setting."""

    model: Model
    reads: tuple[str, ...]
    rule: FlipRule
    twinner: Twinner
    mechanisms: Mechanisms
    population: Population
    seed: int

    @property
    def graph(self) -> StructuralCausalModel:
        return self.mechanisms.causal_model(self.seed)

    @property
    def shares_noise(self) -> bool:
        """Whether a row stands for several people, who then draw the same noise in the count."""
        return self.population.spec.frequency is not None and bool(self.mechanisms.fitted)

    def fitting_error(self) -> FittingError:
        return self._with_error(self._flipped)[1] if self.mechanisms.fitted else FittingError(())

    def sound_flips(self, check: GraphCheck) -> tuple[Rate, FittingError] | None:
        """Count the flips that rest on no doubtful mechanism or small group, if there is one."""
        if not (check.doubtful or check.rare):
            return None
        return self._with_error(partial(self._soundly_flipped, check))

    def by_mediator(self) -> dict[str, Rate]:
        """Count, for each child of a sensitive attribute, the flips if only it saw the change."""
        graph, structure = self.graph, self.graph.structure
        own = {name for each in self.twinner.attributes for name in each.columns}
        derived = tuple(name for name in self.twinner.settings.stored if name not in own)
        rates = {
            node: self.rate(OneMediator(graph, node, derived))
            for node in graph.mechanisms
            if not set(structure.parents[node]).isdisjoint(structure.sensitive)
        }
        return dict(sorted(rates.items(), key=lambda item: -(item[1].value or 0)))

    def rate(self, effect: Effect) -> Rate:
        """Give the flip rate under this effect. Each person of a row has noise of their own."""
        people = self._people(TWINS_IN_A_STUDY)
        return rate_among(self.population, people, self._flipped(effect, people))

    def extreme_rates(self) -> list[Rate]:
        """Give the least and the greatest flip rate under any coupling of the discrete nodes."""
        if not self.graph.discrete:
            return []
        # A small audit stays quick: its bounds are wide in any case.
        people = self._people(min(DRAWS_IN_A_STUDY // DRAWS, self.mechanisms.size))
        ends = coupling_bounds(self.model, self.twinner, self.graph, self.rule, people, self.reads)
        return [rate_among(self.population, people, end) for end in ends]

    def _people(self, twins: int) -> pd.DataFrame:
        size = max(twins // self.twinner.per_person, FEWEST_PEOPLE)
        return sample_people(self.population, size, self.seed)

    def _with_error(
        self, who: Callable[[StructuralCausalModel, pd.DataFrame], Mask]
    ) -> tuple[Rate, FittingError]:
        people = self._people(TWINS_IN_A_STUDY)
        rate, flipped = partial(rate_among, self.population, people), who(self.graph, people)
        changed = (who(refit, people) != flipped for refit in self.mechanisms.refitted(self.seed))
        return rate(flipped), FittingError(tuple(rate(each).value or 0.0 for each in changed))

    def _soundly_flipped(
        self, check: GraphCheck, graph: StructuralCausalModel, people: pd.DataFrame
    ) -> Mask:
        """Mark who flips whether the doubtful mechanisms have their effect, none, or twice it."""
        flips, doubtful = self._flips(graph, people), check.doubtful
        if doubtful:
            rest = {node: each for node, each in graph.mechanisms.items() if node not in doubtful}
            for other in (replace(graph, mechanisms=rest), replace(graph, doubled=doubtful)):
                flips &= self._flips(other, people)
        attributes = self.twinner.attributes
        own, twins = SensitiveValues.of(attributes, Batch(people)), self.twinner.settings.standing
        for attribute, mine, theirs in zip(attributes, own.groups, twins.groups, strict=True):
            rare = check.rare.get(attribute.name, ())
            flips &= ~np.isin(mine, rare) & ~np.isin(theirs, rare)[:, None]
        return np.asarray(flips.any(axis=0))

    def _flipped(self, effect: Effect, people: pd.DataFrame) -> Mask:
        return np.asarray(self._flips(effect, people).any(axis=0))

    def _flips(self, effect: Effect, people: pd.DataFrame) -> Mask:
        """Mark the twins that flip under this effect, with shape (settings, people)."""
        twinner = self.twinner.through(effect)
        choices = twinner.choices(Batch(people))
        step, flipped = max(1, TWINS_PER_CHUNK // twinner.per_person), []
        for start in range(0, len(people), step):
            rows = people.iloc[start : start + step]
            own, twins = score_each_twin(self.model, twinner, rows, choices)
            flipped.append(self.rule.flips(rows, twinner.settings.stored, own, twins, choices))
        return np.hstack(flipped)


def rate_among(population: Population, people: pd.DataFrame, chances: Floats | Mask) -> Rate:
    """Give the weighted mean of a number from 0 to 1, which varies no more than a count would."""
    # A sample of people has one row of each, which is then the whole person.
    layers = replace(population.weights, shares=None).layers(people)
    layers = np.ones((1, len(people))) if layers is None else layers
    whole = layers.sum(axis=1)
    part = np.clip((layers * chances).sum(axis=1), 0, whole)
    return Rate.from_counts(part, whole, population.spec.confidence)
