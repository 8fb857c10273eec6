"""Alternatives to the model, with what each fixes and what it costs."""

from collections.abc import Iterator

from butfor.display import percent
from butfor.record import Document, RemediesRecord
from butfor.report.blocks import Block, Cell, Column, Curves, Panel, Point, ReportTable, Row, Scale
from butfor.report.sections import cells


def alternatives(document: Document) -> Iterator[Block]:
    if (remedies := document.remedies) is None:
        return
    yield " ".join(["These were put through the same checks as the model.", *remedies.notes])
    titles = {check.name: check.title for check in document.checks}
    rows = [
        Row(
            each.name,
            [
                each.verdict,
                Cell(percent(each.flip_rate)),
                Cell(cells.ratio(each.impact_ratio)),
                Cell("none to test" if each.proxy_leakage is None else percent(each.proxy_leakage)),
                Cell(
                    "not known" if each.accuracy is None else percent(each.accuracy),
                    f"{cells.points(-each.accuracy_cost)} points" if each.accuracy_cost else "",
                ),
            ],
            note="Not met: " * bool(each.unmet)
            + "; ".join(titles.get(name, name.replace("_", " ")) for name in each.unmet),
        )
        for each in remedies.alternatives
    ]
    yield ReportTable(
        name="remedies",
        title="The alternatives",
        caption="The impact ratio is the lowest share favoured over the highest: 1 is equal.",
        heading="Model",
        columns=[
            Column("Verdict", is_text=True),
            *map(Column, ("Flip", "Impact ratio", "Proxy leakage", "Accuracy")),
        ],
        rows=rows,
    )
    if remedies.sweep:
        yield _sweep(remedies)


def _sweep(remedies: RemediesRecord) -> Curves:
    measures = {
        "Impact ratio": [each.impact_ratio for each in remedies.sweep],
        "Share favoured": [each.selection_rate for each in remedies.sweep],
        "Accuracy": [each.accuracy for each in remedies.sweep],
    }
    thresholds = [each.threshold for each in remedies.sweep]
    panels = (
        Panel(
            title, [Point(x, y) for x, y in zip(thresholds, values, strict=True) if y is not None]
        )
        for title, values in measures.items()
    )
    return Curves(
        name="thresholds",
        title="The same model at other thresholds",
        caption="A threshold that favours nearly everyone also makes the groups look equal.",
        x_label="Threshold",
        y_label="",
        x_scale=Scale.covering(thresholds, is_share=False),
        y_scale=Scale.covering([0, 1]),
        panels=[panel for panel in panels if panel.points],
    )
