"""The search: rounds of generated people, each round one call to the model, until one flips."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import inf, prod

import numpy as np
import pandas as pd

from butfor.display import Shown
from butfor.errors import ModelError, SpecError
from butfor.perturb import Audit, Witness
from butfor.record.search import SearchRecord
from butfor.search.axes import Floats
from butfor.search.draws import Spread, at_edges, crossings, give_twins, keep_codes_real, mutated
from butfor.search.guides import Boundary, Climb
from butfor.search.narrowing import narrow
from butfor.search.simplify import simplify
from butfor.search.space import Space, space_of
from butfor.search.trial import Answers, Trial

DEFAULT_BUDGET = 2_000_000
"""The most rows that a search gives the model before it gives up. A person costs two."""
MOST_CALLS = 400
LEAST_BUDGET = 1_000
FIRST_ROUND, LARGEST_ROUND = 1_024, 32_768
# Each of the other tactics takes this share of a round, and samples of the whole domain the rest.
TACTIC_SHARE = 1 / 16
LEAST_TACTIC = 128
# A small domain is done when each person and twin in it has been drawn about this often.
VISITS = 100
SMALLEST_PIECE = 16


@dataclass(frozen=True, repr=False, eq=False)
class Search(Shown):
    """What a search found. It is no sample of anyone, so no rate can be taken from it."""

    witness: Witness | None
    tried: int
    """How many generated people the model decided, each with one twin."""
    budget: int
    decision_varied: bool = False
    """Whether those people got more than one decision between them."""
    rests_on_fit: bool = False
    """Whether the witness's twin has values from mechanisms that were fitted to the data."""
    unsearched: tuple[str, ...] = ()
    """A sentence for each part of the domain that was left out because the model fails there."""
    point: Floats | None = field(default=None)
    """The witness's place in the space that was searched."""

    @property
    def assumptions(self) -> tuple[str, ...]:
        return self.unsearched

    def record(self) -> SearchRecord:
        return SearchRecord(
            found=self.witness is not None,
            changed=() if self.witness is None else self.witness.changed,
            rests_on_fit=self.rests_on_fit,
            tried=self.tried,
            budget=self.budget,
            decision_varied=self.decision_varied,
            unsearched=self.unsearched,
        )

    def _parts(self) -> Iterator[str | pd.DataFrame]:
        if self.witness is not None:
            yield f"A flip was found among {self.tried:,} generated people."
            yield from self.witness._parts()
        elif self.tried:
            yield f"No flip was found among {self.tried:,} generated people. That is no proof."
        else:
            yield "Nothing was searched: no twin differs from its person in what the model reads."
        yield from self.unsearched


def search_flips(audit: Audit, *, budget: int | None = None) -> Search:
    """Look for a person, anywhere in the domains, whose twin gets another decision.

    ``budget`` counts the rows given to the model, in at most ``MOST_CALLS`` calls, so one seed
    gives one answer on any machine. Simplifying a witness takes a few dozen small calls more.

    >>> from butfor import Spec
    >>> from butfor.perturb import prepare
    >>> domains = {"sex": {"values": ["F", "M"]}, "debt": {"min": 0, "max": 90, "kind": "integer"}}
    >>> def lender(rows):
    ...     return (rows["debt"] < 40) | ((rows["debt"] == 77) & (rows["sex"] == "M"))
    >>> audit = prepare(lender, None, Spec(sensitive=["sex"], domains=domains))
    >>> search_flips(audit).witness.row["debt"]
    77
    """
    budget = DEFAULT_BUDGET if budget is None else budget
    if budget < LEAST_BUDGET:
        raise SpecError(f"budget must be at least {LEAST_BUDGET:,} rows, but is {budget!r}.")
    if not audit.reads_sensitive and audit.spec.graph is None:
        return Search(None, 0, budget)
    return _Searcher(audit, budget).run()


