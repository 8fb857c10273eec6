"""Look for a flip among given people, with the twins that the flip test would give them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from butfor.perturb import Twinner, Witness, flip_rule, twinner_for
from butfor.perturb.scoring import score_rows
from butfor.proof.budget import Budget, Unsettled
from butfor.proof.exhaustion import every_row
from butfor.proof.scope import Scope
from butfor.proof.witnesses import People

FIRST_TWINS = 128
MOST_TWINS_AT_ONCE = 2**15


@dataclass(frozen=True)
class Trials:
    people: People
    budget: Budget

    @cached_property
    def twinner(self) -> Twinner:
        return twinner_for(self.people.audit)

    def in_data(self, most_twins: int) -> Witness | None:
        """A real person who flips, among a sample that has about this many twins."""
        audit = self.people.audit
        if audit.population.table is None:
            return None
        each = self.twinner.per_person
        rows = audit.table.sample(max(1, most_twins // each), audit.seed)
        start, twins = 0, FIRST_TWINS
        while start < len(rows):
            self.budget.check()
            before, end = self.budget.left, start + max(1, twins // each)
            if (witness := self._among(rows.iloc[start:end])) is not None:
                return witness
            start = end
            if not before - self.budget.left > 0.25:
                twins = min(8 * twins, MOST_TWINS_AT_ONCE)
        return None

    def through_equations(self, scope: Scope) -> Witness | None:
        """Try everyone in the domain, where the user's own equations make every twin exactly."""
        if not self.twinner.settings.complete:
            raise Unsettled(
                "The sensitive attributes take too many values for every twin to be made.",
                "List their `values` in the spec's `domains`.",
            )
        spans, base = (*scope.shared, *scope.sensitive), self.people.anchors.iloc[:1]
        for rows in every_row(base, spans, self.twinner.per_person, self.budget):
            if (witness := self._among(rows)) is not None:
                return witness
        return None

    def _among(self, rows: pd.DataFrame) -> Witness | None:
        audit, graph = self.people.audit, self.twinner.graph
        rows = rows[list(dict.fromkeys([*self.people.columns, *(graph.columns if graph else ())]))]
        source, which = np.divmod(
            np.arange(len(rows) * self.twinner.per_person), self.twinner.per_person
        )
        twins, persons = self.twinner.make(rows, which, source), rows.take(source)
        outputs = score_rows(audit.model, pd.concat([rows, twins], ignore_index=True))
        flipped = flip_rule(audit).flips(persons, twins, outputs[source], outputs[len(rows) :])
        if not flipped.any():
            return None
        # Of all the flips, one that changes the fewest attributes.
        found = np.flatnonzero(flipped)
        sensitive = list(audit.spec.sensitive_columns)
        before, after = (
            side[sensitive].take(found).astype(str).to_numpy() for side in (persons, twins)
        )
        first = found[(before != after).sum(axis=1).argmin()]
        return self.people.confirmed(persons.iloc[[first]], twins.iloc[[first]])
