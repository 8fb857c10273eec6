"""Checks for the presets that have a mark to meet. Only the four-fifths rule does."""

from dataclasses import replace

from butfor.certificate.checks.groups import IMPACT_RATIO, judge, judged_breakdowns
from butfor.display import percent
from butfor.groups import RegulatorTables
from butfor.groups.presets.four_fifths import FOUR_FIFTHS
from butfor.record.base import Check
from butfor.spec import Spec
from butfor.stats import Verdict


def preset_checks(presets: RegulatorTables, spec: Spec) -> list[Check]:
    """A finding fails. A pass needs ratios above four-fifths by more than chance explains."""
    if "four_fifths" not in spec.presets:
        return []
    measures = presets.groups.measures
    breakdowns = [
        replace(it, rows=it.rows[measures.groups.known[it.rows]])
        for it in judged_breakdowns(measures, spec)
        if len(it.attributes) == 1
    ]
    criterion = replace(IMPACT_RATIO, name="four_fifths", title="Four-fifths rule")
    check = judge(presets.groups, spec, criterion, float(FOUR_FIFTHS), breakdowns)

    table = presets.tables["four_fifths"]
    findings = table[table["finding"].eq(True)].sort_values("fisher_p", kind="stable")
    if len(findings):
        first = findings.iloc[0]
        more = f" Other groups with a finding: {len(findings) - 1}." if len(findings) > 1 else ""
        reason = (
            f"The selection rate for {first['attribute']} = {first['group']} is "
            f"{percent(first['rate'])}, which is {first['impact_ratio']:.3f} of the rate for "
            f"{first['highest_group']}: below four-fifths, and unlikely to be chance (Fisher's p = "
            f"{first['fisher_p']:.2g}). The shortfall is {first['shortfall']:,.0f} people.{more}"
        )
        next_step = "See the four-fifths table, and look at the proxies for a cause."
        changes = {"verdict": Verdict.FAILED, "reason": reason, "next_step": next_step}
        return [check.model_copy(update=changes)]
    if check.verdict is Verdict.INCONCLUSIVE:
        flagged = table["below_four_fifths"].eq(True).any()
        opening = "A group is flagged, but it is no finding." if flagged else "No group is flagged."
        return [check.model_copy(update={"reason": f"{opening} {check.reason}"})]
    return [check]
