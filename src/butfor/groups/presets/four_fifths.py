"""The four-fifths rule, read beside the tests that say whether a shortfall could be chance."""

from fractions import Fraction

import numpy as np

from butfor.groups.measures import Measures
from butfor.groups.presets.base import (
    SMALL_SHARE,
    PresetResult,
    PresetTable,
    highest,
    unknown_notes,
    weighting_notes,
)
from butfor.spec import Spec
from butfor.stats import fisher_p, pooled_z, weight_of

FOUR_FIFTHS = Fraction(4, 5)


@np.errstate(divide="ignore", invalid="ignore")
def four_fifths(measures: Measures, spec: Spec) -> PresetResult:
    groups, rate = measures.groups, measures.value[:, 0]
    least = min(spec.limits.min_group_share, SMALL_SHARE)
    singles = [it for it in groups.unstratified if len(it.attributes) == 1]
    attributes, places, tops, tests = [], [], [], []
    for breakdown in singles:
        known = breakdown.rows[groups.known[breakdown.rows]]
        large = known[measures.share[known] >= least]
        attributes += [breakdown.title] * len(known)
        places += known.tolist()
        tops += [highest(measures, large if len(large) else known) for _ in known[:1]] * len(known)
        # The data picks the highest group, so any pair might have been the one tested.
        present = np.count_nonzero(measures.size[known, 0])
        tests += [present * (present - 1) // 2 * len(singles)] * len(known)
    rows, others = np.array(places, dtype=np.intp), np.array(tops, dtype=np.intp)
    first, second = measures.sample(rows, 0), measures.sample(others, 0)
    compared = rows != others
    p_value = np.where(compared, fisher_p(first, second), np.nan)
    adjusted = np.minimum(p_value * tests, 1)
    below = [
        _below(measures, row, top) if rate[row] >= 0 and rate[top] > 0 else None
        for row, top in zip(places, tops, strict=True)
    ]
    significant = adjusted < 1 - spec.confidence
    people = weight_of(measures.whole[rows, 0])
    table = PresetTable.of(
        "four_fifths",
        "Selection rates against the highest group's",
        attribute=("text", attributes),
        group=("text", [groups.label(row) for row in places]),
        people=("count", people),
        selected=("count", weight_of(measures.part[rows, 0])),
        rate=("share", first.share),
        highest_group=("text", [groups.label(top) for top in tops]),
        impact_ratio=("ratio", first.share / second.share),
        below_four_fifths=("flag", below),
        z=("number", np.where(compared, pooled_z(first, second), np.nan)),
        fisher_p=("p_value", p_value),
        adjusted_p=("p_value", adjusted),
        shortfall=("number", np.maximum(second.share - first.share, 0) * people),
        finding=(
            "flag",
            [flag and bool(sure) for flag, sure in zip(below, significant, strict=True)],
        ),
    )
    notes = [
        "A group is flagged when its selection rate is strictly below four-fifths of the highest "
        f"group's. It is a finding only if the adjusted p is also under {1 - spec.confidence:g}: "
        "that is Fisher's two-sided p, times the number of comparisons (Bonferroni).",
        "A smaller difference may still be adverse impact, where it is significant in both "
        "statistical and practical terms.",
        "z is the difference in pooled standard deviations. The shortfall is how many more people "
        "would be selected at the highest group's rate.",
        *weighting_notes(spec),
        *unknown_notes(measures, singles),
    ]
    if (measures.share[rows] < least).any():
        notes.append(f"A group under {100 * least:g}% of the people is not taken as the highest.")
    source = "Uniform Guidelines on Employee Selection Procedures, 29 CFR 1607.4(D)"
    return PresetResult("four_fifths", "Four-fifths rule", source, tuple(notes), (table,))


def _below(measures: Measures, row: int, top: int) -> bool:
    """Apply the rule in exact fractions, since 0.6 / 0.75 is just under 0.8 in floating point."""
    rate, best = (
        Fraction(float(weight_of(measures.part[group, 0])))
        / Fraction(float(weight_of(measures.whole[group, 0])))
        for group in (row, top)
    )
    return rate < FOUR_FIFTHS * best
