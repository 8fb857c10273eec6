"""What would fix it: alternatives to a model, each measured and certified like any other."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from butfor.adapters import adapt
from butfor.audit import Audit
from butfor.counterfactuals import averaged_out
from butfor.display import Shown
from butfor.groups import measure_groups
from butfor.record import (
    FEWEST_PEOPLE,
    AlternativeRecord,
    Document,
    GroupsRecord,
    RemediesRecord,
    ThresholdRecord,
)
from butfor.spec import Limits

if TYPE_CHECKING:
    from butfor.certificate.certificate import Certificate

AS_IT_IS = "as it is"
# A judgement: averaging out more inputs leaves less leakage, and less of the model.
LEADING_PROXIES = 3
# The sample only places the thresholds, each of which is then measured on everyone.
SWEEP_SAMPLE = 20_000
SWEEP_QUANTILES = np.linspace(0.05, 0.95, 10)
# This is the four-fifths rule, which stands in where no limit is declared.
CUSTOMARY_IMPACT_RATIO = 0.8
NOTES = (
    "Each alternative was chosen and measured on the same data; confirm it on other data.",
    "Averaging out a sensitive input removes direct flips. It leaves proxies and gaps in rates.",
)


@dataclass(frozen=True, repr=False, eq=False)
class Remedies(Shown):
    models: dict[str, Any]
    """These are the alternatives as models with ``predict``, by their names in ``table``."""
    certificates: dict[str, "Certificate"]
    thresholds: tuple[ThresholdRecord, ...]

    @property
    def table(self) -> pd.DataFrame:
        """Tabulate each alternative, with what it fixes, what it does not, and what it costs."""
        table = pd.DataFrame([each.model_dump(mode="json") for each in self.record().alternatives])
        numbers = dict.fromkeys(table.columns[3:], float)
        return table.assign(unmet=table["unmet"].map(", ".join)).astype(numbers)

    @property
    def sweep(self) -> pd.DataFrame:
        """Tabulate the impact ratio and the accuracy at other thresholds."""
        rows = [each.model_dump() for each in self.thresholds]
        return pd.DataFrame(rows, columns=list(ThresholdRecord.model_fields))

    def record(self) -> RemediesRecord:
        accuracy = _overall(self.certificates[AS_IT_IS].whole.groups, "accuracy")
        alternatives = tuple(
            _alternative(name, certificate.whole, accuracy)
            for name, certificate in self.certificates.items()
        )
        return RemediesRecord(alternatives=alternatives, sweep=self.thresholds, notes=NOTES)

    def _parts(self) -> Iterator[str | pd.DataFrame]:
        yield self.table
        yield from NOTES


def find_remedies(
    audit: Audit, original: "Certificate", certify: Callable[[Audit], "Certificate"]
) -> Remedies:
    audits = {}
    sensitive = [name for name in audit.model.inputs if name in audit.spec.sensitive_columns]
    proxies = _leading_proxies(original.whole)
    for columns in (
        sensitive if audit.read_model().reads_sensitive else [],
        sensitive + proxies if proxies else [],
    ):
        # With every input averaged out, nothing is left to decide on.
        if 0 < len(columns) < len(audit.model.inputs):
            model = averaged_out(
                audit.model, columns, audit.table, audit.population.weights, audit.seed
            )
            audits[f"{', '.join(columns)} averaged out"] = _with_model(audit, model)
    thresholds = _sweep(audit)
    if (best := _best_threshold(thresholds, audit)) is not None:
        audits[f"threshold {best:g}"] = _at_threshold(audit, best)
    return Remedies(
        {AS_IT_IS: audit.model.raw} | {name: each.model.raw for name, each in audits.items()},
        {AS_IT_IS: original} | {name: certify(each) for name, each in audits.items()},
        thresholds,
    )


def _with_model(audit: Audit, model: Any) -> Audit:
    spec = audit.spec.replace(inputs=None, xgboost_missing=None)
    population = replace(audit.population, spec=spec)
    return replace(audit, population=population, decider=adapt(model, population))


def _at_threshold(audit: Audit, threshold: float) -> Audit:
    population = replace(audit.population, spec=audit.spec.replace(threshold=threshold))
    return replace(audit, population=population, decider=audit.model.at_threshold(threshold))


def _leading_proxies(document: Document) -> list[str]:
    found = () if document.proxies is None else document.proxies.attributes
    leaked = sorted(
        (-each.share * (attribute.leakage.value or 0), each.input)
        for attribute in found
        for each in attribute.inputs
    )
    return list(dict.fromkeys(name for _, name in leaked))[:LEADING_PROXIES]


def _sweep(audit: Audit) -> tuple[ThresholdRecord, ...]:
    scores = audit.model(audit.table.sample(SWEEP_SAMPLE, audit.seed)).score
    if scores is None or not audit.model.rule.selects:
        return ()
    points = []
    # Rounded, so that the threshold that is printed is the one that was measured.
    for threshold in sorted(
        {float(f"{each:.4g}") for each in np.quantile(scores, SWEEP_QUANTILES)}
    ):
        groups = measure_groups(_at_threshold(audit, threshold)).record()
        if not groups.constant:
            points.append(
                ThresholdRecord(
                    threshold=threshold,
                    selection_rate=_overall(groups, "selection_rate"),
                    accuracy=_overall(groups, "accuracy"),
                    impact_ratio=_impact_ratio(groups, audit.spec.limits.min_group_share),
                )
            )
    return tuple(points)


def _best_threshold(points: tuple[ThresholdRecord, ...], audit: Audit) -> float | None:
    """Pick the most accurate threshold that reaches the impact ratio, or else the closest."""
    goal = audit.spec.limits.impact_ratio or CUSTOMARY_IMPACT_RATIO
    best = max(
        points, key=lambda it: (min(it.impact_ratio or 0, goal), it.accuracy or 0), default=None
    )
    return None if best is None else best.threshold


def _alternative(
    name: str, document: Document, original_accuracy: float | None
) -> AlternativeRecord:
    accuracy = _overall(document.groups, "accuracy")
    found = () if document.proxies is None else document.proxies.attributes
    least_share = document.spec.get("limits", {}).get("min_group_share", Limits().min_group_share)
    return AlternativeRecord(
        name=name,
        verdict=document.verdict,
        unmet=tuple(
            it.name for it in document.checks if it.verdict is not None and not it.verdict.ok
        ),
        accuracy=accuracy,
        accuracy_cost=None
        if accuracy is None or original_accuracy is None
        else original_accuracy - accuracy,
        flip_rate=None if document.flips is None else document.flips.rate.value,
        impact_ratio=_impact_ratio(document.groups, least_share),
        proxy_leakage=max(
            (it.leakage.value for it in found if it.leakage.value is not None), default=None
        ),
    )


def _overall(groups: GroupsRecord, metric: str) -> float | None:
    rate = groups.overall.rates.get(metric)
    return None if rate is None else rate.value


def _impact_ratio(groups: GroupsRecord, least_share: float) -> float | None:
    ratios = []
    for breakdown in groups.breakdowns:
        # A ratio would give away the rate of a group that is otherwise withheld.
        shown = (group for group in breakdown.groups if group.people >= FEWEST_PEOPLE)
        judged = [group for group in shown if (group.share or 0) >= least_share]
        rates = [group.rates.get("selection_rate") for group in judged]
        values = [rate.value for rate in rates if rate is not None and rate.value is not None]
        if len(breakdown.attributes) == 1 and any(values):
            ratios.append(min(values) / max(values))
    return min(ratios, default=None)
