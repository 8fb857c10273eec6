"""A mechanism learned from the data: the simplest form whose noise does not follow its parents."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from butfor.causal.dependence import Dependence, dependence, probes
from butfor.causal.families import ModelFamily, forms_for
from butfor.causal.noise_models import Draws, NoiseModel
from butfor.causal.people import CHECK_ROWS, some_of
from butfor.causal.variables import Numbers, Variable, read_all
from butfor.errors import ButforError, DataError, SpecError

# Trying a more flexible form costs little, so it takes less evidence than a finding does.
GOOD_ENOUGH = 0.05
IMAGINED_MEMBERS = 3
MOST_GROUPS_TO_PAD = 30


@dataclass(frozen=True)
class Fitted:
    variable: Variable
    parents: tuple[Variable, ...]
    form: ModelFamily
    law: NoiseModel

    @staticmethod
    def fit(
        variable: Variable,
        parents: tuple[Variable, ...],
        people: pd.DataFrame,
        seed: int,
        *,
        estimator: Any,
        linear: bool,
    ) -> "Fitted":
        if estimator is not None and not hasattr(estimator, "predict_proba"):
            variable = variable.as_quantity()
        given, values = read_all(parents, people), variable.read(people)
        for each, numbers in zip((variable, *parents), (values, *given), strict=True):
            if np.isinf(numbers).any():
                raise DataError(f"Column {each.name!r} holds infinity, so nothing fits it.")
        forms = forms_for(variable, values, estimator)
        try:
            form, law = forms[0], None
            if len(forms) > 1 and not linear:
                rows = some_of(len(values), CHECK_ROWS, seed)
                draws = Draws(seed, variable.name, people.index.to_numpy()[rows])
                form, law = _simplest_that_fits(forms, parents, given[:, rows], values[rows], draws)
            if law is None or len(values) > CHECK_ROWS:
                rows = some_of(len(values), form.most_rows, seed)
                law = form.fit(parents, given[:, rows], values[rows])
        except Exception as error:
            if estimator is None or isinstance(error, ButforError):
                raise
            raise SpecError(
                f"The estimator for {variable.name!r} raised {type(error).__name__}: {error!s:.400}"
            ) from error
        return Fitted(variable, parents, form, law)

    def refitted(self, people: pd.DataFrame, seed: int, round_: int) -> "Fitted":
        """The same form, fitted on a bootstrap resample of the people that this was fitted on."""
        used = np.arange(len(people))[some_of(len(people), self.form.most_rows, seed)]
        generator = np.random.default_rng([seed % 2**64, round_])
        given, values = read_all(self.parents, people)[:, used], self.variable.read(people)[used]
        rows = generator.integers(len(used), size=len(used))
        # No resample gives a small group a value that none of its members happens to have, so each
        # group gains imagined members with any value.
        members = [
            np.unique(numbers, return_index=True)[1]
            for parent, numbers in zip(self.parents, given, strict=True)
            if self.discrete and 0 < len(parent.levels) <= MOST_GROUPS_TO_PAD
        ]
        rows = np.concatenate([rows, *members * IMAGINED_MEMBERS])
        imagined = generator.choice(np.unique(values), len(rows) - len(used))
        values = np.append(values[rows[: len(used)]], imagined)
        return replace(self, law=self.form.fit(self.parents, given[:, rows], values))

    @property
    def description(self) -> str:
        return self.form.name

    @property
    def discrete(self) -> bool:
        return self.form.discrete

    @property
    def width(self) -> int:
        return self.law.width

    def noise(self, people: pd.DataFrame, draws: Draws) -> Numbers:
        return self.law.noise(read_all(self.parents, people), self.variable.read(people), draws)

    def evaluate(self, twins: pd.DataFrame, noise: Numbers) -> Any:
        return self.variable.write(self.law.evaluate(read_all(self.parents, twins), noise))

    def redraw(self, twins: pd.DataFrame, noise: Numbers, uniform: Numbers) -> Any:
        return self.variable.write(self.law.redraw(read_all(self.parents, twins), noise, uniform))

    def misfit(self, people: pd.DataFrame, draws: Draws) -> Dependence:
        given = read_all(self.parents, people)
        residuals = self.law.residuals(given, self.variable.read(people), draws)
        return dependence(residuals, probes(self.parents, given))


def _simplest_that_fits(
    forms: list[ModelFamily],
    parents: tuple[Variable, ...],
    given: Numbers,
    values: Numbers,
    draws: Draws,
) -> tuple[ModelFamily, NoiseModel]:
    """Or, if none fits, the one that comes nearest."""
    probing, tried = probes(parents, given), []
    for form in forms:
        law = form.fit(parents, given, values)
        misfit = dependence(law.residuals(given, values, draws), probing)
        if misfit.p_value >= GOOD_ENOUGH:
            return form, law
        tried.append((misfit.correlation, form, law))
    return min(tried, key=lambda attempt: attempt[0])[1:]
