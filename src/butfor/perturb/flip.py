"""The one definition of a flip, and of a witness to one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from butfor.adapters import DecisionRule, Model, Outputs
from butfor.display import Shown


def differs(rule: DecisionRule, own: Outputs, twin: Outputs) -> NDArray[np.bool_]:
    """Where the twin gets another decision. The shapes broadcast."""
    flipped: NDArray[np.bool_] = (
        own.decision != twin.decision
        if rule.tolerance is None
        else np.abs(twin.decision - own.decision) > rule.tolerance
    )
    return flipped


def does_better(rule: DecisionRule, own: Outputs, twin: Outputs) -> NDArray[np.bool_]:
    """Where the twin's decision is the better one, so that the person is harmed."""
    if own.favored is not None and twin.favored is not None:
        return twin.favored & ~own.favored
    gain = twin.decision - own.decision
    better: NDArray[np.bool_] = (gain if rule.score_is_favorable else -gain) > rule.tolerance
    return better


@dataclass(frozen=True, repr=False)
class Witness(Shown):
    """A row and its twin, with the decisions that the user's real model gave them."""

    row: dict[str, Any]
    twin: dict[str, Any]
    decision: Any
    twin_decision: Any
    score: float | None
    twin_score: float | None

    @property
    def changed(self) -> tuple[str, ...]:
        """The columns in which the twin differs."""
        return tuple(
            name for name, value in self.row.items() if repr(value) != repr(self.twin[name])
        )

    def _parts(self) -> Iterator[str | pd.DataFrame]:
        lines = [
            (name, value, self.twin[name], "<- changed" if name in self.changed else "")
            for name, value in self.row.items()
        ]
        lines.append(("DECISION", self.decision, self.twin_decision, ""))
        if self.score is not None and self.twin_score is not None:
            lines.append(("SCORE", f"{self.score:.6g}", f"{self.twin_score:.6g}", ""))
        yield pd.DataFrame(lines, columns=["", "person", "twin", " "]).astype(str)


def replay(model: Model, rows: pd.DataFrame, twins: pd.DataFrame) -> tuple[Outputs, Outputs]:
    """Score rows and their twins on the real model."""
    outputs = model(pd.concat([rows, twins], ignore_index=True))
    return outputs[: len(rows)], outputs[len(rows) :]


def witness_of(row: pd.DataFrame, twin: pd.DataFrame, own: Outputs, other: Outputs) -> Witness:
    """The witness for one row and one twin, from the outputs that ``replay`` gave."""
    scores = (None if side.score is None else float(side.score[0]) for side in (own, other))
    return Witness(
        row.to_dict("records")[0],
        twin.to_dict("records")[0],
        own.decision.tolist()[0],
        other.decision.tolist()[0],
        *scores,
    )
