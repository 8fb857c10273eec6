"""The values that a model tells apart, read from its encoders and its splits.

They belong to the domain whatever the data holds: a tree that turns at 62 is not cleared by an
audit of the young.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from butfor.adapters import Model
from butfor.adapters.forms import BlackBox, Forest, Form
from butfor.adapters.forms.checking import either_side
from butfor.adapters.forms.evaluating import coordinates_on, goes_left
from butfor.adapters.forms.unwrapping import steps_of
from butfor.adapters.libraries import kind_of
from butfor.adapters.training import known_categories
from butfor.population import Attribute, Domain
from butfor.tables.profile import is_number

Floats = NDArray[np.float64]

# Past this a threshold only parts missing values from the rest.
LARGEST_THRESHOLD = 1e30
# XGBoost's margin past the training data is 1e-5, and LightGBM's around zero is 1e-35.
MARGIN = 1e-4


@dataclass(frozen=True)
class Distinctions:
    model: Model
    form: Form | BlackBox

    @property
    def reads(self) -> tuple[str, ...]:
        return self.model.inputs if self.form.reads is None else self.form.reads

    @property
    def forest(self) -> Forest | None:
        body = self.form.body if isinstance(self.form, Form) else None
        return body if isinstance(body, Forest) else None

    @cached_property
    def _known(self) -> dict[str, tuple[Any, ...]]:
        return known_categories(self.model.raw, self.model.inputs)

    def categories(self, domain: Domain) -> list[Any]:
        """The values that the model knows the column to take, as far as its dtype can hold them."""
        if domain.name not in self.reads:
            return []
        known = self._known.get(domain.name)
        if isinstance(self.form, Form):
            listed = self.form.axes[self.model.inputs.index(domain.name)].categories or ()
            return [value for value in listed if known is None or value in known]
        return [value for value in known or () if domain.holds(value)]

    def thresholds(self, domain: Domain) -> Floats | None:
        """All that the model asks of a number, in rising order. None if that cannot be read."""
        if domain.name not in self.reads:
            return np.empty(0)
        if not isinstance(self.form, Form) or (forest := self.forest) is None:
            return None
        index = self.model.inputs.index(domain.name)
        if self.form.axes[index].categories is not None:
            return None
        return np.unique(forest.threshold[forest.axis == index])

    def cuts(self, domain: Domain) -> Floats:
        """The thresholds that had numbers on both sides in training."""
        if not is_number(domain.dtype) or (cuts := self.thresholds(domain)) is None:
            return np.empty(0)
        cuts = cuts[np.abs(cuts) < LARGEST_THRESHOLD]
        if len(cuts) and (seen := domain.seen) is not None:
            # Boosters part missing values from all others by a threshold outside the data: just
            # past twice the greatest in XGBoost, which also takes sparse zeros as missing, or at 0.
            if kind_of(steps_of(self.model.raw)[-1]).startswith("xgboost."):
                beyond = cuts - 2 * max(seen.high, 0)
                cuts = cuts[(beyond < 0) | (beyond > MARGIN) & ~self._parts_missing(domain, cuts)]
            if seen.low > 0:
                cuts = cuts[(np.abs(cuts) > MARGIN) | ~self._parts_missing(domain, cuts)]
        return cuts

    def _parts_missing(self, domain: Domain, cuts: Floats) -> NDArray[np.bool_]:
        """Whether all splits at each cut send the data's missing values away from its numbers."""
        forest = self.forest
        assert forest is not None
        assert domain.seen is not None
        here = forest.axis == self.model.inputs.index(domain.name)
        thresholds = forest.threshold[here]
        stay = forest.missing_left[here] == (thresholds >= domain.seen.high)
        return ~np.isin(cuts, thresholds[stay]) & (domain.seen.missing > 0)

    def numbers(self, domain: Domain) -> Floats:
        """Numbers on either side of each cut: whole ones first, which are easier to read."""
        if not len(cuts := self.cuts(domain)):
            return cuts
        below, above = either_side(cuts, domain)
        return np.concatenate([np.floor(below), np.ceil(above), below, above])

    def knows_none_hot(self, attribute: Attribute) -> bool:
        """Whether some tree asks about every one of the dummies, and has a branch for all zeros.

        Where training rows always had one 1, the last dummy would by then have been known.
        """
        form, forest, columns = self.form, self.forest, attribute.columns
        if not isinstance(form, Form) or forest is None or not set(columns) <= set(form.reads):
            return False
        dummy, zero = np.full(len(form.axes) + 1, -1), np.zeros(len(form.axes))
        for place, name in enumerate(columns):
            index, stored = self.model.inputs.index(name), attribute.stored[name]
            dummy[index], zero[index] = (
                place,
                coordinates_on(form.axes[index], stored[stored == 0])[0],
            )
        nodes, asked = forest.roots, np.zeros((len(forest.roots), len(columns)), dtype=bool)
        while len(nodes) and not asked.all(axis=1).any():
            inner = forest.axis[nodes] >= 0
            nodes, asked = nodes[inner], asked[inner]
            which = dummy[forest.axis[nodes]]
            tests = which >= 0
            asked[tests, which[tests]] = True
            left = tests.copy()
            left[tests] = goes_left(forest, nodes[tests], zero[forest.axis[nodes[tests]]])
            ways = (~tests | left, ~left)
            nodes = np.concatenate([forest.left[nodes[ways[0]]], forest.right[nodes[ways[1]]]])
            asked = np.concatenate([asked[way] for way in ways])
        return len(nodes) > 0


def with_known_levels(data: Any, model: Any, inputs: tuple[str, ...] | None) -> Any:
    """A frame whose category dtypes also hold the levels that the model's encoders know."""
    if not isinstance(dtypes := getattr(data, "dtypes", None), pd.Series):
        return data
    widened = {}
    for name, known in known_categories(model, inputs).items():
        if isinstance(dtype := dtypes.get(name), pd.CategoricalDtype):
            # In the model's order where that keeps the frame's, since some models read the codes.
            held = dtype.categories.tolist()
            in_order = [value for value in known if value in dtype.categories] == held
            levels = list(known if in_order else dict.fromkeys([*held, *known]))
            if len(levels) > len(held) and not dtype.categories.intersection(known).empty:
                widened[name] = pd.CategoricalDtype(levels, dtype.ordered)
    return data.astype(widened) if widened else data
