"""Regulators' tables."""

from collections.abc import Iterator, Sequence

from butfor.display import percent
from butfor.record import ColumnKind, PresetRecord, PresetTableRecord
from butfor.report.blocks import Block, Bullets, Caveat, Cell, Column, Facts, ReportTable, Row
from butfor.report.sections import cells

MOST_ROWS = 150
Value = bool | int | float | str | None


def tables(preset: PresetRecord, most: int = MOST_ROWS) -> Iterator[Block]:
    yield f"Source: {preset.source.rstrip('.')}. These tables are no claim of compliance."
    if preset.lacking:
        yield Caveat(preset.lacking)
    if preset.facts:
        yield Facts("About the audit", preset.facts)
    yield from (_table(table, most) for table in preset.tables if table.rows)
    if preset.notes:
        yield Bullets("Notes", cells.first(preset.notes))


def _table(table: PresetTableRecord, most: int) -> ReportTable:
    def flags(row: Sequence[Value]) -> int:
        return sum(value is True for value in row)

    # How a row was withheld goes under its label, since these tables are wide already.
    is_withheld = table.columns[-1].name == "withheld"
    rows, shown = [], table.columns[: len(table.columns) - is_withheld]
    for values in cells.chosen(table.rows, flags, most=most):
        label, *rest = map(_cell, values, (column.kind for column in table.columns))
        rows.append(Row(label.text, rest[: len(shown) - 1], str(values[-1] or "") * is_withheld))
    labels, *columns = (
        Column(each.name.replace("_", " ").capitalize(), is_text=each.kind == "text")
        for each in shown
    )
    cut = cells.left_out(len(rows), len(table.rows), "any with a yes first", f"{table.name}.csv")
    return ReportTable(
        name=table.name,
        title=table.title,
        caption=cut.strip(),
        heading=labels.heading,
        columns=columns,
        rows=rows,
    )


def _cell(value: Value, kind: ColumnKind) -> Cell:
    if value is None:
        return Cell("\N{EN DASH}")
    if kind == "text" or isinstance(value, str):
        return Cell(str(value))
    if kind == "flag":
        return Cell("yes" if value else "no", alarming=bool(value))
    shown = {
        "count": "{:,.0f}".format,
        "share": percent,
        "ratio": cells.ratio,
        "number": cells.number,
        "p_value": cells.p_value,
    }
    return Cell(shown[kind](value))
