"""Which two groups are compared, and which columns are mediators and confounders."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from butfor.arrays import Codes
from butfor.audit import Audit
from butfor.errors import DataError, SpecError, listed, suggestion
from butfor.population import Attribute
from butfor.spec.parts import as_tuple

Names = tuple[str, ...]
FEWEST_PEOPLE = 10


def chosen_attribute(audit: Audit, name: str | None) -> Attribute:
    for attribute in audit.attributes:
        if name in (None, attribute.name):
            return attribute
    hint = suggestion(name, audit.spec.sensitive)
    raise SpecError(f"attribute is {name!r}, which is not sensitive. {hint}")


def chosen_groups(
    audit: Audit, attribute: Attribute, codes: Codes, wanted: Sequence[Any] | None
) -> tuple[int, int]:
    """By default, from the reference group or else the largest, to the largest of the rest."""
    grouping = attribute.grouping
    people = np.bincount(codes, minlength=len(grouping.labels))[:-1]
    if wanted is None:
        by_size = np.argsort(-people, kind="stable").tolist()
        reference = audit.spec.reference.get(attribute.name)
        source = by_size[0] if reference is None else _place(attribute, reference)
        pair = [source, *(group for group in by_size if group != source)][:2]
    else:
        pair = [_place(attribute, value) for value in as_tuple(wanted)]
    if len(pair) != 2 or pair[0] == pair[1]:
        raise SpecError(
            f"groups must be two different groups of {attribute.name!r}, as (from, to). "
            f"It has {listed(grouping.values)}."
        )
    for group in pair:
        if people[group] < FEWEST_PEOPLE:
            raise DataError(
                f"Group {grouping.labels[group]!r} has {people[group]} people in the rows used; "
                f"a gap cannot be split with fewer than {FEWEST_PEOPLE}."
            )
    return pair[0], pair[1]


def _place(attribute: Attribute, value: Any) -> int:
    place = attribute.grouping.index(value)
    if place == len(attribute.grouping.values):
        raise SpecError(f"People whose {attribute.name!r} is unknown cannot be compared.")
    return place


def roles(
    audit: Audit,
    attribute: Attribute,
    mediators: Iterable[str] | None,
    confounders: Iterable[str] | None,
) -> tuple[Names, Names, Names]:
    """The mediators, the confounders, and what was assumed in choosing them."""
    spec = audit.spec
    given = [
        None if names is None else _checked(audit, attribute, role, as_tuple(names))
        for role, names in (("mediators", mediators), ("confounders", confounders))
    ]
    inputs = audit.reads if audit.has_model else (*spec.allowed, *(spec.inputs or ()))
    inputs = tuple(name for name in dict.fromkeys(inputs) if name not in attribute.columns)
    notes = []
    if audit.structure.edges and None in given:
        found = _from_graph(audit, attribute, inputs)
    elif given == [None, None]:
        if not inputs:
            raise SpecError("There is nothing to split the gap by. Give mediators or confounders.")
        own = spec.columns_of(attribute.name)
        others = tuple(name for name in spec.sensitive_columns if name not in own)
        found = tuple(name for name in inputs if name not in others), others
        notes.append(
            "With no graph, the inputs are taken to be mediators, and any other sensitive "
            "attributes to be confounders."
        )
    else:
        found = (), ()
    named = {name for names in given for name in names or ()}
    through, behind = (
        tuple(name for name in default if name not in named) if names is None else names
        for names, default in zip(given, found, strict=True)
    )
    if both := [name for name in through if name in behind]:
        raise SpecError(f"{listed(both)} cannot be both a mediator and a confounder.")
    if unplaced := [name for name in inputs if name not in (*through, *behind)]:
        notes.append(f"Any gap that comes through {listed(unplaced)} is counted as direct.")
    return through, behind, tuple(notes)


def _checked(audit: Audit, attribute: Attribute, role: str, names: Names) -> Names:
    columns = tuple(dict.fromkeys(part for name in names for part in audit.spec.columns_of(name)))
    for name in columns:
        if name not in audit.population.columns:
            hint = suggestion(name, audit.population.columns)
            raise SpecError(f"{role} names {name!r}, which is not a column of the data. {hint}")
        if name in (*attribute.columns, *_outcomes(audit)):
            raise SpecError(f"{role} names {name!r}, which is the attribute or the outcome itself.")
    return columns


def _outcomes(audit: Audit) -> set[str]:
    recorded = () if audit.has_model else (audit.spec.decision, audit.spec.score)
    return {name for name in recorded if name is not None}


def _from_graph(audit: Audit, attribute: Attribute, inputs: Names) -> tuple[Names, Names]:
    """What the attribute causes is a mediator; all else that may sway the outcome, a confounder."""
    structure = audit.structure
    if attribute.name not in structure.parents:
        raise SpecError(f"The graph does not hold {attribute.name!r}, so it names no mediators.")
    left_out = {*attribute.columns, *audit.spec.bookkeeping_columns} - set(inputs)
    left_out |= _outcomes(audit) | set(structure.columns(structure.descendants(_outcomes(audit))))
    known = {*structure.columns(structure.parents), *inputs} - left_out
    names = [name for name in audit.population.columns if name in known]
    caused = structure.columns(structure.descendants([attribute.name]))
    return tuple(n for n in names if n in caused), tuple(n for n in names if n not in caused)
