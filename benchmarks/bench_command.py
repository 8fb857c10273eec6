"""Start-up, and each job through the command beside the same job in Python and its floor."""

import os
import subprocess
import sys
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path

import pandas as pd
import skops.io
from bench_fast_path import by_hand
from harness import DATA, compare, heading, seconds
from sklearn.ensemble import HistGradientBoostingClassifier

import butfor

SENSITIVE = ["SEX", "RAC1P"]
LOAD = "import sklearn, skops.io; skops.io.load('model.skops', trusted={})"
SLOW_MODEL = """
import hashlib

def slow(rows):
    for _ in range(len(rows)):
        hashlib.pbkdf2_hmac("sha256", b"", b"", 40)
    return rows["PINCP"] + 900 * rows["SEX"] < 9_000
"""


def run(*words, **environment):
    done = subprocess.run(
        [sys.executable, *words], capture_output=True, env=os.environ | environment
    )
    assert done.returncode in (0, 1, 3), done.stderr.decode()
    assert b"Traceback" not in done.stderr, done.stderr.decode()


def command(line, repeats=3, **environment):
    return seconds(partial(run, "-m", "butfor", *line.split(), **environment), repeats, budget=10)


def python(code):
    return seconds(partial(run, "-c", code), repeats=5, budget=10)


def write_spec(name, allowed):
    Path(name).write_text(f'sensitive = {SENSITIVE}\nallowed = {allowed}\nlabel = "PUBCOV"\n')


def start_up():
    heading("Start-up and small jobs, through the command")
    pandas = python("import pandas")
    compare("import butfor", python("import butfor"), "import pandas", pandas, 1)
    compare("butfor --help", command("--help"), "import pandas", pandas, 1)
    floor = python(LOAD.format(skops.io.get_untrusted_types(file="model.skops")))
    beside = "importing scikit-learn and loading the model"
    small = "--data 2000.csv --model model.skops"
    for spec, what in (("spec", "all else allowed"), ("proxies", "with a proxy test")):
        line = f"certify {spec}.toml {small} --out out"
        cold = command(line, 1, NUMBA_CACHE_DIR=f"{spec}-numba", MPLCONFIGDIR=f"{spec}-fonts")
        compare(f"certify, 2,000 rows, {what}, empty caches", cold, beside, floor, 1 / 3)
        compare(f"certify, 2,000 rows, {what}", command(line), beside, floor, 1 / 3)
    compare("prove", command(f"prove spec.toml {small}"), beside, floor)
    compare("verify, running the checks again", command(f"verify out {small}"), beside, floor)
    compare("verify, the file alone", command("verify out"), "import pandas", pandas)
    compare("report", command("report out"), "import pandas", pandas)
    compare("init", command("init --data 2000.csv --out new.toml", 1), "import pandas", pandas)


def by_size(model, real, inputs):
    heading("A whole certificate, report included, beside the loop that only finds who flips")
    spec = butfor.Spec.from_toml("spec.toml")
    for rows in (1_000, 100_000, 2_000_000):
        people = real.sample(rows, replace=True, random_state=0, ignore_index=True)
        people["PINCP"] += people.index / rows  # so that no two rows are alike
        people.to_parquet("people.parquet")
        loop = seconds(partial(by_hand, model, people[inputs], SENSITIVE))
        here = seconds(lambda people=people: butfor.certify(model, people, spec).save("out"), 2, 20)
        there = command("certify spec.toml --data people.parquet --model model.skops --out out", 2)
        compare(f"certify in Python, {rows:,} rows", here, "the loop", loop)
        compare(
            f"certify by command, {rows:,} rows",
            there,
            "the loop",
            loop,
            5 if rows > 10**6 else None,
        )


def both_cores(real):
    heading("A slow black box")
    Path("slow.py").write_text(SLOW_MODEL)
    real[:30_000].to_parquet("people.parquet")
    line = "certify spec.toml --data people.parquet --model slow.py:slow --out out"
    compare(
        "certify --workers 2", command(f"{line} --workers 2", 1), "one process", command(line, 1)
    )


def main():
    real = pd.read_parquet(DATA / "acs" / "ACSPublicCoverage.test.parquet")
    inputs = list(real.columns.drop("PUBCOV"))
    model = HistGradientBoostingClassifier(early_stopping=False)
    model.fit(real[inputs][-50_000:], real["PUBCOV"][-50_000:])
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        skops.io.dump(model, "model.skops")
        real[:2_000].to_csv("2000.csv", index=False)
        write_spec("spec.toml", [name for name in inputs if name not in SENSITIVE])
        write_spec("proxies.toml", ["AGEP", "PINCP", "DIS", "ESR"])
        start_up()
        by_size(model, real, inputs)
        both_cores(real)


if __name__ == "__main__":
    main()
