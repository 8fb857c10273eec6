"""Judge the worst gap against the limit on how far a score may move."""

from dataclasses import replace

from butfor.errors import listed
from butfor.proof import Gap
from butfor.record import Check, Finding, Statistic
from butfor.spec import Spec
from butfor.stats import Verdict


def score_gap_check(gap: Gap | None, spec: Spec) -> Check:
    """Judge the worst gap, if it was sought. Its upper bound proves, and its witness fails."""
    limit = spec.limits.score_gap
    finding = _judge(gap, limit)
    if gap is not None:
        finding = replace(finding, figure=Statistic(gap.low, gap.low, gap.high))
    return finding.check("score_gap", "The most that anyone's score can move", limit)


def _judge(gap: Gap | None, limit: float | None) -> Finding:
    if gap is None:
        if limit is None:
            return Finding(None, "No limit is declared.")
        reason = "The gap is found from the model, and there is none to search."
        return Finding(Verdict.INCONCLUSIVE, reason, "Give the model, or remove limits.score_gap.")
    if limit is None:
        return Finding(None, f"{gap.reason} No limit is declared.")
    reason = f"{gap.reason} The limit is {limit:g}."
    verdict = Verdict.at_most(limit, gap.low, gap.high)
    if gap.indirect:
        return Finding(
            Verdict.INCONCLUSIVE,
            f"{reason} But that holds {listed(gap.indirect)} still, and in the graph a sensitive "
            "attribute changes them, so a twin's score may move by more or by less.",
            "Take those inputs out of the model, or list them as allowed.",
        )
    if verdict is Verdict.FAILED:
        return Finding(verdict, reason, "Run butfor.worst_gap to see whose score moves the most.")
    if verdict is Verdict.PASSED:
        return Finding(Verdict.PROVED, reason)
    within_rounding = "The limit is within the model's rounding of the gap. Move it a little."
    return Finding(verdict, reason, gap.next_step or within_rounding)
