"""Measure the gap between like people, on a sample that grows until it settles the limits."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from butfor.adapters import DecisionRule, Model
from butfor.adapters.recorded import Recorded
from butfor.disparities import estimation
from butfor.disparities.comparisons import (
    Comparison,
    Division,
    division_of,
    further_comparisons,
    main_comparisons,
    reference_of,
)
from butfor.disparities.drivers import contributions
from butfor.disparities.estimation import Contrast, Tails
from butfor.disparities.limits import gap_limit, unsettled
from butfor.disparities.response import BACKGROUNDS, response_of
from butfor.disparities.result import Disparity
from butfor.disparities.study import Study, fit_study, sides_of
from butfor.disparities.totals import Totals, inclusion, total_by_group
from butfor.errors import ModelError
from butfor.learning import Sample, draw_sample, one_thread
from butfor.learning.columns import Codes, Floats
from butfor.perturb import Audit, Running, prepare
from butfor.population import Population
from butfor.record.base import EstimateRecord, RateRecord
from butfor.record.disparity import ComparisonRecord, DisparityRecord, DriverRecord
from butfor.spec import Spec
from butfor.spec.parts import DEFAULT_ADJUSTED_GAP
from butfor.stats.comparisons import Bounded
from butfor.tables import Batch
from butfor.validity import refuse_random, threats_of

FIRST_SAMPLE = 60_000
GROWTH = 4
# A column of a sample takes about 150 bytes for each row, so this keeps one under a gigabyte.
MOST_CELLS = 6_000_000
# Rows that the model scores for all drivers together: so many for each row of the sample.
DRIVER_ROWS_EACH = 2
FEWEST_DRIVER_ROWS = 60_000
MOST_DRIVEN = 12


def disparity(
    model: Any, data: Any, spec: Spec, *, seed: int = 0, **running: Unpack[Running]
) -> Disparity:
    """Each group's gap to the reference: as it stands, and between people with like allowed values.

    ``model`` is None for the decisions or amounts that ``data`` records. ``seed`` is for the
    sample, the folds and the drivers.

    >>> import numpy as np, pandas as pd
    >>> rng = np.random.default_rng(0)
    >>> people = pd.DataFrame({"sex": rng.choice(["F", "M", "M"], 3000), "pay": rng.random(3000)})
    >>> people["club"] = rng.random(3000) < np.where(people.sex == "M", 0.7, 0.3)
    >>> spec = Spec(sensitive=["sex"], allowed=["pay"], inputs=["pay", "club"])
    >>> found = disparity(lambda rows: rows.pay + rows.club / 2 > 0.75, people, spec)
    >>> found.table[["group", "reference", "harmed", "helped"]].round(1)
      group reference  harmed  helped
    0     F         M     0.2     0.0
    >>> found.drivers["input"][0]
    'club'
    """
    audit = prepare(model, data, spec, seed=seed, **running)
    refuse_random(audit)
    return replace(measure_disparity(audit), threats=threats_of(audit))


@dataclass(frozen=True)
class Subject:
    """Whose outcomes are compared, and what is known of how they came about."""

    population: Population
    decider: Model | Recorded
    model: Model | None
    """The decider itself, or the model whose decisions the recorded ones override."""
    reads: tuple[str, ...]
    others: tuple[str, ...]
    """The inputs that are neither sensitive nor allowed."""
    varied: tuple[str, ...]
    """The model's inputs in which like people may differ."""
    seed: int

    @property
    def own(self) -> bool:
        return self.decider is self.model

    @property
    def exact(self) -> bool:
        return self.own and not self.varied

    @property
    def better(self) -> int:
        rule = self.decider.rule
        return 1 if rule.score_is_favorable or not rule.is_amount else -1


