"""A loaded study."""

from collections.abc import Mapping
from dataclasses import dataclass

from lmmcheck.errors import InputError, locate_errors
from lmmcheck.generation import Scenario, SimulationSpec, compute_min_row_counts
from lmmcheck.size_limits import MAX_DRAWN_ROW_COUNT, check_size_limit

_EXAMPLE_BY_SECTION = {"methods": 'ols = { formula = "y ~ x" }', "contrasts": 'effect = "slope(x)"'}


@dataclass(frozen=True)
class Study(SimulationSpec):
    """A simulation with its scenarios, its replicate count and the text of its report."""

    name: str
    title: str
    aim: str
    replicates: int
    scenarios: tuple[Scenario, ...]
    source_entries: Mapping[str, str]  # the formatted data and method entries, by key path

    def require_analyses(self) -> None:
        """Require methods and contrasts. A study without them can only draw data."""
        for section, example in _EXAMPLE_BY_SECTION.items():
            if not getattr(self, section):
                raise InputError(
                    f"{self.source}: [{section}] is empty. Add a line such as {example}."
                )

    def check_total_row_count(self) -> None:
        """Check the number of rows over all replicates of all scenarios."""
        row_counts = compute_min_row_counts(self.design, self.scenarios, self.column_count)
        with locate_errors(self.source):
            check_size_limit(
                row_counts.sum() * self.replicates,
                MAX_DRAWN_ROW_COUNT,
                "rows to draw in all",
                "Use fewer scenarios, replicates or units.",
            )
