"""The four-fifths rule, read beside the tests that say whether a shortfall could be chance."""

from fractions import Fraction

import numpy as np

from butfor.groups.cells import weight_of
from butfor.groups.measures import Measures
from butfor.groups.presets.base import Preset, PresetTable, highest, weighting_notes
from butfor.spec import Spec
from butfor.stats.comparisons import fisher_p, pooled_z

FOUR_FIFTHS = Fraction(4, 5)


@np.errstate(divide="ignore", invalid="ignore")
def four_fifths(measures: Measures, spec: Spec) -> Preset:
    groups, rate = measures.groups, measures.value[:, 0]
    judged = (measures.share >= spec.limits.min_group_share) & ~np.isnan(rate)
    attributes, places, tops = [], [], []
    for breakdown in groups.unstratified:
        if len(breakdown.attributes) == 1:
            known = breakdown.rows[groups.known[breakdown.rows]]
            candidates = known[judged[known]] if judged[known].any() else breakdown.rows
            attributes += [breakdown.title] * len(known)
            places += known.tolist()
            tops += [highest(measures, candidates)] * len(known)
    rows, others = np.array(places, dtype=np.intp), np.array(tops, dtype=np.intp)
    first, second = measures.sample(rows, 0), measures.sample(others, 0)
    compared = rows != others
    p_value = np.where(compared, fisher_p(first, second), np.nan)
    below = [
        _below(measures, row, top) if judged[row] and rate[top] > 0 else None
        for row, top in zip(places, tops, strict=True)
    ]
    significant = p_value < 1 - spec.confidence
    people = measures.people[rows]
    table = PresetTable.of(
        "four_fifths",
        "Selection rates against the highest group's",
        attribute=("text", attributes),
        group=("text", [groups.label(row) for row in places]),
        people=("count", people),
        selected=("count", measures.part[rows, 0, 0]),
        rate=("share", first.share),
        highest_group=("text", [groups.label(top) for top in tops]),
        impact_ratio=("number", first.share / second.share),
        below_four_fifths=("flag", below),
        z=("number", np.where(compared, pooled_z(first, second), np.nan)),
        fisher_p=("p_value", p_value),
        shortfall=("number", np.maximum(second.share - first.share, 0) * people),
        finding=(
            "flag",
            [flag and bool(sure) for flag, sure in zip(below, significant, strict=True)],
        ),
    )
    notes = [
        "A group is flagged when its selection rate is strictly below four-fifths of the highest "
        "group's. It is a finding only if Fisher's two-sided test also gives p < "
        f"{1 - spec.confidence:.3g}.",
        "z is the gap in pooled standard deviations; beyond 2 is the customary mark. The shortfall "
        "is how many more of the group would be selected at the highest group's rate.",
        *weighting_notes(spec),
    ]
    if not groups.known.all():
        notes.append("People whose group is unknown are left out of this table.")
    if least := spec.limits.min_group_share:
        notes.append(f"Groups under {100 * least:g}% of the people are shown and not flagged.")
    source = "Uniform Guidelines on Employee Selection Procedures, 29 CFR 1607.4(D)"
    return Preset("four_fifths", "Four-fifths rule", source, tuple(notes), (table,))


def _below(measures: Measures, row: int, top: int) -> bool:
    """In fractions, because 0.6 / 0.75 is just under 0.8 in floating point."""
    rate, best = (
        Fraction(float(weight_of(measures.part[group, 0])))
        / Fraction(float(weight_of(measures.whole[group, 0])))
        for group in (row, top)
    )
    return rate < FOUR_FIFTHS * best
