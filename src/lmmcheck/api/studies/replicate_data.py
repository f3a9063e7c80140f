"""`lmmcheck.replicate`: the data set of one replicate of a study."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from lmmcheck.api.result import Result
from lmmcheck.data import Factor, extract_data_columns, render_data
from lmmcheck.report import Document, KeyValueList
from lmmcheck.study import (
    RedrawnReplicate,
    ScenarioValues,
    StudySource,
    format_scenario,
    load_study,
    redraw_replicate,
    write_data_file,
)

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False, eq=False)
class ReplicateData(Result, RedrawnReplicate):
    """The observed data of one replicate, with its `number`, `scenario` and `seed`."""

    @property
    def ok(self) -> bool:
        return True

    def to_frame(self) -> "pd.DataFrame":
        """Return the observed rows. Categoricals keep the order of the levels."""
        from lmmcheck.data import to_frame

        return to_frame(self.table)

    def to_csv(self) -> str:
        """Return the observed rows as the text of a CSV file."""
        return render_data(self.table)

    def build_record(self) -> Mapping[str, object]:
        columns = self.table.columns.items()
        return {
            "replicate": self.number,
            "scenario": self.scenario,
            "seed": self.seed,
            "factors": {
                name: column.levels for name, column in columns if isinstance(column, Factor)
            },
            "data": extract_data_columns(self.table),
            "ok": self.ok,
        }

    def build_document(self) -> Document:
        fields = {
            "Scenario": format_scenario(self.scenario),
            "Seed": str(self.seed),
            "Rows": f"{self.table.row_mask.sum():,}",
            "Columns": ", ".join(self.table.columns),
        }
        entries = [(label, text) for label, text in fields.items() if text]
        return Document(f"Replicate {self.number:,}", [KeyValueList(entries)])


def replicate(
    study: StudySource,
    number: int,
    scenario: ScenarioValues | None = None,
    seed: int | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    force: bool = False,
) -> ReplicateData:
    """Redraw the data set of one replicate.

    Parameters
    ----------
    study : path, str or mapping
        A study file, the name of a built-in study, or the table that its TOML would give.
    number : int
        The replicate, counted from 1 as in the stored estimates.
    scenario : mapping, optional
        Enough of the grid's parameter values to select one scenario.
    seed : int, optional
        Overrides the study's seed.
    out : path, optional
        A CSV file to write. By default nothing is written.
    force : bool, default False
        Whether to replace an existing file.

    Returns
    -------
    ReplicateData
    """
    redrawn = redraw_replicate(load_study(study, seed), number, scenario)
    if out is not None:
        write_data_file(redrawn.table, out, force=force)
    return ReplicateData(**vars(redrawn))
