"""ProPublica's COMPAS table, and why calibration and equal error rates cannot both hold there.

    python models/compas/study.py compas-scores-two-years.csv --out out/compas

The data is ProPublica's: race, decile_score and two_year_recid for 7,214 defendants.
"""

import argparse
from pathlib import Path

import pandas as pd

import butfor

RACES = ["Caucasian", "African-American"]
SPEC = butfor.Spec.from_toml(Path(__file__).with_name("spec.toml"))


def error_table(groups):
    """ProPublica's positive class is "reoffends"; butfor's is the favourable one, its opposite."""

    def row(metric):
        return {race: groups.rate(metric, {"race": race}).value for race in RACES}

    table = pd.DataFrame(
        {
            "rated higher risk, did not reoffend": row("fnr"),
            "rated lower risk, did reoffend": row("fpr"),
            "reoffended, of those rated higher risk": row("npv"),
            "reoffended": row("base_rate"),
        }
    )
    return table.assign(reoffended=1 - table["reoffended"])


def calibration_table(groups):
    """The share who reoffended at each score, and the p-value of the gap between the two groups."""
    bins = groups.calibration.astype({"bin": int})
    table = 1 - bins.pivot(index="bin", columns="group", values="value")[RACES]
    gaps = groups.gaps.query("metric == 'calibration'").astype({"bin": int})
    table["p_value"] = gaps[gaps["group"] == RACES[1]].set_index("bin")["p_value"]
    return table.rename_axis(index="decile", columns=None)


def wrongly_flagged(reoffend, precision, missed):
    """Bayes's rule fixes the fourth rate once the other three are known (Chouldechova, 2017)."""
    return reoffend / (1 - reoffend) * (1 - precision) / precision * (1 - missed)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, help="a folder for the two tables, as CSV")
    arguments = parser.parse_args()

    groups = butfor.group_metrics(None, arguments.data, SPEC)
    errors, calibration = error_table(groups), calibration_table(groups)
    print("The errors fall unequally:\n")
    print(errors.T.to_string(float_format="{:.1%}".format))
    print("\nYet a score means much the same in both groups (share who reoffended):\n")
    print(calibration.to_string(float_format="{:.2f}".format))

    flagged, missed, precision, reoffend = errors.loc[RACES[0]]
    other_reoffend = errors.loc[RACES[1], "reoffended"]
    print(
        f"\nNo thresholds remove both gaps, because {other_reoffend:.1%} of one group were "
        f"rearrested and {reoffend:.1%} of the other.\nIf a higher-risk rating were right as often "
        f"for {RACES[1]} as for {RACES[0]} defendants ({precision:.1%}),\nand missed as many "
        f"({missed:.1%}), it would still wrongly flag "
        f"{wrongly_flagged(other_reoffend, precision, missed):.1%} of them, against {flagged:.1%}."
        "\nThe label records rearrest, not crime, so it may carry a bias of its own."
    )
    if arguments.out:
        arguments.out.mkdir(parents=True, exist_ok=True)
        errors.to_csv(arguments.out / "errors.csv")
        calibration.to_csv(arguments.out / "calibration.csv")


if __name__ == "__main__":
    main()
