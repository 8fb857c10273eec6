"""Peak memory and the size of what is saved, with very many columns or levels on 5,000 rows."""

import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import butfor

ROWS = 5_000
MOST_GB, MOST_MB = 1, 10
# Further columns of numbers, the levels of `place`, the sensitive columns, and those left unread.
JOBS = {
    "500 columns": (500, 2, ["sex"], []),
    "500 columns, sex not read": (500, 2, ["sex"], ["sex"]),
    "an input with 1,000 levels": (0, 1_000, ["sex"], ["sex"]),
    "an attribute with 1,000 levels": (0, 1_000, ["place"], []),
    "the same, not read": (0, 1_000, ["place"], ["place"]),
    "the same, read and crossed with sex": (0, 1_000, ["place", "sex"], []),
    "an attribute with 500 levels of ten people": (0, 500, ["place"], []),
}


def measured(columns, levels, sensitive, unread):
    """The CPU seconds of one certificate, this process's peak in GB, and the folder's MB."""
    random = np.random.default_rng(0)
    people = pd.DataFrame(random.normal(size=(ROWS, columns + 2))).add_prefix("x")
    people["sex"] = random.integers(0, 2, ROWS)
    people["place"] = [f"place {number}" for number in random.permutation(ROWS) % levels]
    repaid = people["x0"] + random.normal(size=ROWS) > 0
    inputs = people.drop(columns=unread)
    encoded = (OneHotEncoder(handle_unknown="ignore"), [] if "place" in unread else ["place"])
    encoder = make_column_transformer(encoded, remainder="passthrough")
    model = make_pipeline(encoder, LogisticRegression()).fit(inputs, repaid)
    spec = butfor.Spec(sensitive=sensitive, allowed=["x0"], label="repaid")

    start = time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        butfor.certify(model, people.assign(repaid=repaid), spec).save(folder)
        size = sum(file.stat().st_size for file in Path(folder).iterdir())
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak *= 1 if sys.platform == "darwin" else 1024
    return time.process_time() - start, peak / 1e9, size / 1e6


def main():
    print(f"\n### A saved certificate on {ROWS:,} rows\n")
    print(f"| job | CPU time | peak memory | all files | under {MOST_GB} GB and {MOST_MB} MB |")
    print("| --- | --- | --- | --- | --- |", flush=True)
    for job, arguments in JOBS.items():
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            seconds, peak, size = pool.submit(measured, *arguments).result()
        outcome = "met" if peak < MOST_GB and size < MOST_MB else "MISSED"
        print(
            f"| {job} | {seconds:.2g} s | {peak:.2f} GB | {size:.2g} MB | {outcome} |", flush=True
        )


if __name__ == "__main__":
    main()
