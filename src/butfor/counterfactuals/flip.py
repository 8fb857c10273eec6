"""The one definition of a flip: a counterfactual decision that differs from the factual one."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from butfor.adapters import DecisionRule, Outputs
from butfor.arrays import Codes, Floats, Mask
from butfor.audit import Audit
from butfor.counterfactuals.settings import SensitiveValues
from butfor.errors import SpecError, listed
from butfor.population import Attribute
from butfor.spec import Protected
from butfor.tables import Batch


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
        """Mark the twins that are flips. ``choices`` picks each twin's setting from ``twins``."""
        flipped = self.decisions.differs(own, twin)
        if self.one_sided is None:
            return flipped
        own_value, own_protected = self._sides(rows)
        values, protected = self._sides(twins)
        twin_value, twin_protected = values[choices], protected[choices]
        counted: Mask = (
            (flipped & (own_value == twin_value))
            | (own_protected & ~twin_protected & self.decisions.does_better(own, twin))
            | (twin_protected & ~own_protected & self.decisions.does_better(twin, own))
        )
        return counted

    def _sides(self, rows: pd.DataFrame) -> tuple[Floats, Mask]:
        """Give each row's key for the one-sided attribute, and whether that value is protected."""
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
    """Read the rule from the spec, and refuse a one-sided rule that would compare nothing."""
    decisions = audit.decider.rule
    for attribute in audit.find_twin_domain().attributes:
        if (protected := audit.spec.never_penalised.get(attribute.name)) is None:
            continue
        if not decisions.has_direction:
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
