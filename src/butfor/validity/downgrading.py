"""The one rule by which a threat lowers a verdict."""

from collections.abc import Sequence

from butfor.record.base import Check
from butfor.record.threats import EvidenceKind, Threat
from butfor.stats import Verdict
from butfor.validity.inputs import HELD_STILL

# Any other check compares outcomes between groups.
EVIDENCE_OF: dict[str, EvidenceKind] = {
    "flip_rate": "flips",
    "score_gap": "score_gap",
    "regulation_b": "score_gap",
    "proxy_leakage": "proxies",
    "adjusted_gap": "disparity",
    "adjusted_ratio": "disparity",
    "recorded_adjusted_gap": "disparity",
    "recorded_adjusted_ratio": "disparity",
}

Finding = tuple[Verdict | None, str, str | None]
"""A verdict, its reason and its next step."""


def downgraded(finding: Finding, evidence: EvidenceKind, threats: Sequence[Threat]) -> Finding:
    """Let nothing pass on evidence that a threat undermines. A failure stands.

    >>> threat = Threat(code="c", cause="Why.", next_step="Do.", undermines=("flips",))
    >>> downgraded((Verdict.PROVED, "Nobody flips.", None), "flips", [threat])
    (Verdict.INCONCLUSIVE, 'Why.', 'Do.')
    """
    verdict, reason, next_step = finding
    # Flips are the property itself, so they are in question even where other evidence decides.
    if verdict is Verdict.FAILED or (verdict is None and evidence != "flips"):
        return finding
    if threat := next((it for it in threats if evidence in it.undermines), None):
        reasons = [threat.cause, reason] if verdict is Verdict.INCONCLUSIVE else [threat.cause]
        return Verdict.INCONCLUSIVE, " ".join(dict.fromkeys(reasons)), threat.next_step
    warnings = [it.cause for it in threats if not it.undermines and evidence in ("flips", "proof")]
    return verdict, " ".join([reason, *(it for it in warnings if it not in reason)]), next_step


def open_threats(threats: Sequence[Threat], checks: Sequence[Check]) -> tuple[Threat, ...]:
    """Leave out the threats about inputs that twins keep, where a check judges those inputs."""
    judged = {EVIDENCE_OF.get(check.name) for check in checks if check.verdict is not None}
    answered = () if judged.isdisjoint(("disparity", "proxies")) else HELD_STILL
    return tuple(threat for threat in threats if threat.code not in answered)


def downgraded_checks(checks: Sequence[Check], threats: Sequence[Threat]) -> tuple[Check, ...]:
    """Apply ``downgraded`` to each of a certificate's checks."""

    def lowered(check: Check) -> Check:
        finding = (check.verdict, check.reason, check.next_step)
        finding = downgraded(finding, EVIDENCE_OF.get(check.name, "groups"), threats)
        keys = ("verdict", "reason", "next_step")
        return check.model_copy(update=dict(zip(keys, finding, strict=True)))

    return tuple(map(lowered, checks))
