"""Inputs that reveal a sensitive attribute without being one."""

from collections.abc import Iterator

from butfor.display import percent
from butfor.record import Document, ProxiesRecord
from butfor.report.blocks import Block, Caveat, Cell, Column, ReportTable, Row, Scale
from butfor.report.sections import cells

MOST_INPUTS = 10


def leakage(document: Document) -> Iterator[Block]:
    if (proxies := document.proxies) is None or not proxies.other_inputs:
        return
    yield (
        "A proxy is an input that gives a sensitive attribute away. Leakage is how much the "
        "inputs reveal beyond what the allowed variables do: 0% is nothing, and 100% is all. "
        f"These were tested together, on {proxies.rows_used:,} of {proxies.rows:,} rows: "
        f"{', '.join(proxies.other_inputs)}."
    )
    for found in proxies.attributes:
        if found.too_varied:
            yield Caveat(
                f"Too few people share each value of {', '.join(found.too_varied)} to tell what "
                f"it reveals about {found.attribute}."
            )
    limit = next((it.limit for it in document.checks if it.name == "proxy_leakage"), None)
    rows = [
        Row(it.attribute, [cells.estimate(it.leakage), Cell(percent(it.explained_by_allowed))])
        for it in proxies.attributes
    ]
    scale = cells.scale_of(rows, 0, 0, limit)
    yield ReportTable(
        name="proxy_leakage",
        title="How much the inputs reveal",
        heading="Attribute",
        columns=[
            Column(
                "Leakage",
                f"dashed: the limit, {percent(limit)}" * bool(limit),
                scale=scale,
                mark=limit,
            ),
            Column("Revealed by the allowed variables alone"),
        ],
        rows=rows,
    )
    if any(found.inputs for found in proxies.attributes):
        yield _inputs(proxies)
    yield _groups(proxies, is_amount=document.groups.overall.mean is not None)


def _inputs(proxies: ProxiesRecord) -> ReportTable:
    rows = [
        Row(each.input, [Cell(percent(each.share), value=each.share)], under=found.attribute)
        for found in proxies.attributes
        for each in found.inputs[:MOST_INPUTS]
    ]
    total = sum(len(found.inputs) for found in proxies.attributes)
    return ReportTable(
        name="proxy_inputs",
        title="The inputs responsible",
        caption=cells.left_out(len(rows), total, "those that reveal most").strip(),
        heading="Input",
        columns=[Column("Share of the leakage", scale=Scale.covering([0, 1]), bars=True)],
        rows=rows,
    )


def _groups(proxies: ProxiesRecord, is_amount: bool) -> ReportTable:
    shown, unit = (cells.number, "") if is_amount else (cells.points, "in points")
    rows = []
    for found in proxies.attributes:
        for group in cells.chosen(
            found.groups, lambda it: it.leakage.low or 0, lambda it: it.people
        ):
            gaps = [Cell(shown(group.gap)), cells.estimate(group.adjusted_gap, shown)]
            rows.append(
                Row(
                    group.group,
                    [
                        cells.estimate(group.leakage),
                        *([Cell("reference")] * 2 if group.group == found.reference else gaps),
                    ],
                    note=f"{group.people:,} people",
                    under=found.attribute,
                )
            )
    total = sum(len(found.groups) for found in proxies.attributes)
    return ReportTable(
        name="proxy_groups",
        title="Who is given away, and the gap that the allowed variables leave unexplained",
        caption=f"A gap is in the {'mean amount' if is_amount else 'share favoured'}."
        + cells.left_out(len(rows), total, "the largest, and the most exposed"),
        heading="Group",
        columns=[
            cells.charted("Leakage", rows),
            Column("Gap", unit),
            Column("Gap between like people", unit),
        ],
        rows=rows,
    )
