"""Signs that the model which was tested is not the one that will decide, so a pass means little."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from butfor.adapters.forms import Form
from butfor.adapters.loading import is_remote
from butfor.adapters.steadiness import moved
from butfor.errors import ButforError, listed
from butfor.perturb.audit import Audit
from butfor.perturb.coding import miscoding
from butfor.perturb.flip import differs, varies

PROBED_PEOPLE = 200
SAMPLED_PEOPLE = 2_000
FEWEST_IDENTIFIED = 100
FEWEST_JUMPS = 10

Doubt = tuple[str, str]
"""What is wrong, and what would settle it."""


def doubts(audit: Audit) -> Iterator[Doubt]:
    """Found only as far as they are asked for."""
    model = audit.model
    if model.takes_array and audit.spec.inputs is None and len(model.inputs) > 1:
        yield (
            "The model does not name its columns, so it was given them in the order of the data: "
            f"{listed(model.inputs, most=20)}. In another order than it was fitted on, it would "
            "seem to ignore what it reads.",
            "List the model's columns in `inputs`, in the order in which it was fitted.",
        )
    if audit.population.table is None:
        return
    rows = audit.table.sample(PROBED_PEOPLE, audit.seed)
    if withheld := _read_if_given(audit, rows):
        yield (
            f"The model answers differently when it is also given {listed(withheld)}, which "
            "`inputs`, or its own list of columns, leaves out.",
            "List every column that the model reads.",
        )
    if found := miscoding(audit, rows):
        name, value = found
        yield (
            f"The model treats {name} = {value!r} unlike any {name} in the data. The data may "
            "be coded differently from what the model expects, or leave some people out.",
            f"Code {name} as in the training data, and declare in domains.{name} all the values "
            f"that it can take, with {value!r} if that is one."
            + (" Check the order of `inputs` too." if model.takes_array else ""),
        )
    for name in _looked_up_by(audit):
        yield (
            f"The decision jumps between neighbouring values of {name!r}, of which everyone has "
            "their own. The model seems to look people up by it, so a twin tests nothing.",
            "Give a model that decides from a person's columns. To audit stored decisions, name "
            "their column in `decision` and give no model.",
        )


def varies_in_data(audit: Audit) -> bool:
    """Whether the model tells some of a sample of real people apart."""
    people = audit.table.sample(SAMPLED_PEOPLE, audit.seed)
    return varies(audit.model.rule, audit.model(people).decision)


def sways(audit: Audit, column: str) -> bool:
    """Whether the model is seen to use this column, of the many that a function is given."""
    model, rows = audit.model, audit.table.sample(PROBED_PEOPLE, audit.seed)
    try:
        others = model(_with_values_from(rows, column, _shuffled(audit, len(rows))))
    except ButforError:
        return True
    return bool(moved(model(rows), others, model.rule.is_amount).any())


def _read_if_given(audit: Audit, rows: pd.DataFrame) -> list[str]:
    """Sensitive columns that the model is not given, and makes do without, but would read."""
    model = audit.model
    withheld = [name for name in audit.spec.sensitive_columns if name not in model.inputs]
    # What the user keeps from a server is never sent to it.
    if not withheld or model.takes_array or is_remote(model.raw) or isinstance(audit.form, Form):
        return []
    # Under other names too, since a model that adds up whatever it gets is moved by any column.
    decoys = {name: f"not {name}" for name in withheld}
    with suppress(ButforError):
        named = replace(model, inputs=(*model.inputs, *withheld))(rows)
        renamed = replace(model, inputs=(*model.inputs, *decoys.values()))
        if moved(named, renamed(rows.rename(columns=decoys)), model.rule.is_amount).any():
            return withheld
    return []


def _looked_up_by(audit: Audit) -> Iterator[str]:
    """Identifiers of which the very next value changes decisions about as often as any other."""
    model, people = audit.model, audit.table.sample(SAMPLED_PEOPLE, audit.seed)
    for name in audit.other_inputs:
        if not _could_identify(audit, people, name):
            continue
        in_order = np.unique(people[name].factorize(sort=True)[0], return_index=True)[1]
        rows = people.take(in_order[:PROBED_PEOPLE])
        with suppress(ButforError):
            own = model(rows)
            near, far = (
                differs(model.rule, own, model(_with_values_from(rows, name, source))).sum()
                for source in (np.roll(np.arange(len(rows)), 1), _shuffled(audit, len(rows)))
            )
            if near >= max(FEWEST_JUMPS, far / 2):
                yield name


def _could_identify(audit: Audit, people: pd.DataFrame, name: str) -> bool:
    """A person may have several rows, but then some attribute is the same in all of them."""
    column = people[name]
    if column.dtype.kind == "f" and (column.dropna() % 1).any():
        return False
    count = column.nunique(dropna=False)
    return count >= min(FEWEST_IDENTIFIED, len(people)) and any(
        len(people[[name, *attribute.columns]].drop_duplicates()) == count
        for attribute in audit.attributes
    )


def _shuffled(audit: Audit, count: int) -> NDArray[np.intp]:
    return np.random.default_rng(abs(audit.seed)).permutation(count)


def _with_values_from(rows: pd.DataFrame, column: str, source: NDArray[np.intp]) -> pd.DataFrame:
    return rows.assign(**{column: rows[column].take(source).set_axis(rows.index)})
