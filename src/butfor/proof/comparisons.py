"""Which pairs of sensitive values a property compares."""

from collections.abc import Iterator
from itertools import combinations, permutations, product
from math import inf, prod

import numpy as np

from butfor.audit import Audit
from butfor.population.grouping import value_label
from butfor.proof.scope import Scope
from butfor.proof.value_sets import Pairs, ValueSet
from butfor.spec import Protected

ANY = "any"

Spans = tuple[ValueSet, ...]


def comparisons(
    audit: Audit, scope: Scope, most_settings: int
) -> dict[tuple[str, str], list[Pairs]]:
    """All the pairs to ask about, under the labels of who is behind and who is ahead.

    With at most ``most_settings`` joint settings, each ordered two have an entry of their own.
    """
    found: dict[tuple[str, str], list[Pairs]] = {}
    spans = scope.sensitive
    if not audit.spec.never_penalised and prod(span.count() for span in spans) <= most_settings:
        for behind, ahead in permutations(product(*(span.singles() for span in spans)), 2):
            if _is_known(ahead) or _is_known(behind):
                labels = _label(audit, behind), _label(audit, ahead)
                pairs = Pairs(scope.shared, behind, ahead, person_is_ahead=not _is_known(ahead))
                found.setdefault(labels, []).append(pairs)
    elif not audit.spec.never_penalised:
        found[ANY, ANY] = _both_ways(scope.shared, spans)
    # A twin may keep its person's missing values while the other attributes change.
    for shared, varied in _keeping_gaps(scope.shared, spans):
        if audit.spec.never_penalised:
            more = _one_sided(audit, shared, varied)
        else:
            more = {(ANY, ANY): _both_ways(shared, varied)} if varied != spans else {}
        for labels, group in more.items():
            found.setdefault(labels, []).extend(group)
    return found


def _keeping_gaps(shared: Spans, spans: Spans) -> Iterator[tuple[Spans, Spans]]:
    """What is shared and what varies, for each choice of the attributes that stay missing."""
    patchy = [span for span in spans if span.gaps().count()]
    for count in range(min(len(patchy) + 1, len(spans))):
        for kept in combinations(patchy, count):
            varied = tuple(span for span in spans if span not in kept)
            yield (*shared, *(span.gaps() for span in kept)), varied


def _is_known(spans: Spans) -> bool:
    return not any(span.gaps().count() for span in spans)


def _both_ways(shared: Spans, spans: Spans) -> list[Pairs]:
    if _is_known(spans):
        return [Pairs(shared, spans, spans)]
    known = tuple(span.known() for span in spans)
    return [Pairs(shared, spans, known), Pairs(shared, known, spans, person_is_ahead=True)]


def _one_sided(audit: Audit, shared: Spans, varied: Spans) -> dict[tuple[str, str], list[Pairs]]:
    """The protected must not fall behind. Among people alike in that, nothing else may matter."""
    [(name, protected)] = audit.spec.never_penalised.items()
    rest, alike = tuple(it for it in varied if it.name != name), (f"same {name}", f"same {name}")
    if rest == varied:
        return {alike: _both_ways(shared, rest)}
    [span] = (span for span in varied if span.name == name)
    inside, outside = _sides(audit, span, protected)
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
        found[alike] = _both_ways((*shared, span.known()), rest)
    return found


def _sides(
    audit: Audit, span: ValueSet, protected: Protected
) -> tuple[list[ValueSet], list[ValueSet]]:
    """The span's protected parts, and the others. A missing value is not protected."""
    held = [
        value
        for value in span.listed
        if not span.is_missing(value) and protected.holds(_value(audit, span, value))
    ]
    inside = [span.only(listed=held)]
    outside = [span.only(listed=(value for value in span.listed if value not in held))]
    if (numbers := span.numbers) is not None:
        ends = [(value, value) for value in protected.values or () if not isinstance(value, str)]
        low, high = protected.min, protected.max
        whole_range = (-inf if low is None else low, inf if high is None else high)
        start = -inf
        for low, high in sorted(ends) if protected.values else [whole_range]:
            inside.append(span.only(numbers.between(low, high)))
            outside.append(span.only(numbers.between(start, np.nextafter(float(low), -inf))))
            start = np.nextafter(float(high), inf)
        outside.append(span.only(numbers.between(start, inf)))
    return [part for part in inside if part.count()], [part for part in outside if part.count()]


def _value(audit: Audit, span: ValueSet, stored: tuple[object, ...]) -> object:
    """The attribute's value, which for one-hot columns is the name of the level."""
    if len(stored := stored[: len(stored) - span.derived]) == 1:
        return stored[0]
    [attribute] = (each for each in audit.twin_attributes if each.name == span.name)
    return attribute.values[stored.index(1) if 1 in stored else len(stored)]


def _label(audit: Audit, setting: tuple[ValueSet, ...]) -> str:
    def label(span: ValueSet) -> str:
        [value] = span.each()
        return "unknown" if span.is_missing(value) else value_label(_value(audit, span, value))

    return ", ".join(f"{span.name} = {label(span)}" for span in setting)
