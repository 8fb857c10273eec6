"""Bound how far the sensitive attributes can move anyone's raw score."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, Context
from math import inf, isfinite
from typing import Any, Unpack

import numpy as np
import pandas as pd

from butfor.adapters import Outputs
from butfor.arrays import Floats
from butfor.audit import Audit, Running, prepare
from butfor.counterfactuals import Witness, flip_rule, witnesses_of
from butfor.counterfactuals.scoring import score_settings
from butfor.counterfactuals.settings import with_settings
from butfor.errors import listed
from butfor.proof import exhaustion, forest, linear
from butfor.proof.budget import Budget, OutOfTime, Unsettled
from butfor.proof.comparisons import comparisons
from butfor.proof.constraints import Step, gap_constraints
from butfor.proof.leaves import Pairing
from butfor.proof.results import Gap
from butfor.proof.scope import Scope, scope_of
from butfor.proof.structure import held_still
from butfor.proof.value_sets import Pairs
from butfor.proof.witnesses import RowBuilder
from butfor.record.proof import Method
from butfor.spec import Spec
from butfor.validity import refuse_random, threats_of
from butfor.whitebox import BlackBox, Forest, WhiteBox, real_raw_scores

MOST_SETTINGS_BY_DIRECTION = 6
FEWER_SETTINGS_BY_DIRECTION = 3
SMALL_AUDIT = 5_000
SCALES = {"logistic": "log-odds", "softmax": "log-odds", "exp": "log of the amount"}
DIRECTION_COLUMNS = ["behind", "ahead", "low", "high"]


def worst_gap(
    model: Any,
    data: Any,
    spec: Spec,
    *,
    timeout: float = 60,
    seed: int = 0,
    **running: Unpack[Running],
) -> Gap:
    """The most that the sensitive attributes can move the raw score of anyone in the domain.

    The raw score is the margin of a boosted or linear model, and any other model's own score.
    ``low`` and ``high`` tighten until they meet, or until ``timeout`` seconds have passed.

    >>> from sklearn.tree import DecisionTreeRegressor
    >>> people = pd.DataFrame({"sex": [0, 1, 0, 1], "years": [1, 1, 9, 9]})
    >>> pay = DecisionTreeRegressor().fit(people, [30, 31, 50, 57])
    >>> gap = worst_gap(pay, people, Spec(sensitive=["sex"], allowed=["years"], tolerance=1))
    >>> gap.low, round(gap.high, 3), gap.witness.twin
    (7.0, 7.0, {'sex': 1, 'years': 9})
    """
    budget = Budget(timeout)
    audit = prepare(model, data, spec, seed=seed, **running)
    return replace(_gap(audit, budget), threats=threats_of(audit))


def bound_gap(audit: Audit, timeout: float, *, quick: bool = False) -> Gap:
    """``quick`` stops after about a tenth of a second's work, at the same point on every run.

    A small audit stops there too if that decides the spec's limit, so as not to wait for numba.
    """
    limit, table = audit.spec.limits.score_gap, audit.population.table
    budget = Budget(timeout, quick)
    if not quick and limit is not None and table is not None and table.rows <= SMALL_AUDIT:
        first = _gap(audit, Budget(timeout, quick=True))
        if first.settled or not first.low <= limit < first.high:
            return first
    return _gap(audit, budget)


@dataclass
class _Job:
    """The search of some pairs, for the widest gap in one weighting of the raw scores."""

    direction: tuple[str, str]
    pairs: Pairs
    weights: Floats
    steps: Iterator[Step] | None = None
    bound: float = inf
    cell: Pairs | None = None
    stop: Unsettled | None = None


def _gap(audit: Audit, budget: Budget) -> Gap:
    flip_rule(audit)  # refuses a one-sided rule that compares nothing
    people, white_box = RowBuilder(audit), audit.white_box
    refuse_random(audit)
    indirect = tuple(name for name in audit.structure.reached(audit.reads) if name in audit.reads)
    assumptions = audit.twin_notes
    if indirect:
        assumptions += (
            f"This is the direct gap: it holds {listed(indirect)} still, although the graph lets a "
            "sensitive attribute change them.",
        )
    elif audit.other_inputs and audit.spec.graph is None:
        assumptions += (held_still(audit.other_inputs),)
    scale = SCALES.get(white_box.link, "score") if isinstance(white_box, WhiteBox) else "score"
    nothing = pd.DataFrame(columns=DIRECTION_COLUMNS)
    gap = Gap(0.0, inf, False, scale, None, "", nothing, indirect=indirect, assumptions=assumptions)
    if not audit.reads_sensitive:
        reason = "The model reads no sensitive input, so its direct gap is 0 by construction."
        return replace(gap, high=0.0, settled=True, method="structure", reason=reason)
    try:
        return _searched(gap, people, budget)
    except Unsettled as stop:
        return replace(gap, reason=f"The gap is not known. {stop.reason}", next_step=stop.next_step)


def _searched(gap: Gap, people: RowBuilder, budget: Budget) -> Gap:
    audit, white_box = people.audit, people.audit.white_box
    scope = scope_of(audit, audit.reads)
    most = FEWER_SETTINGS_BY_DIRECTION
    if isinstance(white_box, WhiteBox) and not budget.quick:
        most = MOST_SETTINGS_BY_DIRECTION
    asked = comparisons(
        audit,
        scope,
        most if isinstance(white_box, BlackBox) or len(white_box.body.base) == 1 else 0,
    )
    jobs, method = _jobs(people, scope, asked, budget)
    while live := [job for job in jobs if job.steps is not None]:
        _advance(max(live, key=lambda job: job.bound))

    lows, witnesses = _replayed(people, jobs)
    table = pd.DataFrame(
        [(*job.direction, low, max(low, job.bound)) for job, low in zip(jobs, lows, strict=True)],
        columns=DIRECTION_COLUMNS,
    )
    low, high = max(0.0, *lows), max(0.0, *table["high"])
    # A search that stopped short matters only if it might still hold the widest gap.
    reached = max((job.bound for job in jobs if job.stop is None), default=0.0)
    stop = next((job.stop for job in jobs if job.stop and job.bound > max(reached, 0)), None)
    return replace(
        gap,
        low=low,
        high=high,
        settled=stop is None,
        method=method,
        reason=_sentence(audit, low, high, gap.scale, stop, method),
        directions=table.groupby(["behind", "ahead"], sort=False, as_index=False).max(),
        next_step=None if stop is None else stop.next_step,
        witness=witnesses[int(np.argmax(lows))] if low > 0 else None,
        domain=scope.text,
        timed_out=any(isinstance(job.stop, OutOfTime) for job in jobs),
    )


def _jobs(
    people: RowBuilder, scope: Scope, asked: dict[tuple[str, str], list[Pairs]], budget: Budget
) -> tuple[list[_Job], Method | None]:
    white_box, model = people.audit.white_box, people.audit.model
    every = [(direction, pairs) for direction, group in asked.items() for pairs in group]
    if isinstance(white_box, BlackBox):
        jobs = [_Job(direction, pairs, np.ones(1)) for direction, pairs in every]
        try:
            exhaustion.size_of(scope.shared, scope.sensitive, budget)
        except Unsettled as stop:
            return [replace(job, stop=stop) for job in jobs], None
        for job in jobs:
            job.steps = exhaustion.widest_cells(people, job.pairs, _scorer(people, job), budget)
        return jobs, "exhaustion"
    aimed = [
        (*one, constraints)
        for one in every
        for constraints in gap_constraints(white_box, model, one[1])
    ]
    body, jobs = white_box.body, []
    for direction, pairs, constraints in aimed:
        steps = (
            forest.widest_cells(Pairing(white_box, body, pairs, budget, len(aimed)), constraints)
            if isinstance(body, Forest)
            else linear.widest_cells(white_box, body, pairs, constraints)
        )
        jobs.append(_Job(direction, pairs, constraints.ahead[0], steps))
    return jobs, "forest" if isinstance(body, Forest) else "linear"


def _advance(job: _Job) -> None:
    assert job.steps is not None
    try:
        step = next(job.steps, None)
    except Unsettled as stop:
        step, job.stop = None, stop
    if step is None:
        job.steps = None
    else:
        job.bound = min(job.bound, step.bound)
        job.cell = step.cells[-1] if step.cells else job.cell


def _replayed(people: RowBuilder, jobs: list[_Job]) -> tuple[list[float], list[Witness]]:
    """For each job, the gap that the real model gives its best pair, and that pair."""
    owners, cells = [], []
    for place, job in enumerate(jobs):
        found = [] if job.cell is None else [job.cell]
        if job.stop is not None:
            share = exhaustion.TRIED_ROWS // len(jobs)
            found.append(exhaustion.widest_in_data(people, job.pairs, _scorer(people, job), share))
        owners += [place] * len(found)
        cells += found
    rows, twins = people.within(cells, [people.nearest_anchor(cell) for cell in cells])
    own, other = people.replayed(rows, twins)
    if isinstance(people.audit.white_box, WhiteBox):
        raw = real_raw_scores(people.audit.model, pd.concat([rows, twins], ignore_index=True))
        moved = raw[len(cells) :] - raw[: len(cells)]
    else:
        moved = (_level(people, other) - _level(people, own))[:, None]
    gaps = np.array(
        [
            float(move @ jobs[owner].weights) * (-1 if cell.person_is_ahead else 1)
            for move, owner, cell in zip(moved, owners, cells, strict=True)
        ]
    )
    best = [
        int(np.where(np.equal(owners, place), gaps, -inf).argmax()) for place in range(len(jobs))
    ]
    witnesses = witnesses_of(rows.take(best), twins.take(best), own[best], other[best])
    return (gaps[best] + 0.0).tolist(), list(witnesses)


def _scorer(people: RowBuilder, job: _Job) -> exhaustion.Scorer:
    model = people.audit.model

    def score(rows: pd.DataFrame, settings: pd.DataFrame) -> Floats:
        if isinstance(people.audit.white_box, BlackBox):
            return _level(people, score_settings(model, rows, settings))
        which, row = np.divmod(np.arange(len(settings) * len(rows)), len(rows))
        raw = real_raw_scores(model, with_settings(rows.take(row), settings, which))
        return (raw @ job.weights).reshape(len(settings), len(rows))

    return score


def _level(people: RowBuilder, outputs: Outputs) -> Floats:
    """A black box's score, with higher better. If it gives only decisions, 1 for the favourable."""
    if outputs.score is None:
        return np.asarray(outputs.favored, dtype=np.float64)
    return outputs.score.astype(np.float64) * (
        1 if people.audit.model.rule.score_is_favorable else -1
    )


def _sentence(
    audit: Audit, low: float, high: float, scale: str, stop: Unsettled | None, method: Method | None
) -> str:
    subject = f"Changing {' or '.join(audit.spec.sensitive)} moves"
    for name in audit.spec.never_penalised:
        subject = f"Apart from favouring protected values of {name}, c{subject[1:]}"
    found = f"someone's {scale} by {low:.5g}"
    if not isfinite(high):
        sentence = f"{subject} {found if low else f'no {scale} tried'}; no upper bound is known."
    elif low == 0:
        sentence = f"{subject} nobody's {scale} by more than {rounded_up(high)}."
    else:
        sentence = f"{subject} {found}, and nobody's by more than {rounded_up(high)}."
    if isinstance(audit.white_box, BlackBox) and method is None:
        sentence += f" The model is a black box: {audit.white_box.reason}."
    return sentence if stop is None else f"{sentence} {stop.reason}"


def rounded_up(bound: float) -> str:
    """An upper bound in a few digits, that is still an upper bound."""
    return f"{float(Context(prec=5, rounding=ROUND_CEILING).create_decimal(repr(bound))):.5g}"
