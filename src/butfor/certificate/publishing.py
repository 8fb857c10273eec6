"""Write the regulators' tables to a folder on their own, with no verdict."""

from pathlib import Path

from butfor import report
from butfor.certificate.exports import csv_table
from butfor.certificate.folder import write_listed
from butfor.groups import RegulatorTables

PAGE = "tables.html"


def save_tables(found: RegulatorTables, folder: Path) -> Path:
    """Write one page and a CSV file for each table, and return the page's path."""
    presets = found.record()
    files = {PAGE: report.tables_html(presets, (found.groups.rule, *found.groups.notes)).encode()}
    for table in (table for preset in presets for table in preset.tables if table.rows):
        names = [column.name.replace(" ", "_") for column in table.columns]
        rows = [dict(zip(names, row, strict=True)) for row in table.rows]
        files[f"tables.{table.name}.csv"] = csv_table(rows)
    write_listed(folder, files, "tables.sha256")
    return folder / PAGE
