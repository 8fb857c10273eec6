"""The model and data of format-1-folder. Its digests cover them, so never change this file."""

import pandas as pd


def workers():
    rows = range(400)
    return pd.DataFrame(
        {
            "sex": ["FM"[row % 2] for row in rows],
            "income": [20 + row * 37 % 61 for row in rows],
            "hours": [20 + row * 11 % 13 + 10 * (row % 2) for row in rows],
        }
    )


def by_hours(rows):
    return rows["income"] + rows["hours"] >= 80
