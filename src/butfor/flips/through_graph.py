"""Flips with twins that follow the causal graph, and how far their rate can be trusted."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from butfor.audit import Audit
from butfor.causal import GraphCheck, Mechanisms
from butfor.causal.variables import FEW_VALUES
from butfor.counterfactuals import Twinner
from butfor.display import Shown, percent
from butfor.errors import listed
from butfor.flips.graph_study import (
    FittingError,
    extreme_rates,
    fitting_error,
    flips_by_mediator,
    person_by_person,
    sound_flips,
)
from butfor.record.base import EstimateRecord, RateRecord
from butfor.record.graph import GraphRecord, MediatorRecord, NodeRecord
from butfor.stats import Estimate, Rate
from butfor.stats.rate import clopper_pearson


@dataclass(frozen=True, repr=False, eq=False)
class GraphFlips(Shown):
    """``FlipResult.graph``. All but the two rates is worked out on first use, from samples."""

    audit: Audit
    twinner: Twinner
    mechanisms: Mechanisms
    rate: Rate
    """Its own interval allows for sampling only."""
    direct: Rate

    @property
    def check(self) -> GraphCheck:
        assert self.audit.graph_check is not None, "there is a graph"
        return self.audit.graph_check

    @property
    def contradicted(self) -> bool:
        """Whether the data contradicts the graph, or a mechanism fits badly."""
        return self.check.contradicted

    @property
    def findings(self) -> tuple[str, ...]:
        return self.check.sentences

    @property
    def exact(self) -> bool:
        """Whether no mechanism was fitted or is in doubt, so each witness is a certain flip."""
        return not self.mechanisms.fitted and not self.check.doubtful

    @property
    def discrete(self) -> tuple[str, ...]:
        """The changed columns for which the data says how many people change, but not who."""
        return () if self.twinner.graph is None else self.twinner.graph.discrete

    @property
    def interval(self) -> Estimate:
        """The rate, with an interval that allows for sampling and for the error of fitting."""
        return Estimate(self.rate.value, *self._widened(self._rates, self._tail / 2))

    @property
    def bounds(self) -> Estimate:
        """``interval``, widened to hold for every coupling of the discrete variables."""
        return Estimate(self.rate.value, *self._widened(self._possible_rates, self._tail / 2))

    @property
    def bounds_for_verdict(self) -> tuple[float | None, float | None]:
        """One-sided bounds on the flip rate, for ``Verdict.at_most``.

        Both allow for sampling and for the error of fitting. The high one also holds for every
        coupling, and is None if the graph is contradicted or a mechanism fits badly. The low one
        leaves out the flips that rest on such a mechanism, or on a group too small to fit.

        At a limit of 0: FAILED if low > 0, as it is after any flip under exact mechanisms; PASSED
        only if nobody flips and high is under 1%; otherwise INCONCLUSIVE, even with a witness,
        which may be no more than an error of fitting.
        """
        if self.check.doubtful or self.check.rare:
            rate, error = self._sound_flips
            return self._widened([rate], self._tail, error)[0], None
        low, _ = self._widened(self._rates, self._tail)
        if self.contradicted:
            return low, None
        return low, self._widened(self._possible_rates, self._tail)[1]

    @property
    def paths(self) -> tuple[tuple[str, ...], ...]:
        """The paths from a sensitive attribute to a model input that avoid the allowed ones."""
        return self.audit.structure.paths(self.audit.reads)

    @property
    def by_mediator(self) -> pd.DataFrame:
        """The flips that each first step carries alone, on a sample. They need not add up."""
        return pd.DataFrame(
            [
                (
                    each.name,
                    each.rate.total,
                    each.rate.count,
                    each.rate.value,
                    "; ".join(" -> ".join(path) for path in each.paths),
                )
                for each in self._mediators
            ],
            columns=["mediator", "people", "flipped", "rate", "paths"],
        )

    @property
    def assumptions(self) -> tuple[str, ...]:
        notes = ["The graph is complete: nothing unrecorded causes two of its variables."]
        if self.audit.spec.graph is None:
            notes = ["Only the columns that have an equation change with a sensitive attribute."]
        fitted = self.mechanisms.fitted
        if fitted:
            notes.append(
                f"Mechanisms for {listed(fitted)} were fitted on {self._sizes} people, without "
                "weights. The interval allows for that error, by bootstrap refits, but not for a "
                "wrong form."
            )
        if smooth := [node for node in fitted if node not in self.discrete]:
            notes.append(f"A twin keeps the person's rank in {listed(smooth)}, among like people.")
        if self.discrete:
            notes.append(
                f"Data cannot tell whose {listed(self.discrete)} would change. The rate assumes "
                "that few do (Gumbel-max, or a kept rank); the bounds do not."
            )
        if self._shares_noise:
            notes.append(
                "The people of one row share their noise, so the count is rough. The interval "
                "also covers the rate with noise for each person."
            )
        variables = {
            variable.name: variable
            for each in fitted.values()
            for variable in (*each.parents, each.variable)
            if variable.undeclared_codes and not 0 < len(variable.levels) <= FEW_VALUES
        }
        if variables:
            notes.append(
                f"The whole numbers in {listed(variables)} are not taken for quantities. If they "
                "are, set their kind to 'integer' in domains, for a closer fit and tighter bounds."
            )
        return tuple(notes)

    def record(self) -> GraphRecord:
        structure, changed = self.audit.structure, self.mechanisms.by_node
        nodes = [
            NodeRecord(
                name=node,
                role="sensitive"
                if node in structure.sensitive
                else ("allowed" if node in structure.allowed else "other"),
                is_input=not set(structure.columns([node])).isdisjoint(self.audit.reads),
                mechanism=changed[node].description if node in changed else None,
            )
            for node in structure.parents
        ]
        return GraphRecord(
            nodes=tuple(nodes),
            edges=structure.edges,
            rate=RateRecord.of(self.rate),
            direct=RateRecord.of(self.direct),
            interval=EstimateRecord.model_validate(self.interval),
            bounds=EstimateRecord.model_validate(self.bounds),
            fitted_on=self.mechanisms.size,
            discrete=self.discrete,
            mediators=self._mediators,
            contradicted=self.contradicted,
            findings=self.check.findings,
            assumptions=self.assumptions,
        )

    def _parts(self) -> Iterator[str | pd.DataFrame]:
        yield f"Flips through the graph: {self.rate}"
        yield f"Direct flips, with every other column held fixed: {self.direct}"
        if self.mechanisms.fitted:
            yield f"Allowing for the error of fitting: {_span(self.interval)}."
        if self.discrete:
            yield f"Under any coupling of {listed(self.discrete)}: {_span(self.bounds)}."
        if self.contradicted:
            yield "The data does not bear out the graph, so nothing can pass through it:"
            yield from (f"- {finding}" for finding in self.findings)
        if self._mediators:
            yield self.by_mediator
        else:
            yield "No path that avoids the allowed variables reaches an input of the model."
        yield from self.assumptions

    @property
    def _tail(self) -> float:
        return 1 - self.audit.spec.confidence

    @cached_property
    def _fitting_error(self) -> FittingError:
        return fitting_error(self.audit, self.twinner)

    @cached_property
    def _sound_flips(self) -> tuple[Rate, FittingError]:
        return sound_flips(self.audit, self.twinner)

    @property
    def _sizes(self) -> str:
        fitted, size = self.mechanisms.fitted.values(), self.mechanisms.size
        sizes = sorted({min(size, each.family.most_rows) for each in fitted})
        return " or ".join(f"{each:,}" for each in sizes)

    @property
    def _shares_noise(self) -> bool:
        return self.audit.spec.frequency is not None and bool(self.mechanisms.fitted)

    @cached_property
    def _rates(self) -> list[Rate]:
        return [
            self.rate,
            *([person_by_person(self.audit, self.twinner)] if self._shares_noise else ()),
        ]

    @cached_property
    def _possible_rates(self) -> list[Rate]:
        return [*self._rates, *(extreme_rates(self.audit, self.twinner) if self.discrete else ())]

    @cached_property
    def _mediators(self) -> tuple[MediatorRecord, ...]:
        if self.twinner.graph is None:
            return ()
        paths = self.audit.structure.paths
        return tuple(
            MediatorRecord(name=node, rate=RateRecord.of(rate), paths=paths(self.audit.reads, node))
            for node, rate in flips_by_mediator(
                self.audit, self.twinner, self.twinner.graph
            ).items()
        )

    def _widened(
        self, rates: list[Rate], tail: float, error: FittingError | None = None
    ) -> tuple[float | None, float | None]:
        values = [rate.value for rate in rates if rate.value is not None]
        if len(values) < len(rates):
            return None, None
        lows, highs = clopper_pearson(values, [rate.effective_total for rate in rates], tail)
        margin = (error or self._fitting_error).margin(tail)
        return max(0.0, float(lows.min()) - margin), min(1.0, float(highs.max()) + margin)


def _span(estimate: Estimate) -> str:
    return f"{percent(estimate.low)} to {percent(estimate.high)}"
