"""The two steps by which a twin is generated, each a small protocol.

A twin is a counterfactual: the same person under the intervention do(sensitive = setting).

1. ``Interventions`` choose the settings that each person is given: every one (here), or a few
   that are resampled or permuted (``draws.py``).
2. Each ``Effect`` then rewrites the columns that the intervention causes. With none, all else is
   held fixed. A ``StructuralCausalModel`` is one: it abduces a person's noise, and predicts.

A new kind of twin implements one of the two, and ``twinner_for`` says when it is used.
"""

from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np
import pandas as pd

from butfor.arrays import Codes
from butfor.counterfactuals.settings import Settings
from butfor.tables import Batch


class Interventions(Protocol):
    """Chooses the settings of the sensitive attributes that each person's twins take."""

    exhaustive: ClassVar[bool]
    """Whether everyone is given every setting, in order."""

    @property
    def settings(self) -> Settings: ...

    @property
    def per_person(self) -> int: ...

    def choices(self, batch: Batch) -> Codes:
        """Index the settings, with shape (twins, people), or (twins, 1) if all share them."""


class Effect(Protocol):
    """Carries an intervention to the columns that it causes. Workers get a copy of it."""

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that ``follow`` reads."""

    def follow(
        self, people: pd.DataFrame, twins: pd.DataFrame, source: Codes | None = None
    ) -> pd.DataFrame:
        """Rewrite the twins. ``source`` gives each one's row of ``people``, if the two differ."""


@dataclass(frozen=True)
class EverySetting:
    """Gives everyone every setting. A verdict rests on no other interventions."""

    settings: Settings
    exhaustive: ClassVar[bool] = True

    @property
    def per_person(self) -> int:
        return len(self.settings)

    def choices(self, batch: Batch) -> Codes:
        return np.arange(len(self.settings))[:, None]