class _Searcher:
    def __init__(self, audit: Audit, budget: int) -> None:
        space = space_of(audit, audit.model.inputs)
        self.audit, self.budget, self.trial = audit, budget, Trial(audit, space)
        self.random = np.random.default_rng(audit.seed)
        self.spread = Spread(space, self.random)
        self.boundary, self.climb = Boundary(space), Climb(space, audit.model.rule)
        self.tried, self.lost = 0, 0
        self.first_decision: object = None
        self.varied = False
        self.unsearched: dict[str, str] = {}

    def run(self) -> Search:
        trial, size, found = self.trial, FIRST_ROUND, None
        enough = VISITS * _pairs_in(trial.space) if self.audit.spec.graph is None else inf
        while found is None and self.tried < enough and trial.calls < MOST_CALLS:
            if (size := min(size, (self.budget - trial.rows) // 2)) < LEAST_BUDGET // 4:
                break
            found = self._round(size)
            size = min(size * 3 // 2, LARGEST_ROUND)
        notes = list(self.unsearched.values())
        if self.lost and found is None:
            notes.append(
                "The model fails on some combinations of values that each occur in the data, so "
                f"only {self.tried:,} of {self.tried + self.lost:,} generated people were decided."
            )
        point, witness = (None, None) if found is None else simplify(trial, *found)
        return Search(witness, self.tried, self.budget, self.varied, False, tuple(notes), point)

    def _round(self, size: int) -> tuple[Floats, Witness] | None:
        trial, random = self.trial, self.random
        share = min(max(LEAST_TACTIC, int(size * TACTIC_SHARE)), size // 8)
        points, close = self._people(size, share)
        try:
            answers = trial.answers(points)
        except ModelError as error:
            return self._recover(points, error)
        if found := self._examine(points, answers, close):
            return found
        self.climb.learn(points, answers.own, answers.twin)
        if not trial.model.rule.is_amount:
            self.boundary.narrow(points[:, :close], answers.own[:close])
            self.boundary.refill(random, points[:, close:], answers.own[close:], share)
        return None

    def _people(self, size: int, share: int) -> tuple[Floats, int]:
        """A round's people, and how many of them, at the front, close in on the boundary."""
        space, random = self.trial.space, self.random
        close = self.boundary.propose(space, random)
        if close.shape[1] > size // 2:
            self.boundary, close = Boundary(space), close[:, :0]
        climbers = self.climb.propose(space, random, share)
        even = self.spread(space, random, size - close.shape[1] - climbers.shape[1] - 3 * share)
        real = space.real if space.real.shape[1] else even
        some = [pool.take(random.integers(pool.shape[1], size=count), axis=1)
                for pool, count in ((real, share), (real, share // 2), (even, share - share // 2))]  # fmt: skip
        varied = np.hstack(
            [
                climbers,
                crossings(space, random, real, share),
                mutated(space, random, some[0]),
                at_edges(space, random, np.hstack(some[1:])),
            ]
        )
        twins = varied[-2, : climbers.shape[1]].copy()
        points = space.valid(np.hstack([close, varied, even]))
        keep_codes_real(space, random, points)
        give_twins(space, random, points)
        # A climber keeps the twin that earned its parent a place.
        climbing = points[:, close.shape[1] :][:, : len(twins)]
        climbing[-2] = twins
        give_twins(space, random, climbing, keep=True)
        return points, close.shape[1]

    def _examine(
        self, points: Floats, answers: Answers, close: int
    ) -> tuple[Floats, Witness] | None:
        trial = self.trial
        if not self.tried:
            trial.check_steady(points, answers)
            self.first_decision = answers.own.decision[0]
        self.tried += points.shape[1]
        self.varied = self.varied or any(
            bool((side.decision != self.first_decision).any())
            for side in (answers.own, answers.twin)
        )
        # Flips away from the boundary come first: rounding cannot have made them.
        places = np.flatnonzero(answers.flips)
        places = np.concatenate([places[places >= close], places[places < close]])[:3].tolist()
        for place in places:
            if (witness := trial.witness(points[:, place])) is not None:
                return points[:, place], witness
        if places:
            trial.check_rounding(points, answers, places[0], places[0] < close)
        return None

    def _recover(self, points: Floats, error: ModelError) -> tuple[Floats, Witness] | None:
        """Narrow the space or, where that does not help, decide as many people as can be."""
        trial = self.trial
        self.boundary = Boundary(trial.space)
        if notes := narrow(trial, self.audit.spec, points, error):
            self.unsearched |= notes
            return None
        before, pieces = self.tried, np.array_split(points, 2, axis=1)
        while (
            pieces
            and trial.calls < MOST_CALLS
            and trial.rows + 2 * pieces[-1].shape[1] <= self.budget
        ):
            piece = pieces.pop()
            if (answers := trial.attempt(piece)) is None:
                pieces += (
                    np.array_split(piece, 2, axis=1) if piece.shape[1] > SMALLEST_PIECE else []
                )
            elif found := self._examine(piece, answers, 0):
                return found
        self.lost += points.shape[1] - (self.tried - before)
        return None


def _pairs_in(space: Space) -> float:
    """How many different people and twins there are."""
    counts = (axis.high - axis.low + 1 + axis.missing if axis.whole else inf for axis in space.axes)
    rare = prod(25 if axis.missing else 1 for axis in space.axes)
    return float(np.nan_to_num(prod(counts) * rare * space.settings.shape[1], nan=inf))
