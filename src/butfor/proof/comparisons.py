"""List the pairs of sensitive values that a claim compares.

A search only asks whether the one *ahead* can do better than the one *behind*. A two-sided claim
therefore asks about each pair both ways round. A one-sided claim (``never_penalised``) puts the
protected values behind. A twin is never given a missing value that its person does not have.
"""

from collections.abc import Iterator, Mapping
from itertools import combinations, permutations, product
from math import inf, prod

import numpy as np

from butfor.population import value_label
from butfor.proof.scope import Scope
from butfor.proof.value_sets import Pairs, ValueSet
from butfor.spec import Protected

ANY = "any"

ValueSets = tuple[ValueSet, ...]


def comparisons(
    scope: Scope, never_penalised: Mapping[str, Protected], most_settings: int
) -> dict[tuple[str, str], list[Pairs]]:
    """List the pairs to ask about, under the labels of who is behind and who is ahead.

    With at most ``most_settings`` joint settings, each ordered two have an entry of their own.
    """
    found: dict[tuple[str, str], list[Pairs]] = {}
    sets = scope.sensitive
    if not never_penalised and prod(values.count() for values in sets) <= most_settings:
        for behind, ahead in permutations(product(*(values.singles() for values in sets)), 2):
            if _is_known(ahead) or _is_known(behind):
                labels = _label(scope, behind), _label(scope, ahead)
                pairs = Pairs(scope.shared, behind, ahead, person_is_ahead=not _is_known(ahead))
                found.setdefault(labels, []).append(pairs)
    elif not never_penalised:
        found[ANY, ANY] = _both_ways(scope.shared, sets)
    # A twin may keep its person's missing values while the other attributes change.
    for shared, varied in _keeping_gaps(scope.shared, sets):
        if never_penalised:
            more = _one_sided(scope, never_penalised, shared, varied)
        else:
            more = {(ANY, ANY): _both_ways(shared, varied)} if varied != sets else {}
        for labels, group in more.items():
            found.setdefault(labels, []).extend(group)
    return found


def _keeping_gaps(shared: ValueSets, sets: ValueSets) -> Iterator[tuple[ValueSets, ValueSets]]:
    """Yield what is shared and what varies, for each choice of the attributes that stay missing."""
    patchy = [values for values in sets if values.gaps().count()]
    for count in range(min(len(patchy) + 1, len(sets))):
        for kept in combinations(patchy, count):
            varied = tuple(values for values in sets if values not in kept)
            yield (*shared, *(values.gaps() for values in kept)), varied


def _is_known(sets: ValueSets) -> bool:
    return not any(values.gaps().count() for values in sets)


def _both_ways(shared: ValueSets, sets: ValueSets) -> list[Pairs]:
    if _is_known(sets):
        return [Pairs(shared, sets, sets)]
    known = tuple(values.known() for values in sets)
    return [Pairs(shared, sets, known), Pairs(shared, known, sets, person_is_ahead=True)]


def _one_sided(
    scope: Scope, never_penalised: Mapping[str, Protected], shared: ValueSets, varied: ValueSets
) -> dict[tuple[str, str], list[Pairs]]:
    """The protected must not fall behind. Among people alike in that, nothing else may matter."""
    [(name, protected)] = never_penalised.items()
    rest, alike = tuple(it for it in varied if it.name != name), (f"same {name}", f"same {name}")
    if rest == varied:
        return {alike: _both_ways(shared, rest)}
    [values] = (values for values in varied if values.name == name)
    inside, outside = _sides(scope, values, protected)
    penalties = []
    for behind, ahead in product(
        ((one, *rest) for one in inside), ((one, *rest) for one in outside)
    ):
        if ahead[0].known().count():
            known = tuple(one.known() for one in ahead)
            penalties.append(Pairs(shared, behind, known, one_sided=True))
        if not _is_known(ahead):
            known = tuple(one.known() for one in behind)
            penalties.append(Pairs(shared, known, ahead, person_is_ahead=True, one_sided=True))
    found = {(f"{name} protected", f"{name} not protected"): penalties}
    if rest:
        found[alike] = _both_ways((*shared, values.known()), rest)
    return found


def _sides(
    scope: Scope, values: ValueSet, protected: Protected
) -> tuple[list[ValueSet], list[ValueSet]]:
    """Split a set into its protected parts and the rest. A missing value is not protected."""
    held = [
        value
        for value in values.listed
        if not values.is_missing(value) and protected.holds(_value(scope, values, value))
    ]
    inside = [values.only(listed=held)]
    outside = [values.only(listed=(value for value in values.listed if value not in held))]
    if (numbers := values.numbers) is not None:
        ends = [(value, value) for value in protected.values or () if not isinstance(value, str)]
        low, high = protected.min, protected.max
        whole_range = (-inf if low is None else low, inf if high is None else high)
        start = -inf
        for low, high in sorted(ends) if protected.values else [whole_range]:
            inside.append(values.only(numbers.between(low, high)))
            outside.append(values.only(numbers.between(start, np.nextafter(float(low), -inf))))
            start = np.nextafter(float(high), inf)
        outside.append(values.only(numbers.between(start, inf)))
    return [part for part in inside if part.count()], [part for part in outside if part.count()]


def _value(scope: Scope, values: ValueSet, stored: tuple[object, ...]) -> object:
    """Give the attribute's value, which for one-hot columns is the name of the level."""
    if len(stored := stored[: len(stored) - values.derived]) == 1:
        return stored[0]
    return scope.levels[values.name][stored.index(1) if 1 in stored else len(stored)]


def _label(scope: Scope, setting: tuple[ValueSet, ...]) -> str:
    def label(values: ValueSet) -> str:
        [value] = values.each()
        return "unknown" if values.is_missing(value) else value_label(_value(scope, values, value))

    return ", ".join(f"{values.name} = {label(values)}" for values in setting)
