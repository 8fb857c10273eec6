"""New York City's bias audit: selection and scoring rates by category, and their intersection."""

from collections.abc import Iterator
from math import inf, nextafter

import numpy as np

from butfor.groups.breakdowns import groups_of
from butfor.groups.cells import count_cells
from butfor.groups.measures import Measures, measures_of
from butfor.groups.outcomes import Metric
from butfor.groups.presets.base import Column, Preset, PresetTable, highest, weighting_notes
from butfor.groups.scores import has_score, middle_scores
from butfor.perturb import Audit

# The rule lets an auditor leave out a category below this share, and no larger one.
LARGEST_LEFT_OUT = 0.02


def nyc_ll144(audit: Audit, measures: Measures) -> Preset:
    spec = audit.spec
    least = min(spec.limits.min_group_share, LARGEST_LEFT_OUT)
    notes = ["Each impact ratio is against the highest rate in its table. There is no pass mark."]
    tables: list[PresetTable] = []
    if measures.means is None:
        tables += _tables(measures, least, "selection", "selected")
    if has_score(audit):
        lower, upper = middle_scores(audit)
        side = "above" if audit.decider.rule.score_is_favorable else "below"
        measures = _beyond_median(audit, lower, upper)
        tables += _tables(measures, least, "scoring", f"{side}_median")
        notes.append(
            f"The scoring rate is the share who score strictly {side} the median of everyone, "
            f"which is {(lower + upper) / 2:.6g}."
            + (" Lower scores are the favourable ones." if side == "below" else "")
        )
    for breakdown in measures.groups.unstratified:
        unknown = measures.people[breakdown.rows[~measures.groups.known[breakdown.rows]]].sum()
        notes.append(f"People of unknown {breakdown.title}, who are not in its table: {unknown:,}.")
    if least:
        notes.append(
            f"A category under {100 * least:g}% of the people has no impact ratio, as the rule "
            "permits; its count and rate stay."
        )
    if len(spec.sensitive) != 2:
        notes.append("The rule asks for two attributes, sex and race/ethnicity; this spec differs.")
    notes += weighting_notes(spec)
    notes.append("A published audit must also give its date and the source of its data.")
    source = "NYC Local Law 144 of 2021; 6 RCNY 5-300 to 5-304"
    return Preset("nyc_ll144", "New York City bias audit", source, tuple(notes), tuple(tables))


def _beyond_median(audit: Audit, lower: float, upper: float) -> Measures:
    """Measures in which to be selected is to score on the favourable side of the median."""
    # No score lies between the two middle ones, so their mean need not be rounded to compare with.
    rising = audit.decider.rule.score_is_favorable
    edge = nextafter(lower, inf) if rising else upper
    groupings = [attribute.grouping for attribute in audit.attributes]
    cells = count_cells(audit, groupings, score_edges=(edge,))
    beyond = Metric("selection_rate", cells.score_bin == rising, np.ones_like(cells.favored))
    return measures_of(cells, groups_of(cells, groupings, audit.spec), (beyond,), audit.spec, {})


def _tables(measures: Measures, least: float, kind: str, counted: str) -> Iterator[PresetTable]:
    for number, breakdown in enumerate(measures.groups.unstratified, start=1):
        rows = breakdown.rows[measures.groups.known[breakdown.rows]]
        rate, kept = measures.value[rows, 0], measures.share[rows] >= least
        best = measures.value[highest(measures, rows[kept]), 0] if kept.any() else 0
        selected: dict[str, Column] = {counted: ("count", measures.part[rows, 0, 0])}
        yield PresetTable.of(
            f"nyc_{kind}_{number}",
            f"{kind.capitalize()} rates by {breakdown.title}",
            category=("text", [measures.groups.label(row) for row in rows]),
            applicants=("count", measures.people[rows]),
            **selected,
            rate=("share", rate),
            impact_ratio=("number", np.where(kept, rate, np.nan) / (best or np.nan)),
        )
