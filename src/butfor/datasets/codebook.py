"""What the columns of a PUMS person file mean, from the Census Bureau's data dictionaries."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from butfor.errors import DataError, listed

WEIGHT = "PWGTP"
REPLICATE_WEIGHTS = tuple(f"{WEIGHT}{number}" for number in range(1, 81))

# Every other column holds codes.
QUANTITIES = {
    *("AGEP", "CITWP", "INTP", "JWMNP", "JWRIP", "MARHYP", "OIP", "PAP", "PERNP", "PINCP"),
    *("POVPIP", "RETP", "SEMP", "SPORDER", "SSIP", "SSP", "WAGP", "WKHP", "WKWN", "YOEP"),
    *(WEIGHT, *REPLICATE_WEIGHTS),
}
ORDERED = {"ENG", "SCHG", "SCHL", "WKW"}
TEXT = {"NAICSP", "RT", "SERIALNO", "SOCP"}

# Codes count from 1.
LABELS = {
    "SEX": ("Male", "Female"),
    "RAC1P": (
        "White",
        "Black",
        "American Indian",
        "Alaska Native",
        "American Indian or Alaska Native, other",
        "Asian",
        "Native Hawaiian or Pacific Islander",
        "Some other race",
        "Two or more races",
    ),
}


@dataclass(frozen=True)
class Equivalent:
    """This column holds the same facts as a wanted one, in the years that lack that one."""

    column: str
    codes: dict[int, int] | None = None
    """This maps its codes to the wanted column's, where they differ."""


EQUIVALENTS = {
    # Since 2019, same-sex couples have codes of their own, and boarders (11) have none.
    "RELP": Equivalent(
        "RELSHIPP",
        {20: 0, 21: 1, 22: 13, 23: 1, 24: 13, 34: 12}
        | {code: code - 23 for code in range(25, 34)}
        | {code: code - 21 for code in range(35, 39)},
    ),
    # Subway, train and streetcar changed places in 2019.
    "JWTR": Equivalent("JWTRNS", {code: code for code in range(1, 13)} | {3: 4, 4: 5, 5: 3}),
    "ST": Equivalent("STATE"),
    "STATE": Equivalent("ST"),
}


def check_codes(column: pd.Series, codes: Iterable[int]) -> None:
    unknown = column[column.notna() & ~column.isin(list(codes))]
    if len(unknown):
        raise DataError(
            f"{column.name} holds {listed(unknown.unique().tolist())}, which the Census Bureau "
            "does not use for it. Give a PUMS file as published, not one that was recoded."
        )


def is_whole(column: pd.Series) -> bool:
    values = column.to_numpy()
    return values.dtype.kind in "iu" or (
        values.dtype.kind == "f" and not (np.floor(values) < values).any()
    )


def as_category(column: pd.Series) -> pd.Series:
    """Turn a column of codes into a category, with labels for sex and race."""
    name = str(column.name)
    if name in LABELS:
        check_codes(column, range(1, len(LABELS[name]) + 1))
        positions = column.fillna(0).astype("int8") - 1
        return pd.Series(
            pd.Categorical.from_codes(positions, LABELS[name]), column.index, name=name
        )
    positions, codes = pd.factorize(column, sort=True)
    codes = codes.astype("int64") if codes.dtype.kind == "f" else codes
    values = pd.Categorical.from_codes(positions, codes, ordered=name in ORDERED, validate=False)
    return pd.Series(values, column.index, name=name)


def quantity_domains(data: pd.DataFrame, columns: Iterable[str]) -> dict[str, Any]:
    """Tell a spec which whole numbers are amounts, since it takes the rest for codes."""
    return {
        name: {"kind": "integer"} for name in columns if name in QUANTITIES and is_whole(data[name])
    }
