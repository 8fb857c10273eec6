import pandas as pd
import pytest

from models.compas import study


def test_the_study_reproduces_propublicas_table(shared_data, figures, tmp_path, monkeypatch):
    data = shared_data / "classic" / "compas.csv.gz"
    monkeypatch.setattr("sys.argv", ["study.py", str(data), "--out", str(tmp_path)])
    study.main()
    errors = pd.read_csv(tmp_path / "errors.csv", index_col=0)
    for race, published in figures["confusion_tables"]["compas"]["groups"].items():
        flagged, missed, precision, reoffend = errors.loc[race]
        expected = [published[name] for name in ("fpr", "fnr", "ppv", "base_rate")]
        assert [flagged, missed, precision, reoffend] == pytest.approx(expected)
        assert study.wrongly_flagged(reoffend, precision, missed) == pytest.approx(flagged)
    calibration = pd.read_csv(tmp_path / "calibration.csv", index_col=0)
    by_hand = pd.read_csv(data).pivot_table("two_year_recid", "decile_score", "race")
    assert calibration[study.RACES].to_numpy() == pytest.approx(by_hand[study.RACES].to_numpy())
