"""group_metrics, with every interval and test, beside aequitas and fairlearn with none.

The people are the ACS income rows, drawn with replacement, by race and sex. aequitas pins an old
pandas, so the first run gives it an environment of its own.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import DATA, ROOT, compare, heading, seconds

AEQUITAS = ROOT / ".venv-aequitas"
TARGET_ROWS = 1_000_000
PEER_ROWS = (1_000, 100_000, TARGET_ROWS)


def people(rows):
    rng = np.random.default_rng(0)
    acs = pd.read_parquet(
        DATA / "acs" / "ACSIncome.test.parquet", columns=["RAC1P", "SEX", "PINCP"]
    )
    acs = acs.sample(rows, replace=True, random_state=0, ignore_index=True).astype(int)
    score = 1 / (1 + np.exp(1.2 - 2 * acs["PINCP"] + rng.normal(size=rows)))
    return pd.DataFrame(
        {
            "race": "race " + acs["RAC1P"].astype(str),
            "sex": "sex " + acs["SEX"].astype(str),
            "truth": acs["PINCP"],
            "decision": (score >= 0.5).astype(int),
            "score": score,
            "weight": rng.integers(1, 200, rows),
        }
    )


def ours(data, **keys):
    import butfor

    spec = butfor.Spec(sensitive=["race", "sex"], label="truth", decision="decision", **keys)
    groups = butfor.group_metrics(None, data, spec)
    return groups.table, groups.gaps, groups.calibration


def fairlearn(data):
    from fairlearn import metrics

    frame = metrics.MetricFrame(
        metrics={
            "selection_rate": metrics.selection_rate,
            "tpr": metrics.true_positive_rate,
            "fpr": metrics.false_positive_rate,
            "fnr": metrics.false_negative_rate,
        },
        y_true=data["truth"],
        y_pred=data["decision"],
        sensitive_features=data[["race", "sex"]],
    )
    return frame.by_group, frame.difference(), frame.ratio()


def bare_counts(data):
    """The floor: one table of counts from the strings, with no checks, rates or intervals."""
    (race, _), (sex, sexes) = data["race"].factorize(), data["sex"].factorize()
    outcome = 2 * data["truth"].to_numpy() + data["decision"].to_numpy()
    return np.bincount(4 * (race * len(sexes) + sex) + outcome)


def time_aequitas(paths):
    """Runs in the peer's environment. Its intersection column is made before the clock starts."""
    from aequitas.group import Group

    for path in paths:
        data = pd.read_parquet(path).astype({"race": object, "sex": object})
        data = data.assign(both=data["race"] + data["sex"])
        data = data.rename(columns={"decision": "score", "truth": "label_value"})
        for columns in (["race", "sex", "both"], ["both"]):
            given = data[["score", "label_value", *columns]]
            print(seconds(partial(Group().get_crosstabs, given, attr_cols=columns), repeats=5))


def aequitas_seconds(frames):
    """For each frame: the time for the same three tables, and for the intersection alone."""
    python = AEQUITAS / "bin" / "python"
    uv = [sys.executable, "-m", "uv", "--quiet"]
    if not python.exists():
        subprocess.run([*uv, "venv", "--python", sys.executable, AEQUITAS], check=True)
    subprocess.run([*uv, "pip", "install", "--python", python, "aequitas", "pyarrow"], check=True)
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{len(frame)}.parquet") for frame in frames]
        for frame, path in zip(frames, paths, strict=True):
            frame[["race", "sex", "truth", "decision"]].to_parquet(path)
        printed = subprocess.check_output([python, __file__, *paths], text=True)
    return np.array(printed.split()[-2 * len(frames) :], dtype=float).reshape(-1, 2)


def main():
    frames = [people(rows) for rows in PEER_ROWS]
    theirs = aequitas_seconds(frames)
    heading("Group metrics, race and sex")
    for data, (all_tables, intersection) in zip(frames, theirs, strict=True):
        job, aimed = f"{len(data):,} rows", len(data) == TARGET_ROWS
        time = seconds(partial(ours, data), repeats=5)
        compare(job, time, "aequitas, the same tables", all_tables, 2 if aimed else None)
        compare(job, time, "aequitas, the intersection only", intersection)
        compare(job, time, "fairlearn", seconds(partial(fairlearn, data)), 100 if aimed else None)
        compare(job, time, "bare counts (the floor)", seconds(partial(bare_counts, data)))
    data = people(5_000_000)
    floor = seconds(partial(bare_counts, data))
    for extra, keys in {
        "": {},
        ", with calibration": {"score": "score"},
        ", weighted": {"weight": "weight"},
    }.items():
        time = seconds(partial(ours, data, **keys))
        compare(f"{len(data):,} rows{extra}", time, "bare counts (the floor)", floor)


if __name__ == "__main__":
    time_aequitas(sys.argv[1:]) if sys.argv[1:] else main()
