"""The one definition of a flip, and of a witness to one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from butfor.adapters import DecisionRule, Model, Outputs
from butfor.arrays import Codes, Floats, Mask
from butfor.audit.audit import Audit
from butfor.counterfactuals.settings import SensitiveValues
from butfor.display import MOST_ROWS_SHOWN, Shown
from butfor.errors import SpecError, listed
from butfor.population import Attribute
from butfor.spec import Protected
from butfor.tables import Batch


def differs(rule: DecisionRule, own: Outputs, twin: Outputs) -> Mask:
    """Where the twin gets another decision. The shapes broadcast."""
    flipped: Mask = (
        own.decision != twin.decision
        if rule.tolerance is None
        else np.abs(twin.decision - own.decision) > rule.tolerance
    )
    return flipped


def varies(rule: DecisionRule, decisions: ArrayLike) -> bool:
    """Whether any two of these decisions are far enough apart to be a flip."""
    distinct = np.unique(decisions)
    return len(distinct) > 1 and (rule.tolerance is None or np.ptp(distinct) > rule.tolerance)


def does_better(rule: DecisionRule, own: Outputs, twin: Outputs) -> Mask:
    """Where the twin's decision is the better one, so that the person is harmed."""
    if own.favored is not None and twin.favored is not None:
        return twin.favored & ~own.favored
    gain = twin.decision - own.decision
    better: Mask = (gain if rule.score_is_favorable else -gain) > rule.tolerance
    return better


@dataclass(frozen=True)
class FlipRule:
    """Which changes of decision are flips: all of them, unless the spec is one-sided.

    Under ``never_penalised``, a twin with another value of that attribute flips only if just one
    of the two is protected, and the protected one does worse.
    """

    decisions: DecisionRule
    one_sided: tuple[Attribute, Protected] | None

    def flips(
        self,
        rows: pd.DataFrame,
        twins: pd.DataFrame,
        own: Outputs,
        twin: Outputs,
        choices: Codes | slice = slice(None),
    ) -> Mask:
        """Where the twin is a flip. ``choices`` picks each twin's setting from ``twins``."""
        flipped = differs(self.decisions, own, twin)
        if self.one_sided is None:
            return flipped
        own_value, own_protected = self.sides(rows)
        values, protected = self.sides(twins)
        twin_value, twin_protected = values[choices], protected[choices]
        counted: Mask = (
            (flipped & (own_value == twin_value))
            | (own_protected & ~twin_protected & does_better(self.decisions, own, twin))
            | (twin_protected & ~own_protected & does_better(self.decisions, twin, own))
        )
        return counted

    def sides(self, rows: pd.DataFrame) -> tuple[Floats, Mask]:
        """Each row's key for the one-sided attribute, and whether that value is protected."""
        assert self.one_sided is not None
        attribute, protected = self.one_sided
        batch = Batch(rows)
        if len(attribute.columns) > 1:
            codes, values = attribute.codes(batch), list(attribute.values)
        else:
            codes, distinct = batch.factorised(attribute.columns[0])
            values = distinct.tolist()
        held = np.array([*(protected.holds(value) for value in values), False])
        return SensitiveValues.of((attribute,), batch).keys[0], held[codes]


def flip_rule(audit: Audit) -> FlipRule:
    decisions = audit.decider.rule
    for attribute in audit.twin_attributes:
        if (protected := audit.spec.never_penalised.get(attribute.name)) is None:
            continue
        if decisions.is_amount and decisions.favorable is None:
            raise SpecError("never_penalised needs `favorable`: 'higher' or 'lower'.")
        if protected.values is None and isinstance(attribute.values[0], str):
            raise SpecError(
                f"{attribute.name!r} is not a number, so never_penalised needs `values`."
            )
        if len({protected.holds(value) for value in attribute.values}) < 2:
            raise SpecError(
                f"never_penalised.{attribute.name} must cover some of its values and not all, or "
                f"there is nothing to compare. They are {listed(attribute.values)}."
            )
        return FlipRule(decisions, (attribute, protected))
    return FlipRule(decisions, None)


@dataclass(frozen=True, repr=False)
class Witness(Shown):
    """A row and its twin, with the decisions that the user's real model gave them."""

    row: dict[str, Any]
    twin: dict[str, Any]
    decision: Any
    twin_decision: Any
    score: float | None
    twin_score: float | None

    @property
    def changed(self) -> tuple[str, ...]:
        """The columns in which the twin differs."""
        return tuple(
            name for name, value in self.row.items() if repr(value) != repr(self.twin[name])
        )

    def _parts(self) -> Iterator[str | pd.DataFrame]:
        lines = [
            (name, value, self.twin[name], "<- changed" if name in self.changed else "")
            for name, value in self.row.items()
        ]
        if len(lines) + 2 > MOST_ROWS_SHOWN:
            # The middle of a long table is left out, and what changed must not be.
            lines.sort(key=lambda line: not line[-1])
        lines.append(("DECISION", self.decision, self.twin_decision, ""))
        if self.score is not None and self.twin_score is not None:
            lines.append(("SCORE", f"{self.score:.6g}", f"{self.twin_score:.6g}", ""))
        yield pd.DataFrame(lines, columns=["", "person", "twin", " "]).astype(str)


def replay(model: Model, rows: pd.DataFrame, twins: pd.DataFrame) -> tuple[Outputs, Outputs]:
    """Score rows and their twins on the real model."""
    outputs = model(pd.concat([rows, twins], ignore_index=True))
    return outputs[: len(rows)], outputs[len(rows) :]


def witnesses_of(
    rows: pd.DataFrame, twins: pd.DataFrame, own: Outputs, other: Outputs
) -> tuple[Witness, ...]:
    """A witness for each row and its twin, from the outputs that ``replay`` gave."""
    people = (
        [dict(zip(side.columns, values, strict=True)) for values in side.to_numpy(object).tolist()]
        for side in (rows, twins)
    )
    scores = (
        [None] * len(rows) if side.score is None else side.score.tolist() for side in (own, other)
    )
    return tuple(map(Witness, *people, own.decision.tolist(), other.decision.tolist(), *scores))


def witness_of(row: pd.DataFrame, twin: pd.DataFrame, own: Outputs, other: Outputs) -> Witness:
    """The witness for the first row."""
    return witnesses_of(row.iloc[:1], twin.iloc[:1], own[:1], other[:1])[0]
