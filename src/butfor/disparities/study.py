"""Everything that is fitted on one sample, and the comparisons that are drawn from it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from butfor.disparities.comparisons import Comparison, Division
from butfor.disparities.estimation import Contrast, Members, contrast
from butfor.disparities.exclusive import exclusive_values, matters, owed_to
from butfor.disparities.nuisances import Propensity, expected_outcome, propensity
from butfor.disparities.response import Response
from butfor.learning import Column, Sample
from butfor.learning.columns import Codes, Floats
from butfor.learning.sample import normal_bound
from butfor.record.disparity import ExclusiveValueRecord
from butfor.stats import Rate, uniform_noise

# Sway is a rate, and this many people of a group put it within three points.
SWAY_SAMPLE = 1_000
MOST_REACHED = 4_000


@dataclass(frozen=True)
class Study:
    sample: Sample
    divisions: list[Division]
    codes: list[Codes]
    """For each attribute, each person's group."""
    outcome: NDArray[Any]
    columns: list[Column]
    """What makes people alike: the allowed variables, and the model's response to the rest."""
    propensities: list[Propensity]
    expected: list[Floats]
    """For each attribute, everyone's expected outcome as a member of its reference."""
    response: Response | None
    """None where the outcome is not the model's own."""
    better: int
    """1, or -1 where a lower amount is the better one."""

    def sides(self, comparison: Comparison) -> tuple[Members, Members]:
        return sides_of(comparison, self.codes)

    def contrast(self, comparison: Comparison) -> Contrast:
        # For an intersection this takes the two attributes to be related alike at all allowed
        # values. Where they are not, the expected outcome still adjusts.
        steps = zip(comparison.axes, comparison.group, comparison.reference, strict=True)
        log_odds = np.sum(
            [
                self.propensities[axis].log_chance(one) - self.propensities[axis].log_chance(other)
                for axis, one, other in steps
            ],
            axis=0,
        )
        expected = np.mean([self.expected[axis] for axis in comparison.axes], axis=0)
        sides = self.sides(comparison)
        return contrast(
            self.sample, sides, self.outcome, expected, log_odds, self.columns, self._reach
        )

    def _reach(self, people: Codes) -> float:
        """The mean over these people of how far their outcome could be from a like person's."""
        if self.response is None:
            return 1.0 if self.outcome.dtype == bool else 2 * float(self.outcome.std())
        return float(self.response.reach(self._some(people, MOST_REACHED)).mean())

    def swayed(self, members: Members, tolerance: float, confidence: float) -> Rate | None:
        """The members whose decision is seen to turn on the inputs that are not allowed."""
        if self.response is None:
            return None
        people = self._some(np.flatnonzero(members & (self.sample.weights > 0)), SWAY_SAMPLE)
        layers = self.sample.weights[people] ** np.arange(3)[:, None]
        turned = self.response.reach(people) > tolerance
        return Rate.from_counts(layers @ turned, layers.sum(axis=1), confidence)

    def _some(self, people: Codes, most: int) -> Codes:
        return people[np.argsort(self._draws[people])[:most]]

    @cached_property
    def _draws(self) -> Floats:
        return uniform_noise(0, "swayed", np.arange(len(self.outcome)))

    def exclusive_values(
        self, inputs: tuple[str, ...], limit: float, tail: float, seed: int
    ) -> Iterator[ExclusiveValueRecord]:
        """``limit`` is the share of holders whose decisions a value must change, to count."""
        tail /= max(len(inputs) * len(self.divisions), 1)
        for axis, division in enumerate(self.divisions):
            groups = np.where(self.codes[axis] == division.unknown, -1, self.codes[axis])
            chances = self.propensities[axis].chance_if_known
            for name in inputs:
                reported = set()
                column = self.sample.columns[name]
                for group, holders, values in exclusive_values(
                    self.sample, column, groups, chances, tail
                ):
                    donors = np.flatnonzero((groups != group) & (groups >= 0))
                    changed = self._changed(axis, name, holders, donors, tail, seed)
                    found = matters(changed, values, limit, tail)
                    if found is None or group in reported or self._may_gain(axis, group, holders):
                        continue
                    reported.add(group)
                    yield ExclusiveValueRecord(
                        attribute=division.grouping.name,
                        group=division.grouping.labels[group],
                        input=name,
                        people=len(found),
                        changed=round(changed[found].sum()),
                    )

    def _changed(
        self, axis: int, name: str, holders: Codes, donors: Codes, tail: float, seed: int
    ) -> Floats:
        if self.response is not None:
            return owed_to(self.response.model, self.sample, name, holders, donors, seed)
        # Nothing can be replayed, so the holders are compared with like people who are not.
        others = np.ones(len(self.outcome), dtype=bool)
        others[holders] = False
        expected = expected_outcome(self.sample, self.columns, self.outcome, others, None)
        residual = self.outcome - expected
        shift, spread = abs(residual[holders].mean()), residual[others].std()
        sure = (
            shift > normal_bound(tail) * max(spread, residual[holders].std()) / len(holders) ** 0.5
        )
        return np.full(len(holders), sure * min(shift if self.outcome.dtype == bool else 1, 1))

    def _may_gain(self, axis: int, group: int, holders: Codes) -> bool:
        """Whether never_penalised lets the holders fare as they do."""
        protected = self.divisions[axis].protected
        better = (self.outcome[holders] - self.expected[axis][holders]).mean() * self.better > 0
        return bool(protected) and better == (group in protected)


def sides_of(comparison: Comparison, codes: list[Codes]) -> tuple[Members, Members]:
    group, reference = (
        np.all([codes[axis] == code for axis, code in zip(comparison.axes, key, strict=True)], 0)
        for key in (comparison.group, comparison.reference)
    )
    return group, reference


def fit_study(
    sample: Sample,
    divisions: list[Division],
    codes: list[Codes],
    references: Codes,
    outcome: NDArray[Any],
    allowed: list[Column],
    response: Response | None,
    *,
    own: bool,
    better: int,
) -> Study:
    """``own`` says that the outcome is the model's, and not one that the data records."""
    columns = allowed + ([] if response is None else response.columns())
    guess = None if response is None else response.mean
    return Study(
        sample,
        divisions,
        codes,
        outcome,
        columns,
        [
            propensity(sample, allowed, groups, division.unknown + 1)
            for groups, division in zip(codes, divisions, strict=True)
        ],
        [
            expected_outcome(sample, columns, outcome, groups == reference, guess)
            for groups, reference in zip(codes, references, strict=True)
        ],
        response if own else None,
        better,
    )
