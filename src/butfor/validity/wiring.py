"""Threats that the model which was tested is not fed as the one that decides will be."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from butfor.adapters import Model, Outputs
from butfor.adapters.forms import Form
from butfor.adapters.loading.endpoint import Endpoint
from butfor.adapters.steadiness import moved
from butfor.errors import ButforError, listed
from butfor.perturb import Audit, differs
from butfor.perturb.coding import miscoding
from butfor.population import Attribute
from butfor.record.threats import Threat
from butfor.validity.probe import EVERYTHING, TWINS, Probe

FEW_PEOPLE = 200
FEWEST_IDENTIFIED = 100
FEWEST_JUMPS = 10


def unnamed_columns(probe: Probe) -> Iterator[Threat]:
    model = probe.audit.model
    if model.takes_array and probe.audit.spec.inputs is None and len(model.inputs) > 1:
        yield Threat(
            code="unnamed_columns",
            cause="The model does not name its columns, so it was given them in the order of the "
            f"data: {listed(model.inputs, most=20)}. In another order than it was fitted on, it "
            "would seem to ignore what it reads.",
            next_step="List the model's columns in `inputs`, in the order in which it was fitted.",
            undermines=EVERYTHING,
        )


def withheld_attribute(probe: Probe) -> Iterator[Threat]:
    """Find a sensitive column that the model makes do without, but would read if it were given."""
    audit, model = probe.audit, probe.audit.model
    withheld = [it for it in audit.attributes if not set(it.columns) <= set(model.inputs)]
    if not withheld or model.takes_array or isinstance(audit.form, Form) or probe.answers is None:
        return
    # Each alone too, since a server may take one field and refuse another.
    for attributes in [*([it] for it in withheld), *[withheld] * (len(withheld) > 1)]:
        if names := _read_if_given(probe, attributes):
            yield Threat(
                code="withheld_attribute",
                cause=f"The model answers differently when it is also given {listed(names)}, "
                "which `inputs`, or its own list of columns, leaves out.",
                next_step=f"Add {listed(names)} to that list, coded as the model expects.",
                undermines=EVERYTHING,
            )
            return


def _read_if_given(probe: Probe, attributes: Sequence[Attribute]) -> list[str]:
    """The values are drawn at random, so a server learns nobody's own."""
    model, rng, count = probe.audit.model, probe.generator(), len(probe.people)
    invented = pd.concat(
        [
            it.stored.take(rng.integers(len(it.stored), size=count)).set_axis(probe.people.index)
            for it in attributes
        ],
        axis=1,
    ).drop(columns=list(model.inputs), errors="ignore")
    named = _answers_with(model, probe.people, invented)
    if named is not None and not _differ(model, named, probe.answers):
        return []
    # A model that adds up whatever it gets, or refuses any extra column, treats a decoy alike.
    decoy = _answers_with(model, probe.people, invented.add_prefix("not_"))
    if named is None and decoy is None:
        model(probe.people.iloc[:1])  # A server that has gone down has refused nothing.
        return []
    return list(invented) if _differ(model, named, decoy) else []


def _answers_with(model: Model, people: pd.DataFrame, extra: pd.DataFrame) -> Outputs | None:
    raw = model.raw
    if isinstance(raw, Endpoint):
        # Many servers refuse a field with a 500, which is not worth a long wait.
        raw = replace(raw, transport=replace(raw.transport, retries=min(raw.transport.retries, 1)))
    with suppress(ButforError):
        return replace(model, raw=raw, inputs=(*model.inputs, *extra))(people.assign(**extra))
    return None


def _differ(model: Model, one: Outputs | None, other: Outputs | None) -> bool:
    return one is None or other is None or bool(moved(one, other, model.rule.is_amount).any())


def miscoded_attribute(probe: Probe) -> Iterator[Threat]:
    audit = probe.audit
    if probe.answers is None or not audit.reads_sensitive:
        return
    rows = audit.table.sample(FEW_PEOPLE, audit.seed) if probe.has_data else probe.people
    if found := miscoding(audit, rows.iloc[:FEW_PEOPLE]):
        name, value = found
        where = "data" if probe.has_data else "spec"
        yield Threat(
            code="miscoded_attribute",
            cause=f"The model treats {name} = {value!r} unlike any {name} in the {where}. The "
            f"{where} may be coded differently from what the model expects, or leave some people "
            "out.",
            next_step=f"Code {name} as in the training data, and declare in domains.{name} all the "
            f"values that it can take, with {value!r} if that is one."
            + " Check the order of `inputs` too."
            * audit.model.takes_array,
            undermines=EVERYTHING,
        )


def looked_up(probe: Probe) -> Iterator[Threat]:
    """Find an identifier whose very next value changes decisions about as often as any other."""
    audit, model, people = probe.audit, probe.audit.model, probe.people
    names = [it for it in audit.other_inputs if probe.has_data and _identifies(audit, people, it)]
    for name in probe.used(names):
        in_order = np.unique(people[name].factorize(sort=True)[0], return_index=True)[1]
        rows = people.take(in_order[:FEW_PEOPLE])
        sources = (np.roll(np.arange(len(rows)), 1), probe.generator().permutation(len(rows)))
        columns = [rows[name].take(at).set_axis(rows.index) for at in sources]
        swapped = [rows.assign(**{name: column}) for column in columns]
        with suppress(ButforError):
            own = model(rows)
            near, far = (differs(model.rule, own, model(each)).sum() for each in swapped)
            if near >= max(FEWEST_JUMPS, far / 2):
                yield Threat(
                    code="looked_up",
                    cause=f"The decision jumps between neighbouring values of {name!r}, of which "
                    "everyone has their own. The model seems to look people up by it, so a twin "
                    "tests nothing.",
                    next_step="Give a model that decides from a person's columns. To audit stored "
                    "decisions, name their column in `decision` and give no model.",
                    undermines=TWINS,
                )


def _identifies(audit: Audit, people: pd.DataFrame, name: str) -> bool:
    """A person may have several rows, but then some attribute is the same in all of them."""
    column = people[name]
    if column.dtype.kind == "f" and (column.dropna() % 1).any():
        return False
    count = column.nunique(dropna=False)
    return count >= min(FEWEST_IDENTIFIED, len(people)) and any(
        len(people[[name, *attribute.columns]].drop_duplicates()) == count
        for attribute in audit.attributes
    )
