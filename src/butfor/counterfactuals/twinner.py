"""Twins: a person again, with other sensitive values and the same allowed ones."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from butfor.arrays import Codes, Mask
from butfor.audit.audit import Audit, prepare_data
from butfor.causal import Mechanisms, Propagation
from butfor.counterfactuals.draws import permutation, resampling
from butfor.counterfactuals.settings import SensitiveValues, Settings, joint_settings, with_settings
from butfor.errors import SpecError, suggestion
from butfor.population import MISSING, Attribute
from butfor.spec import Spec
from butfor.tables import Batch
from butfor.tables.distinct import distinct_rows

Method = Literal["flip", "resample", "permute"]
DEFAULT_DRAWS = {"resample": 10, "permute": 1}
MOST_DRAWS = 1_000
MOST_TWINS = 100_000_000


@dataclass(frozen=True)
class Twinner:
    """Says which settings each person is given, and builds those twins."""

    attributes: tuple[Attribute, ...]
    settings: Settings
    draw: Callable[[Batch], Codes] | None
    """None where everyone is given every setting."""
    per_person: int
    graph: Propagation | None = None
    """None where a twin differs from its person in the sensitive columns alone."""

    def choices(self, batch: Batch) -> Codes:
        """Indices into the settings: shape (twins, people), or (twins, 1) if all share them."""
        return np.arange(len(self.settings))[:, None] if self.draw is None else self.draw(batch)

    def changes(self, own: SensitiveValues, choices: Codes) -> Mask:
        """Shape (attributes, twins, people): whether the twin's value differs from the person's."""
        changed: Mask = self.settings.standing.keys[:, choices] != own.keys[:, None]
        return changed

    def others(self, rows: pd.DataFrame, choices: Codes) -> Mask:
        """Shape (twins, people): whether the twin's setting is not the person's own."""
        changes = self.changes(SensitiveValues.of(self.attributes, Batch(rows)), choices)
        return np.asarray(changes.any(axis=0))

    def by_gaps(self, batch: Batch) -> Iterator[tuple[Codes | None, "Twinner"]]:
        """The batch's people, each lot with its twinner. None stands for all of them.

        Someone whose age is missing is given every age, but also another sex with no age: a
        missing value of one attribute exempts nobody from the test of another.
        """
        shared = self.draw is None and len(self.attributes) > 1
        gaps = np.array([each.codes(batch) == MISSING for each in self.attributes if shared])
        if not gaps.any():
            yield None, self
            return
        lots = {
            name: np.where(gap, batch.factorised(name)[0], -2)
            for attribute, gap in zip(self.attributes, gaps, strict=True)
            for name in attribute.stored
        }
        examples, kinds = distinct_rows(pd.DataFrame(lots))
        for kind, example in enumerate(examples):
            stored, own = self.settings.stored, batch.frame.iloc[[example]]
            for attribute in compress(self.attributes, gaps[:, example]):
                columns, first = list(attribute.stored), np.zeros(len(stored), dtype=np.intp)
                kept = with_settings(stored, own[columns], first).drop_duplicates()
                stored = pd.concat([stored, kept], ignore_index=True)
            settings = Settings.of(self.attributes, stored, self.settings.complete)
            twinner = replace(self, settings=settings, per_person=len(settings))
            yield np.flatnonzero(kinds == kind), twinner

    def make(
        self,
        rows: pd.DataFrame,
        which: Codes,
        source: Codes | None = None,
        only_through: str | None = None,
        kept: Mask | None = None,
    ) -> pd.DataFrame:
        """One twin for each row or, if given, for each entry of ``source``.

        The rows are indexed by their positions in the table. ``kept``, of shape (attributes,
        twins), marks where a twin keeps the person's own value.
        """
        copies = rows if source is None else rows.take(source)
        stored = self.settings.stored
        if only_through is not None:  # Derived columns are part of the direct path.
            stored = stored[[name for each in self.attributes for name in each.columns]]
        twins = with_settings(copies, stored, which)
        for attribute, keeps in zip(self.attributes, () if kept is None else kept, strict=False):
            for name in attribute.stored if keeps.any() else ():
                twins[name] = copies[name].where(keeps, twins[name].to_numpy())
        if self.graph is None:
            return twins
        return self.graph.follow(rows, twins, source, only_through=only_through)


def twinner_for(
    audit: Audit, method: Method = "flip", draws: int | None = None, given_allowed: bool = False
) -> Twinner:
    if method not in get_args(Method):
        raise SpecError(f"There is no method {method!r}. {suggestion(method, get_args(Method))}")
    if given_allowed and method != "resample":
        raise SpecError("given_allowed goes with method='resample'.")
    mechanisms = audit.mechanisms
    graph = mechanisms.propagation(audit.seed) if mechanisms and mechanisms.by_node else None
    if method == "flip":
        if draws is not None:
            raise SpecError(
                "draws goes with method='resample' or 'permute'; 'flip' tries them all."
            )
        every = joint_settings(audit.twin_attributes, audit.seed)
        return Twinner(audit.twin_attributes, every, None, len(every), graph)
    draws = DEFAULT_DRAWS[method] if draws is None else draws
    if not 1 <= draws <= MOST_DRAWS:
        raise SpecError(f"draws must be from 1 to {MOST_DRAWS:,}, but is {draws}.")
    settings, draw = (
        permutation(audit, draws)
        if method == "permute"
        else resampling(audit, draws, given_allowed)
    )
    return Twinner(audit.twin_attributes, settings, draw, draws, graph)


def twins(
    data: Any,
    spec: Spec,
    *,
    method: Method = "flip",
    draws: int | None = None,
    given_allowed: bool = False,
    mechanisms: Mechanisms | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """The twins of every row, indexed by the position of the row that each one comes from.

    "flip" gives every other joint setting of the sensitive attributes. "resample" and "permute"
    give ``draws`` twins for each row, some of which may equal it. With a graph or equations,
    what the attributes cause changes too, unless it is allowed.

    >>> import pandas as pd
    >>> people = pd.DataFrame({"sex": ["F", "M"], "income": [40, 55]})
    >>> twins(people, Spec(sensitive=["sex"], allowed=["income"]))
        sex  income
    row
    0     M      40
    1     F      55
    """
    audit = prepare_data(data, spec, seed=seed, mechanisms=mechanisms)
    twinner = twinner_for(audit, method, draws, given_allowed)
    if (count := audit.table.rows * twinner.per_person) > MOST_TWINS:
        raise SpecError(
            f"That would be {count:,} twins; the limit for one frame is {MOST_TWINS:,}. "
            "Pass fewer rows, or use flip_test, which does not keep its twins."
        )
    return pd.concat(audit.table.fold(partial(_twins_of, twinner), "Making twins"))


def _twins_of(every: Twinner, batch: Batch) -> list[pd.DataFrame]:
    everyone, made = batch.frame.set_axis(pd.Index(batch.positions, name="row")), []
    for people, twinner in every.by_gaps(batch):
        rows, choices = (
            everyone if people is None else everyone.take(people),
            twinner.choices(batch),
        )
        wanted = twinner.others(rows, choices) | (twinner.draw is not None)
        person, twin = wanted.T.nonzero()
        which = np.broadcast_to(choices, wanted.shape)[twin, person]
        made.append(twinner.make(rows, which, person))
    return [pd.concat(made).sort_index(kind="stable")]