def measure_disparity(audit: Audit, overrides: Recorded | None = None) -> Disparity:
    """Of the audit's own decisions or, if given, of the recorded ones that override its model's."""
    spec = audit.spec
    reads = audit.reads if audit.has_model else spec.inputs or ()
    varied = tuple(name for name in reads if name not in spec.allowed)
    subject = Subject(
        audit.population,
        overrides or audit.decider,
        audit.model if audit.has_model else None,
        reads,
        tuple(name for name in varied if name not in spec.sensitive_columns),
        # A graph judges all that the model does, which leaves only what was done to its decisions.
        () if overrides is not None and spec.graph is not None else varied,
        audit.seed,
    )
    divisions = [division_of(attribute, spec) for attribute in audit.attributes]
    groupings = [division.grouping for division in divisions]
    totals = total_by_group(audit.population, groupings, subject.decider)
    names = list(dict.fromkeys([*spec.allowed, *subject.others]))
    whole = max(totals.people, audit.table.rows)
    sizes = _sizes(whole, len(names), len(spec.allowed))[: 1 if subject.exact else None]
    for size in sizes:
        audit.table.report("Comparing like people", 0)
        chances = inclusion(audit.population, groupings, totals, list(subject.others), size)
        sample = draw_sample(audit.population, names, size, audit.seed, inclusion=chances)
        with one_thread():
            # Each look at the data takes its share of the chance of error.
            found = _measured(subject, divisions, totals, sample, len(sizes), size < whole)
        if not unsettled(found, spec):
            break
    exhausted = size == sizes[-1] < whole
    return Disparity(found.model_copy(update={"exhausted": exhausted}))


def most_rows_scored(audit: Audit) -> int:
    """About how many rows ``measure_disparity`` can send to the model."""
    columns = len({*audit.spec.allowed, *audit.other_inputs})
    sizes = _sizes(rows := audit.table.rows, columns, len(audit.spec.allowed))
    for_drivers = 2 * DRIVER_ROWS_EACH * min(max(rows, FEWEST_DRIVER_ROWS / 2), FIRST_SAMPLE)
    return rows + sum(int(min(size, rows) * (BACKGROUNDS + 2) + for_drivers) for size in sizes)


def _sizes(people: int, columns: int, allowed: int) -> list[int]:
    """The samples to try in turn. Only allowed columns are learnt from, so others cost less."""
    most = int(MOST_CELLS / (4 + allowed + (columns - allowed) / 8))
    sizes = [min(FIRST_SAMPLE, most)]
    while sizes[-1] < min(people, most):
        sizes.append(min(sizes[-1] * GROWTH, most))
    return sizes


def _measured(
    subject: Subject,
    divisions: list[Division],
    totals: Totals,
    sample: Sample,
    looks: int,
    partial: bool,
) -> DisparityRecord:
    spec, rule = subject.population.spec, subject.decider.rule
    weights = totals.by_attribute(totals.weight)
    references = np.array(
        [reference_of(*it[:1], spec, it[1]) for it in zip(divisions, weights, strict=True)]
    )
    codes = [division.grouping.codes(Batch(sample.frame)) for division in divisions]
    outcome = subject.decider(sample.frame).outcome
    main = [
        comparison
        for axis, division in enumerate(divisions)
        for comparison in main_comparisons(axis, division, spec, weights[axis])
        if all(sample.weights[side].any() for side in sides_of(comparison, codes))
    ]
    further, study = [], None
    if not subject.exact:
        further = list(further_comparisons(divisions, spec, codes, sample.weights, references))
        study = _study(subject, sample, divisions, codes, references, outcome)
    wrong = (1 - spec.confidence) / looks

    rows, regions = [], []
    for family in (main, further):
        shared = wrong / 2 / max(len(family), 1)
        tails = Tails(shared, wrong, shared if family is main else wrong)
        for comparison in family:
            figures, region = _figures(subject, study, comparison, tails)
            sides = sides_of(comparison, codes)
            raw = _raw(comparison, totals, sample, sides, outcome, rule, shared)
            flags = {it: getattr(comparison, it) for it in ("main", "known", "small", "one_sided")}
            rows.append(comparison.titles(divisions) | flags | raw | figures)
            regions.append(region)
    if subject.own:
        with suppress(ModelError):  # a model may refuse a mixture of two people's values
            _add_drivers(subject, sample, outcome, codes, main, rows)
            _add_carriers(subject, sample, outcome, rows, regions)
    exclusive = ()
    if study is not None:
        share = DEFAULT_ADJUSTED_GAP if rule.is_amount else gap_limit(spec)
        exclusive = tuple(study.exclusive_values(subject.others, share, wrong / 5, subject.seed))
    return DisparityRecord(
        allowed=spec.allowed,
        other_inputs=tuple(name for name in subject.reads if name not in spec.allowed),
        recorded=not subject.own,
        exact=subject.exact,
        amount=rule.is_amount,
        higher_is_better=subject.better > 0,
        people=totals.people,
        rows=int(totals.by_attribute(totals.rows)[0].sum()),
        rows_used=sample.rows_used,
        exhausted=False,
        confidence=spec.confidence,
        comparisons=tuple(ComparisonRecord(**{"drivers": (), "carriers": ()} | it) for it in rows),
        exclusive_values=exclusive,
        assumptions=tuple(_assumptions(subject, sample, divisions)),
    )


