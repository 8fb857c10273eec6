"""Twins: a person again, with other sensitive values and the same allowed ones."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from butfor.causal import Mechanisms, Propagation
from butfor.errors import SpecError, suggestion
from butfor.perturb.audit import Audit, prepare_data
from butfor.perturb.draws import permutation, resampling
from butfor.perturb.settings import Settings, Standing, joint_settings, with_settings
from butfor.population import Attribute
from butfor.spec import Spec
from butfor.tables import Batch

Method = Literal["flip", "resample", "permute"]
DEFAULT_DRAWS = {"resample": 10, "permute": 1}
MOST_DRAWS = 1_000
MOST_TWINS = 100_000_000


@dataclass(frozen=True)
class Twinner:
    """Says which settings each person is given, and builds those twins."""

    attributes: tuple[Attribute, ...]
    settings: Settings
    draw: Callable[[Batch], NDArray[np.intp]] | None
    """None where everyone is given every setting."""
    per_person: int
    graph: Propagation | None = None
    """None where a twin differs from its person in the sensitive columns alone."""

    def choices(self, batch: Batch) -> NDArray[np.intp]:
        """Indices into the settings: shape (twins, people), or (twins, 1) if all share them."""
        return np.arange(len(self.settings))[:, None] if self.draw is None else self.draw(batch)

    def changes(self, own: Standing, choices: NDArray[np.intp]) -> NDArray[np.bool_]:
        """Shape (attributes, twins, people): whether the twin's value differs from the person's."""
        changed: NDArray[np.bool_] = self.settings.standing.keys[:, choices] != own.keys[:, None]
        return changed

    def others(self, rows: pd.DataFrame, choices: NDArray[np.intp]) -> NDArray[np.bool_]:
        """Shape (twins, people): whether the twin's setting is not the person's own."""
        changes = self.changes(Standing.of(self.attributes, Batch(rows)), choices)
        return np.asarray(changes.any(axis=0))

    def make(
        self,
        rows: pd.DataFrame,
        which: NDArray[np.intp],
        source: NDArray[np.intp] | None = None,
        only_through: str | None = None,
    ) -> pd.DataFrame:
        """One twin for each row or, if given, for each entry of ``source``.

        The rows are indexed by their positions in the table.
        """
        copies = rows if source is None else rows.take(source)
        twins = with_settings(copies, self.settings.stored, which)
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
        every = joint_settings(audit.attributes, audit.seed)
        return Twinner(audit.attributes, every, None, len(every), graph)
    draws = DEFAULT_DRAWS[method] if draws is None else draws
    if not 1 <= draws <= MOST_DRAWS:
        raise SpecError(f"draws must be from 1 to {MOST_DRAWS:,}, but is {draws}.")
    settings, draw = (
        permutation(audit, draws)
        if method == "permute"
        else resampling(audit, draws, given_allowed)
    )
    return Twinner(audit.attributes, settings, draw, draws, graph)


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


def _twins_of(twinner: Twinner, batch: Batch) -> list[pd.DataFrame]:
    choices = twinner.choices(batch)
    wanted = twinner.others(batch.frame, choices)
    if twinner.draw is not None:
        wanted[:] = True
    person, twin = wanted.T.nonzero()
    rows = batch.frame.set_axis(pd.Index(batch.positions, name="row"))
    return [twinner.make(rows, np.broadcast_to(choices, wanted.shape)[twin, person], person)]
