"""Trees cannot tell apart the numbers between two thresholds, so one twin stands for them all."""

from collections import Counter
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from butfor.adapters.forms import Forest, Form
from butfor.adapters.forms.checking import either_side
from butfor.perturb.audit import Audit
from butfor.perturb.settings import MOST_SETTINGS, joint_settings
from butfor.perturb.twinner import Twinner
from butfor.population import Attribute
from butfor.tables import Batch

MOST_INTERVALS = 1_024


def by_interval(audit: Audit, twinner: Twinner) -> Twinner:
    """The twinner, with each grid replaced by one value for each interval where that is exact.

    It is exact for direct flips only: through a graph, two numbers of one interval may part.
    """
    if twinner.settings.complete or twinner.draw is not None or twinner.graph is not None:
        return twinner
    attributes = tuple(
        attribute if attribute.complete else _exact(audit, attribute)
        for attribute in audit.attributes
    )
    if prod(len(attribute.values) for attribute in attributes) > MOST_SETTINGS:
        return twinner
    every = joint_settings(attributes, audit.seed)
    return replace(twinner, attributes=attributes, settings=every, per_person=len(every))


def _exact(audit: Audit, attribute: Attribute) -> Attribute:
    name, form = attribute.name, audit.form
    protected = audit.spec.never_penalised.get(name)
    if protected is not None and len(audit.attributes) > 1:
        return attribute  # the other attributes' flips count only at the person's very own number
    if name not in audit.reads:
        thresholds = np.empty(0)
    elif isinstance(form, Form) and isinstance(form.body, Forest):
        index = audit.model.inputs.index(name)
        if form.axes[index].categories is not None:
            return attribute
        thresholds = np.unique(form.body.threshold[form.body.axis == index])
    else:
        return attribute

    domain = audit.population.domains([name])[name]
    assert domain.seen is not None, "a flip test has data"
    # The commonest numbers come first, so that most people are among their own twins.
    counts = domain.seen.counts or Counter()
    numbers = [*sorted(counts, key=lambda number: (-counts[number], number)), *attribute.values]
    low, high = domain.low, domain.high
    if np.isinf([low, high]).all():
        low, high = domain.seen.low, domain.seen.high
    if not counts or (low, high) == (domain.low, domain.high):
        marks: list[Any] = [*attribute.grouping.edges]
        if protected is not None:
            marks += [*(protected.values or ()), protected.min, protected.max]
        known = np.array([mark for mark in marks if mark is not None], dtype=np.float64)
        cuts = np.concatenate([thresholds, known, np.nextafter(known, -np.inf)])
        sides = either_side(cuts[np.isfinite(cuts)], domain).ravel()
        numbers += sides[np.isfinite(sides) & (low <= sides) & (sides <= high)].tolist()

    tried = pd.DataFrame({name: domain.array(numbers)})
    cells = {
        "interval": np.searchsorted(thresholds, tried[name].to_numpy(dtype=np.float64)),
        "group": attribute.grouping.codes(Batch(tried)),
        "protected": protected is not None and tried[name].map(protected.holds),
    }
    kept = tried[name][~pd.DataFrame(cells).duplicated()].tolist()
    values = tuple(sorted({*kept, attribute.values[0], attribute.values[-1]}))
    if len(values) > MOST_INTERVALS:
        return attribute
    stored = pd.DataFrame({name: domain.array(values)})
    return replace(attribute, values=values, stored=stored, complete=True)
