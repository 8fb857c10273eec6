"""Load a state-sized PUMS file, beside folktables' own loader.

The files repeat 6,279 real person records, of 288 columns, up to the size of three states.
"""

import gzip
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import folktables
import numpy as np
from harness import DATA, compare, heading, seconds

from butfor.datasets import load_acs

STATES = {"DE": ("10", 9_000), "IL": ("17", 126_000), "CA": ("06", 379_000)}


def write_state(root, code, people):
    with gzip.open(DATA / "acs/acs2011_person_sample.csv.gz") as sample:
        header, *records = sample
    folder = Path(root, "2018", "1-Year")
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / f"psam_p{code}.csv").open("wb") as file:
        file.writelines([header, *islice(cycle(records), people)])


def race(root, state, name, **options):
    task, results = getattr(folktables, name), {}

    def ours():
        results["ours"] = load_acs(task, [state], root=root, **options).target

    def theirs():
        everything = folktables.ACSDataSource(2018, "1-Year", "person", root).get_data([state])
        results["theirs"] = task.df_to_numpy(everything)[1]

    job = f"{name}, {STATES[state][1]:,} people{', replicate weights' if options else ''}"
    compare(job, seconds(ours), "folktables", seconds(theirs), target=2)
    assert np.array_equal(results["ours"], results["theirs"])


if __name__ == "__main__":
    heading("Loading Census data")
    with TemporaryDirectory() as root:
        for state, (code, people) in STATES.items():
            write_state(root, code, people)
            race(root, state, "ACSIncome")
            if state != "CA":
                race(root, state, "ACSEmployment", replicate_weights=True)
