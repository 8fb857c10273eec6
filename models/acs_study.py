"""What the three Census studies share: options, the 80/20 split, and the audit that they print."""

import argparse
from pathlib import Path

import numpy as np
from folktables import BasicProblem
from rich.console import Console
from rich.progress import Progress
from sklearn.compose import make_column_transformer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

import butfor
from butfor.datasets import load_acs

RATES = ["base_rate", "selection_rate", "accuracy", "ppv", "fpr", "fnr"]
GAP_COLUMNS = [
    *("group", "reference", "metric", "difference", "difference_low", "difference_high"),
    *("ratio", "p_value"),
]

EMPLOYMENT = BasicProblem(
    features=[
        *("AGEP", "SCHL", "MAR", "RELP", "DIS", "ESP", "CIT", "MIG", "MIL", "ANC", "NATIVITY"),
        *("DEAR", "DEYE", "DREM", "SEX"),
    ],
    target="ESR",
    target_transform=lambda status: status == 1,
    postprocess=np.nan_to_num,
)

# The three classic criteria, and the rates that each compares between groups.
CRITERIA = {
    "Statistical parity": ["selection_rate"],
    "Error-rate balance": ["fpr", "fnr"],
    "Calibration of the decision (predictive parity)": ["ppv"],
}


def run(script, about, task, steps, state, year, smallest_race=0):
    """Train a pipeline of ``steps`` on the task, and audit it by the spec beside the script."""
    parser = argparse.ArgumentParser(description=about)
    parser.add_argument("data", nargs="?", type=Path, help="a PUMS file, in place of a state")
    parser.add_argument("--state", nargs="+", default=[state])
    parser.add_argument("--year", type=int, default=year)
    parser.add_argument("--root", default="data", help="folktables' cache")
    parser.add_argument("--download", action="store_true")
    parser.add_argument("--unweighted", action="store_true", help="as published audits count")
    parser.add_argument("--out", type=Path, help="a folder for the certificate and report")
    options = parser.parse_args()

    spec = butfor.Spec.from_toml(Path(script).with_name("spec.toml"))
    try:
        acs = load(task, spec, options)
    except butfor.errors.ButforError as error:
        parser.error(str(error).replace("download=True", "--download"))
    if not options.unweighted:
        spec = spec.replace(weight=acs.spec.weight, replicate_weights=acs.spec.replicate_weights)

    train, test = train_test_split(acs.data, test_size=0.2, random_state=0)
    if smallest_race:
        test = test.assign(RAC1P=pooled(test.RAC1P, smallest_race))
    model = make_pipeline(labels_to_codes(acs.features), *steps)
    model.fit(train[task.features], train[task.target])
    certificate = butfor.certify(model, test, spec)

    print(about)
    print(f"\nData: {acs.source}. The model was trained on {len(train):,} people.")
    counted = "are unweighted" if options.unweighted else "use the survey's weights"
    print(f"Every figure below is from the other {len(test):,}, and rates {counted}.")
    show(certificate)
    if options.out:
        certificate.save(options.out)


def load(task, spec, options):
    with Progress(console=Console(stderr=True), disable=not options.download) as display:
        bar = display.add_task("Loading")
        return load_acs(
            task,
            None if options.data else options.state,
            options.year,
            path=options.data,
            root=options.root,
            download=options.download,
            sensitive=spec.sensitive,
            replicate_weights=not options.unweighted,
            keep_missing=False,
            progress=lambda step, done, total: display.update(
                bar, description=step, completed=done, total=total
            ),
        )


def pooled(races, smallest):
    sizes = races.value_counts()
    small = sizes.index[sizes < smallest]
    return races.astype(str).mask(races.isin(small), f"Races of under {smallest} people")


def labels_to_codes(features):
    """The published models read the Census's codes as numbers, so these do too."""
    labelled = [name for name in ("SEX", "RAC1P") if name in features]
    orders = [features[name].cat.categories.tolist() for name in labelled]
    return make_column_transformer(
        (OrdinalEncoder(categories=orders), labelled), remainder="passthrough"
    )


def show(certificate):
    groups = certificate.groups
    section("Group sizes and rates", table(rates_by_group(groups.table)))
    for criterion, metrics in CRITERIA.items():
        gaps = groups.gaps[groups.gaps.metric.isin(metrics)]
        section(criterion, table(gaps[GAP_COLUMNS]))
    section("Calibration of the score", table(groups.calibration.drop(columns="stratum")))
    section("What those miss: proxies", certificate.proxies)
    section("What those miss: flips through the graph in spec.toml", certificate.flips)
    section("Verdict", certificate)


def rates_by_group(rates):
    rates = rates.set_index(["attribute", "group"])
    by_metric = {name: rates[rates.metric == name] for name in RATES}
    wide = by_metric["base_rate"][["total"]].rename(columns={"total": "people"})
    return wide.assign(**{name: by_metric[name]["value"] for name in RATES}).reset_index()


def section(title, body):
    print(f"\n== {title} ==\n{body}")


def table(frame):
    return frame.to_string(index=False, float_format="{:.3f}".format, na_rep="undefined")