def _study(
    subject: Subject,
    sample: Sample,
    divisions: list[Division],
    codes: list[Codes],
    references: Codes,
    outcome: NDArray[Any],
) -> Study:
    response = None
    if subject.model is not None:
        with suppress(ModelError):  # as above; the estimates are then only less sharp
            response = response_of(subject.model, sample, outcome, subject.varied, subject.seed)
    allowed = [sample.columns[name] for name in subject.population.spec.allowed]
    own, better = subject.own, subject.better
    return fit_study(
        sample, divisions, codes, references, outcome, allowed, response, own=own, better=better
    )


Region = tuple[Floats, Floats]
"""Weights for the members and their like people, among those for whom the gap is widest."""


def _figures(
    subject: Subject, study: Study | None, comparison: Comparison, tails: Tails
) -> tuple[dict[str, Any], Region | None]:
    spec = subject.population.spec
    names = ("adjusted", "harmed", "helped", "absolute", "ratio")
    if study is None:
        exact = (_estimate(Bounded(it, it, it)) for it in (0, 0, 0, 0, 1))
        return dict(zip(names, exact, strict=True)) | {
            "unmatched": 0,
            "slack": 0,
            "swayed": None,
        }, None
    found, swayed = study.contrast(comparison), None
    if comparison.main:
        swayed = study.swayed(study.sides(comparison)[0], spec.tolerance or 0, spec.confidence)
    about = {
        "unmatched": found.unmatched,
        "slack": found.slack,
        "swayed": None if swayed is None else RateRecord.of(swayed),
    }
    if found.unmatched > estimation.MOST_UNMATCHED:
        return about | dict.fromkeys(names, _estimate(estimation.UNDEFINED)), None
    net = estimation.adjusted_gap(found, tails.shared)
    absolute, signs = estimation.absolute_gap(found, study.columns, tails, comparison.main)
    figures = (
        net,
        *estimation.harmed_and_helped(net, absolute)[:: subject.better],
        absolute,
        estimation.adjusted_ratio(found, tails),
    )
    return about | dict(zip(names, map(_estimate, figures), strict=True)), _region(found, signs)


def _region(found: Contrast, signs: Floats) -> Region | None:
    widest = signs == max((-1, 1), key=lambda sign: sign * found.parts @ (signs == sign))
    weights = np.zeros((2, len(found.sample.weights)), dtype=np.float32)
    weights[:, found.people] = np.maximum([found.pull * widest, -found.pull * widest], 0)
    return (weights[0], weights[1]) if weights.any(axis=1).all() else None


def _raw(
    comparison: Comparison,
    totals: Totals,
    sample: Sample,
    sides: tuple[NDArray[np.bool_], NDArray[np.bool_]],
    outcome: NDArray[Any],
    rule: DecisionRule,
    tail: float,
) -> dict[str, Any]:
    """From every row for a main comparison, and else from the sample."""
    if comparison.main:
        pair = totals.starts[comparison.axes[0]] + np.array(comparison.group + comparison.reference)
        people, mean, gap, deviation = totals.compare(pair, rule.is_amount, tail)
    else:
        mean, other = (np.average(outcome[it], weights=sample.weights[it]) for it in sides)
        people = round(totals.people * sample.weights[sides[0]].sum() / sample.weights.sum())
        people = int(sides[0].sum()) if len(sample.weights) == totals.people else people
        gap, deviation = Bounded(mean - other, np.nan, np.nan), None
    return {"people": people, "mean": mean, "raw": _estimate(gap), "deviation": deviation}


