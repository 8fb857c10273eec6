"""A certificate: the document, the results that it was made from, and the files it is saved as."""

from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from butfor import report
from butfor.certificate.checks.flips import FlipEvidence
from butfor.certificate.exports import csv_table, junit_xml
from butfor.certificate.folder import ROWS, digests, write_files
from butfor.certificate.ownership import CERTIFICATE, REPORT, SIGNATURE, saved_files
from butfor.certificate.remedies import Remedies
from butfor.certificate.signing import read_private_key
from butfor.display import Shown
from butfor.flips import FlipResult
from butfor.flips.result import witness_table
from butfor.groups import GroupMetrics, RegulatorTables
from butfor.proof import Gap, Proof
from butfor.proxies import Proxies
from butfor.record.base import Check, rows_of
from butfor.record.document import Document
from butfor.record.threats import Threat, unsaid
from butfor.search import Search
from butfor.stats import Verdict

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Evidence:
    flipping: FlipEvidence
    gap: Gap | None
    proxies: Proxies | None
    groups: GroupMetrics
    presets: RegulatorTables


@dataclass(frozen=True, repr=False, eq=False)
class Certificate(Shown):
    """What ``certify`` found. A result is None where it was not needed or not to be had."""

    document: Document
    """What certificate.json holds."""
    evidence: Evidence
    remedies: Remedies | None = None
    """What would fix it, if that was asked for."""

    @property
    def verdict(self) -> Verdict:
        return self.document.verdict

    @property
    def checks(self) -> tuple[Check, ...]:
        return self.document.checks

    @property
    def threats(self) -> tuple[Threat, ...]:
        """Every reason why a pass would mean little. No check that one undermines has passed."""
        return self.document.threats

    @property
    def flips(self) -> FlipResult | None:
        return self.evidence.flipping.flips

    @property
    def proof(self) -> Proof | None:
        return self.evidence.flipping.proof

    @property
    def search(self) -> Search | None:
        return self.evidence.flipping.search

    @property
    def gap(self) -> Gap | None:
        return self.evidence.gap

    @property
    def proxies(self) -> Proxies | None:
        return self.evidence.proxies

    @property
    def groups(self) -> GroupMetrics:
        return self.evidence.groups

    @property
    def witnesses(self) -> pd.DataFrame:
        """The people who flip, each followed by their twin. These may be real people's rows."""
        if self.flips is not None and self.flips.examples:
            return self.flips.witnesses
        witness = self.evidence.flipping.witness
        return witness_table((), []) if witness is None else witness_table((witness,), [None])

    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table that has rows, by the name of its CSV file. None holds a person's row."""
        tables = {
            "checks": pd.DataFrame([check.model_dump(mode="json") for check in self.checks]),
            "groups": self.groups.table,
            "gaps": self.groups.gaps,
            "calibration": self.groups.calibration,
            **self.evidence.presets.tables,
        }
        if (flips := self.flips) is not None:
            tables |= {
                "flips_by_group": flips.by_group,
                "flips_by_attribute": flips.by_attribute,
                "flips_by_pair": flips.pairs,
                "flip_rules": flips.rules,
            }
        if self.remedies is not None:
            tables |= {"remedies": self.remedies.table, "thresholds": self.remedies.sweep}
        return {name: table for name, table in tables.items() if len(table)}

    def figures(self) -> dict[str, "Figure"]:
        """The report's charts, as matplotlib figures."""
        return report.figures(self.document)

    def save(
        self,
        folder: str | PathLike[str],
        *,
        sign: str | PathLike[str] | None = None,
        witnesses: bool = False,
    ) -> Path:
        """Write the certificate, its report and its tables, and return certificate.json's path.

        ``sign`` is a private key's file. ``witnesses`` adds witnesses.csv, the only file with
        people's rows. The files replace an earlier certificate's all at once. A file that butfor
        did not write is never replaced or removed.
        """
        key = None if sign is None else read_private_key(Path(sign))
        files = self.drawn()
        if witnesses and len(self.witnesses):
            files[ROWS] = csv_table(rows_of(self.witnesses))
        saved = self.document.model_copy(update={"files": digests(files), "signed": bool(key)})
        files[CERTIFICATE] = f"{saved.model_dump_json(indent=1)}\n".encode()
        if key is not None:
            files[SIGNATURE] = key.sign(files[CERTIFICATE])
        write_files(Path(folder), files, saved_files)
        return Path(folder, CERTIFICATE)

    def drawn(self) -> dict[str, bytes]:
        """The report and the tables, as they are saved."""
        files = {REPORT: report.html(self.document).encode(), "junit.xml": junit_xml(self.checks)}
        for name, table in self.tables().items():
            files[f"certificate.{name}.csv"] = csv_table(rows_of(table))
        return files

    def _parts(self) -> Iterator[str | pd.DataFrame]:
        yield f"{self.verdict}: {self.document.summary}"
        if self.document.next_step:
            yield f"Next: {self.document.next_step}"
        yield pd.DataFrame(
            [
                (check.title, "not judged" if check.verdict is None else check.verdict.name)
                for check in self.checks
            ],
            columns=["check", "verdict"],
        )
        yield from unsaid(self.threats, self.document.summary)
