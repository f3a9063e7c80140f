"""What `simulate` and `theory` return."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from lmmcheck.api.result import Result
from lmmcheck.errors import InputError, format_value, suggest_name
from lmmcheck.output import prepare_output_directory
from lmmcheck.report import (
    STUDY_FILE_NAMES,
    CsvTable,
    Document,
    build_study_csv_tables,
    build_study_document,
    get_versions,
)
from lmmcheck.study import (
    Performance,
    ScenarioValues,
    StudyOutcome,
    find_performance_entry,
    reserve_for_outcome,
)

if TYPE_CHECKING:
    import pandas as pd

_TABLE_NAMES = ("performance", "differences", "truths", "fits")


@dataclass(frozen=True, repr=False)
class StudyResult(Result):
    outcome: StudyOutcome

    @property
    def ok(self) -> bool:
        return self.outcome.ok

    @property
    def command(self) -> str:
        return "simulate" if self.outcome.replicates else "theory"

    def entry(
        self,
        method: str,
        contrast: str,
        measure: str,
        scenario: ScenarioValues | None = None,
        alpha: float | None = None,
    ) -> Performance:
        """Return one entry of the performance table.

        Parameters
        ----------
        method, contrast, measure : str
            Their names, such as "ols", "gap" and "coverage".
        scenario : mapping, optional
            Values of enough of the grid's parameters to select one scenario.
        alpha : float, optional
            Required if the study has several and `measure` depends on it.

        Returns
        -------
        Performance
            With `value`, `mcse`, `n_used` and `exact`.
        """
        return find_performance_entry(self.outcome, method, contrast, measure, scenario, alpha)

    def write(self, folder: str | Path) -> None:
        """Write the report, `result.json`, the tables as CSV and the plots as SVG.

        Parameters
        ----------
        folder : str or path
            The output directory. If it holds the stored replicates of another run, those and
            their report first move to an archive inside it.
        """
        directory = prepare_output_directory(folder, command=self.command)
        with reserve_for_outcome(directory, self.outcome, STUDY_FILE_NAMES):
            super().write(folder)

    def to_frame(self, table: str = "performance") -> "pd.DataFrame":
        """Return one table, as in the CSV file of its name.

        Parameters
        ----------
        table : {"performance", "differences", "truths", "fits"}

        Returns
        -------
        pandas.DataFrame
        """
        import pandas as pd

        if table not in _TABLE_NAMES:
            hint = suggest_name(str(table), _TABLE_NAMES)
            raise InputError(f"table: Found {format_value(table)}. {hint}")
        return pd.DataFrame(list(self.build_csv_tables().get(table, ())))

    def build_record(self) -> Mapping[str, object]:
        outcome = self.outcome
        table_names = (
            "methods",
            "contrasts",
            "truths",
            "performance",
            "differences",
            "fits",
            "notes",
        )
        return {
            **{name: value for name, value in vars(outcome).items() if name != "intervals"},
            **{name: [vars(row) for row in getattr(outcome, name)] for name in table_names},
            "ok": self.ok,
            "versions": get_versions(),
        }

    def build_document(self) -> Document:
        return build_study_document(self.outcome)

    def build_summary(self) -> Document:
        return build_study_document(self.outcome, brief=True)

    def build_csv_tables(self) -> Mapping[str, CsvTable]:
        return build_study_csv_tables(self.outcome)
