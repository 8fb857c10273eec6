"""Which groups are compared with which."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from math import inf, nextafter

import numpy as np

from butfor.display import joined
from butfor.learning.columns import Codes, Floats
from butfor.population import Attribute, Grouping
from butfor.spec import Spec

FEWEST_IN_AN_INTERSECTION = 10


@dataclass(frozen=True)
class Division:
    """The groups of one attribute."""

    grouping: Grouping
    protected: frozenset[int]
    """Under never_penalised, the groups that may be favoured. Otherwise it is empty."""

    @property
    def unknown(self) -> int:
        return len(self.grouping.values)


@dataclass(frozen=True)
class Comparison:
    """A group and the group that it is held against, each with a code for every axis."""

    axes: tuple[int, ...]
    """The places of its one or two attributes."""
    group: tuple[int, ...]
    reference: tuple[int, ...]
    main: bool
    known: bool
    small: bool
    one_sided: bool

    def titles(self, divisions: list[Division]) -> dict[str, str]:
        groupings = [divisions[axis].grouping for axis in self.axes]
        group, reference = (
            joined([it.labels[code] for it, code in zip(groupings, codes, strict=True)])
            for codes in (self.group, self.reference)
        )
        attribute = joined([it.name for it in groupings])
        return {"attribute": attribute, "group": group, "reference": reference}


def division_of(attribute: Attribute, spec: Spec) -> Division:
    grouping = attribute.grouping
    if (protected := spec.never_penalised.get(attribute.name)) is None:
        return Division(grouping, frozenset())
    if protected.values is not None or len(attribute.columns) > 1:
        return Division(grouping, frozenset(map(grouping.index, protected.values or ())))
    # A band that straddled the edge of the protected range would blur the two.
    edges, labels = [], []
    if protected.min is not None:
        edges, labels = [float(protected.min)], [f"under {protected.min:g}"]
    inside = len(labels)
    if protected.max is None:
        labels.append(f"{protected.min:g} and over")
    else:
        start = "up" if protected.min is None else f"{protected.min:g}"
        labels += [f"{start} to {protected.max:g}", f"over {protected.max:g}"]
        edges.append(nextafter(protected.max, inf))
    return Division(
        replace(grouping, values=tuple(labels), edges=tuple(edges)), frozenset([inside])
    )


def reference_of(division: Division, spec: Spec, weight: Floats) -> int:
    """The declared reference, or else the largest known group, for the most precise gaps."""
    grouping = division.grouping
    if (named := spec.reference.get(grouping.name)) is not None:
        place = grouping.index(named)
        if weight[place] and place not in division.protected:
            return place
    eligible = [place not in division.protected for place in range(division.unknown)]
    return int(np.argmax(np.where(eligible, weight[:-1], -1)))


def main_comparisons(
    axis: int, division: Division, spec: Spec, weight: Floats
) -> Iterator[Comparison]:
    """Every group of one attribute against its reference. ``weight`` is each group's."""
    reference = reference_of(division, spec, weight)
    for group in np.flatnonzero(weight).tolist() if weight[reference] else ():
        if group != reference and (not division.protected or group in division.protected):
            small = weight[group] < spec.limits.min_group_share * weight.sum()
            known, one_sided = group != division.unknown, bool(division.protected)
            yield Comparison((axis,), (group,), (reference,), True, known, small, one_sided)


def further_comparisons(
    divisions: list[Division], spec: Spec, codes: list[Codes], weights: Floats, references: Codes
) -> Iterator[Comparison]:
    """Other pairs within an attribute, and the intersections of two, among the people sampled.

    Of each pair the smaller is the group. One that is small or unknown, or whose attributes all
    have a declared reference, is held only against the reference.
    """
    places = range(len(divisions))
    for axes in (*combinations(places, 1), *combinations(places, 2)):
        shape = [divisions[axis].unknown + 1 for axis in axes]
        cells, members = np.unique(
            np.ravel_multi_index([codes[axis] for axis in axes], shape), return_inverse=True
        )
        shares = np.bincount(members, weights) / weights.sum()
        people = np.bincount(members, weights > 0)
        keys = [
            (tuple(map(int, np.unravel_index(cells[at], shape))), float(shares[at]))
            for at in np.argsort(-shares, kind="stable")
            if people[at] >= (FEWEST_IN_AN_INTERSECTION if len(axes) > 1 else 1)
        ]
        yield from _pairs(axes, dict(keys), divisions, spec, references)


def _pairs(
    axes: tuple[int, ...],
    shares: dict[tuple[int, ...], float],
    divisions: list[Division],
    spec: Spec,
    references: Codes,
) -> Iterator[Comparison]:
    """``shares`` has the largest group first."""
    here = [divisions[axis] for axis in axes]
    declared = [at for at, it in enumerate(here) if it.grouping.name in spec.reference]
    one_sided = [at for at, it in enumerate(here) if it.protected]
    known = [key for key in shares if all(k < it.unknown for k, it in zip(key, here, strict=True))]
    # Within a one-sided attribute only the protected are compared, which the main ones do.
    bases = [
        key
        for key in known
        if all(key[at] == references[axes[at]] for at in {*declared} - {*one_sided})
    ]
    rank = {key: (key not in bases, place) for place, key in enumerate(shares)}
    for group, share in shares.items():
        small, is_known = share < spec.limits.min_group_share, group in known
        against = [
            base
            for base in bases
            if rank[base] < rank[group] and all(base[at] == group[at] for at in one_sided)
        ]
        for base in against[: 1 if small or not is_known else None]:
            main = len(axes) == 1 and references[axes[0]] in (base[0], group[0])
            if not main:
                tiny = small or shares[base] < spec.limits.min_group_share
                yield Comparison(axes, group, base, False, is_known, tiny, False)
