"""Conditional demographic disparity: a group's share of the rejected and of the accepted."""

from collections import defaultdict

import numpy as np

from butfor.errors import SpecError
from butfor.groups.breakdowns import Breakdown
from butfor.groups.measures import Measures
from butfor.groups.presets.base import PresetResult, PresetTable, weighting_notes
from butfor.spec import Spec
from butfor.stats import weight_of


def conditional_disparity(measures: Measures, spec: Spec) -> PresetResult:
    if not spec.strata:
        raise SpecError(
            "The preset conditional_disparity needs `strata`: the allowed columns, such as a "
            "department, within which groups are compared."
        )
    groups = measures.groups
    everyone = weight_of(measures.whole[:, 0])
    accepted = weight_of(measures.part[:, 0])
    of_accepted, of_rejected = (groups.shares(it) for it in (accepted, everyone - accepted))
    disparity = of_rejected - of_accepted

    strata = [it for it in groups.breakdowns if it.attributes and it.stratum is not None]
    weighted: dict[tuple[tuple[str, ...], ...], float] = defaultdict(float)
    covered: dict[tuple[str, ...], float] = defaultdict(float)
    undefined = set()
    for stratum in strata:
        if np.isnan(disparity[stratum.rows[0]]):
            undefined.add(stratum.stratum)
            continue
        size = everyone[stratum.rows].sum()
        covered[stratum.attributes] += size
        for row in stratum.rows:
            weighted[stratum.attributes, groups.values[row]] += size * disparity[row]

    overall, rows = _listed(groups.singly_and_jointly)
    conditional = [
        weighted[it.attributes, groups.values[row]] / (covered[it.attributes] or np.nan)
        for it, row in zip(overall, rows, strict=True)
    ]
    summary = PresetTable.of(
        "conditional_disparity",
        f"Disparity overall, and given {', '.join(spec.strata)}",
        attribute=("text", [it.title for it in overall]),
        group=("text", [groups.label(row) for row in rows]),
        people=("count", everyone[rows]),
        disparity=("share", disparity[rows]),
        conditional_disparity=("share", conditional),
    )
    within, rows = _listed(strata)
    detail = PresetTable.of(
        "conditional_disparity_strata",
        "Disparity in each stratum",
        stratum=("text", [it.stratum for it in within]),
        attribute=("text", [it.title for it in within]),
        group=("text", [groups.label(row) for row in rows]),
        people=("count", everyone[rows]),
        share_of_rejected=("share", of_rejected[rows]),
        share_of_accepted=("share", of_accepted[rows]),
        disparity=("share", disparity[rows]),
    )
    notes = [
        "Disparity is a group's share of the rejected minus its share of the accepted, so above 0 "
        "is to its disadvantage. The conditional figure averages the strata by their size. This "
        "is a proposal, not law, and has no pass mark.",
        *weighting_notes(spec),
    ]
    if undefined:
        left_out = 1 - covered[strata[0].attributes] / everyone[0]
        notes.append(
            f"Strata with nobody rejected, or nobody accepted, are undefined and left out of the "
            f"average: {len(undefined):,} of them, with {left_out:.1%} of the people."
        )
    return PresetResult(
        "conditional_disparity",
        "Conditional demographic disparity",
        'Wachter, Mittelstadt and Russell, "Why fairness cannot be automated"',
        tuple(notes),
        (summary, detail),
    )


def _listed(breakdowns: list[Breakdown]) -> tuple[list[Breakdown], list[int]]:
    """List every group of these breakdowns, beside the breakdown that it is in."""
    return (
        [it for it in breakdowns for _ in it.rows],
        [row for it in breakdowns for row in it.rows.tolist()],
    )