def _players(spec: Spec, reads: tuple[str, ...]) -> dict[str, list[str]]:
    """The model's inputs by name. The columns of one attribute are one input."""
    owner = {column: name for name in spec.sensitive for column in spec.columns_of(name)}
    players: dict[str, list[str]] = {}
    for column in reads:
        players.setdefault(owner.get(column, column), []).append(column)
    return players


def _driven(
    subject: Subject,
    sample: Sample,
    outcome: NDArray[Any],
    inputs: tuple[str, ...],
    sides: Region,
    gap: float | None,
    budget: int,
) -> dict[str, float]:
    assert subject.model is not None
    players = _players(subject.population.spec, inputs)
    rows, moved = sample.frame[list(subject.model.inputs)], list(players.values())
    values = outcome.astype(np.float64)
    parts = (
        contributions(subject.model, rows, values, moved, sides, gap, budget, subject.seed)
        if moved
        else []
    )
    return dict(zip(players, parts, strict=True))


def _driver_records(parts: dict[str, float], spec: Spec) -> tuple[DriverRecord, ...]:
    return tuple(
        DriverRecord(input=name, allowed=name in spec.allowed, contribution=part)
        for name, part in sorted(parts.items(), key=lambda it: -abs(it[1]))
    )


def _add_drivers(
    subject: Subject,
    sample: Sample,
    outcome: NDArray[Any],
    codes: list[Codes],
    main: list[Comparison],
    rows: list[dict[str, Any]],
) -> None:
    """For the groups whose gaps touch the most people. A small group needs fewer pairs."""
    assert subject.model is not None
    spec = subject.population.spec
    places = sorted(
        range(len(main)), key=lambda at: -abs(rows[at]["raw"].value) * rows[at]["people"]
    )
    claims = {at: min(rows[at]["people"], 2_000) for at in places[:MOST_DRIVEN]}
    budget = max(DRIVER_ROWS_EACH * min(len(outcome), FIRST_SAMPLE), FEWEST_DRIVER_ROWS)
    for at, claim in claims.items():
        ours, theirs = (sample.weights * side for side in sides_of(main[at], codes))
        share = min(budget * claim // sum(claims.values()), 10 * len(outcome) * len(subject.reads))
        parts = _driven(
            subject, sample, outcome, subject.reads, (ours, theirs), rows[at]["raw"].value, share
        )
        unread = dict.fromkeys(_players(spec, subject.model.inputs), 0.0)
        rows[at]["drivers"] = _driver_records(unread | parts, spec)


def _add_carriers(
    subject: Subject,
    sample: Sample,
    outcome: NDArray[Any],
    rows: list[dict[str, Any]],
    regions: list[Region | None],
) -> None:
    """For the surest gap between like people, which a raw gap's drivers may not point to."""
    at = max(range(len(rows)), key=lambda at: rows[at]["absolute"].low or 0, default=None)
    if at is not None and rows[at]["absolute"].low and (region := regions[at]) is not None:
        budget = min(FEWEST_DRIVER_ROWS // 2, 10 * len(outcome) * len(subject.varied))
        parts = _driven(subject, sample, outcome, subject.varied, region, None, budget)
        rows[at]["carriers"] = _driver_records(parts, subject.population.spec)


def _estimate(bounded: Bounded) -> EstimateRecord:
    value, low, high = (float(it) if np.isfinite(it) else None for it in bounded)
    return EstimateRecord(value=value, low=low, high=high)


def _assumptions(subject: Subject, sample: Sample, divisions: list[Division]) -> Iterator[str]:
    if subject.exact:
        return
    yield from sample.notes
    yield (
        "Harmed plus helped is the least share of a group that flips if the sensitive attributes "
        "come first, the allowed variables come before the other inputs, and no hidden cause "
        "drives both."
    )
    yield (
        "Harm and help are told apart at any one cut of an allowed variable, and by whatever "
        "pattern a learner can find. A finer pattern that cancels out could be missed."
    )
    for division in divisions:
        if division.grouping.edges:
            bands = "; ".join(division.grouping.labels[:-1])
            yield f"Like people are compared between bands of {division.grouping.name}: {bands}."
