"""`lmmcheck.power`: the value of a parameter at which a test has a target power."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from lmmcheck.api.result import Result
from lmmcheck.output import (
    archive_report,
    format_power_command,
    lock_output_directory,
    prepare_output_directory,
)
from lmmcheck.parallel import create_executor
from lmmcheck.report import (
    CsvTable,
    Document,
    build_power_document,
    get_versions,
    show_power_progress,
)
from lmmcheck.study import (
    PowerProblem,
    PowerSolution,
    Study,
    StudySource,
    build_curve_rows,
    build_solution_record,
    build_solution_row,
    load_study,
    parse_power_problem,
    require_equal_modules,
    select_single_test,
    solve_power_problem,
)

if TYPE_CHECKING:
    import pandas as pd

_CURVE_FILE_NAMES = ("power.csv", "power.svg")


@dataclass(frozen=True, repr=False)
class PowerResult(Result):
    """The result of `power`.

    Attributes
    ----------
    solutions : tuple
        One for each combination of the other parameters, with its `status` and its `curve`.
    """

    study: Study  # with one method, contrast and alpha
    problem: PowerProblem
    solutions: tuple[PowerSolution, ...]

    @property
    def command(self) -> str:
        return format_power_command(self.problem.parameter)

    @property
    def ok(self) -> bool:
        """Whether the target is met in every scenario whose true contrast is nonzero."""
        return all(solution.status in ("solved", "null") for solution in self.solutions)

    def to_frame(self) -> "pd.DataFrame":
        """Tabulate the solutions.

        Returns
        -------
        pandas.DataFrame
            One row for each of `solutions`. The solution is `value`, with the 95% interval from
            `lower` to `upper`.
        """
        import pandas as pd

        (alpha,) = self.study.alphas
        return pd.DataFrame([build_solution_row(solution, alpha) for solution in self.solutions])

    def build_record(self) -> Mapping[str, object]:
        study = self.study
        (method,), (contrast,), (alpha,) = study.methods, study.contrasts, study.alphas
        return {
            "solve": self.problem.parameter,
            "target": self.problem.target,
            "method": method,
            "contrast": contrast,
            "alpha": alpha,
            "seed": study.seed,
            "solutions": [build_solution_record(solution, alpha) for solution in self.solutions],
            "ok": self.ok,
            "versions": get_versions(),
        }

    def build_document(self) -> Document:
        return build_power_document(self.study, self.problem, self.solutions)

    def build_csv_tables(self) -> Mapping[str, CsvTable]:
        return {"power": build_curve_rows(self.solutions)}

    def write(self, folder: str | Path) -> None:
        """Write the report, `result.json`, and the curve as CSV and SVG.

        Parameters
        ----------
        folder : str or Path
            The output directory. If it has a report with other options or solutions, that first
            moves to `earlier-report/` inside it.
        """
        directory = prepare_output_directory(folder, _CURVE_FILE_NAMES, command=self.command)
        with lock_output_directory(directory):
            if not self._matches_record(directory / "result.json"):
                archive_report(directory, _CURVE_FILE_NAMES)
            super().write(directory)

    def _matches_record(self, path: Path) -> bool:
        """Whether `path` has this result, apart from the software versions."""
        try:
            stored_record = json.loads(path.read_bytes())
        except (FileNotFoundError, ValueError):
            return False
        record = self.to_dict()
        return bool(stored_record | {"versions": record["versions"]} == record)


def power(
    study: StudySource,
    solve: str,
    target: float = 0.8,
    method: str | None = None,
    contrast: str | None = None,
    *,
    alpha: float | None = None,
    between: Sequence[float] | None = None,
    step: int | None = None,
    replicates: int | None = None,
    jobs: int | None = None,
    seed: int | None = None,
    out: str | os.PathLike[str] | None = None,
    progress: bool = False,
) -> PowerResult:
    """Find the value of a parameter at which a two-sided test has the target power.

    The search starts at the study's value of the parameter. It uses exact power where theory
    provides it, and simulation otherwise.

    Parameters
    ----------
    study : str, Path or mapping
        A study file, the name of a built-in study, or the table that its TOML would give.
    solve : str
        The name of the parameter, such as a sample size or an effect.
    target : float
        The target power.
    method, contrast : str, optional
        The test. Each is required if the study has several.
    alpha : float, optional
        The significance level. It is required if the study has several.
    between : pair of float, optional
        The lower and upper bounds of the search.
    step : int, optional
        Restricts the search to multiples of this.
    replicates : int, optional
        The number for each of the last simulated points. By default, the study's number.
    jobs : int, optional
        The number of processes. Results do not depend on it.
    seed : int, optional
        Overrides the study's seed.
    out : str or Path, optional
        The directory for the report. Each scenario is stored there when it is solved, and a later
        call with the same inputs reuses it. Without `out`, no file is written.
    progress : bool
        Whether to report progress on standard error.

    Returns
    -------
    PowerResult
    """
    loaded_study = load_study(study, seed, replicates)
    loaded_study = select_single_test(loaded_study, method, contrast, alpha)
    problem = parse_power_problem(loaded_study, solve, target, between, step)
    directory = None
    if out is not None:
        command = format_power_command(problem.parameter)
        directory = prepare_output_directory(out, _CURVE_FILE_NAMES, command=command)
    with lock_output_directory(directory):
        with (
            create_executor(jobs, preload="lmmcheck.study:run_study") as executor,
            show_power_progress(progress) as callbacks,
        ):
            require_equal_modules(loaded_study, executor)
            solutions = solve_power_problem(loaded_study, problem, executor, callbacks, directory)
        result = PowerResult(loaded_study, problem, solutions)
        if directory:
            result.write(directory)
    return result
