"""The regulators' tables on their own."""

import re
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pytest

from butfor.cli import main

SPEC = """
sensitive = ["sex", "race"]
decision = "hired"
frequency = "n"
presets = ["nyc_ll144"]

[bias_audit]
date = 2026-03-02
distribution_date = 2025-01-15
data_source = "<b>All</b> of 2025"
"""
PEOPLE = "sex,race,hired,n\nf,a,1,555\nf,a,0,626\nm,a,1,664\nm,a,0,722\nm,b,1,3\nm,b,0,1\n,a,1,17\n"


def exit_code(command):
    line = f"butfor {command} spec.toml --data people.csv --out out"
    with patch("sys.argv", line.split()), pytest.raises(SystemExit) as stop:
        main()
    return stop.value.code


def test_certify_points_to_tables_which_writes_a_summary_with_no_verdict(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    Path("spec.toml").write_text(SPEC)
    Path("people.csv").write_text(PEOPLE)
    assert exit_code("certify") == 3
    assert "butfor tables" in " ".join(capsys.readouterr().out.split())
    certificate = Path("out/certificate.json").read_bytes()

    assert [exit_code("tables"), exit_code("tables")] == [0, 0]
    assert Path("out/certificate.json").read_bytes() == certificate
    page = Path("out/tables.html").read_text("utf-8")
    assert not re.search("PROVED|PASSED|FAILED|INCONCLUSIVE", page + capsys.readouterr().out)
    for shown in ("2026-03-02", "2025-01-15", "&lt;b&gt;All", "0.979", "its table: 17"):
        assert shown in page
    # The rule wants every category's count and rate, however few are in it.
    assert pd.read_csv("out/tables.nyc_selection_2.csv").iloc[1].tolist() == ["b", 4, 3, 0.75, 1]
