"""Hold the widest gap between any two groups against each limit that the spec declares."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from butfor.display import percent
from butfor.errors import listed
from butfor.groups import GroupMetrics
from butfor.groups.breakdowns import Breakdown
from butfor.groups.measures import Measures
from butfor.groups.widest import Pair, Widest, widest_gap
from butfor.record.base import Check
from butfor.spec import Spec
from butfor.stats import Verdict

# Sample sizes to try, as multiples of the present one.
MULTIPLES = (1.25, 1.5, 2, 3, 5, 10, 20, 50, 100, 1000)
SMALL_SHARE = 0.02


@dataclass(frozen=True)
class Criterion:
    name: str
    title: str
    metrics: tuple[str, ...]
    needs: str = ""
    as_ratio: bool = False


IMPACT_RATIO = Criterion("impact_ratio", "Impact ratio", ("selection_rate",), as_ratio=True)
CRITERIA = (
    IMPACT_RATIO,
    Criterion("parity_difference", "Gap in selection rates", ("selection_rate",)),
    Criterion(
        "error_rate_difference",
        "Gap in error rates",
        ("fnr", "fpr"),
        needs="each person's true outcome (`label`)",
    ),
    Criterion(
        "calibration_difference",
        "Gap in calibration",
        ("calibration",),
        needs="each person's true outcome (`label`) and a score",
    ),
)

# For each metric: the people that it counts among, and what it counts.
WORDS = {
    "selection_rate": ("", "the favourable decision went to"),
    "fnr": ("whose true outcome was favourable", "the decision was unfavourable for"),
    "fpr": ("whose true outcome was unfavourable", "the decision was favourable for"),
    "calibration": ("with a score of {bin}", "the true outcome was favourable for"),
}


def group_checks(groups: GroupMetrics, spec: Spec) -> list[Check]:
    """One check for each limit on groups. Its verdict is None where the limit is not declared."""
    judged = judged_breakdowns(groups.measures, spec)
    return [
        judge(groups, spec, criterion, getattr(spec.limits, criterion.name), judged)
        for criterion in CRITERIA
    ]


def judged_breakdowns(measures: Measures, spec: Spec) -> list[Breakdown]:
    """Each attribute and their intersection, without the groups under ``min_group_share``."""
    return [
        replace(it, rows=it.rows[measures.share[it.rows] >= spec.limits.min_group_share])
        for it in measures.groups.unstratified
    ]


def judge(
    groups: GroupMetrics,
    spec: Spec,
    criterion: Criterion,
    limit: float | None,
    breakdowns: Sequence[Breakdown],
) -> Check:
    def check(verdict: Verdict | None, reason: str, next_step: str | None = None) -> Check:
        return Check(
            name=criterion.name,
            title=criterion.title,
            verdict=None if limit is None else verdict,
            reason=reason,
            next_step=None if limit is None else next_step,
            limit=limit,
        )

    measures = groups.measures
    if measures.means is not None:
        return check(
            Verdict.INCONCLUSIVE,
            "The outcome is an amount, so there are no rates to compare.",
            f"Set `threshold` in place of `tolerance`, or remove limits.{criterion.name}.",
        )
    if not len(columns := measures.columns(*criterion.metrics)):
        return check(
            Verdict.INCONCLUSIVE,
            f"This cannot be measured without {criterion.needs}.",
            f"Supply {criterion.needs}, or remove limits.{criterion.name}.",
        )
    comparisons = [
        (breakdown, column)
        for breakdown in breakdowns
        for column in columns.tolist()
        # A score that nobody has needs no calibration.
        if measures.score_bins[column] is None or measures.size[breakdown.rows, column].any()
    ]
    question = _Question(measures, criterion, comparisons, spec.confidence, limit or 0)
    widest = question.widest()
    if limit is None:
        seen = ""
        if widest is not None and not groups.constant:
            by_chance = "No two groups differ by more than chance explains."
            seen = question.told(widest.surest) if widest.surest.low > 0 else by_chance
        return check(None, f"No limit is declared. {seen}".strip())

    verdict = question.verdict(widest)
    obstacle = next(_obstacles(groups, breakdowns, comparisons), None)
    if verdict is not Verdict.FAILED and obstacle is not None:
        return check(Verdict.INCONCLUSIVE, *obstacle)
    assert widest is not None, "with no two rates to compare there is an obstacle"
    if verdict is Verdict.FAILED:
        return check(
            verdict,
            f"{question.told(widest.surest)} That is beyond the limit of {question.shown_limit}, "
            "by more than chance explains.",
            "Look in the group tables for other groups affected, and at the proxies for a cause.",
        )
    if verdict is Verdict.PASSED:
        reason = (
            f"Every pair of groups is within the limit of {question.shown_limit}, allowing for "
            f"chance. The closest to it: {_lowered(question.told(widest.worst))}"
        )
        return check(verdict, " ".join([reason, *_caveats(groups, spec, breakdowns)]))
    beyond = widest.observed.value > question.most
    return check(
        verdict,
        f"{question.told(widest.observed if beyond else widest.worst)} There are too few people "
        f"to tell whether that is within the limit of {question.shown_limit}.",
        question.what_would_settle(widest),
    )


@dataclass(frozen=True)
class _Question:
    measures: Measures
    criterion: Criterion
    comparisons: list[tuple[Breakdown, int]]
    confidence: float
    limit: float

    @property
    def most(self) -> float:
        """The widest gap that is within the limit."""
        return 1 - self.limit if self.criterion.as_ratio else self.limit

    @property
    def shown_limit(self) -> str:
        return f"{self.limit:g}" if self.criterion.as_ratio else f"{100 * self.limit:g} points"

    def widest(self, more_people: float = 1) -> Widest | None:
        return widest_gap(
            self.measures,
            self.comparisons,
            self.confidence,
            as_ratio=self.criterion.as_ratio,
            more_people=more_people,
        )

    def verdict(self, widest: Widest | None) -> Verdict:
        if widest is None:
            return Verdict.INCONCLUSIVE
        return Verdict.at_most(self.most, widest.surest.low, widest.worst.high)

    def told(self, pair: Pair) -> str:
        among, counted = _words(self.measures, pair.column)
        behind, ahead = (
            f"{percent(self.measures.value[row, pair.column])} of "
            f"{_group(self.measures, pair.breakdown, row)} "
            f"({self.measures.part[row, pair.column, 0]:,.0f} of "
            f"{self.measures.whole[row, pair.column, 0]:,.0f})"
            for row in (pair.behind, pair.ahead)
        )
        if self.criterion.as_ratio:
            value, low, high = (_ratio(1 - gap) for gap in (pair.value, pair.high, pair.low))
            gap = f"a ratio of {value} (plausibly {low} to {high})"
        else:
            value, low, high = (f"{100 * gap:.1f}" for gap in (pair.value, pair.low, pair.high))
            gap = f"a gap of {value} points (plausibly {low} to {high})"
        opening = f"Among people {among}, {counted}" if among else counted.capitalize()
        return f"{opening} {behind} and {ahead}, {gap}."

    def what_would_settle(self, widest: Widest) -> str:
        measures, pair = self.measures, widest.worst
        for multiple in MULTIPLES:
            if self.verdict(self.widest(multiple)) is not Verdict.INCONCLUSIVE:
                more = float(f"{(multiple - 1) * measures.people[0]:.2g}")
                step = (
                    f"If the rates stay as they are, about {np.ceil(more):,.0f} more people "
                    f"({multiple:g} times the data) would settle it."
                )
                break
        else:
            step = "The gap is so near the limit that no likely amount of data would settle it."
        smaller = min(pair.behind, pair.ahead, key=lambda row: measures.share[row])
        if measures.share[smaller] < SMALL_SHARE:
            step += (
                f" The least certain group, {_group(measures, pair.breakdown, smaller)}, is "
                f"{percent(measures.share[smaller])} of the people; limits.min_group_share leaves "
                "small groups unjudged."
            )
        return step


def _obstacles(
    groups: GroupMetrics,
    breakdowns: Sequence[Breakdown],
    comparisons: Sequence[tuple[Breakdown, int]],
) -> Iterator[tuple[str, str]]:
    """Whatever rules out a pass however narrow the intervals are, and what to do about it."""
    measures = groups.measures
    if not measures.value[0, 0]:
        yield (
            "Nobody gets the favourable decision, so comparing groups shows nothing.",
            f"Check `favorable` and `threshold`. {groups.rule}",
        )
    if len(measures.columns("tpr")):
        right, wrong = groups.rate("tpr"), groups.rate("fpr")
        if right.high is not None and wrong.low is not None and right.high < wrong.low:
            yield (
                f"The favourable decision goes to {percent(right.value)} of those whose true "
                f"outcome was favourable, and to {percent(wrong.value)} of the rest, so the "
                "decisions or the labels seem to be read the wrong way round.",
                f"Check `favorable` and `label`. {groups.rule}",
            )
    if groups.unseen_favorable:
        yield (
            f"`favorable` names {listed(groups.unseen_favorable)}, but no decision is that.",
            "Correct its spelling, or take it out of `favorable`.",
        )
    for breakdown in breakdowns:
        if measures.groups.known[breakdown.rows].sum() < 2:
            yield (
                f"Fewer than two known groups of {breakdown.title} are large enough to compare.",
                "Lower limits.min_group_share, or add people from the smaller groups.",
            )
    for breakdown, column in comparisons:
        for row in breakdown.rows[np.isnan(measures.value[breakdown.rows, column])]:
            among = _words(measures, column)[0]
            yield (
                f"There is nobody in {_group(measures, breakdown, row)}{' ' * bool(among)}{among}, "
                "so its rate is undefined.",
                "Add such people to the data. If the group is small, limits.min_group_share "
                "leaves it unjudged.",
            )
    if not comparisons:
        yield ("Nobody's true outcome is known.", "Fill in the `label` column.")


def _caveats(groups: GroupMetrics, spec: Spec, breakdowns: Sequence[Breakdown]) -> Iterator[str]:
    """What a pass does not cover."""
    if groups.constant:
        yield "The decisions are constant: everyone gets the favourable one."
    least = spec.limits.min_group_share
    titles = {it.attributes for it in breakdowns}
    every = groups.measures.groups.unstratified
    small = [groups.measures.share[it.rows] < least for it in every if it.attributes in titles]
    if count := int(np.concatenate(small).sum()):
        yield f"Groups under {100 * least:g}% of the people are not judged ({count:,} of them)."


def _words(measures: Measures, column: int) -> tuple[str, str]:
    among, counted = WORDS[measures.metrics[column]]
    return among.format(bin=measures.score_bins[column]), counted


def _group(measures: Measures, breakdown: Breakdown, row: int) -> str:
    pairs = zip(breakdown.attributes, measures.groups.values[row], strict=True)
    return ", ".join(f"{name} = {value}" for name, value in pairs)


def _ratio(ratio: float) -> str:
    return f"{ratio:.3f}" if np.isfinite(ratio) else "any size"


def _lowered(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:]
